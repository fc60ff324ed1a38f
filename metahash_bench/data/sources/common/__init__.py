"""The readers that data sources and `score` share."""
