"""The ways in which the two SDKs want a value written, and the formats that mark blobs."""

from typing import NamedTuple


class Target(NamedTuple):
    name: str
    enums_by_name: bool
    inline_pickles: bool
    npy_arrays: bool
    native_choices: bool  # typing.Literal as its base type, at any depth
    tagged_types: bool  # records and frames carry a structure tag outside unions too
    annotated_types: bool  # a FlyteAnnotation goes into the LiteralType
    ml_types: bool  # tensors, models, images and iterators have forms of their own
    csv_member: str
    file_tag: str
    dir_tag: str
    dataset_tag: str


TARGETS = {
    "flyte": Target(
        name="flyte",
        enums_by_name=True,
        inline_pickles=True,
        npy_arrays=False,
        native_choices=False,
        tagged_types=True,
        annotated_types=False,
        ml_types=False,
        csv_member="data.csv",
        file_tag="File",
        dir_tag="Dir",
        dataset_tag="DataFrame Transformer",
    ),
    "flytekit": Target(
        name="flytekit",
        enums_by_name=False,
        inline_pickles=False,
        npy_arrays=True,
        native_choices=True,
        tagged_types=False,
        annotated_types=True,
        ml_types=True,
        csv_member=".csv",
        file_tag="FlyteFilePath",
        dir_tag="FlyteDirectory",
        dataset_tag="StructuredDataset Transformer",
    ),
}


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
