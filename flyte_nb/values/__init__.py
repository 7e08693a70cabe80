"""What "exactly" means for Python values, and a JSON form that preserves it."""
