"""pandas frames as Arrow tables plus hints, from which they return exactly."""
