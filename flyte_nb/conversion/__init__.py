"""The type engine: Python values to Literals and back."""
