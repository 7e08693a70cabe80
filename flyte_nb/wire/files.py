"""Reading and writing a literal file in whichever form its name and bytes call for."""

from collections.abc import Callable
from pathlib import PurePosixPath

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from flyte_nb import limits
from flyte_nb.errors import (
    LossyConversionWarning,
    TypeTransformerFailedError,
    UnreadableDataError,
    warn_caller,
)
from flyte_nb.wire import binary_form, text_forms
from flyte_nb.wire.documents import Document

_FORM_OF_SUFFIX = {
    ".json": "JSON",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".txtpb": "protobuf text",
    ".textproto": "protobuf text",
    ".pbtxt": "protobuf text",
    ".txt": "protobuf text",
}
_TEXT_READERS: dict[str, Callable[[bytes], Document]] = {
    "JSON": text_forms.read_json,
    "protobuf text": text_forms.read_text,
    "YAML": text_forms.read_yaml,
}
_TEXT_WRITERS = {
    "JSON": text_forms.dump_json,
    "protobuf text": text_forms.dump_text,
    "YAML": text_forms.dump_yaml,
}
_REFUSALS = (
    ValueError,
    TypeError,
    RecursionError,
    DecodeError,
    json_format.Error,
    text_format.Error,
)
LITERAL_SUFFIXES = frozenset({".pb", *_FORM_OF_SUFFIX})


def _text_form(name: str) -> str | None:
    return _FORM_OF_SUFFIX.get(PurePosixPath(name).suffix.lower())


def parse_document(data: bytes, name: str) -> Document:
    form = _text_form(name)
    if form is None:
        readers = {**binary_form.readers(PurePosixPath(name).name), **_TEXT_READERS}
    else:
        readers = {form: _TEXT_READERS[form], **_TEXT_READERS}
    if form != "protobuf text" and not data.strip() and (data or form):
        raise UnreadableDataError(f"{name} is blank; it may have been cut short")
    causes = {}
    for tried, read in readers.items():
        try:
            return read(data)
        except _REFUSALS as error:
            causes[tried] = "it does not parse" if isinstance(error, DecodeError) else str(error)
    if data.startswith(b"PK\x03\x04"):
        raise UnreadableDataError(f"{name} is a zip, not a literal file; open_run opens a run's")
    likeliest, *others = causes
    raise UnreadableDataError(
        f"{name} is not a Flyte literal file, or is damaged. Tried {likeliest} "
        f"({causes[likeliest].splitlines()[0][:200]}), then {', '.join(others)}"
    )


def dump_document(document: Document, name: str) -> bytes:
    """The bytes to store under this name, checked to read back."""
    form = _text_form(name)
    binary = binary_form.dump(document)
    try:
        data = binary if form is None else _TEXT_WRITERS[form](document)
        if len(data) > limits.LITERAL_FILE_BYTES:
            raise ValueError(f"it would pass the limit of {limits.LITERAL_FILE_BYTES >> 20} MiB")
        read_back = parse_document(data, name)
    except _REFUSALS as error:
        raise TypeTransformerFailedError(f"cannot save what could not be read: {error}") from None
    lost_binary = form is not None and binary_form.dump(read_back) != binary
    if lost_binary or (document.source and not read_back.source):
        warn_caller(
            f"{name} cannot hold fields that this release does not know; "
            "save in the form that was loaded to keep them",
            LossyConversionWarning,
        )
    return data
