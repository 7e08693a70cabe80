"""Conversions as users call them: synchronous functions, and the ``async`` engine classes."""
