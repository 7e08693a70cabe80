"""How each SDK's JSON schemas describe a file, a directory or a table in a record."""

from flyte_nb.conversion.codecs.fields.form import Style
from flyte_nb.conversion.codecs.fields.schemas import Schema, defined
from flyte_nb.handles import kinds, sdk_handles
from flyte_nb.handles.dataframe import DataFrame

_TEXT, _NULL = {"type": "string"}, {"type": "null"}
_PATH = {"anyOf": [_TEXT, {**_TEXT, "format": "path"}], "default": None}
_OPTIONAL_TEXT = {"anyOf": [_TEXT, _NULL], "default": None}
_FLYTEKIT_TITLES = {"File": "FlyteFile", "Dir": "FlyteDirectory", "DataFrame": "StructuredDataset"}


def reference_schema(cls: type, kind: str, style: Style) -> Schema:
    if kinds.is_legacy_schema(cls):
        schema = _flytekits("FlyteSchema", style)
    elif style.site.target.name == "flytekit":
        schema = _flytekits(_FLYTEKIT_TITLES[kind], style)
    else:
        schema = sdk_handles.BLOB_CLASSES.get(kind, DataFrame)._json_schema()
        if style.pydantic:
            schema["x-flyte-type"] = kind.lower()
    return defined(schema["title"], schema) if style.pydantic else schema


def _flytekits(title: str, style: Style) -> Schema:
    names = {} if style.pydantic else {"propertyNames": _TEXT}
    metadata = {"type": "object", "additionalProperties": _TEXT, **names}
    layouts: dict[str, Schema] = {
        "FlyteFile": {"path": _PATH, "metadata": {"anyOf": [metadata, _NULL], "default": None}},
        "FlyteDirectory": {"path": _PATH},
        "StructuredDataset": {
            "uri": _OPTIONAL_TEXT,
            "file_format": {**_OPTIONAL_TEXT, "default": ""},
        },
        "FlyteSchema": {"remote_path": _OPTIONAL_TEXT},
    }
    schema: Schema = {"type": "object", "title": title, "properties": layouts[title]}
    if not style.pydantic:
        return {**schema, "additionalProperties": False}
    titled = {n: {**p, "title": n.replace("_", " ").title()} for n, p in layouts[title].items()}
    return {**schema, "properties": titled}
