"""Short names for LiteralTypes."""

from flyte_nb.wire import pb
from flyte_nb.wire.pb import LiteralType
from flyte_nb.wire.targets import NUMPY_FORMAT, PICKLE_FORMAT

_SIMPLE_NAMES = {
    "NONE": "None",
    "INTEGER": "int",
    "FLOAT": "float",
    "STRING": "str",
    "BOOLEAN": "bool",
    "DATETIME": "datetime",
    "DURATION": "timedelta",
    "BINARY": "binary",
    "ERROR": "error",
    "STRUCT": "record",
}


def type_name(literal_type: LiteralType) -> str:
    match literal_type.WhichOneof("type"):
        case "simple":
            schema = literal_type.metadata
            if "title" in schema:
                return str(schema["title"]).rpartition("Wrapper_")[2]
            if "$ref" in schema:  # a record that contains itself
                return str(schema["$ref"]).rpartition("/")[2]
            names = pb.SimpleType.DESCRIPTOR.values_by_number
            known = literal_type.simple in names
            return _SIMPLE_NAMES[names[literal_type.simple].name] if known else "?"
        case "collection_type":
            return f"list[{type_name(literal_type.collection_type)}]".removesuffix("[?]")
        case "map_value_type":
            return f"dict[str, {type_name(literal_type.map_value_type)}]".removesuffix("[str, ?]")
        case "union_type":
            if is_pickle_type(literal_type):
                return "pickle"
            return " | ".join(dict.fromkeys(map(type_name, literal_type.union_type.variants)))
        case "enum_type":
            return f"enum[{', '.join(literal_type.enum_type.values)}]"
        case "blob":
            return _blob_name(literal_type.blob)
        case "structured_dataset_type":
            return _with_format("DataFrame", literal_type.structured_dataset_type.format)
        case "schema":
            return "schema"
    return "?"


def is_pickle_type(literal_type: LiteralType) -> bool:
    variants = literal_type.union_type.variants
    if len(variants) == 2 and variants[1].simple == pb.SimpleType.BINARY:
        literal_type = variants[0]
    return bool(literal_type.blob.format == PICKLE_FORMAT)


def _blob_name(blob: pb.BlobType) -> str:
    if blob.dimensionality == pb.BlobType.MULTIPART:
        return _with_format("Dir", blob.format)
    special = {PICKLE_FORMAT: "pickle", NUMPY_FORMAT: "ndarray"}
    return special.get(blob.format) or _with_format("File", blob.format)


def _with_format(name: str, stated_format: str) -> str:
    return f"{name}[{stated_format}]" if stated_format else name
