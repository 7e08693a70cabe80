"""Parquet and CSV as Arrow tables. Importing anything here imports pyarrow, so do it late."""
