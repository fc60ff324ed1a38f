# As abq, but the true matches of a query are its nearest neighbours in feature space.
name: abq_euclidean
queries: random
truth: euclidean
