"""numpy's arrays, in ``.npy`` files and as pickles and joblib write them down."""

import codecs
import io
import math
import re
from typing import Any, cast

import numpy as np

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.readers.arrays import Array
from flyte_nb.readers.byte_sources import ByteSource, InMemory, Stream, Unpacked
from flyte_nb.readers.pickles import Bulk, Call, Machine, Name

_HEADER_BYTES = 2**18  # parsing takes hundreds of times as much memory
_FIELD_DEPTH = 3
_TYPE_CODE = re.compile(r"[a-zA-Z]\d{1,9}")

Header = tuple[tuple[int, ...], bool, np.dtype[Any]]


def read_npy_header(stream: Any, limit: int = _HEADER_BYTES) -> Header:
    """The shape, whether the order is Fortran's, and the type. The data follows in `stream`."""
    try:
        major, _ = np.lib.format.read_magic(stream)
        if major == 1:
            return np.lib.format.read_array_header_1_0(stream, limit)
        if major == 3:  # version 2 in UTF-8, for which numpy has no public reader
            text = stream.read(int.from_bytes(stream.read(4), "little")).decode()
            header = text.encode("latin-1", "backslashreplace")
            stream = io.BytesIO(len(header).to_bytes(4, "little") + header)
        return np.lib.format.read_array_header_2_0(stream, limit)
    except FlyteNbError:
        raise
    except Exception as error:  # numpy parses the header as Python, with all its kinds of error
        raise UnreadableDataError(f"it is not a whole .npy file: {str(error)[:200]}") from None


def bytes_in(thing: Any) -> ByteSource:
    """Protocols before 3 spell bytes as text."""
    match thing:
        case Bulk("bytes" | "bytearray", span):
            return span
        case str():
            return InMemory(thing.encode("latin-1"))
        case Call(Name("_codecs", "encode"), (str(short), "latin1")):
            return bytes_in(short)
        case Call(Name("_codecs", "encode"), (Bulk("str", text), "latin1")):
            return Unpacked(
                text, lambda utf8: codecs.EncodedFile(cast(Any, utf8), "latin-1", "utf-8")
            )
        case Call(Name(_, "bytes"), ()):
            return InMemory(b"")
    raise TypeError("no bytes")


def dtype_in(thing: Any, depth: int = _FIELD_DEPTH) -> np.dtype[Any]:
    """Made from checked parts: numpy's own ``__setstate__`` trusts what it is given."""
    match thing:
        case Call(Name("numpy", "dtype"), (str(code), *_), state=(_, str(order), *rest)) if depth:
            pass
        case _:
            raise TypeError("no dtype")
    if not _TYPE_CODE.fullmatch(code) or order not in ("<", ">", "|", "="):
        raise TypeError("no dtype")
    match rest:
        case [(base, tuple(shape)), *_]:
            return np.dtype((dtype_in(base, depth - 1), tuple(map(int, shape))))
        case [None, tuple(names), dict(fields), int(size), *_]:
            described = [fields[name] for name in map(_text, names)]
            layout: Any = {
                "names": list(names),
                "formats": [dtype_in(field[0], depth - 1) for field in described],
                "offsets": [int(field[1]) for field in described],
                "titles": [_text(field[2]) if field[2:] else None for field in described],
                "itemsize": size,
            }
            return cast(np.dtype[Any], np.dtype(layout))
        case [*_, (_, (unit, int(count), *_))] if code[0] in "mM":
            return np.dtype(f"{order}{code}[{count}{bytes_in(unit).read(0, 8).decode()}]")
    return np.dtype("O" if code[0] == "O" else order + code)


def _text(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError("no name")
    return name


def array_in(call: Call) -> Any:
    """An `Array`, a numpy scalar, or None for another call. An array of objects stays a `Call`."""
    match call:
        case Call(Name(_, "NumpyArrayWrapper"), payload=Array() as array):
            return array
        case Call(Name(_, "NumpyArrayWrapper"), payload=Call(Name(_, "_reconstruct")) as pickled):
            return array_in(pickled)
        case Call(Name(module, _)) if module.partition(".")[0] != "numpy":
            return None
        case Call(Name(_, "_reconstruct"), state=(*_, tuple(shape), _, _, list(items))):
            lengths = tuple(map(int, shape))
            return Call(Name("", f"ndarray object {lengths}"), items=items)
        case Call(Name(_, "_reconstruct"), state=(*_, tuple(shape), dtype, fortran, data)):
            return Array.dense(dtype_in(dtype), shape, bytes_in(data), fortran=bool(fortran))
        case Call(Name(_, "_frombuffer"), (data, dtype, tuple(shape), "K", tuple(order))):
            return Array.dense(dtype_in(dtype), shape, bytes_in(data)).transposed(order)
        case Call(Name(_, "_frombuffer"), (data, dtype, tuple(shape), str(order), *_)):
            return Array.dense(dtype_in(dtype), shape, bytes_in(data), fortran=order == "F")
        case Call(Name(_, "scalar"), (dtype, data)):
            return Array.dense(dtype_in(dtype), (), bytes_in(data)).read()[()]
        case Call(Name(_, "dtype")):
            return dtype_in(call)
    return None


def pass_joblib_array(call: Call, machine: Machine) -> None:
    """joblib puts an array's bytes into the stream, after the object that describes them."""
    if not (isinstance(call.callee, Name) and call.callee.name == "NumpyArrayWrapper"):
        return
    stream, state = machine.stream, call.state
    dtype, shape = dtype_in(state["dtype"]), Array("", "", tuple(state["shape"])).shape
    if dtype.hasobject:
        inner = Machine(stream, machine.steps)
        call.payload, machine.steps = inner.run(), inner.steps
        return
    if state.get("numpy_array_alignment_bytes") is not None:
        stream.skip(stream.read(1)[0])
    data = stream.skip(math.prod(shape) * dtype.itemsize)
    call.payload = Array.dense(dtype, shape, data, fortran=state["order"] == "F")


def read_npy(stream: Stream, steps: int) -> Any:
    """Leaves the stream at the array's end."""
    shape, fortran, dtype = read_npy_header(stream)
    if dtype.hasobject:
        return Machine(stream, steps).run()
    data = stream.span.part(stream.tell(), stream.span.size - stream.tell())
    array = Array.dense(dtype, shape, data, fortran=fortran)
    stream.seek(array.size * array.width, io.SEEK_CUR)
    return array
