# 1,000 queries and 5,000 training images, both balanced; the database is everything but the queries.
name: cifar5k
queries: balanced
train_count: 5000
