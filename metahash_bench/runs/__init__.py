"""Planning, fitting, scoring and tracking runs."""
