"""Image sources, feature extractors with their cache, and splits."""
