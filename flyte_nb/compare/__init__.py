"""`diff`: what differs between two values, files or runs."""
