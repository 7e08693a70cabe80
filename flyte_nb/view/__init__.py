"""One view model, its HTML and text, and the queries behind the explorer."""
