"""The objects in a pickle or a document. Estimators and tensors are known by their structure."""

import datetime as dt
import pathlib
import re
import uuid
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import UnreadableDataError
from flyte_nb.paths import Step, Steps
from flyte_nb.readers.arrays import Array
from flyte_nb.readers.pickles import Bulk, Call, Name
from flyte_nb.readers.structures import Member, Parts, opened
from flyte_nb.tree.contents import Fields, Items
from flyte_nb.view import outline
from flyte_nb.view.containers import Container
from flyte_nb.view.leaves import TEXT_CHARACTERS, Scalar
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.previews.array import ArrayView
from flyte_nb.view.rendering import plain_table
from flyte_nb.view.viewable import GridRows, Viewable, ViewProxy, add_fact, add_note
from flyte_nb.wording import clipped, counted, size_text

_MODULE = re.compile(r"^([a-z_]\w*\.)+")

_MISFITS = (TypeError, ValueError, OverflowError, UnreadableDataError)

_STEP_LISTS = ("steps", "transformers_", "transformers", "transformer_list", "estimators")
_ESTIMATOR_LIBRARIES = ("xgboost.sklearn.", "lightgbm.sklearn.")
_PLAIN_CONTAINERS = ("list", "tuple", "dict")

_MODULE_PARTS = ("_modules", "_parameters", "_buffers")
_INLINE_TENSORS = 12
_WALKED_PARTS = 200_000
_DEPTH = 40


def _content(thing: Any) -> Any:
    """As `open_node` opens a Literal."""
    content = thing if isinstance(thing, Member) else opened(thing)
    if not isinstance(content, Parts):
        return content
    members, role = content.members, content.type_name
    return Fields(members, role) if isinstance(members, Mapping) else Items(members, role)


class MemberView(ViewProxy):
    """`is_data` if it is plain Python, and so its own value. `is_alone` if it is a whole file."""

    def __init__(
        self, thing: Any, *, is_data: bool = False, is_alone: bool = False, is_folded: bool = False
    ) -> None:
        self._thing, self._is_data, self._is_alone = thing, is_data, is_alone
        self._is_folded = is_folded

    @cached_property
    def inner(self) -> Viewable:

        match content := opened(self._thing):
            case Array():
                return ArrayView(content, is_alone=self._is_alone)
            case Parts() if self._is_data:
                return ObjectView(content, is_data=True)
            case Parts() if (text := _spelling_of(content)) is not None:
                return _Spelled(content.type_name, text)
            case Parts() if shape := _frame_shape(content):
                return _Frame(content, shape)
            case Parts():
                model = _estimator_in(content) or _tensors_in(content, self._is_alone)
                return model or ObjectView(content)
            case Name() | Bulk():
                return _Described(content)
            case np.generic() if content.dtype.kind in "US":
                return Scalar(content.item())
        return Scalar(content)

    @property
    def reads(self) -> bool:
        return isinstance(self._thing, Member) or self.inner.reads

    @property
    def says_enough(self) -> bool:
        return not isinstance(self._thing, Member)

    @property
    def identity(self) -> Hashable | None:
        is_shared = not isinstance(self._thing, str | int | float | None)
        return _Same(self._thing) if is_shared else None

    def describe(self, node: Node) -> None:
        if self._is_folded:
            node["unfolded"] = False
        if isinstance(self._thing, Member):
            node["kind"], node["type"] = "array", "ndarray"
        else:
            self.inner.describe(node)

    def look(self, node: Node, closely: bool) -> None:
        if isinstance(self._thing, Member):
            self.inner.describe(node)
        self.inner.look(node, closely)

    def searchable(self) -> str:
        return "" if isinstance(self._thing, Member) else self.inner.searchable()

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return self._thing if self._is_data else self.inner.value(python_type, allow_pickle)


