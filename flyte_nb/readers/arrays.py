"""An array or a tensor whose elements stay in their file until they are asked for."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.errors import InvalidArgumentError, UnreadableDataError
from flyte_nb.readers.byte_sources import ByteSource, cut_short

Values = np.ndarray[Any, Any]

_DIMENSIONS = 32 if np.__version__.startswith("1.") else 64
_CHUNK_BYTES = 8 * 2**20
_GAP_BYTES = 32 * 1024  # a shorter gap is read along, to save a request
_SAMPLED_RUNS = 16


def _float8(exponent_bits: int, bias: int, specials: dict[int, float]) -> Values:
    """The value of each of the 256 bytes."""
    codes, steps = np.arange(128), 2 ** (7 - exponent_bits)
    exponent, fraction = codes // steps, codes % steps / steps
    half = ((exponent > 0) + fraction) * 2.0 ** (np.maximum(exponent, 1) - bias)
    half[list(specials)] = list(specials.values())
    return np.concatenate([half, -half]).astype("f4")


_E4M3 = _float8(4, 7, {127: np.nan})
_E5M2 = _float8(5, 15, {124: np.inf, 125: np.nan, 126: np.nan, 127: np.nan})
# The types that numpy lacks: how each is stored, and how it becomes a float32 of the same value.
_WIDENED: dict[str, tuple[str, Any]] = {
    "bfloat16": ("<u2", lambda bits: (bits.astype("<u4") << 16).view("<f4")),
    "float8_e4m3fn": ("u1", _E4M3.take),
    "float8_e5m2": ("u1", _E5M2.take),
}
_SHARED = {
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("bool", "float16", "float32", "float64", "complex64", "complex128"),
}


def stored_type(name: str) -> np.dtype[Any] | None:
    """How a tensor library's type of this name lies in a file, if that is known."""
    if name in _WIDENED:
        return np.dtype(_WIDENED[name][0])
    return np.dtype(name).newbyteorder("<") if name in _SHARED else None


