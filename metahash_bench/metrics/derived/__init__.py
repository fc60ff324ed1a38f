"""A module for each built-in registered metric, named after it."""
