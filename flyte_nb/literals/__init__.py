"""Named Literals, as in an ``inputs.pb``: loading, editing and saving them."""
