"""One module per built-in method, named after it. Shared pieces live in `common`."""
