"""The local UTF-8 files that DuckDB is handed for a CSV dataset."""

import codecs
import os
import shutil

import fsspec

from flyte_nb.errors import InvalidArgumentError, UnreadableDataError
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.store import Entry
from flyte_nb.tables import duck
from flyte_nb.tables.csv_format import first_rows

GLANCE_BYTES = 2**20
_SAMPLE_BYTES = 64 * 1024


def whole(member: Entry, encoding: str) -> str:
    path = uris.absolute(member.uri)
    if not uris.is_local(path) or "/" in member.name or duck.GLOB.search(path):
        path = _scratch_twin(member)
        transfer.copy_file(member.uri, path)
    return _in_utf8(path, member, encoding, errors="strict")


def beginning(member: Entry, encoding: str) -> str:
    if member.name.lower().endswith(".gz"):
        raise UnreadableDataError("a large compressed CSV has no preview; explore it instead")
    path = _scratch_twin(member)
    store.write_bytes(path, first_rows(member, GLANCE_BYTES))
    return _in_utf8(path, member, encoding, errors="ignore")  # the cut may split a character


def _scratch_twin(member: Entry) -> str:
    """A new path with the member's name and partitions, which DuckDB will not take for a glob."""
    *folders, name = duck.GLOB.sub("_", member.name).split("/")
    partitions = [folder for folder in folders if "=" in folder]
    return os.path.join(transfer.scratch_path("csv"), *partitions, name)


def _in_utf8(path: str, member: Entry, encoding: str, errors: str) -> str:
    """DuckDB knows three encodings, and the one that Excel uses on Windows is not among them."""
    try:
        if codecs.lookup(encoding).name == "utf-8":
            return path
    except LookupError:
        raise InvalidArgumentError(f"read_options: {encoding!r} is no encoding") from None
    copy = _scratch_twin(member)
    with (
        fsspec.open(path, "rt", "infer", encoding, errors, newline="") as source,
        fsspec.open(copy, "wt", "infer", "utf-8", newline="") as destination,
    ):
        shutil.copyfileobj(source, destination)
    return copy


def first_lines(path: str) -> list[str]:
    with fsspec.open(path, "rt", "infer", "latin-1", newline="") as stream:  # for separators only
        lines: list[str] = stream.readlines(_SAMPLE_BYTES)[:100]
    # Python's csv module refuses a field of 128 KiB.
    return lines if sum(map(len, lines)) < 2 * _SAMPLE_BYTES else lines[:-1]
