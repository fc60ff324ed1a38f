# @package _global_
# Labelled features or images in a NumPy .npz file.
dataset:
  source: npz
  path: ???
  name: null  # shown in results; null takes it from the path
