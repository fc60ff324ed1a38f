# MIRFlickr as DeepHash-pytorch scores it: the whole database, and 0 for a query without a match.
name: mirflickr
unmatched: zero
