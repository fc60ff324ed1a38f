"""Aggregation, tables, figures and the HTML page."""
