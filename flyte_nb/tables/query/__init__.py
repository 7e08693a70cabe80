"""Pages, sorts, filters, summaries and comparison, over a table of any format."""
