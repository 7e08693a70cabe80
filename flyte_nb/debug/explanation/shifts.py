"""Whether a share or a scale has moved between two days.

Two healthy days differ everywhere a little, so each test asks for a large move that chance
cannot give.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from flyte_nb.compare.profiles import ColumnProfile
from flyte_nb.readers.arrays import Values

MANY_ROWS = 20
_SIGMAS = 5
_CATEGORIES = 50
_QUARTILES = (0.25, 0.5, 0.75)


def share_moved(count: int, size: int, usual: int, usual_size: int, odds: float = 2.5) -> bool:
    if not (size and usual_size):
        return False
    a, b = min(count / size, 1), min(usual / usual_size, 1)
    both = min((count + usual) / (size + usual_size), 1)
    noise = math.sqrt(both * (1 - both) * (1 / size + 1 / usual_size))
    low, high = sorted([a * (1 - b), b * (1 - a)])
    least = 0.01 if b in (0, 1) else 0.05
    return abs(a - b) > max(_SIGMAS * noise, least) and high >= odds * low


def yield_moved(rows: int, given: int, usual: int, usually_given: int) -> bool:
    """Whether a step makes far more or fewer rows of those that it is given."""
    if rows <= given and usual <= usually_given:
        return share_moved(rows, given, usual, usually_given)
    if usual == usually_given:
        return True
    ratio = rows / given / (usual / usually_given)
    return min(given, usually_given) >= MANY_ROWS and not 0.5 < ratio < 2


def scale_moved(samples: Sequence[Values], least: float = 0, growth: float = 1) -> float | None:
    """The ratio of the medians, if all three quartiles have moved far in one direction.

    A sum may also have moved by `growth`, just because more rows went into it.
    """
    now, usual = (sample[~np.isnan(sample)] for sample in samples)
    if not (count := min(len(now), len(usual))):
        return None
    least = max(least, 3 if count >= 200 else 8 if count >= 5 else 50)
    ratios = np.quantile(now, _QUARTILES) / np.quantile(usual, _QUARTILES)
    is_far = ratios.min() >= least * max(growth, 1) or ratios.max() <= min(growth, 1) / least
    return float(ratios[1]) if is_far else None


def magnitudes(profile: ColumnProfile) -> Values | None:
    """Of its sample, with NaN for what has none. None for days and ids, which have no scale."""
    if profile.sample is None:
        return None
    numbers = profile.sample.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    known = numbers[np.isfinite(numbers)]
    if not len(known) or not (span := np.ptp(known)):
        return None
    if pa.types.is_integer(profile.sample.type):
        is_rising = len(known) >= MANY_ROWS and (np.diff(known) >= 0).all()
        is_serial = span < 3 * profile.size and len(set(known[:1000])) > 0.9 * len(known[:1000])
        if is_rising or is_serial or span < 0.1 * known.min():
            return None
    return np.where(np.isfinite(numbers) & (numbers != 0), np.abs(numbers), np.nan)


class Categories:
    """The sampled rows of today and of the baseline, by their value in one column."""

    def __init__(self, labels: list[Any], codes: Sequence[Values]) -> None:
        self.labels, self._codes = labels, codes
        self.sizes = [len(each) for each in codes]
        self.counts = [np.bincount(each + 1, minlength=len(labels) + 1)[1:] for each in codes]

    @classmethod
    def of(cls, now: ColumnProfile, usual: ColumnProfile) -> "Categories | None":
        a, b = now.sample, usual.sample
        if a is None or b is None or pa.types.is_floating(a.type):
            return None
        with contextlib.suppress(pa.ArrowException, OverflowError, ValueError):
            if len(b[:1000].unique()) <= _CATEGORIES:
                encoded = pa.concat_arrays([a, b.cast(a.type)]).dictionary_encode()
                codes = np.asarray(encoded.indices.fill_null(-1))
                if len(encoded.dictionary) <= 2 * _CATEGORIES:
                    return cls(encoded.dictionary.to_pylist(), np.split(codes, [len(a)]))
        return None

    def shares(self, number: int) -> list[float]:
        return [counts[number] / size for counts, size in zip(self.counts, self.sizes, strict=True)]

    def has_moved(self, number: int) -> bool:
        """Whether one came, went, or changed its share by far."""
        now, usual = self.shares(number)
        counts = self.counts[0][number], self.sizes[0], self.counts[1][number], self.sizes[1]
        return share_moved(*counts, odds=10) and (not (now and usual) or abs(now - usual) > 0.25)

    def rescaled(self, samples: Sequence[Values], least: float) -> tuple[list[Any], float] | None:
        """Those in which another column's numbers moved, and how far, if the rest stayed."""
        means = []
        for codes, sample in zip(self._codes, samples, strict=True):
            known = ~np.isnan(sample) & (codes >= 0)
            sums = np.bincount(codes[known], np.log(sample[known]), len(self.labels))
            with np.errstate(invalid="ignore"):
                means.append(sums / np.bincount(codes[known], minlength=len(self.labels)))
        shifts, far = np.abs(means[0] - means[1]), {}
        for number in np.flatnonzero(shifts > math.log(3)):
            own = [each[codes == number] for each, codes in zip(samples, self._codes, strict=True)]
            if ratio := scale_moved(own, max(least, 8)):
                far[number] = ratio
        rest = np.delete(shifts, list(far))
        rest = rest[~np.isnan(rest)]
        if not (far and len(rest)) or np.quantile(rest, 0.9) > math.log(2):
            return None
        return [self.labels[number] for number in far], float(np.median(list(far.values())))
