"""Stored tables as Arrow. Importing most modules here imports pyarrow, so do it late."""
