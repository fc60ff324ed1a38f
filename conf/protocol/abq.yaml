# Ma and Zhang: 1,000 random queries; the rest is training set and database. Seeds are the repeats.
name: abq
queries: random
