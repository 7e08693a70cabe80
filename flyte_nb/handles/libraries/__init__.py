"""Built-in handlers, one module per dataframe library. Each lists its `HANDLERS`."""

# A module's handlers are registered once the user has imported its library.
HANDLER_MODULES = {
    "pyarrow": "arrow",
    "pandas": "pandas",
    "polars": "polars",
    "dask.dataframe": "dask",
    "datasets.arrow_dataset": "hugging_face",  # many projects have a `datasets` of their own
    "pyspark.sql": "spark",
    "geopandas": "geopandas",
    "flyte.io._dataframe.dataframe": "sdks",
    "flytekit.types.structured.structured_dataset": "sdks",
}
