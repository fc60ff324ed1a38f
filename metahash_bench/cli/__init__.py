"""The commands of `metahash-bench`, one module each."""
