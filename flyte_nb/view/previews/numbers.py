"""A list or a map of numbers: figures and a chart."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from flyte_nb.view import charts
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import GridRows, add_fact
from flyte_nb.wording import value_text

_NAMED_BARS = 24
_WORTH_A_GRID = 24


class Numbers:
    """`steps` is a range for a list. None stands for a missing number."""

    def __init__(self, steps: Sequence[Any], numbers: Sequence[Any], kinds: set[type]) -> None:
        self._steps, self._numbers = steps, numbers
        self._missing = sum(number is None for number in numbers) if type(None) in kinds else 0
        self._kinds, self._values = kinds, _as_array(numbers, kinds)

    @property
    def _has_bars(self) -> bool:
        return not isinstance(self._steps, range) and len(self._steps) <= _NAMED_BARS

    def look(self, node: Node, closely: bool) -> None:
        steps, numbers, values = self._steps, self._numbers, self._values
        add_fact(node, "count", f"{len(values):,}")
        if self._missing:
            present = [number for number in numbers if number is not None]
            charts.add_figures(node, _as_array(present, self._kinds - {type(None)}))
            add_fact(node, "None", f"{self._missing:,}")
        else:
            charts.add_figures(node, values)
        if closely and not self._has_bars:
            self._add_places(node)
        points = 300 if closely else 150
        if self._has_bars:
            node["bars"] = charts.bars(steps, values, lambda index: value_text(numbers[index], 30))
        elif isinstance(steps, range):
            node["charts"] = list(filter(None, [charts.curve(values, points)]))
        else:
            ends = str(steps[0]), str(steps[-1])
            node["charts"] = list(filter(None, [charts.columns(values, ends, points // 2)]))

    def _add_places(self, node: Node) -> None:
        """A thinned chart shows that there is a spike or a gap, but not at which step."""
        is_finite = np.isfinite(self._values)
        places = {}
        if len(finite := np.flatnonzero(is_finite)):
            places["least at"] = finite[self._values[finite].argmin()]
            places["greatest at"] = finite[self._values[finite].argmax()]
        if not is_finite.all():
            places["first gap at"] = is_finite.argmin()
        for label, place in places.items():
            add_fact(node, label, f"[{value_text(self._steps[place], 60)}]")

    @property
    def summarised(self) -> int:
        return len(self._steps) if self._has_bars else 0

    def rows(self) -> GridRows | None:
        if len(self._steps) <= _WORTH_A_GRID:
            return None
        import pyarrow as pa

        from flyte_nb.tables.stored import StoredTable
        from flyte_nb.view.previews.records import column_of

        keys = {} if isinstance(self._steps, range) else {"key": column_of(self._steps)}
        table = pa.table({**keys, "value": column_of(self._numbers)})
        return GridRows(StoredTable.of(table), lambda row: (self._steps[row],))


def _as_array(numbers: Sequence[Any], kinds: set[type]) -> charts.Values:
    is_whole = all(issubclass(kind, int | np.integer) for kind in kinds)
    for dtype in ("i8", "f8") if is_whole else ("f8",):
        with suppress(OverflowError):
            return np.array(numbers, dtype)
    return np.array([np.nan if number is None else float(str(number)) for number in numbers])
