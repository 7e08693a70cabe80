"""Whole runs: their sources, actions and edges, and recording and saving them."""
