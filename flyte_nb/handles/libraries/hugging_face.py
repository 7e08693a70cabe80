"""Hugging Face's ``datasets.Dataset``, whose features travel in the schema's metadata."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

import datasets
import pyarrow as pa

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import UnreadableDataError
from flyte_nb.handles.libraries.base import Decoder, Encoder, handlers
from flyte_nb.storage import uris
from flyte_nb.tables.formats import PARQUET
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.stored import StoredTable


class DatasetEncoder(Encoder):
    def member(self) -> str:
        """flyte's plugin passes over files that lack the suffix."""
        return "00000.parquet" if self.format is PARQUET else self.format.member()

    def write(self, frame: Any, folder: str, declared: list[str]) -> None:
        if shown_as := frame.format["type"]:
            what = "transform" if shown_as == "custom" else f"{shown_as!r} format"
            note_loss(f"the dataset will come back without its {what}; set it again after reading")
        rows = frame.with_format("arrow")[:]  # in the order that a shuffle or a filter gave them
        table = rows.replace_schema_metadata(frame.features.arrow_schema.metadata)
        self.write_table(table, {}, folder, declared)


class DatasetDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> Any:
        return _dataset(table.read(columns), table)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[Any]:
        return (_dataset(piece.table, table) for piece in table.stream(columns))


def _dataset(rows: pa.Table, table: StoredTable) -> Any:
    try:
        metadata = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
        stated = datasets.Features.from_dict(metadata.get("info", {}).get("features") or {})
        unstated = pa.schema([field for field in rows.schema if field.name not in stated])
        known = {**stated, **datasets.Features.from_arrow_schema(unstated)}
        features = datasets.Features({name: known[name] for name in rows.column_names})
        rows = datasets.table.table_cast(rows, features.arrow_schema)
    except (pa.ArrowException, AttributeError, TypeError, ValueError) as error:
        cause = f"a Dataset cannot hold {uris.redacted(table.uri)} ({error})"
        raise UnreadableDataError(f"{cause}; read it as a pyarrow.Table") from None
    # Without a fingerprint the library would hash all rows to make one.
    info = datasets.DatasetInfo(features=features)
    return datasets.Dataset(rows, info, fingerprint=uuid.uuid4().hex[:16])


HANDLERS = handlers(datasets.Dataset, DatasetEncoder, DatasetDecoder)
