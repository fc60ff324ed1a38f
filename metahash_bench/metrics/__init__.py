"""Rankings of packed codes, and the metrics derived from them."""
