"""One reader for each place where a run can be."""
