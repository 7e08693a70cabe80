"""The Jupyter server extension behind the file viewer."""
