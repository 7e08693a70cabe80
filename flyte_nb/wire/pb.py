"""The flyteidl2 messages in use, under one roof."""

from flyteidl2.core.execution_pb2 import ErrorDocument
from flyteidl2.core.literals_pb2 import (
    Binary,
    Literal,
    LiteralMap,
    StructuredDataset,
    StructuredDatasetMetadata,
)
from flyteidl2.core.types_pb2 import (
    BlobType,
    LiteralType,
    SchemaType,
    SimpleType,
    StructuredDatasetType,
)
from flyteidl2.task.common_pb2 import Inputs, Outputs

__all__ = [
    "Binary",
    "BlobType",
    "ErrorDocument",
    "Inputs",
    "Literal",
    "LiteralMap",
    "LiteralType",
    "Outputs",
    "SchemaType",
    "SimpleType",
    "StructuredDataset",
    "StructuredDatasetMetadata",
    "StructuredDatasetType",
    "shape_of",
]


def shape_of(literal: Literal) -> str:
    """The name of the innermost field that says what a Literal is; empty if none is set."""
    shape = literal.WhichOneof("value")
    if shape == "scalar":
        shape = literal.scalar.WhichOneof("value")
    if shape == "primitive":
        shape = literal.scalar.primitive.WhichOneof("value")
    return shape or ""
