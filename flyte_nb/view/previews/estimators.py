"""scikit-learn's estimators and pipelines, known by their structure."""

from collections.abc import Iterable, Mapping
from typing import Any

from flyte_nb.inert.parts import Parts
from flyte_nb.paths import Step
from flyte_nb.tables.lazy import cached_property
from flyte_nb.view import outline
from flyte_nb.view.model import Node
from flyte_nb.view.previews.parts import MemberView, ObjectView
from flyte_nb.view.viewable import Viewable, add_fact
from flyte_nb.view.wording import clipped, counted

_STEP_LISTS = ("steps", "transformers_", "transformers", "transformer_list", "estimators")
_ESTIMATOR_LIBRARIES = ("xgboost.sklearn.", "lightgbm.sklearn.")
_PLAIN_CONTAINERS = ("list", "tuple", "dict")


def estimator_in(parts: Parts) -> Viewable | None:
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