class _Same:
    """Equal for one object, which it keeps alive so that its id is not used again."""

    def __init__(self, thing: Any) -> None:
        self._thing = thing

    def __hash__(self) -> int:
        return id(self._thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._thing is self._thing


class ObjectView(Container):
    def __init__(self, parts: Parts, *, is_data: bool = False) -> None:
        self.parts, self._is_data = parts, is_data
        super().__init__(_content(parts), _content)

    def describe(self, node: Node) -> None:
        super().describe(node)
        if node["path"] and node["type"].count(".") > 1:  # a narrow tree would show only its module
            node["type"] = _MODULE.sub("", node["type"])

    def look(self, node: Node, closely: bool) -> None:
        self.name_class(node, closely)
        super().look(node, closely)

    def name_class(self, node: Node, closely: bool) -> None:
        if closely and self.parts.type_name.endswith(f".{node['type']}"):
            add_fact(node, "class", clipped(self.parts.type_name))

    def shown(self, member: Any) -> Viewable:
        return MemberView(member, is_data=self._is_data)

    def searchable(self) -> str:
        name = self.parts.type_name
        return "" if name in ("list", "dict", "tuple") else name

    def reach(self, code: str, step: Step) -> str:
        if step not in self.parts.attributes:
            return super().reach(code, step)
        return f"{code}.{step}" if str(step).isidentifier() else f"getattr({code}, {step!r})"


class _Spelled(Viewable):
    def __init__(self, type_name: str, text: str) -> None:
        self._type_name, self._text = type_name, text

    def describe(self, node: Node) -> None:
        node["type"], node["preview"] = _MODULE.sub("", self._type_name), clipped(self._text)

    def add_details(self, detail: Detail) -> None:
        detail["text"] = clipped(self._text, TEXT_CHARACTERS)

    def searchable(self) -> str:
        return self._text


class _Frame(ObjectView):
    def __init__(self, parts: Parts, shape: str) -> None:
        super().__init__(parts)
        self._shape = shape

    def describe(self, node: Node) -> None:
        super().describe(node)
        node["preview"] = self._shape

    def look(self, node: Node, closely: bool) -> None:
        add_note(node, "To see a pickled frame's rows, load it and explore that.")

    def highlights(self) -> Iterable[Step]:
        return ()

    def summarised(self) -> int:
        return len(self.parts.members)


class _Described(Viewable):
    def __init__(self, thing: Name | Bulk) -> None:
        self._thing = thing

    def describe(self, node: Node) -> None:
        if isinstance(thing := self._thing, Name):
            node["type"], node["preview"] = "class or function", clipped(str(thing))
        else:
            node["type"], node["preview"] = thing.type_name, size_text(thing.span.size)

    def add_details(self, detail: Detail) -> None:
        if isinstance(thing := self._thing, Bulk):
            start = thing.span.read(0, TEXT_CHARACTERS)
            detail["text"] = (
                start.decode(errors="replace") if thing.type_name == "str" else repr(start)
            )
            detail["remark"] = f"Its first {size_text(len(start))}."

    def searchable(self) -> str:
        return str(self._thing) if isinstance(self._thing, Name) else ""


def _spelling_of(parts: Parts) -> str | None:
    """Made from checked, plain parts. None for any other object."""
    module, _, name = parts.type_name.rpartition(".")
    with suppress(*_MISFITS):
        match module.partition(".")[0], name, parts.members:
            case "decimal", "Decimal", [str(text)]:
                return text
            case "", "complex", [float(real), float(imaginary)]:
                return str(complex(real, imaginary))
            case "uuid", "UUID", {"int": int(number)}:
                return str(uuid.UUID(int=number))
            case "pathlib", _, [*steps] if len(steps) < 100:
                kind = pathlib.PureWindowsPath if "Windows" in name else pathlib.PurePosixPath
                return str(kind(*steps))
            case "datetime", "datetime", {"clock": dt.datetime() as clock, "tzinfo": zone}:
                return _in_zone(clock, zone)
    return None


def _in_zone(clock: dt.datetime, zone: Any) -> str | None:
    match zone:
        case Call(Name("datetime", "timezone"), (offset, *_)):
            return str(clock.replace(tzinfo=dt.timezone(opened(offset))))
        case Call(Call(Name(_, "getattr"), (Name(_, "ZoneInfo"), _)), (str(key), _)):
            return f"{clock} ({key})"
    return None


def _frame_shape(parts: Parts) -> str | None:
    """Of a pandas frame, whose other parts are its library's own business."""
    module, _, name = parts.type_name.rpartition(".")
    match module.partition(".")[0], name, parts.members:
        case "pandas", "DataFrame", {"_mgr": Call(_, (_, [columns, index]))}:
            rows, width = _length(index), _length(columns)
            length = "? rows" if rows is None else counted(rows, "row")
            return f"{length} × {'? columns' if width is None else counted(width, 'column')}"
    return None


def _length(labels: Any, depth: int = 4) -> int | None:
    """Of an index, or of the array that holds its labels."""
    if not (depth and isinstance(labels, Call)):
        return None
    with suppress(*_MISFITS):
        match labels:
            case Call(_, (_, {"start": int(start), "stop": int(stop), "step": int(step)})):
                return len(range(start, stop, step))
            case Call(Name(_, "_restore_array"), ((_, int(length), *_),)):
                return length
            case (
                Call(_, (_, {"data": inner} | {"codes": [inner, *_]}))
                | Call(state={"_pa_array": inner} | {"_data": inner})
                | Call(Name(_, "__pyx_unpickle_NDArrayBacked"), state=(_, inner, *_))
            ):
                return _length(inner, depth - 1)
        match opened(labels):
            case Array(shape=(length,)):
                return length
            case Parts(name, members) if name.startswith("ndarray object"):
                return len(members)
    return None


def _estimator_in(parts: Parts) -> Viewable | None:
    if not isinstance(parts.members, Mapping):
        return None
    is_one = "_sklearn_version" in parts.members or parts.type_name.startswith(_ESTIMATOR_LIBRARIES)
    return _Estimator(parts) if is_one else None


class _Estimator(ObjectView):
    """By scikit-learn's convention, what fitting has learnt has a name that ends in ``_``."""

    def __init__(self, parts: Parts) -> None:
        state = {str(name): part for name, part in parts.items()}
        self._holder = next((name for name in _STEP_LISTS if _steps_in(state.get(name))), "")
        self._stages = _steps_in(state.get(self._holder))
        public = {name: part for name, part in state.items() if not name.startswith("_")}
        for name in _STEP_LISTS if self._stages else ():
            public.pop(name, None)
        self._parameters = [name for name in public if not name.endswith("_")]
        self._learnt = [name for name in public if name.endswith("_")]
        self._stages = {(f"({n})" if n in state else n): s for n, s in self._stages.items()}
        members = {**self._stages, **public, **state}
        super().__init__(Parts(parts.type_name, members, frozenset(state)))

    def describe(self, node: Node) -> None:
        super().describe(node)
        if self._stages:
            node["preview"] = clipped(
                f"{counted(len(self._stages), 'step')}: {', '.join(self._stages)}"
            )
        else:
            node["preview"] = "fitted" if self._learnt else "no fitted attributes"

    @cached_property
    def _plain(self) -> dict[str, str]:
        """The parameters that a few words say all about."""
        lines = {name: outline.describe(self.member(name), ()).node for name in self._parameters}
        return {
            name: line["preview"]
            for name, line in lines.items()
            if line["kind"] == "value"
            or (line["type"] in _PLAIN_CONTAINERS and line["preview"][0] in "[{")
        }

    def look(self, node: Node, closely: bool) -> None:
        self.name_class(node, closely)
        if self._plain:
            listed = ", ".join(f"{name}={text}" for name, text in self._plain.items())
            add_fact(node, "parameters", clipped(listed, 2000 if closely else 700))

    def highlights(self) -> Iterable[Step]:
        nested = [name for name in self._parameters if name not in self._plain]
        return [*self._stages, *nested, *self._learnt]

    def shown(self, member: Any) -> Viewable:
        is_stage = any(member is stage for stage in self._stages.values())
        return MemberView(member, is_folded=not is_stage)

    def summarised(self) -> int:
        return len(self.parts.members) - len(list(self.highlights()))

    def reach(self, code: str, step: Step) -> str:
        if step in self._stages:
            return f"{code}.{self._holder}[{list(self._stages).index(str(step))}][1]"
        return super().reach(code, step)


def _steps_in(listed: Any) -> dict[str, Any]:
    """Of a list of tuples that start with a name and an estimator."""
    steps = {}
    for step in listed if isinstance(listed, list) else ():
        if not (isinstance(step, tuple | list) and len(step) > 1 and isinstance(step[0], str)):
            return {}
        steps[step[0]] = step[1]
    return steps


def _tensors_in(parts: Parts, is_alone: bool) -> Viewable | None:
    if not isinstance(parts.members, Mapping):
        return None
    if module := _as_module(parts):
        return _Tensors(module, is_alone)
    tensors = _Tensors(parts, is_alone)
    return tensors if (is_alone or "Dict" in parts.type_name) and tensors.found else None


def _entries(thing: Any) -> Mapping[Any, Any]:
    content = opened(thing)
    return content.members if isinstance(getattr(content, "members", None), Mapping) else {}


def _as_module(parts: Parts) -> Parts | None:
    """With its layers and parameters as attributes, which is how its user knows them."""
    state = parts.members
    if not (isinstance(state, Mapping) and parts.attributes.issuperset(_MODULE_PARTS)):
        return None
    own = {name: part for kind in _MODULE_PARTS for name, part in _entries(state[kind]).items()}
    own |= {name: part for name, part in state.items() if not str(name).startswith("_")}
    return Parts(parts.type_name, own, frozenset(own))


class _Tensor(NamedTuple):
    steps: Steps
    array: Array
    is_optimisers: bool


class _Tensors(ObjectView):
    """Anything with tensors inside."""

    def __init__(self, parts: Parts, is_alone: bool) -> None:
        super().__init__(parts)
        self._is_alone = is_alone
        self._room, self._stopped = _WALKED_PARTS, ""
        self._entered: dict[int, Any] = {}

    @cached_property
    def found(self) -> list[_Tensor]:
        return list(self._walk(self.parts, (), False))

    def _walk(self, parts: Parts, steps: Steps, is_optimisers: bool) -> Iterator[_Tensor]:
        is_optimisers |= isinstance(parts.members, Mapping) and "param_groups" in parts.members
        self._room -= len(parts.members)
        if self._room < 0 or len(steps) > _DEPTH:
            self._stopped = "it has too many parts"
            return
        for step, member in parts.items():
            if isinstance(member, Member | str | int | float | None) or id(member) in self._entered:
                continue
            try:
                content = opened(member)
            except UnreadableDataError as error:
                self._stopped = str(error)
                continue
            if isinstance(content, Array) and content.label != "ndarray":
                yield _Tensor((*steps, step), content, is_optimisers)
            elif isinstance(content, Parts):
                self._entered[id(member)] = member
                yield from self._walk(_as_module(content) or content, (*steps, step), is_optimisers)

    def _counts(self) -> dict[str, int]:
        """Tied weights count once. Only a module says which of its tensors are parameters."""
        marks_parameters = any(tensor.array.label == "Parameter" for tensor in self.found)
        other = "buffers" if marks_parameters else "parameters and buffers"
        counts = dict.fromkeys(["parameters", other, "optimiser state"], 0)
        for _, array, is_optimisers in {t.array.place: t for t in reversed(self.found)}.values():
            is_parameter = array.label == "Parameter"
            counts[
                "parameters" if is_parameter else "optimiser state" if is_optimisers else other
            ] += array.size
        return {kind: count for kind, count in counts.items() if count}

    def describe(self, node: Node) -> None:
        super().describe(node)
        if self.found:
            node["preview"] = ("at least " if self._stopped else "") + counted(
                len(self.found), "tensor"
            )

    def look(self, node: Node, closely: bool) -> None:
        self.name_class(node, closely)
        if not (self.found and (closely or self._is_alone)):
            return
        for kind, count in self._counts().items():
            add_fact(node, kind, ("at least " if self._stopped else "") + f"{count:,}")
        if self._stopped:
            add_note(node, f"Not all tensors are listed: {self._stopped}.")
        if not closely:
            node["table"] = plain_table(self._columns(_INLINE_TENSORS), len(self.found))

    def _columns(self, count: int | None = None) -> dict[str, list[Any]]:
        tensors = self.found[:count]
        return {
            "tensor": [clipped(".".join(map(str, t.steps)), 300) for t in tensors],
            "shape": [str(t.array.shape) for t in tensors],
            "dtype": [clipped(t.array.type_name, 40) for t in tensors],
            "values": [min(t.array.size, 2**63 - 1) for t in tensors],
        }

    def highlights(self) -> Iterable[Step]:
        """The table has the tensors, and a state dict's notes on versions interest nobody."""
        if not self._is_alone:
            return ()
        return [step for step, _ in self.parts.items() if step not in self._in_table]

    def summarised(self) -> int:
        return len(self._in_table if self._is_alone else self.parts.members)

    def shown(self, member: Any) -> Viewable:
        return MemberView(member, is_folded=isinstance(member, Call | dict) and self._is_alone)

    @cached_property
    def _in_table(self) -> set[Step]:
        tensors = {tensor.steps[0] for tensor in self.found if len(tensor.steps) == 1}
        return tensors | ({"_metadata"} & self.parts.attributes)

    def rows(self) -> GridRows | None:
        if not self.found:
            return None
        import pyarrow as pa

        from flyte_nb.tables.stored import StoredTable

        return GridRows(
            StoredTable.of(pa.table(self._columns())), lambda row: self.found[row].steps
        )
