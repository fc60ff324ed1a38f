# NUS-WIDE as DeepHash-pytorch scores it: the top 5,000, and 0 for a query without a match.
name: nuswide
k: 5000
unmatched: zero
