"""A task's arguments as things that can be cut down, and built anew for each trial."""

import contextlib
import copy
import functools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from flyte_nb.conversion import convert
from flyte_nb.errors import FlyteNbError
from flyte_nb.handles import sdk_handles
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.handles.dir import Dir
from flyte_nb.handles.file import File
from flyte_nb.handles.kinds import kind_of
from flyte_nb.paths import Step, Steps
from flyte_nb.runs.runtimes import with_fields
from flyte_nb.storage import transfer
from flyte_nb.values.introspection import is_instance, record_fields

Unit = Literal["row", "column", "entry", "line", "file"]
Rows = tuple[list[str], list[list[Any]]]  # headers, and values

_IMMUTABLE = frozenset({type(None), bool, int, float, str, bytes})
_LARGEST_TEXT = 2**28
_SNIFFED_BYTES = 2**16


@dataclass(eq=False)
class Axis:
    """One way to cut a value. `kept` has the positions that are left, in order."""

    unit: Unit
    size: int
    names: Sequence[Any] | None = None
    least: int = 0
    kept: Sequence[int] = field(init=False)

    def __post_init__(self) -> None:
        self.kept = range(self.size)

    @property
    def is_whole(self) -> bool:
        return len(self.kept) == self.size

    @property
    def labels(self) -> list[Any]:
        return list(self.kept) if self.names is None else self.pick(self.names)

    def pick(self, items: Sequence[Any]) -> list[Any]:
        if isinstance(self.kept, range):
            return list(items[self.index])
        return [items[position] for position in self.kept]

    @property
    def index(self) -> Any:
        kept = self.kept
        return slice(kept.start, kept.stop) if isinstance(kept, range) else list(kept)


class Cuttable:
    """A value that cannot be cut. Subclasses are those that can, or whose members can."""

    axes: Sequence[Axis] = ()

    def __init__(self, value: Any) -> None:
        self._value = value

    def build(self) -> Any:
        """What is left, which the task may change as it likes."""
        with contextlib.suppress(Exception):  # what cannot be copied is shared
            return copy.deepcopy(self._value)
        return self._value

    def members(self) -> Iterable[tuple[Step, "Cuttable"]]:
        """Those that are left."""
        return ()

    def rows(self, most: int) -> Rows | None:
        """The start of what is left along its first axis, to show."""
        return None

    def walk(self, path: Steps, widest: int = sys.maxsize) -> Iterator[tuple[Steps, "Cuttable"]]:
        """Itself and its members, but for those of a value with more than `widest`."""
        yield path, self
        if all(len(axis.kept) <= widest for axis in self.axes):
            for step, member in self.members():
                yield from member.walk((*path, step), widest)


class _CuttableContainer(Cuttable):
    """A list, a set, a dict, a tuple or a record. The last two keep all their members."""

    def __init__(self, value: Any, keys: Sequence[Any], items: list[Any], unit: Unit | None):
        super().__init__(value)
        self._keys, self._items = keys, items
        self._axis = Axis(unit or "row", len(items), keys if unit == "entry" else None)
        self.axes = [self._axis] if unit else []
        self._is_flat = _IMMUTABLE.issuperset(map(type, items))
        self._pieces: dict[int, Cuttable] = {}

    def build(self) -> Any:
        value, axis = self._value, self._axis
        items = axis.pick(self._items) if self._is_flat else list(map(self._built, axis.kept))
        if isinstance(value, dict):
            (smaller := copy.copy(value)).clear()
            smaller.update(zip(axis.labels, items, strict=True))
            return smaller
        if isinstance(value, list | tuple | set | frozenset):
            return getattr(value, "_make", type(value))(items)
        return with_fields(value, dict(zip(self._keys, items, strict=True)))

    def members(self) -> Iterable[tuple[Step, Cuttable]]:
        positions = () if self._is_flat else self._axis.kept
        return [(self._keys[n], self._piece(n)) for n in positions if self._is_piece(n)]

    def rows(self, most: int) -> Rows | None:
        return ["value"], [[self._built(position)] for position in self._axis.kept[:most]]

    def _is_piece(self, position: int) -> bool:
        return type(self._items[position]) not in _IMMUTABLE

    def _piece(self, position: int) -> Cuttable:
        if position not in self._pieces:
            self._pieces[position] = piece_of(self._items[position])
        return self._pieces[position]

    def _built(self, position: int) -> Any:
        return self._piece(position).build() if self._is_piece(position) else self._items[position]


