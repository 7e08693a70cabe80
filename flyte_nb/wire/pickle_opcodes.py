"""What a pickle holds, read from its opcodes. Nothing is loaded."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import is_record

_OPCODES_TO_READ = 400
_RECONSTRUCTORS = {
    "_reconstruct": "numpy.ndarray",
    "_frombuffer": "numpy.ndarray",
    "_make_function": "function",
}
_SKELETONS = ("_make_skeleton_class", "_make_skeleton_enum")
_PLUMBING = ("cloudpickle", "copyreg", "copy_reg", "_codecs")
_BUILT_IN = {
    "EMPTY_LIST": "list",
    "EMPTY_DICT": "dict",
    "EMPTY_SET": "set",
    "EMPTY_TUPLE": "tuple",
    "NONE": "None",
    "NEWTRUE": "bool",
    "NEWFALSE": "bool",
    "BINFLOAT": "float",
    "BYTEARRAY8": "bytearray",
}
_BUILT_IN_FAMILIES = {"UNICODE": "str", "BYTES": "bytes", "INT": "int", "LONG": "int"}
# The opcodes that make a tuple or a frozenset, then a note in the memo, then the end.
_LAST_OPCODE = re.compile(rb"([\x85-\x87t\x91])(?:\x94|q.|r....)\.\Z", re.DOTALL)
_LENGTH_WIDTHS = {b"X": 4, b"B": 4, b"\x8d": 8, b"\x8e": 8, b"\x96": 8}


@dataclass(frozen=True)
class InlinePickle:
    data: bytes


def looks_pickled(data: bytes) -> bool:
    return data[:1] == b"\x80" and data[1:2] in b"\x02\x03\x04\x05" and data.endswith(b".")


def pickled_class(head: bytes, tail: bytes, size: int | None = None) -> str:
    """The class of the pickled object, from the first and the last bytes of its pickle.

    `size` is that of the whole pickle, if `head` is less than all of it.
    """
    opcodes = list(itertools.islice(_opcodes(head), _OPCODES_TO_READ))
    # A lone scalar ends in its own data, which may look like any opcode.
    is_lone = [name for name, _ in opcodes[1:]] == ["STOP"] or _is_one_text(head, size or len(head))
    if not is_lone and (last := _LAST_OPCODE.search(tail[-8:])):
        return "frozenset" if last[1] == b"\x91" else "tuple"
    names = _globals(opcodes)
    first = opcodes[0][0] if opcodes else ""
    if first in _BUILT_IN:
        return _BUILT_IN[first]
    for position, module, name in names:
        if name in _SKELETONS:  # a class from a notebook travels by value, its name next
            texts = (str(a) for op, a in opcodes[position:] if "UNICODE" in op)
            skipped = ("builtins", "type", "enum", "EnumType", "abc", "ABCMeta")
            return next((text for text in texts if text not in skipped), "class")
        if name in _RECONSTRUCTORS:
            return _RECONSTRUCTORS[name]
        if not module.startswith(_PLUMBING):
            return f"{module}.{name}".removeprefix("builtins.")
    first = first or _first_opcode(head)  # a long string outruns `head`
    return next((v for k, v in _BUILT_IN_FAMILIES.items() if k in first), "unknown class")


def _opcodes(data: bytes) -> Iterator[tuple[str, object]]:
    import pickletools

    try:
        for opcode, argument, _ in pickletools.genops(data):
            if opcode.name not in ("PROTO", "FRAME", "MEMOIZE", "BINPUT"):
                yield opcode.name, argument
    except ValueError:  # the head ends in mid-pickle
        return


def _start(head: bytes) -> int:
    """Where the first opcode stands, after the protocol and any frame."""
    return 11 if head[2:3] == b"\x95" else 2


def _is_one_text(head: bytes, size: int) -> bool:
    """Whether the text or bytes that a pickle starts with reach to its end."""
    start = _start(head) + 1
    width = _LENGTH_WIDTHS.get(head[start - 1 : start], 0)
    end = start + width + int.from_bytes(head[start : start + width], "little")
    return bool(width) and size - end == len(b"\x94.")


def _first_opcode(head: bytes) -> str:
    import pickletools

    code = head[_start(head) :][:1]
    return next((op.name for op in pickletools.opcodes if op.code.encode("latin-1") == code), "")


def _globals(opcodes: list[tuple[str, object]]) -> Iterator[tuple[int, str, str]]:
    for position, (opcode, argument) in enumerate(opcodes):
        if opcode == "GLOBAL":
            module, _, name = str(argument).partition(" ")
            yield position, module, name
        elif opcode == "STACK_GLOBAL" and position >= 2:
            (source, module_text), (_, name_text) = opcodes[position - 2 : position]
            # A module named a second time is a memo reference; only cloudpickle's comes so early.
            yield (
                position,
                str(module_text) if "UNICODE" in source else "cloudpickle",
                str(name_text),
            )


def is_inline_pickle(literal: Literal) -> bool:
    binary = literal.scalar.binary
    return not is_record(literal) and looks_pickled(binary.value)
