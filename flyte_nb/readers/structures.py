"""What a file of arrays or a pickle holds, one level at a time, whichever library wrote it."""

import datetime as dt
import pickle
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from flyte_nb import limits
from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.paths import Steps
from flyte_nb.readers import compression, numpy_files, torch_files
from flyte_nb.readers.arrays import Array
from flyte_nb.readers.byte_sources import ByteSource, InMemory, Stream, TooLargeError
from flyte_nb.readers.pickles import Bulk, Call, Machine, Name, OpaqueKey

_ZIP_START = b"PK\x03\x04"
# The pickle and its storages, and what only tells how, or from which source files, it was saved.
_TORCHS_OWN = re.compile(r"data\.pkl|data/.*|version|byteorder|\..*|.*\.debug_pkl")


class ReadLimits(NamedTuple):
    """For one file's structure. The arrays in it are passed over, and do not count."""

    bytes: int
    steps: int

    def within(self, span: ByteSource) -> "ReadLimits":
        return self._replace(steps=span.plausible(self.steps, GLANCE.steps, per_byte=4))


GLANCE = ReadLimits(3 * 2**19, 150_000)
THOROUGH = ReadLimits(64 * 2**20, 2_000_000)


@dataclass(frozen=True, eq=False)
class Unfinished:
    """The parts of a pickle that had been read when it proved damaged or too large."""

    cause: UnreadableDataError
    parts: list[Any]


def read_structure(span: ByteSource, bounds: ReadLimits = THOROUGH) -> Any:
    """The root of a pickle or of a joblib, torch, ``.npy``, ``.npz`` or safetensors file.

    `parts.opened` says what the root is, and what each of its members is.
    """
    return _read_first(_unpacked(span), bounds).root


def read_everything(span: ByteSource) -> Any:
    """Like `read_structure`, with what that passes over.

    Arrays or pickles that follow one another are a list. TorchScript is a dict of its files.
    """
    span, start = _unpacked(span), 0
    found: list[Any] = []
    while not found or span.read(start, start + 1):
        root, length, beside = _read_first(span.part(start, span.size - start), THOROUGH)
        if isinstance(root, Unfinished):
            raise root.cause
        files = {name: Bulk("bytes", member) for name, member in beside.items()}
        found.append({"data.pkl": root, **files} if files else root)
        start += length
    return found if found[1:] else found[0]


class _First(NamedTuple):
    root: Any
    length: int
    beside: Mapping[str, ByteSource] = {}  # an archive's other files


def _unpacked(span: ByteSource) -> ByteSource:
    head = span.read(0, compression.HEAD_BYTES)
    return span if torch_files.is_safetensors(head) else compression.unpacked(span, head, bare=True)


def _read_first(span: ByteSource, bounds: ReadLimits) -> _First:
    head, bounds = span.read(0, compression.HEAD_BYTES), bounds.within(span)
    if torch_files.is_safetensors(head):
        tensors = torch_files.read_safetensors(span, bounds.bytes)
        sizes = (x.data.size for x in tensors.values() if isinstance(x, Array) and x.data)
        return _First(tensors, 8 + int.from_bytes(head[:8], "little") + sum(sizes))
    if head.startswith(_ZIP_START):
        members = compression.zip_members(span, bounds.bytes)
        return _First(_read_archive(members, bounds), span.size, _beside_tensors(members))
    stream = Stream(span, bounds.bytes)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        root = numpy_files.read_npy(stream, bounds.steps)
    else:
        root = _run(Machine(stream, bounds.steps, numpy_files.pass_joblib_array))
    if type(root) is int and root == torch_files.LEGACY_MAGIC:
        root = torch_files.read_legacy(stream, bounds.steps)
    return _First(root, stream.tell())


def _beside_tensors(members: Mapping[str, ByteSource]) -> dict[str, ByteSource]:
    if (folder := torch_files.saved_folder(members)) is None:
        return {}
    named = {name.removeprefix(folder): member for name, member in members.items()}
    return {name: member for name, member in named.items() if not _TORCHS_OWN.fullmatch(name)}


def holds_arrays(members: Mapping[str, ByteSource]) -> bool:
    """Whether a zip archive is one of torch's or numpy's."""
    is_npz = bool(members) and all(name.endswith(".npy") for name in members)
    return is_npz or torch_files.saved_folder(members) is not None


