"""A plane of an array as a picture. Importing this imports Pillow."""

import numpy as np
from PIL import Image

from flyte_nb.readers.arrays import Array, Values
from flyte_nb.view import charts
from flyte_nb.view.model import Picture
from flyte_nb.view.pictures import picture_of
from flyte_nb.view.previews.array import Index, index_text

# At a glance, and in the explorer.
_SIDES = (96, 600)
_BYTES = (8000, 1_000_000)
_SMALLEST_SIDE = 16
_SCALE = np.array([(30, 20, 80), (45, 105, 145), (55, 180, 120), (250, 230, 50)])
_NOT_FINITE = (255, 40, 90)


def draw(array: Array, allowance: int, closely: bool) -> Picture | None:
    """The first plane, or the first image of a batch. None if none can be read cheaply."""
    shape = array.shape
    is_colour_last = len(shape) > 2 and shape[-1] in (3, 4) and min(shape[-3:-1]) >= 8
    is_colour_first = len(shape) > 2 and shape[-3] == 3 and min(shape[-2:]) >= 8
    long = [axis for axis, length in enumerate(shape) if length > 1]
    axes = long[-3:-1] if is_colour_last else long[-2:]
    if len(axes) < 2:
        return None
    colours = long[-1] if is_colour_last else long[-3] if is_colour_first else None
    side = _SIDES[closely] * (1 if colours is None else 2)
    while array[index := _every_nth(shape, axes, colours, side)].cost > allowance:
        if (side := side // 2) < _SMALLEST_SIDE:
            return None
    values = array[index].read()
    values = values.astype("u1") if values.dtype.kind == "b" else values
    if not len(finite := values[np.isfinite(values)]):
        return None
    low, high = finite.min(), finite.max()
    span = f"{charts.number_text(low)} (dark) to {charts.number_text(high)} (light)"
    place = f"[{index_text(index)}] " if values.size < array.size else ""
    if colours is None:
        pixels = _coloured(charts.shares(values, low, high))
        label = f"{place}from {span}" + (
            "; red is NaN or infinite" if len(finite) < values.size else ""
        )
    else:
        values = values if is_colour_last else np.moveaxis(values, 0, -1)
        top = 1 if values.dtype.kind == "f" else 255
        is_plain = low >= 0 and high <= top
        levels = values / top if is_plain else charts.shares(values, low, high)
        pixels = np.nan_to_num(levels).clip(0, 1) * 255
        label = f"{place}as a colour image" + ("" if is_plain else f", from {span}")
    image = Image.fromarray(pixels.round().astype("u1"))
    return picture_of(image, label, _BYTES[closely], crisp=True)


def _every_nth(shape: tuple[int, ...], axes: list[int], colours: int | None, side: int) -> Index:
    """An image keeps its proportions, but a long table does not lose its few columns."""
    longest = max(shape[axis] for axis in axes)

    def along(axis: int) -> int | slice:
        if axis not in axes:
            return slice(None) if axis == colours else 0
        step = -(-(shape[axis] if colours is None else longest) // side)
        return slice(None, None, step if step > 1 else None)

    return tuple(map(along, range(len(shape))))


def _coloured(heights: Values) -> Values:
    stops = np.linspace(0, 1, len(_SCALE))
    pixels = np.stack([np.interp(heights, stops, channel) for channel in _SCALE.T], -1)
    pixels[~np.isfinite(heights)] = _NOT_FINITE
    return pixels
