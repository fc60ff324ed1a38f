"""Finding, decoding and fingerprinting images."""
