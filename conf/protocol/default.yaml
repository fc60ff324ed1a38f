# Test queries, the whole pool as database, an exponential tail. Defaults: metahash_bench/data/protocol.py
name: default
