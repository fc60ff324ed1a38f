"""A faiss binary index of images, with re-ranking."""