class _Iterator(_CuttableContainer):
    def build(self) -> Any:
        return iter(super().build())


class _Array(Cuttable):
    """NumPy's or PyTorch's."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.axes = [Axis("row", len(value))]

    def build(self) -> Any:
        rows = self._value[self.axes[0].index]
        if is_instance(rows, "torch.Tensor"):
            return rows.detach().clone().requires_grad_(rows.requires_grad)
        return copy.deepcopy(rows)

    def rows(self, most: int) -> Rows | None:
        return ["value"], [[row] for row in self._value[list(self.axes[0].kept[:most])].tolist()]


class _Pandas(Cuttable):
    def __init__(self, value: Any) -> None:
        super().__init__(value)
        columns = [Axis("column", value.shape[1], list(value), least=1)] if value.ndim > 1 else []
        self.axes = [Axis("row", len(value)), *columns]

    def build(self) -> Any:
        index = self._value.index
        left = self._value.iloc[tuple(axis.index for axis in self.axes)]
        # From version 3 on, pandas copies when something is written.
        left = left.copy(deep=sys.modules["pandas"].__version__.startswith(("1.", "2.")))
        # A smaller table would be numbered from 0 too, and code may count on that.
        if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
            left.index = type(index)(len(left), name=index.name)
        return left

    def rows(self, most: int) -> Rows | None:
        start = self.build().iloc[:most]
        frame = start if start.ndim > 1 else start.to_frame("value")
        return list(map(str, frame)), frame.astype(object).to_numpy().tolist()


class _Table(Cuttable):
    """Arrow's or Polars'."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self._is_arrow = hasattr(value, "column_names")
        names = value.column_names if self._is_arrow else value.columns
        described = (value.schema.pandas_metadata or {}) if self._is_arrow else {}
        self._index = [name for name in described.get("index_columns", ()) if name in names]
        names = [name for name in names if name not in self._index]
        self.axes = [Axis("row", len(value)), Axis("column", len(names), names, least=1)]

    def build(self) -> Any:
        return self._left()

    def _left(self) -> Any:
        rows, columns = self.axes
        table = self._value
        if not self._is_arrow:
            return table[:, columns.labels][rows.index if rows.kept else slice(0)]
        table = table if columns.is_whole else table.select([*columns.labels, *self._index])
        if isinstance(rows.kept, range) or not rows.kept:
            return table[rows.index or slice(0)]
        return table.take(rows.index)

    def rows(self, most: int) -> Rows | None:
        start = self._left()[:most]
        columns = start.to_pydict() if self._is_arrow else start.to_dict(as_series=False)
        return list(columns), list(map(list, zip(*columns.values(), strict=True)))


class _Lazy(_Table):
    def build(self) -> Any:
        return self._left().lazy()


class _Dataset(_Table):
    """A handle, for which what is left must be stored."""

    def __init__(self, handle: Any) -> None:
        import pyarrow as pa

        ours = sdk_handles.as_ours(handle)
        super().__init__(ours.open(pa.Table).all_sync())
        self._class = type(handle)
        self._format = ours._described().metadata.structured_dataset_type.format

    def build(self) -> Any:
        stored = convert.write(DataFrame(self._left(), file_format=self._format), None, [])
        return convert.read(stored, self._class, [])


