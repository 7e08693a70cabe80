"""`File`, `Dir` and `DataFrame`: lazy handles on stored data."""