@dataclass(frozen=True, eq=False)
class Member:
    """An array of an ``.npz`` file, whose header has not been read."""

    span: ByteSource
    bounds: ReadLimits

    @cached_property
    def root(self) -> Any:
        allowance, steps = self.bounds.within(self.span)
        return numpy_files.read_npy(Stream(self.span, allowance), steps)


def _read_archive(members: Mapping[str, ByteSource], bounds: ReadLimits) -> Any:
    if not holds_arrays(members):
        raise UnreadableDataError("it is a zip archive, but neither torch's nor numpy's")
    if (folder := torch_files.saved_folder(members)) is None:
        return {name.removesuffix(".npy"): Member(span, bounds) for name, span in members.items()}
    pickle = members[f"{folder}data.pkl"]
    machine = Machine(Stream(pickle, bounds.bytes), bounds.within(pickle).steps)
    root = _run(machine)
    torch_files.attach_storages(machine, members, folder)
    return root


def _run(machine: Machine) -> Any:
    try:
        return machine.run()
    except UnreadableDataError as cause:
        if not (parts := machine.so_far()):
            raise
        return Unfinished(cause, parts)


_SHORT_BYTES = 4096
_NUMPY_MAKERS = ("_reconstruct", "_frombuffer")
# The opcode that makes a tuple or a frozenset, then a note in the memo, then the end.
_ENDS_IN_A_TUPLE = re.compile(rb"([\x85-\x87t\x91])(?:\x94|q.|r....)\.\Z", re.DOTALL)
_MISFITS = (TypeError, ValueError, LookupError, OverflowError, struct.error)


@dataclass(frozen=True, eq=False)
class Parts:
    """A container or an object. Its members are not yet `opened`."""

    type_name: str
    members: Sequence[Any] | Mapping[Any, Any]
    attributes: frozenset[str] = frozenset()  # the members that are no keys or indices

    def items(self) -> Iterator[tuple[Any, Any]]:
        members = self.members
        return iter(members.items()) if isinstance(members, Mapping) else enumerate(members)


def opened(thing: Any) -> Any:
    """A plain value, a `Name`, a `Bulk` of bytes or text, an `Array`, or `Parts`."""
    match thing:
        case list() | tuple():
            return Parts(type(thing).__name__, thing)
        case dict():
            return Parts("dict", _keyed(thing))
        case Bulk("bytes" | "bytearray", span) if span.size <= _SHORT_BYTES:
            data = span.exactly(0, span.size)
            return data if thing.type_name == "bytes" else bytearray(data)
        case Member():
            return opened(thing.root)
        case Unfinished(cause):
            raise cause
        case Call():
            known = _understood(thing)
            return _object(known) if isinstance(known, Call) else known
    return thing


def leaves(root: Any, limit: int = 2_000_000) -> Iterator[tuple[Steps, Any]]:
    """Everything `opened`, depth first, with its path. What holds itself is not entered again."""
    pending: list[tuple[Steps, Any, tuple[int, ...]]] = [((), root, ())]
    while pending:
        steps, thing, around = pending.pop()
        yield steps, (content := opened(thing))
        if isinstance(content, Parts) and id(thing) not in around:
            limit -= len(content.members)
            if limit < 0 or len(steps) >= limits.WALK_DEPTH:
                raise TooLargeError("it has too many parts, or they lie too deep")
            inner = (*around, id(thing))
            pending += [((*steps, step), part, inner) for step, part in content.items()][::-1]


def pickled_class(data: bytes) -> str:
    """The class of a pickled object, from as much of its pickle as a cell's output would read."""
    span = InMemory(data)
    try:
        return class_of(read_structure(span, GLANCE), span)
    except UnreadableDataError:
        return "unknown class"


def class_of(root: Any, span: ByteSource) -> str:
    """Of what `read_structure` found in `span`, even if that was not read to its end."""
    if isinstance(root, Unfinished):
        # These two are put together last, so the first part is only a member of them.
        if last := _ENDS_IN_A_TUPLE.search(span.read(max(0, span.size - 8), span.size)):
            return "frozenset" if last[1] == pickle.FROZENSET else "tuple"
        root = root.parts[0]
        if isinstance(root, Name):
            return "numpy.ndarray" if root.name in _NUMPY_MAKERS else str(root)
    if isinstance(root, Call) and getattr(root.callee, "name", "") == "_make_function":
        return "function"
    match content := opened(root):
        case Parts(type_name) | Bulk(type_name):
            return type_name
        case Array(label="ndarray"):
            return "numpy.ndarray"
        case Array(label):
            return f"torch.{label}"
        case Name():
            return "class or function"
    cls = type(content)
    return "None" if content is None else str(Name(cls.__module__, cls.__name__))


