"""`diff`: what its two sides are, and their comparison."""

from collections.abc import Sequence
from typing import Any

from flyte_nb.compare.comparing import Comparison, Operand
from flyte_nb.compare.diff_report import Diff
from flyte_nb.compare.run_diffs import diff_runs
from flyte_nb.compare.shortcuts import is_large_body
from flyte_nb.compare.terms import Terms
from flyte_nb.conversion import convert
from flyte_nb.conversion.inference import infer_type
from flyte_nb.conversion.scratch import scratch_store
from flyte_nb.errors import InvalidArgumentError, entry_point
from flyte_nb.literals import loading
from flyte_nb.runs.subjects import reach_of, root_of
from flyte_nb.storage import store, uris
from flyte_nb.view.sources import is_location, open_source
from flyte_nb.wire.sdk_objects import local_outputs


@entry_point
def diff(
    a: Any,
    b: Any,
    *,
    key: str | Sequence[str] | None = None,
    tolerance: float = 0.0,
    fetch: bool = False,
) -> Diff:
    """What differs between two runs, actions, literal files or values. Falsy if nothing does.

    Args:
        a: The earlier side.
        b: The later side.
        key: Match the rows of datasets by these columns, in place of their positions.
        tolerance: Floats that are at most this far apart are equal.
        fetch: Also read data that is out of reach, and tables in a warehouse, which costs money.
    """
    if not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise InvalidArgumentError(f"tolerance must be a number, zero or more, not {tolerance!r}")
    terms = Terms([key] if isinstance(key, str) else list(key or ()), tolerance, fetch)
    comparison = Comparison(terms)
    with scratch_store():
        if (report := diff_runs(a, b, comparison)) is None:
            report = comparison.run(*_roots(_file_like(a, b), _file_like(b, a)))
    terms.check_key_was_found()
    return report


def _file_like(side: Any, other: Any) -> Any:
    """Beside a single file, a task's folder stands for its file of that name, or its only one."""
    if not (names := _run_files(side)) or _run_files(other):
        return side
    folder = loading.name_location(side)
    source = loading.name_location(other) if is_location(other) else getattr(other, "_source", "")
    namesake = f"{uris.name_of(source or '').partition('.')[0]}.pb"
    return loading.load(uris.join(folder, namesake) if namesake in names else folder)


def _run_files(side: Any) -> list[str]:
    if not is_location(side) or uris.is_warehouse(uri := loading.name_location(side)):
        return []
    return loading.run_files(uri) if store.info(uri).is_dir else []


def _roots(*sides: Any) -> list[Operand]:
    sources = [open_source(side) if is_location(side) else None for side in sides]
    roots = [s.root if s else root_of(side) for s, side in zip(sources, sides, strict=True)]
    reaches = [s.reach if s else reach_of(side) for s, side in zip(sources, sides, strict=True)]
    values = [local_outputs(side) or side for side in sides]
    plain = [value for value, root in zip(values, roots, strict=True) if root is None]
    if len(plain) == len(sides) and all(map(is_large_body, plain)):
        return [Operand(value, None) for value in plain]
    # With one type for both, classes that Flyte stores alike become the variants of a union.
    (python_type,) = infer_type(plain).__args__
    return [
        Operand(
            convert.write(value, python_type, ["value"], was_inferred=True)
            if root is None
            else root,
            reach,
        )
        for value, root, reach in zip(values, roots, reaches, strict=True)
    ]
