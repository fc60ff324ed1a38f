# Han et al. and Meta-Weight-Net: 10 meta images for each class come on top of the tail, and soften it.
name: extra_meta
extra_meta: true