class _Stored(Cuttable):
    """A file that cannot be cut. It is written again only if a trial has changed it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._written: tuple[object, object] | None = None

    def write(self, destination: Path) -> None:
        wanted = (destination, *(axis.kept for axis in self.axes))
        if self._written != (wanted, _stamp(destination)):
            destination.parent.mkdir(parents=True, exist_ok=True)
            self._write(destination)
            self._written = wanted, _stamp(destination)

    def _write(self, destination: Path) -> None:
        shutil.copy(self._value, destination)


def _stamp(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return status and (status.st_size, status.st_ctime_ns, status.st_ino)


class _Text(_Stored):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lines = path.read_bytes().splitlines(keepends=True)
        self.axes = [Axis("line", len(self._lines))]

    def write(self, destination: Path) -> None:
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.write_bytes(b"".join(self.axes[0].pick(self._lines)))

    def rows(self, most: int) -> Rows | None:
        lines = self.axes[0].pick(self._lines)[:most]
        return ["text"], [[line.decode(errors="replace").rstrip("\r\n")] for line in lines]


class _Parquet(_Stored):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        super().__init__(path)
        self._table = _Table(pq.read_table(path))
        self.axes = self._table.axes

    def _write(self, destination: Path) -> None:
        import pyarrow.parquet as pq

        if all(axis.is_whole for axis in self.axes):
            super()._write(destination)
        else:
            pq.write_table(self._table.build(), destination)

    def rows(self, most: int) -> Rows | None:
        return self._table.rows(most)


class _Folder(_Stored):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        entries = {each.relative_to(path).as_posix(): each for each in path.rglob("*")}
        names = sorted(name for name, each in entries.items() if each.is_file())
        self._empty = [
            n for n, each in entries.items() if each.is_dir() and not any(each.iterdir())
        ]
        self.axes = [Axis("file", len(names), names)]
        self._file = functools.cache(lambda name: _stored(path / name))

    def write(self, destination: Path) -> None:
        wanted = {destination / name for name in self.axes[0].labels}
        for each in sorted(destination.rglob("*"), reverse=True):
            if not each.is_dir() and each not in wanted:
                each.unlink()
            elif each.is_dir() and not any(each.iterdir()):
                each.rmdir()
        for name in [".", *self._empty]:
            (destination / name).mkdir(parents=True, exist_ok=True)
        for name in self.axes[0].labels:
            self._file(name).write(destination / name)

    def members(self) -> Iterable[tuple[Step, Cuttable]]:
        return [(name, self._file(name)) for name in self.axes[0].labels]


def _stored(path: Path) -> _Stored:
    if path.is_dir():
        return _Folder(path)
    with path.open("rb") as stream:
        start = stream.read(_SNIFFED_BYTES)
    if start.startswith(b"PAR1"):
        with contextlib.suppress(OSError, ValueError):  # its damage may be what fails
            return _Parquet(path)
    is_text = b"\0" not in start and path.stat().st_size <= _LARGEST_TEXT
    return _Text(path) if is_text else _Stored(path)


class _Handle(Cuttable):
    """A file or a folder, as whichever class the task declares."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self._ours = sdk_handles.as_ours(value)
        source = Path(os.fspath(self._ours))
        self._content = _stored(source)
        self._path = Path(transfer.scratch_path(source.name))
        self.axes = self._content.axes

    def build(self) -> Any:
        self._content.write(self._path)
        if isinstance(self._value, Path):
            return self._path
        cls = Dir if self._path.is_dir() else File
        handle = cls(self._path, format=self._ours.format, metadata=self._ours.metadata)
        return sdk_handles.as_declared(handle, type(self._value))

    def members(self) -> Iterable[tuple[Step, Cuttable]]:
        return self._content.members()

    def rows(self, most: int) -> Rows | None:
        return self._content.rows(most)


def piece_of(value: Any) -> Cuttable:
    kind = kind_of(type(value))
    # A path inside a record is only text, and may name anything.
    is_download = isinstance(value, Path) and value.is_relative_to(transfer.scratch_root())
    if kind or is_download:
        with contextlib.suppress(FlyteNbError):  # what we cannot read is left to the task
            return _Dataset(value) if kind == "DataFrame" else _Handle(value)
        return Cuttable(value)
    if isinstance(value, Iterator):
        return _Iterator(items := list(value), range(len(items)), items, "row")
    if (fields := record_fields(value)) is not None:
        return _CuttableContainer(value, list(fields), list(fields.values()), None)
    if isinstance(value, dict):
        return _CuttableContainer(value, list(value), list(value.values()), "entry")
    if type(value) in (list, tuple, set, frozenset):
        unit: Unit | None = None if isinstance(value, tuple) else "row"
        return _CuttableContainer(value, range(len(value)), list(value), unit)
    if is_instance(value, "pandas.DataFrame") or is_instance(value, "pandas.Series"):
        return _Pandas(value)
    if is_instance(value, "pyarrow.Table") or is_instance(value, "polars.DataFrame"):
        return _Table(value)
    if is_instance(value, "polars.LazyFrame"):
        return _Lazy(value.collect())
    if (is_instance(value, "numpy.ndarray") or is_instance(value, "torch.Tensor")) and value.ndim:
        return _Array(value)
    return Cuttable(value)
