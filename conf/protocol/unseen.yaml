# A quarter of the classes, which vary with the seed, have no labels. Queries of both kinds rank the whole pool.
name: unseen
unseen_share: 0.25
