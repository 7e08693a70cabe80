"""Numbers as figures and small charts. Importing this imports numpy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flyte_nb.view.model import CHART_HEIGHT, CHART_WIDTH, Bar, Chart, Node
from flyte_nb.view.viewable import add_fact
from flyte_nb.wording import clipped

Values = np.ndarray[Any, Any]

_BLOCKS = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH = 48
_BINS = 40


def number_text(number: Any) -> str:
    """Exact, in the fewest digits that its own type needs."""
    return "NaN" if number != number else str(number)


def add_figures(node: Node, values: Values, remark: str = "") -> None:
    """The range and the mean, which are of the finite values, and the counts of the others."""
    finite = values[np.isfinite(values)]
    of_finite = " of finite values" if len(finite) < len(values) else ""
    if len(finite):
        bounds = f"{number_text(finite.min())} to {number_text(finite.max())}"
        add_fact(node, f"range{of_finite}{remark}", bounds)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = finite.mean(dtype="f8")
        mean = mean if np.isfinite(mean) else (finite / len(finite)).sum()
        add_fact(node, f"mean{remark}", f"{mean:.6g}")
    if values.dtype.kind == "f":
        add_fact(node, f"NaN{remark}", f"{np.isnan(values).sum():,}")
        add_fact(node, f"infinite{remark}", f"{np.isinf(values).sum():,}")


def shares(values: Values, low: Any, high: Any) -> Values:
    """Where each value lies from `low` (0) to `high` (1), however near or far apart those are."""
    if low == high:
        return np.where(np.isfinite(values), 0.5, np.nan)
    if values.dtype.kind in "iu":  # a float could not tell large neighbours apart
        above = values.astype("u8") - np.asarray(low).astype("u8")
        return np.asarray(above / float(int(high) - int(low)))
    scale = max(abs(float(low)), abs(float(high)))
    start, end = float(low) / scale, float(high) / scale
    return np.asarray((values.astype("f8") / scale - start) / (end - start))


def histogram(values: Values, remark: str = "") -> Chart | None:
    finite = values[np.isfinite(values)]
    if not len(finite) or (low := finite.min()) == (high := finite.max()):
        return None
    bins = _BINS if finite.dtype.kind == "f" else min(_BINS, int(high) - int(low) + 1)
    counts = np.histogram(shares(finite, low, high), bins, (0, 1))[0]
    heights = np.where(counts, np.maximum(counts / counts.max(), 0.02), 0)
    return Chart(
        title=f"histogram{remark}",
        area=_columns(np.zeros(bins), heights),
        x=(number_text(low), number_text(high)),
        y=("0", f"{counts.max():,}"),
        spark="".join(_block(height) if height else " " for height in heights),
    )


def curve(values: Values, points: int) -> Chart | None:
    """Each stretch is drawn from its least to its greatest value, so that no spike is lost."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    low, high = finite.min(), finite.max()
    heights = shares(values, low, high)
    lows, highs, has_gap = _thinned(heights, points)
    step = CHART_WIDTH / len(lows)
    line, is_joined = [], False
    for index, (least, most) in enumerate(zip(lows, highs, strict=True)):
        if least == least:
            x = round((index + 0.5) * step)
            stroke = f"V{_y(most)}" if most > least else "" if is_joined else "h0"
            line.append(f"{'L' if is_joined else 'M'}{x} {_y(least)}{stroke}")
        is_joined = least == least
    return Chart(
        title="in order" + _thinning(len(values), points),
        line="".join(line),
        gaps=_columns(np.zeros(len(lows)), has_gap, spacing=0),
        x=("0", f"{len(values) - 1:,}"),
        y=(number_text(low), number_text(high)),
        spark=_spark(heights),
    )


def columns(values: Values, ends: tuple[str, str], points: int) -> Chart | None:
    """A bar for each value, or for each stretch of them, standing on zero."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    heights, zero, low, high = _from_zero(values, finite)
    lows, highs, has_gap = _thinned(heights, points)
    return Chart(
        title="by key" + _thinning(len(values), points),
        area=_columns(np.fmin(lows, zero), np.fmax(highs, zero)),
        gaps=_columns(np.zeros(len(lows)), has_gap, spacing=0),
        x=(clipped(ends[0], 30), clipped(ends[1], 30)),
        y=(number_text(low), number_text(high)),
        spark=_spark(heights),
    )


def bars(labels: Sequence[Any], values: Values, text_of: Callable[[int], str]) -> list[Bar]:
    heights, zero, _, _ = _from_zero(values, values[np.isfinite(values)])
    ends = np.where(np.isfinite(heights), heights, zero)
    return [
        (
            clipped(str(label), 40),
            text_of(n),
            round(100 * min(end, zero)),
            round(100 * max(end, zero)),
        )
        for n, (label, end) in enumerate(zip(labels, ends.tolist(), strict=True))
    ]


def _from_zero(values: Values, finite: Values) -> tuple[Values, float, Any, Any]:
    low, high = finite.min(initial=0), finite.max(initial=0)
    return shares(values, low, high), float(shares(np.zeros(1), low, high)[0]), low, high


def _thinned(heights: Values, points: int) -> tuple[Values, Values, Values]:
    """For each stretch, the least and the greatest finite height, and whether it has another."""
    count = min(points, len(heights))
    starts = np.arange(count) * len(heights) // count
    is_gap = ~np.isfinite(heights)
    finite = np.where(is_gap, np.nan, heights)
    has_gap = np.logical_or.reduceat(is_gap, starts)
    return np.fmin.reduceat(finite, starts), np.fmax.reduceat(finite, starts), has_gap


def _thinning(count: int, points: int) -> str:
    return ", thinned to its extremes" if count > points else ""


def _spark(heights: Values) -> str:
    """Each stretch by its value that lies farthest from the usual. A gap is a dot."""
    lows, highs, has_gap = _thinned(heights, _SPARK_WIDTH)
    usual = np.nanmedian((lows + highs) / 2)
    chosen = np.where(highs - usual >= usual - lows, highs, lows)
    return "".join("·" if gap else _block(h) for h, gap in zip(chosen, has_gap, strict=True))


def _block(height: float) -> str:
    return _BLOCKS[round(height * (len(_BLOCKS) - 1))]


def _y(height: float) -> int:
    return round((1 - float(height)) * CHART_HEIGHT)


def _columns(bottoms: Values, tops: Values, spacing: float = 0.15) -> str:
    step = CHART_WIDTH / len(tops)
    width = max(1, round(step * (1 - spacing)))
    return "".join(
        f"M{round(index * step)} {_y(bottom)}V{_y(top)}h{width}V{_y(bottom)}"
        for index, (bottom, top) in enumerate(zip(bottoms, tops, strict=True))
        if top > bottom
    )
