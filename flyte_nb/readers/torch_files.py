"""Tensors, as ``torch.save``, a plain pickle and safetensors write them down."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flyte_nb.errors import UnreadableDataError
from flyte_nb.readers.arrays import Array, stored_type, strides_of
from flyte_nb.readers.byte_sources import ByteSource, Stream
from flyte_nb.readers.numpy_files import bytes_in
from flyte_nb.readers.pickles import PERSISTENT_ID, Call, Machine, Name

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_BYTES, _STORAGE_STEPS = 16 * 1024, 200  # for the pickles around one storage
# A storage's class, safetensors' name, and the type.
_TYPES = (
    ("Bool", "BOOL", "bool"),
    ("Byte", "U8", "uint8"),
    ("Char", "I8", "int8"),
    ("Short", "I16", "int16"),
    ("Int", "I32", "int32"),
    ("Long", "I64", "int64"),
    ("Half", "F16", "float16"),
    ("BFloat16", "BF16", "bfloat16"),
    ("Float", "F32", "float32"),
    ("Double", "F64", "float64"),
    ("ComplexFloat", "C64", "complex64"),
    ("ComplexDouble", "", "complex128"),
    ("Untyped", "", "uint8"),
    *(("", f"U{bits}", f"uint{bits}") for bits in (16, 32, 64)),
    ("", "F8_E4M3", "float8_e4m3fn"),
    ("", "F8_E5M2", "float8_e5m2"),
)
_OF_STORAGE = {f"{storage}Storage": name for storage, _, name in _TYPES if storage}
_OF_SAFETENSORS = {code: name for _, code, name in _TYPES if code}


def tensor_in(call: Call) -> Array | None:
    if not (isinstance(call.callee, Name) and call.callee.module.startswith("torch.")):
        return None
    match call.callee.name, call.arguments:
        case "_rebuild_parameter" | "_rebuild_parameter_with_state", (Call() as data, *_):
            tensor = _plain_tensor(data.callee, data.arguments)
            return tensor and replace(tensor, label="Parameter")
        case "_rebuild_from_type_v2", (callee, _, arguments, *_):
            return _plain_tensor(callee, arguments)
    return _plain_tensor(call.callee, call.arguments)


def _plain_tensor(callee: Any, arguments: Any) -> Array | None:
    match getattr(callee, "name", ""), arguments:
        case "_rebuild_tensor" | "_rebuild_tensor_v2", (storage, offset, shape, strides, *_):
            name, data = _storage_in(storage)
        case "_rebuild_tensor_v3", (storage, offset, shape, strides, _, _, Name(_, name), *_):
            data = _storage_in(storage)[1]
        case "_rebuild_qtensor", (storage, _, tuple(shape), *_):
            return Array("Tensor", _storage_in(storage)[0], shape)
        case "_rebuild_meta_tensor_no_storage", (Name(_, name), tuple(shape), *_):
            return Array("Tensor", name, shape)
        case _:
            return None
    flags = arguments[-1] if isinstance(arguments[-1], dict) else {}
    layout = tuple(strides), offset, bool(flags.get("neg")), bool(flags.get("conj"))
    return Array("Tensor", name, tuple(shape), stored_type(name), data, *layout)


def _storage_in(storage: Any) -> tuple[str, ByteSource | None]:
    match storage:
        case Call(Name(_, "_load_from_bytes"), (data,)):
            if storage.payload is None:  # a plain pickle holds a whole torch file per storage
                stream = Stream(bytes_in(data), _STORAGE_BYTES)
                Machine(stream, _STORAGE_STEPS).run()
                storage.payload = _identified(read_legacy(stream, _STORAGE_STEPS))
            name, span = storage.payload
            return name, span
    return _identified(storage)


def _identified(storage: Any) -> tuple[str, ByteSource | None]:
    match storage:
        case Call(callee, (("storage", Name(_, kind), *_),)) if callee == PERSISTENT_ID:
            return _OF_STORAGE.get(kind, kind.removesuffix("Storage").lower()), storage.payload
    raise TypeError("no storage")


def _storages(machine: Machine) -> dict[str, list[Call]]:
    by_key: dict[str, list[Call]] = {}
    for storage in machine.persistent:
        match storage.arguments:
            case (("storage", Name(), str(key), _, int(), *_),):
                by_key.setdefault(key, []).append(storage)
    return by_key


def read_legacy(stream: Stream, steps: int) -> Any:
    """The format before torch 1.6, from after its first pickle, the magic number."""
    _, system = (Machine(stream, _STORAGE_STEPS).run() for _ in range(2))
    saved = (machine := Machine(stream, steps)).run()
    storages, keys = _storages(machine), Machine(stream, steps).run()
    if not (isinstance(system, dict) and system.get("little_endian") and isinstance(keys, list)):
        return saved
    for key in keys:
        sharers = storages.get(key) if isinstance(key, str) else None
        if not sharers or (stored := stored_type(_identified(sharers[0])[0])) is None:
            break  # where the later ones lie cannot be known
        stream.skip(8)
        data = stream.skip(max(0, sharers[0].arguments[0][4]) * stored.itemsize)
        for storage in sharers:
            storage.payload = data
    return saved


def saved_folder(members: Mapping[str, ByteSource]) -> str | None:
    """Where in a zip archive ``torch.save`` has put its files, if it has."""
    found = (name for name in members if name.endswith("/data.pkl") and name.count("/") == 1)
    return next((name.removesuffix("data.pkl") for name in found), None)


def attach_storages(machine: Machine, members: Mapping[str, ByteSource], folder: str) -> None:
    if (order := members.get(f"{folder}byteorder")) and order.size != len("little"):
        return
    for key, sharers in _storages(machine).items():
        for storage in sharers:
            storage.payload = members.get(f"{folder}data/{key}")


def is_safetensors(head: bytes) -> bool:
    """The length of a header, and then that header, which is a JSON object."""
    return bool(re.match(rb'\0{4}\s*\{\s*["}]', head[4:]))


def read_safetensors(span: ByteSource, allowance: int) -> dict[str, Any]:
    stream = Stream(span, allowance)
    length = int.from_bytes(stream.read(8), "little")
    start, text = 8 + length, stream.read(length)
    try:
        return {
            name: entry if name == "__metadata__" else _safe_tensor(entry, span, start)
            for name, entry in json.loads(text).items()
        }
    except UnreadableDataError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UnreadableDataError("it is not a whole safetensors file") from None


def _safe_tensor(entry: dict[str, Any], span: ByteSource, start: int) -> Array:
    name = _OF_SAFETENSORS.get(entry["dtype"], str(entry["dtype"]))
    shape = Array("", "", tuple(entry["shape"])).shape
    first, last = (start + max(0, int(offset)) for offset in entry["data_offsets"])
    data = span.part(first, min(last, span.size) - first)
    return Array("Tensor", name, shape, stored_type(name), data, strides_of(shape))
