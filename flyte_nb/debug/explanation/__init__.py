"""`explain`: the walk upstream from a failure, and one module for each kind of finding."""