def _understood(call: Call) -> Any:
    """A call that is not as its library writes it is shown as the call that it is."""
    try:
        for reading in (numpy_files.array_in, torch_files.tensor_in, _standard):
            if (known := reading(call)) is not None:
                return known
    except FlyteNbError:
        raise
    except _MISFITS:
        pass
    return call


def _standard(call: Call) -> Any:
    match call.callee, call.arguments:
        case Name("_codecs", "encode"), (Bulk("str", span), _):
            return Bulk("bytes spelled as text", span)
        case Name("_codecs", "encode") | Name(_, "bytes"), _:
            return opened(Bulk("bytes", numpy_files.bytes_in(call)))
        case Name("datetime", "timedelta"), (int(days), int(seconds), int(micros)):
            return dt.timedelta(days, seconds, micros)
        case Name("datetime", "date"), (data,):
            return dt.date(*struct.unpack(">HBB", numpy_files.bytes_in(data).read(0, 5)))
        case Name("datetime", "datetime"), (data, *zone):
            moment = _moment(numpy_files.bytes_in(data).read(0, 11))
            return Call(call.callee, state={"clock": moment, "tzinfo": zone[0]}) if zone else moment
        case Name("copyreg" | "copy_reg", "_reconstructor"), (cls, _, base):
            return replace(call, callee=cls, arguments=() if base is None else (base,))
        case Name("copyreg" | "copy_reg", "__newobj__"), (cls, *arguments):
            return replace(call, callee=cls, arguments=tuple(arguments))
        case Name(_, "set" | "frozenset" | "deque"), (list(items),):
            return Call(call.callee, items=items)
        case Name("collections", "Counter"), (dict(entries),):
            return Call(call.callee, entries=entries)
    return _named(call)


def _moment(data: bytes) -> dt.datetime:
    year, month, day, hour, minute, second, micros = struct.unpack(">H5B3s", data)
    return dt.datetime(
        year, month % 128, day, hour, minute, second, int.from_bytes(micros), fold=month // 128
    )


def _named(thing: Any) -> Name | None:
    """Classes and functions from a notebook travel by value; their names are among the parts."""
    match thing:
        case Name():
            return thing
        case Call(Name(_, "_make_skeleton_class" | "_make_skeleton_enum"), (_, str(name), *_)):
            return Name("", name[:200])
        case Call(Name(_, "_make_function"), (_, _, str(name), *_)):
            return Name("", name[:200])
        case Call(Name(_, "getattr"), (Name(module, owner), str(name))):
            return Name(module, f"{owner}.{name[:200]}")
    return None


def _object(call: Call) -> Parts:
    type_name = str(_named(call.callee) or "object of an unknown class")
    attributes: dict[Any, Any] = {}
    match call.state:
        case dict() as state:
            attributes = _keyed(state)
        case (dict() | None as state, dict() as slots):
            attributes = _keyed({**(state or {}), **slots})
        case state if state is not None:
            attributes = {"(state)": state}
    attributes = {**_keyed(call.keywords), **attributes}
    if not (attributes or call.entries or (call.items and call.arguments)):
        return Parts(type_name, call.items or call.arguments)
    entries = {**dict(enumerate(call.items)), **_keyed(call.entries)}
    own = {f"({name})" if name in entries else name: part for name, part in attributes.items()}
    arguments = {"(arguments)": call.arguments} if call.arguments else {}
    return Parts(type_name, {**entries, **own, **arguments}, frozenset(own))


def _keyed(entries: dict[Any, Any]) -> dict[Any, Any]:
    """A key that is no plain value goes by its number, and comes with its value as a pair."""
    if not any(isinstance(key, OpaqueKey) for key in entries):
        return entries
    named = {}
    for number, (key, value) in enumerate(entries.items()):
        plain = _plain_key(key.value) if isinstance(key, OpaqueKey) else key
        if isinstance(key, OpaqueKey) and (plain is None or plain in entries or plain in named):
            plain, value = f"(entry {number})", {"key": key.value, "value": value}
        named[plain] = value
    return named


def _plain_key(key: Any) -> Any:
    """numpy's numbers and texts are common keys."""
    try:
        value = numpy_files.array_in(key) if isinstance(key, Call) else None
    except (*_MISFITS, UnreadableDataError):
        return None
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufU" else None
