"""What a type or a signature becomes in Flyte. Nothing is run or written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_origin

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.registry import codec_for
from flyte_nb.displayable import Report
from flyte_nb.errors import TypeTransformerFailedError, entry_point
from flyte_nb.literals.arguments import (
    declared_type,
    function_of,
    name_of,
    named_parameters,
    results,
    signature_of,
)
from flyte_nb.paths import format_path
from flyte_nb.wire.naming import is_pickle_type, type_name
from flyte_nb.wire.pb import LiteralType

_FLYTE_ONLY_TITLES = ("TupleWrapper_", "NamedTupleWrapper_")


class AuditEntry(NamedTuple):
    """One parameter or result of an `Audit`.

    Example:
        >>> fnb.audit(list[int]).entries
        [AuditEntry(name='value', python_type='list[int]', flyte_type='list[int]')]
    """

    name: str
    python_type: str
    flyte_type: str


class Fallback(NamedTuple):
    """A place that travels as a pickle, with the reason and the way to avoid that.

    Example:
        >>> fnb.audit(list[object]).fallbacks[0].path
        'value[*]'
    """

    path: str
    cause: str
    remedy: str


@dataclass(repr=False)
class Audit(Report):
    """What `audit` found. `differences` says, by name, what depends on the target.

    `transformers` pairs each place that a transformer converts with whose that is.

    Example:
        >>> fnb.audit(dict[str, int]).pickled
        []
    """

    subject: str
    entries: list[AuditEntry] = field(default_factory=list)
    fallbacks: list[Fallback] = field(default_factory=list)
    differences: dict[str, list[str]] = field(default_factory=dict)
    transformers: tuple[tuple[str, str], ...] = ()

    @property
    def pickled(self) -> list[str]:
        """The places that travel as pickles; ``[*]`` stands for every member of a container."""
        return list(dict.fromkeys(fallback.path for fallback in self.fallbacks))


@entry_point
def audit(function_or_type: Any) -> Audit:
    """The Flyte types of a type hint, a function or a task, and every place that is pickled.

    Example:
        >>> def train(data: pd.DataFrame, folds: list) -> float: ...
        >>> fnb.audit(train).pickled
        ['folds']
    """
    subject = function_or_type
    is_type = isinstance(subject, type) or get_origin(subject) or not callable(subject)
    if is_type or type(subject).__module__ == "typing":
        report = Audit(str(TypeHint.of(subject)))
        _examine(report, "value", subject)
        return report
    function = function_of(subject)
    signature = signature_of(function)
    report = Audit(name_of(function))
    for parameter in named_parameters(signature):
        annotation = declared_type(parameter)
        if annotation is None:
            report.entries.append(AuditEntry(parameter.name, "(none)", "pickle"))
            report.fallbacks.append(Fallback(parameter.name, "it has no annotation", "add one"))
        else:
            _examine(report, parameter.name, annotation)
    for name, annotation in results(signature).items():
        _examine(report, name, annotation)
    return report


def _examine(report: Audit, name: str, annotation: Any) -> None:
    python_type = str(TypeHint.of(annotation))
    try:
        codec = codec_for(annotation)
        report.entries.append(AuditEntry(name, python_type, type_name(codec.literal_type)))
        ours, theirs = (codec_for(annotation, t).literal_type for t in ("flyte", "flytekit"))
    except TypeTransformerFailedError as error:
        report.entries.append(AuditEntry(name, python_type, f"refused: {error}"))
        return
    for detour in codec.detours():
        path = format_path([name, *detour.path])
        if detour.transformer:
            report.transformers += ((path, detour.transformer),)
        else:
            report.fallbacks.append(Fallback(path, detour.cause, detour.remedy))
    if lines := list(dict.fromkeys(_differences(ours, theirs))):
        report.differences[name] = lines


def _differences(flyte: LiteralType, flytekit: LiteralType) -> Iterator[str]:
    names = type_name(flyte), type_name(flytekit)
    if is_pickle_type(flyte) and is_pickle_type(flytekit):
        yield "flyte keeps a small pickle inline; flytekit reads only stored ones"
    elif str(dict(flyte.metadata).get("title", "")).startswith(_FLYTE_ONLY_TITLES):
        yield "flytekit has no type for a tuple; use a dataclass"
    elif 0 < len(flyte.union_type.variants) == len(flytekit.union_type.variants):
        for a, b in zip(flyte.union_type.variants, flytekit.union_type.variants, strict=True):
            if a.structure.tag != b.structure.tag:
                yield f"union tag {a.structure.tag!r} in flyte, {b.structure.tag!r} in flytekit"
            yield from _differences(a, b)
    elif inner := next(
        (f for f in ("collection_type", "map_value_type") if flyte.HasField(f)), None
    ):
        yield from _differences(getattr(flyte, inner), getattr(flytekit, inner))
    elif names[0] != names[1]:
        yield f"{names[0]} in flyte, {names[1]} in flytekit"
    elif flyte.structured_dataset_type.format == "csv":
        yield "the CSV file is named data.csv for flyte, .csv for flytekit"
