"""A run's inputs, outputs and errors: loading, editing and saving them."""
