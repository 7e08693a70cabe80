"""The formats by which the SDKs mark a blob as a Python value."""

PICKLE_FORMAT = "PythonPickle"
NUMPY_FORMAT = "NumpyArray"
TENSOR_FORMAT = "PyTorchTensor"
MODULE_FORMAT = "PyTorchModule"
CHECKPOINT_FORMAT = "PyTorchCheckpoint"
ESTIMATOR_FORMAT = "SklearnEstimator"
IMAGE_FORMAT = "PIL.Image"
JSON_LINES_FORMAT = "jsonl"

# The class that each of these formats holds, with its subclasses.
LIBRARY_CLASSES = {
    TENSOR_FORMAT: "torch.Tensor",
    MODULE_FORMAT: "torch.nn.Module",
    CHECKPOINT_FORMAT: "flytekit.extras.pytorch.PyTorchCheckpoint",
    ESTIMATOR_FORMAT: "sklearn.base.BaseEstimator",
    IMAGE_FORMAT: "PIL.Image.Image",
}
