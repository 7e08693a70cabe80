"""Tables as other tools write them, and as a user reads them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import flyte_nb as fnb
from support.views import ask


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def save(path, content=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(uri, cls=pa.Table, **options):
    return fnb.DataFrame(uri=uri, read_options=options).open(cls).all_sync()


def cells(thing, column, **request):
    """One column of the explorer's grid."""
    return [row[0] for row in ask(fnb.explore(thing), "rows", columns=[column], **request)["rows"]]
