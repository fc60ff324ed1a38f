"""Packed codes, Hamming-distance histograms and the scores derived from them."""
