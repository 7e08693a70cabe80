"""Readers that run no code: arrays, tensors and the structure of pickles, from bytes alone."""
