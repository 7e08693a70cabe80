"""A part of a pickle or of a document, as something to show."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from flyte_nb.inert.arrays import Array
from flyte_nb.inert.files import Member
from flyte_nb.inert.machine import Bulk, Name
from flyte_nb.inert.parts import Parts, opened
from flyte_nb.paths import Step
from flyte_nb.tables.lazy import cached_property
from flyte_nb.tree.contents import Fields, Items
from flyte_nb.view.containers import Container
from flyte_nb.view.leaves import TEXT_CHARACTERS, Scalar
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.previews.array import ArrayView
from flyte_nb.view.previews.familiar import frame_shape, spelling_of
from flyte_nb.view.viewable import StandIn, Viewable, add_fact, add_note
from flyte_nb.view.wording import clipped, size_text

_MODULE = re.compile(r"^([a-z_]\w*\.)+")


def _content(thing: Any) -> Any:
    """As `open_node` opens a Literal."""
    content = thing if isinstance(thing, Member) else opened(thing)
    if not isinstance(content, Parts):
        return content
    members, role = content.members, content.type_name
    return Fields(members, role) if isinstance(members, Mapping) else Items(members, role)


class MemberView(StandIn):
    """`is_data` if it is plain Python, and so its own value. `is_alone` if it is a whole file."""

    def __init__(
        self, thing: Any, *, is_data: bool = False, is_alone: bool = False, is_folded: bool = False
    ) -> None:
        self._thing, self._is_data, self._is_alone = thing, is_data, is_alone
        self._is_folded = is_folded

    @cached_property
    def inner(self) -> Viewable:
        # Late, because their members are these.
        from flyte_nb.view.previews.estimators import estimator_in
        from flyte_nb.view.previews.tensors import tensors_in

        match content := opened(self._thing):
            case Array():
                return ArrayView(content, is_alone=self._is_alone)
            case Parts() if self._is_data:
                return ObjectView(content, is_data=True)
            case Parts() if (text := spelling_of(content)) is not None:
                return _Spelled(content.type_name, text)
            case Parts() if shape := frame_shape(content):
                return _Frame(content, shape)
            case Parts():
                model = estimator_in(content) or tensors_in(content, self._is_alone)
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
