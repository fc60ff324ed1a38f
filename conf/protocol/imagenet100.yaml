# ImageNet-100 as DeepHash-pytorch scores it: the top 1,000, and 0 for a query without a match.
name: imagenet100
k: 1000
unmatched: zero
