"""Compiles a type hint into a codec, once, and runs conversions."""