@dataclass(frozen=True, eq=False)
class Array:
    label: str  # ndarray, Tensor or Parameter
    type_name: str
    shape: tuple[int, ...]
    # Without these the elements cannot be read.
    stored: np.dtype[Any] | None = None
    data: ByteSource | None = None
    strides: tuple[int, ...] = ()  # these and the offset count elements
    offset: int = 0
    # torch keeps these beside the bytes, which are those of the tensor that it views.
    is_negated: bool = False
    is_conjugated: bool = False

    def __post_init__(self) -> None:
        numbers = (*self.shape, *self.strides, self.offset)
        is_sound = all(type(n) is int and 0 <= n < 2**63 for n in numbers)
        if not is_sound:
            raise UnreadableDataError("an array has an impossible shape")
        if len(self.shape) > _DIMENSIONS:
            raise UnreadableDataError(f"an array has more than numpy's {_DIMENSIONS} dimensions")
        if self.data is not None and self.stored is not None:
            if len(self.strides) != len(self.shape) or self.stored.hasobject:
                raise UnreadableDataError("an array has an impossible layout")
            if self.size and self.end > self.data.size:
                raise cut_short()

    @classmethod
    def dense(
        cls, dtype: np.dtype[Any], shape: Sequence[int], data: ByteSource, *, fortran: bool = False
    ) -> "Array":
        name = dtype.name if dtype.kind in "biufcmM" else str(dtype)
        cls("ndarray", name, tuple(shape))  # checks the shape before it is multiplied
        return cls("ndarray", name, tuple(shape), dtype, data, strides_of(shape, fortran=fortran))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_readable(self) -> bool:
        return self.data is not None and self.stored is not None and self.stored.itemsize > 0

    @property
    def width(self) -> int:
        return self.stored.itemsize if self.stored is not None else 0

    @property
    def end(self) -> int:
        """The byte of its data that follows its last element."""
        return (self.offset + self._extent) * self.width

    @property
    def place(self) -> Hashable:
        """Equal for tensors that are one, as tied weights are."""
        signs = self.is_negated, self.is_conjugated
        return self.data or self, self.offset, self.shape, self.strides, signs

    def __getitem__(self, index: tuple[int | slice, ...]) -> "Array":
        """Basic indexing, as in numpy. Nothing is read."""
        if len(index) > len(self.shape):
            raise InvalidArgumentError(f"too many indices for the shape {self.shape}")
        offset, axes = self.offset, []
        strides = self.strides or (0,) * len(self.shape)
        for at, length, stride in itertools.zip_longest(index, self.shape, strides):
            try:
                chosen = range(length)[slice(None) if at is None else at]
            except (IndexError, ValueError):
                raise InvalidArgumentError(f"no index {at} in the shape {self.shape}") from None
            if isinstance(chosen, int):
                offset += chosen * stride
            elif chosen.step < 0:
                raise InvalidArgumentError("a slice can only step forwards")
            else:
                offset += chosen.start * stride
                axes.append((len(chosen), chosen.step * stride))
        shape, strides = tuple(n for n, _ in axes), tuple(step for _, step in axes)
        return replace(self, shape=shape, strides=strides, offset=offset)

    def transposed(self, order: Sequence[int]) -> "Array":
        shape = tuple(self.shape[axis] for axis in order)
        return replace(self, shape=shape, strides=tuple(self.strides[axis] for axis in order))

    @property
    def cost(self) -> int:
        """About how many bytes `read` would fetch or fill."""
        if self.data is not None and self.data.is_packed:
            return max(self.end, self.size * self.width)
        apart, jump = self._axes_apart, self.data.jump_bytes if self.data else 0
        runs = math.prod(self.shape[axis] for axis in apart)
        run = self._span_of([axis for axis in range(len(self.shape)) if axis not in apart])
        return max(runs * run * self.width + (runs - 1) * jump, self.size * self.width)

    def read(self) -> Values:
        """All elements. A type that numpy lacks comes as float32."""
        if not self.is_readable:
            raise UnreadableDataError(f"the values of this {self.type_name} array cannot be read")
        values = np.empty(self.shape, self.stored)
        apart = self._axes_apart

        def fill(position: tuple[int, ...]) -> None:
            fixed = dict(zip(apart, position, strict=True))
            index = tuple(fixed.get(axis, slice(None)) for axis in range(len(self.shape)))
            values[index] = self[index]._read_at_once()

        if self.size:
            concurrently(fill, list(np.ndindex(*(self.shape[axis] for axis in apart))))
        if self.type_name in _WIDENED:
            values = np.asarray(_WIDENED[self.type_name][1](values))
        if self.is_conjugated and values.dtype.kind == "c":
            np.conjugate(values, out=values)
        if self.is_negated and values.dtype.kind != "b":
            np.negative(values, out=values)
        return values

    def first(self, count: int) -> Values:
        """The first elements in row-major order, flat."""
        index, wanted = [], count
        for length in reversed(self.shape):
            index.append(slice(wanted))
            wanted = -(-wanted // max(length, 1))
        return self[tuple(reversed(index))].read().reshape(-1)[:count]

    def chunks(self) -> Iterator[Values]:
        """All elements in row-major order, flat, cut at places that depend on shape and type."""
        if self.size * self.width <= _CHUNK_BYTES or not self.shape:
            yield self.read().reshape(-1)
        elif rows := _CHUNK_BYTES // (self.size // self.shape[0] * self.width):
            for start in range(0, self.shape[0], rows):
                yield self[(slice(start, start + rows),)].read().reshape(-1)
        else:
            for row in range(self.shape[0]):
                yield from self[(row,)].chunks()

    def sample(self, allowance: int) -> Values:
        """All elements, flat, or those that `allowance` bytes hold, if possible from all over."""
        if self.cost <= allowance:
            return self.read().reshape(-1)
        count = max(1, allowance // self.width)
        if self._extent != self.size:  # with gaps or repeats, the data is not just the elements
            while count > 1 and self._corner(count).cost > allowance:
                count //= 2
            return self._corner(count).read().reshape(-1)
        flat = replace(self, shape=(self.size,), strides=(1,))
        run = count // _SAMPLED_RUNS
        if not run or count >= self.size or (self.data is not None and self.data.is_packed):
            return flat.first(count)
        starts = [(self.size - run) * n // (_SAMPLED_RUNS - 1) for n in range(_SAMPLED_RUNS)]
        runs = [flat[(slice(start, start + run),)] for start in starts]
        return np.concatenate(concurrently(Array.read, runs))

    def _corner(self, count: int) -> "Array":
        side = max(1, int(count ** (1 / len(self.shape))))
        return self[(slice(side),) * len(self.shape)]

    def _span_of(self, axes: Sequence[int]) -> int:
        return 1 + sum((self.shape[axis] - 1) * self.strides[axis] for axis in axes)

    @property
    def _extent(self) -> int:
        return self._span_of(range(len(self.shape)))

    @cached_property
    def _axes_apart(self) -> list[int]:
        """The axes whose steps leave such gaps that each is read on its own."""
        long = (axis for axis, length in enumerate(self.shape) if length > 1)
        axes = sorted(long, key=self.strides.__getitem__)
        for inner, axis in enumerate(axes):
            if (self.strides[axis] - self._span_of(axes[:inner])) * self.width > _GAP_BYTES:
                return axes[inner:]
        return []

    def _read_at_once(self) -> Values:
        assert self.data is not None
        data = self.data.exactly(self.offset * self.width, self.end)
        steps = zip(self.shape, self.strides, strict=True)
        strides = [stride * self.width if length > 1 else 0 for length, stride in steps]
        return np.ndarray(self.shape, self.stored, data, strides=strides)


def strides_of(shape: Sequence[int], *, fortran: bool = False) -> tuple[int, ...]:
    return tuple(
        math.prod(shape[:axis] if fortran else shape[axis + 1 :]) for axis in range(len(shape))
    )
