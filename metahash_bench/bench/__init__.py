"""Run identity, the runner and tracking."""
