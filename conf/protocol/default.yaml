# Test queries, the whole pool as database, and an exponential tail that holds the meta set.
name: default
