"""Where data lives: settings, URIs, fsspec, atomic writes and the resolver."""
