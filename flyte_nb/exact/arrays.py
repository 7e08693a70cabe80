"""Comparing arrays and tensors element by element, a piece at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from flyte_nb.exact.values import is_instance

PIECE = 2**18  # elements


class ElementChanges(NamedTuple):
    differing: int
    total: int
    largest: float | int | None  # None if no two of them are numbers with a distance

    def __str__(self) -> str:
        verb = "differs" if self.differing == 1 else "differ"
        noun = "element" if self.total == 1 else "elements"
        text = f"{self.differing:,} of {self.total:,} {noun} {verb}"
        if self.largest is None:
            return text
        spec = "," if isinstance(self.largest, int) else ".6g"
        return f"{text}, by up to {self.largest:{spec}}"


def layout_text(dtype: object, shape: Sequence[int]) -> str:
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}"


def pieces(array: Any) -> Iterator[Any]:
    """The elements of an array or a tensor in row order, as flat numpy arrays."""
    if not is_instance(array, "torch.Tensor"):
        flat = array.__array__().flat
        return (flat[start : start + PIECE] for start in range(0, array.size, PIECE))
    tensor = array.detach()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    return map(_as_numpy, tensor.reshape(-1).split(PIECE))


def _as_numpy(tensor: Any) -> Any:
    try:
        return tensor.numpy(force=True)
    except TypeError:  # numpy lacks bfloat16 and the like, which a wider type holds exactly
        return (tensor.cfloat() if tensor.is_complex() else tensor.float()).numpy(force=True)


def compare_elements(a: Iterable[Any], b: Iterable[Any], tolerance: float = 0.0) -> ElementChanges:
    """Compares two equally long series of flat arrays, which may be cut at different places.

    NaN equals NaN. Floats that are at most `tolerance` apart are equal; without one, 0.0 and
    -0.0 are not.
    """
    differing = total = 0
    gaps = []
    for left, right in _aligned(a, b):
        total += len(left)
        unequal, distances = _unequal(left, right, tolerance)
        differing += unequal
        if len(distances):
            gaps.append(distances.max().item())
    return ElementChanges(differing, total, max(gaps, default=None))


def _aligned(a: Iterable[Any], b: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    rights = iter(b)
    right: Any = ()
    for left in a:
        while len(left):
            while not len(right):
                right = next(rights)
            length = min(len(left), len(right), PIECE)
            yield left[:length], right[:length]
            left, right = left[length:], right[length:]


def _unequal(a: Any, b: Any, tolerance: float) -> tuple[int, Any]:
    """How many elements differ, and the distances of those that have one."""
    import numpy as np

    kinds = {a.dtype.kind, b.dtype.kind}
    if a.dtype == b.dtype and not a.dtype.hasobject and a.tobytes() == b.tobytes():
        return 0, ()
    if not kinds <= set("biufc"):
        pairs = zip(a.tolist(), b.tolist(), strict=True)
        return sum(repr(x) != repr(y) for x, y in pairs), ()
    if kinds <= set("biu"):
        unequal = a != b
        left, right = a[unequal], b[unequal]
        if np.result_type(a, b).kind == "f":  # no integer type holds both
            return len(left), np.abs(left.astype(float) - right)
        high, low = (pick(left, right).astype(np.uint64) for pick in (np.maximum, np.minimum))
        return len(left), () if kinds == {"b"} else high - low
    wide = np.result_type(a, b, np.float64)
    a, b = a.astype(wide), b.astype(wide)
    with np.errstate(all="ignore"):
        distances = np.abs(a - b)
    equal = (a == b) | (np.isnan(a) & np.isnan(b)) | (distances <= tolerance)
    if not tolerance and wide.kind == "f":
        equal &= (np.signbit(a) == np.signbit(b)) | np.isnan(a)
    distances = distances[~equal]
    return len(distances), distances[~np.isnan(distances)].astype(np.float64)
