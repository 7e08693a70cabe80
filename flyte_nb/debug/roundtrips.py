"""Convert, read back from the bytes, and say what happened."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from flyte_nb import deferred_warnings
from flyte_nb.compare.comparing import Comparison, Operand
from flyte_nb.conversion import convert
from flyte_nb.conversion.inference import infer_type
from flyte_nb.displayable import Report
from flyte_nb.errors import brief, entry_point
from flyte_nb.handles import kinds, sdk_handles
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.paths import Step, Steps, format_path
from flyte_nb.runs.subjects import root_of
from flyte_nb.tree.contents import is_pickle, walk
from flyte_nb.tree.references import Reference
from flyte_nb.values.equality import Difference, differences
from flyte_nb.values.introspection import is_stream
from flyte_nb.wire.pb import Literal


class RoundTripChange(NamedTuple):
    """A place that came back as something else, with both as text.

    Example:
        >>> for change in fnb.roundtrip(pd.DataFrame({"kg": [3.5]})).changes:
        ...     print(change.path, change.before, change.after)
    """

    path: str
    before: str
    after: str


@dataclass(repr=False)
class RoundTrip(Report):
    """What `roundtrip` found. `stored` maps each place that refers to data to its URI.

    Example:
        >>> report = fnb.roundtrip({"kg": 3.5})
        >>> report.exact, report.value
        (True, {'kg': 3.5})
    """

    literal: Literal
    value: Any
    changes: list[RoundTripChange]
    pickled: list[str]
    stored: dict[str, str]
    warnings: list[str]

    @property
    def exact(self) -> bool:
        return not self.changes


@entry_point
def roundtrip(value: Any, python_type: Any = None) -> RoundTrip:
    """Convert a value, read it back from the Literal's bytes, and compare the two strictly.

    The report lists the conversion's warnings in place of raising them.

    Example:
        >>> fnb.roundtrip(pd.DataFrame({"kg": [3.5, 9.0]})).exact
        True
    """
    return roundtrip_named(value, python_type, "value")


def roundtrip_named(value: Any, python_type: Any, name: Step) -> RoundTrip:
    declared = infer_type(value) if python_type is None else python_type
    said: list[str] = []
    given = value
    if is_stream(value):  # writing uses it up, so its items are kept
        value = list(value)
        given = iter(value)
    with deferred_warnings.gathering([name], tell=lambda text, _: said.extend(text.splitlines())):
        literal = Literal.FromString(convert.write(given, python_type, [name]).SerializeToString())
    back = compared = convert.read(literal, declared, [name])
    if given is not value:
        compared = list(back)
        back = iter(compared)
    changes = [
        RoundTripChange(format_path(found.path), found.before, found.after)
        for found in differences(value, compared, (name,), _judge)
    ]
    report = RoundTrip(literal, back, changes, [], {}, said)
    _survey(literal, (name,), report)
    return report


def _judge(before: Any, after: Any, path: Steps) -> list[Difference] | None:
    if is_stream(before):
        return [Difference(path, brief(before), "not compared, because writing uses it up")]
    if before is None or not kinds.kind_of(type(after)):
        return None
    # A handle comes back pointing at a copy, so it is the data that must match.
    before, after = sdk_handles.as_ours(before), sdk_handles.as_ours(after)
    if isinstance(after, DataFrame):
        frame = before.val if isinstance(before, DataFrame) else before
        if frame is not None:
            return list(differences(frame, after.open(type(frame)).all_sync(), path))
    original = root_of(type(after)._deserialize(before))
    is_changed = Comparison().between(Operand(original, None), Operand(root_of(after), None))
    return [Difference(path, brief(before), brief(after))] if is_changed else []


def _survey(literal: Literal, root: Steps, report: RoundTrip) -> None:
    for steps, _, content in walk(literal, root):
        if isinstance(content, Reference):
            report.stored[format_path(steps)] = content.uri
        if is_pickle(content):
            report.pickled.append(format_path(steps))
