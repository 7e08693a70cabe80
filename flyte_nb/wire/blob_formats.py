"""The formats by which the SDKs mark a blob as a Python value."""

PICKLE_FORMAT = "PythonPickle"
NUMPY_FORMAT = "NumpyArray"
