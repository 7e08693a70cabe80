"""The magics: thin shells over the API, whose docstrings are their help."""
