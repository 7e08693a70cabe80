"""Follows a pickle's opcodes, but only writes down the calls that they ask for.

`pickle.Unpickler` with stand-in classes would not do: it reads every array, and it hashes,
allocates and sets attributes as the pickle says.
"""

import pickletools
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from flyte_nb.errors import UnreadableDataError
from flyte_nb.readers.byte_sources import ByteSource, Stream, TooLargeError, cut_short

_LONG_TEXT_BYTES = 2**20
_LONG_INT_BITS = 4096
_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}


@dataclass(frozen=True)
class Name:
    """A class or a function that the pickle names."""

    module: str
    name: str

    def __str__(self) -> str:
        is_plain = self.module in ("builtins", "__builtin__", "__main__", "")
        return self.name if is_plain else f"{self.module}.{self.name}"


@dataclass(eq=False, repr=False)
class Call:
    """An object that was not made: what would be called, and what would be done to the result."""

    callee: Any
    arguments: tuple[Any, ...] = ()
    keywords: dict[Any, Any] = field(default_factory=dict)
    state: Any = None
    items: list[Any] = field(default_factory=list)
    entries: dict[Any, Any] = field(default_factory=dict)
    payload: Any = None  # what a library keeps outside the pickle


@dataclass(frozen=True, eq=False)
class Bulk:
    """Bytes, or long text, that were passed over."""

    type_name: str
    span: ByteSource


@dataclass(frozen=True, eq=False)
class OpaqueKey:
    """A key that is not safe to hash, since a small pickle can hold a vast tuple."""

    value: Any


PERSISTENT_ID = Name("", "persistent id")


class Machine:
    """One pickle, from where the stream stands. Its bytes are bounded by the stream's allowance."""

    def __init__(
        self, stream: Stream, steps: int, on_built: Callable[[Call, "Machine"], None] | None = None
    ) -> None:
        self.stream, self.steps = stream, steps
        self.persistent: list[Call] = []
        self._on_built = on_built
        self._stack: list[Any] = []
        self._outer: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def run(self) -> Any:
        read = self.stream.read
        try:
            while (code := read(1)) != b".":
                if not code:
                    raise cut_short()
                self.steps -= 1
                if self.steps < 0:
                    raise TooLargeError("it has too many parts to be read for this view")
                name = _OPCODES[code].name
                argument = self._argument(_OPCODES[code])
                if name in _PUSHED:
                    self._stack.append(argument)
                else:
                    _ACTIONS[name](self, argument)
            return self._stack.pop()
        except UnreadableDataError:
            raise
        except (LookupError, ValueError, TypeError, AttributeError, struct.error):
            if self.stream.tell() >= self.stream.span.size:
                raise cut_short() from None
            place = f"at byte {self.stream.tell():,}"
            raise UnreadableDataError(f"it is not a sound pickle {place}") from None

    def so_far(self) -> list[Any]:
        """After `run` has failed, the parts that were not yet put together."""
        return [part for level in (*self._outer, self._stack) for part in level]

    def _argument(self, opcode: pickletools.OpcodeInfo) -> Any:
        if opcode.name in _COUNTED:
            width, type_name = _COUNTED[opcode.name]
            span = self.stream.skip(int.from_bytes(self.stream.read(width), "little"))
            if type_name != "str" or span.size > _LONG_TEXT_BYTES:
                return Bulk(type_name, span)
            self.stream.seek(-span.size, 1)
            return self.stream.read(span.size).decode("utf-8", "surrogatepass")
        argument = opcode.arg.reader(cast(Any, self.stream)) if opcode.arg else None
        if type(argument) is int and argument.bit_length() > _LONG_INT_BITS:
            return Call(Name("", "int"), (hex(argument),))
        return argument

    def _push(self, value: Any) -> None:
        self._stack.append(value)

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _mark(self, _: None) -> None:
        self._outer.append(self._stack)
        self._stack = []

    def _marked(self) -> list[Any]:
        values, self._stack = self._stack, self._outer.pop()
        return values

    def _remember(self, index: int | None) -> None:
        self._memo[len(self._memo) if index is None else index] = self._stack[-1]

    def _extend(self, values: list[Any]) -> None:
        target = self._stack[-1]
        (target.items if isinstance(target, Call) else target).extend(values)

    def _update(self, values: list[Any]) -> None:
        target = self._stack[-1]
        entries = target.entries if isinstance(target, Call) else target
        entries.update(zip(map(_as_key, values[::2]), values[1::2], strict=True))

    def _new_dict(self, _: None) -> None:
        values = self._marked()
        self._push({})
        self._update(values)

    def _name(self, module: Any, name: Any) -> None:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise TypeError
        self._push(Name(module[:200], name[:200]))

    def _call(self, callee: Any, arguments: Any, keywords: Any = None) -> None:
        if not (isinstance(arguments, tuple) and isinstance(keywords, dict | None)):
            raise TypeError
        self._push(Call(callee, arguments, keywords or {}))

    def _call_first(self, values: list[Any]) -> None:
        self._call(values[0], tuple(values[1:]))

    def _build(self, _: None) -> None:
        state, target = self._stack.pop(), self._stack[-1]
        if not isinstance(target, Call):
            raise TypeError
        target.state = state
        if self._on_built:
            self._on_built(target, self)

    def _persistent(self, identifier: Any) -> None:
        self.persistent.append(Call(PERSISTENT_ID, (identifier,)))
        self._push(self.persistent[-1])


