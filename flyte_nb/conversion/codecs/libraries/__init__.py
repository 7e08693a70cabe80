"""The values of ML libraries."""

from collections.abc import Iterator

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.values.introspection import derives
from flyte_nb.wire import targets as formats
from flyte_nb.wire.targets import LIBRARY_CLASSES

_ITERATORS, _VALIDATED = "iterators.IteratorCodec", "pandera.ValidatedFrameCodec"
# For a class and its subclasses, the module and the name of their codec.
CODECS = {
    LIBRARY_CLASSES[formats.TENSOR_FORMAT]: "torch.TensorCodec",
    LIBRARY_CLASSES[formats.MODULE_FORMAT]: "torch.ModuleCodec",
    LIBRARY_CLASSES[formats.CHECKPOINT_FORMAT]: "torch.CheckpointCodec",
    LIBRARY_CLASSES[formats.ESTIMATOR_FORMAT]: "sklearn.EstimatorCodec",
    LIBRARY_CLASSES[formats.IMAGE_FORMAT]: "pillow.ImageCodec",
    "pandera.typing.pandas.DataFrame": _VALIDATED,
    "pandera.typing.geopandas.GeoDataFrame": _VALIDATED,
    "pandera.typing.polars.DataFrame": _VALIDATED,
    "pandera.typing.polars.LazyFrame": _VALIDATED,
    "flytekit.types.iterator.json_iterator.JSONIterator": _ITERATORS,
}


def codec_name(hint: TypeHint) -> str | None:
    if hint.origin is Iterator:
        return _ITERATORS
    return next((name for cls, name in CODECS.items() if derives(hint.origin, cls)), None)
