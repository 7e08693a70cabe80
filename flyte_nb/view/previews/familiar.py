"""Pickled values that people know by how they are written, and not by how they are stored."""

import datetime as dt
import pathlib
import uuid
from contextlib import suppress
from typing import Any

from flyte_nb.errors import UnreadableDataError
from flyte_nb.inert.arrays import Array
from flyte_nb.inert.machine import Call, Name
from flyte_nb.inert.parts import Parts, opened
from flyte_nb.view.wording import counted

_MISFITS = (TypeError, ValueError, OverflowError, UnreadableDataError)


def spelling_of(parts: Parts) -> str | None:
    """Made from checked, plain parts. None for any other object."""
    module, _, name = parts.type_name.rpartition(".")
    with suppress(*_MISFITS):
        match module.partition(".")[0], name, parts.members:
            case "decimal", "Decimal", [str(text)]:
                return text
            case "", "complex", [float(real), float(imaginary)]:
                return str(complex(real, imaginary))
            case "uuid", "UUID", {"int": int(number)}:
                return str(uuid.UUID(int=number))
            case "pathlib", _, [*steps] if len(steps) < 100:
                kind = pathlib.PureWindowsPath if "Windows" in name else pathlib.PurePosixPath
                return str(kind(*steps))
            case "datetime", "datetime", {"clock": dt.datetime() as clock, "tzinfo": zone}:
                return _in_zone(clock, zone)
    return None


def _in_zone(clock: dt.datetime, zone: Any) -> str | None:
    match zone:
        case Call(Name("datetime", "timezone"), (offset, *_)):
            return str(clock.replace(tzinfo=dt.timezone(opened(offset))))
        case Call(Call(Name(_, "getattr"), (Name(_, "ZoneInfo"), _)), (str(key), _)):
            return f"{clock} ({key})"
    return None


def frame_shape(parts: Parts) -> str | None:
    """Of a pandas frame, whose other parts are its library's own business."""
    module, _, name = parts.type_name.rpartition(".")
    match module.partition(".")[0], name, parts.members:
        case "pandas", "DataFrame", {"_mgr": Call(_, (_, [columns, index]))}:
            rows, width = _length(index), _length(columns)
            length = "? rows" if rows is None else counted(rows, "row")
            return f"{length} × {'? columns' if width is None else counted(width, 'column')}"
    return None


def _length(labels: Any, depth: int = 4) -> int | None:
    """Of an index, or of the array that holds its labels."""
    if not (depth and isinstance(labels, Call)):
        return None
    with suppress(*_MISFITS):
        match labels:
            case Call(_, (_, {"start": int(start), "stop": int(stop), "step": int(step)})):
                return len(range(start, stop, step))
            case Call(Name(_, "_restore_array"), ((_, int(length), *_),)):
                return length
            case (
                Call(_, (_, {"data": inner} | {"codes": [inner, *_]}))
                | Call(state={"_pa_array": inner} | {"_data": inner})
                | Call(Name(_, "__pyx_unpickle_NDArrayBacked"), state=(_, inner, *_))
            ):
                return _length(inner, depth - 1)
        match opened(labels):
            case Array(shape=(length,)):
                return length
            case Parts(name, members) if name.startswith("ndarray object"):
                return len(members)
    return None
