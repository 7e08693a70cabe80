"""Recording local runs, which leave no files of their own."""
