"""The parts of `metahash_plus`. docs/metahash-plus.md describes each."""
