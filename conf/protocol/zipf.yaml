# The power-law tail of the long-tailed hashing papers, which have no meta set.
name: zipf
profile: zipf
meta_per_class: 0