def _as_key(key: Any, depth: int = 2) -> Any:
    if isinstance(key, Bulk) and key.span.size < 256:
        return key.span.read(0, key.span.size)
    if isinstance(key, tuple) and depth and len(key) <= 8:
        parts = tuple(_as_key(part, depth - 1) for part in key)
        return OpaqueKey(key) if any(isinstance(part, OpaqueKey) for part in parts) else parts
    is_plain = isinstance(key, str | float | None) or (isinstance(key, int) and abs(key) < 2**64)
    return key if is_plain else OpaqueKey(key)


# The width of the length that comes first, and what follows it.
_COUNTED = {
    "SHORT_BINUNICODE": (1, "str"),
    "BINUNICODE": (4, "str"),
    "BINUNICODE8": (8, "str"),
    "SHORT_BINBYTES": (1, "bytes"),
    "BINBYTES": (4, "bytes"),
    "BINBYTES8": (8, "bytes"),
    "BYTEARRAY8": (8, "bytearray"),
}
_PUSHED = {
    *_COUNTED,
    *("NONE", "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4"),
    *("FLOAT", "BINFLOAT", "STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE"),
}
_SPELLINGS: dict[str, Callable[[Machine, Any], object]] = {
    "PROTO FRAME READONLY_BUFFER": lambda m, _: None,
    "NEWTRUE": lambda m, _: m._push(True),
    "NEWFALSE": lambda m, _: m._push(False),
    "MARK": Machine._mark,
    "POP": lambda m, _: m._stack.pop() if m._stack else m._marked(),
    "POP_MARK": lambda m, _: m._marked(),
    "DUP": lambda m, _: m._push(m._stack[-1]),
    "MEMOIZE PUT BINPUT LONG_BINPUT": Machine._remember,
    "GET BINGET LONG_BINGET": lambda m, index: m._push(m._memo[index]),
    "EMPTY_LIST": lambda m, _: m._push([]),
    "LIST": lambda m, _: m._push(m._marked()),
    "APPEND": lambda m, _: m._extend(m._pop(1)),
    "APPENDS ADDITEMS": lambda m, _: m._extend(m._marked()),
    "EMPTY_TUPLE": lambda m, _: m._push(()),
    "TUPLE1": lambda m, _: m._push(tuple(m._pop(1))),
    "TUPLE2": lambda m, _: m._push(tuple(m._pop(2))),
    "TUPLE3": lambda m, _: m._push(tuple(m._pop(3))),
    "TUPLE": lambda m, _: m._push(tuple(m._marked())),
    "EMPTY_DICT": lambda m, _: m._push({}),
    "DICT": Machine._new_dict,
    "SETITEM": lambda m, _: m._update(m._pop(2)),
    "SETITEMS": lambda m, _: m._update(m._marked()),
    "EMPTY_SET": lambda m, _: m._push(Call(Name("", "set"))),
    "FROZENSET": lambda m, _: m._push(Call(Name("", "frozenset"), items=m._marked())),
    "GLOBAL": lambda m, text: m._name(*text.split(" ", 1)),
    "STACK_GLOBAL": lambda m, _: m._name(*m._pop(2)),
    "EXT1 EXT2 EXT4": lambda m, code: m._name("", f"registered extension {code}"),
    "NEXT_BUFFER": lambda m, _: m._name("", "a buffer kept outside the pickle"),
    "REDUCE NEWOBJ": lambda m, _: m._call(*m._pop(2)),
    "NEWOBJ_EX": lambda m, _: m._call(*m._pop(3)),
    "OBJ": lambda m, _: m._call_first(m._marked()),
    "INST": lambda m, text: m._call_first([Name(*text.split(" ", 1)), *m._marked()]),
    "BUILD": Machine._build,
    "PERSID": Machine._persistent,
    "BINPERSID": lambda m, _: m._persistent(m._stack.pop()),
}
_ACTIONS = {name: action for names, action in _SPELLINGS.items() for name in names.split()}
