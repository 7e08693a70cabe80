"""Built-in handlers, one module per dataframe library. Each lists its `HANDLERS`."""
