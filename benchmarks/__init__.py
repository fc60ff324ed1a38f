"""Speed comparisons with peers: `make bench`."""
