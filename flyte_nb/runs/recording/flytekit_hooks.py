"""Where flytekit's local runs pass their Literals. Nodes are named as a cluster would."""

import contextvars
import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Unpack

from flyte_nb.runs.recording.flytekit_plans import Plan
from flyte_nb.runs.recording.patches import Hooks
from flyte_nb.runs.recording.spans import FROM_CACHE, Span
from flyte_nb.runs.sources.saved import Facts
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.sdk_objects import as_literal
from flyte_nb.work.threads import bound

Original = Callable[..., Any]


class _Node(Span):
    child_label = "n{}"
    has_inputs = False
    has_run = False
    elements: "_Elements | None" = None
    plan: Plan | None = None


_current: contextvars.ContextVar[_Node | None] = contextvars.ContextVar("node", default=None)
# flytekit calls a workflow's failure handler once the workflow is over.
_due: contextvars.ContextVar[tuple[Any, _Node] | None] = contextvars.ContextVar("due", default=None)
_HANDLER = "efn0"


def _place_of(entity: Any) -> tuple[str, _Node | None]:
    """The label and the parent of a call."""
    if (due := _due.get()) and due[0] is entity and sys.exception():
        _due.set(None)
        return _HANDLER, due[1]
    parent = _current.get()
    planned = parent.plan.name_of(entity) if parent and parent.plan else None
    return planned or (parent or _Node).child_label, parent


@contextmanager
def _running(label: str, parent: _Node | None, **facts: Unpack[Facts]) -> Iterator[_Node]:
    node = _Node(label, parent, **facts)
    try:
        with bound(_current, node):
            yield node
    except BaseException as error:
        node.fail(error)
        raise
    node.succeed()


def _document(literals: Mapping[str, Any]) -> Document:
    return Document.of((name, as_literal(literal)) for name, literal in literals.items())


def _outputs(result: Any) -> Document:
    """From one promise, several, or the void one."""
    is_void = result is None or type(result).__name__ == "VoidPromise"
    promises = () if is_void else result if isinstance(result, tuple) else (result,)
    return _document({promise.var: promise.val for promise in promises})


def _task(original: Original, task: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    mapped = getattr(task, "_run_task", None)
    with _running(*_place_of(task), task=(mapped or task).name) as node:
        if getattr(getattr(task, "execution_mode", None), "name", "") == "DYNAMIC":
            node.child_label = "dn{}"
        result = original(task, ctx, **inputs)
        node.keep("outputs", lambda: _outputs(result))
        if node.elements:
            node.elements.share_out(result)
        if not node.has_run:
            node.note(FROM_CACHE)
    return result


def _workflow(original: Original, workflow: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    with _running(*_place_of(workflow), task=workflow.name, workflow=True) as node:
        node.plan = Plan(workflow)
        try:
            result = original(workflow, ctx, **inputs)
        except Exception:
            _due.set(workflow.on_failure and (workflow.on_failure, node))
            raise
        node.keep("outputs", lambda: _outputs(result))
    return result


def _mapped_launch_plan(original: Original, array: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    with _running(*_place_of(array), task=array.name) as node:
        node.child_label, node.has_inputs = "[{}]", True
        node.note("flytekit makes no Literals of its inputs; its elements have theirs.")
        result = original(array, ctx, **inputs)
        node.keep("outputs", lambda: _outputs(result))
    return result


def _inputs(original: Original, *args: Any, **kwargs: Any) -> Any:
    """The first values that a task or a workflow converts are its inputs."""
    literals = original(*args, **kwargs)
    if (node := _current.get()) and not node.has_inputs:
        node.has_inputs = True
        node.keep("inputs", lambda: _document(literals))
    return literals


def _cache_miss(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    if node := _current.get():
        node.has_run = True
    return original(*args, **kwargs)


def _deck(original: Original, *args: Any, **kwargs: Any) -> Any:
    page = original(*args, **kwargs)
    if (node := _current.get()) and isinstance(page, str):
        node.keep("report", page.encode)
    return page


def _map(original: Original, task: Any, /, **inputs: Any) -> Any:
    """A local map calls its task's `execute` on plain values, so it gets a stand-in for it."""
    __tracebackhide__ = True
    if (node := _current.get()) is None:
        return original(task, **inputs)
    elements = node.elements = _Elements(task)
    stand_in = _Altered(task, _run_task=_Altered(task._run_task, execute=elements.execute))
    try:
        return original(stand_in, **inputs)
    except Exception:
        elements.convert_results()
        elements.mark_unstarted(inputs)
        raise


class _Altered:
    def __init__(self, real: Any, **attributes: Any) -> None:
        vars(self).update(attributes, _real=real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Elements:
    def __init__(self, map_task: Any) -> None:
        self._task = map_task._run_task
        self._facts = Facts(task=self._task.name, sliced=True, bound=list(map_task.bound_inputs))
        self._results: dict[int, tuple[_Node, Any]] = {}
        self._count = 0

    def execute(self, /, **inputs: Any) -> Any:
        __tracebackhide__ = True
        index, self._count = self._count, self._count + 1
        facts = self._facts | Facts(index=index)
        with _running(f"[{index}]", _current.get(), **facts) as element:
            element.has_inputs = True
            result = self._task.execute(**inputs)
        self._results[index] = element, result
        return result

    def share_out(self, promise: Any) -> None:
        collected = functools.cache(lambda: _outputs(promise).literals)
        was_widened = self._count and not any(
            output.type.union_type for output in self._task.interface.outputs.values()
        )

        def share(index: int) -> Document:
            members = (
                (name, whole.collection.literals[index]) for name, whole in collected().items()
            )
            return Document.of((n, _narrowed(m) if was_widened else m) for n, m in members)

        for index, (element, _) in self._results.items():
            element.keep("outputs", functools.partial(share, index))

    def convert_results(self) -> None:
        """When a map fails, flytekit drops its results unconverted."""
        flytekit = sys.modules["flytekit"]
        convert = sys.modules["flytekit.core.type_engine"].TypeEngine.to_literal
        declared, variables = self._task.python_interface.outputs, self._task.interface.outputs

        def outputs(result: Any) -> Document:
            context = flytekit.FlyteContextManager.current_context()
            return _document(
                {n: convert(context, result, t, variables[n].type) for n, t in declared.items()}
            )

        for element, result in self._results.values():
            element.keep("outputs", functools.partial(outputs, result))

    def mark_unstarted(self, inputs: Mapping[str, Any]) -> None:
        bound_names = self._facts["bound"] or ()
        lists = (v for name, v in inputs.items() if isinstance(v, list) and name not in bound_names)
        for index in range(self._count, len(next(lists, ()))):
            facts = self._facts | Facts(index=index, started=None, phase="not started")
            Span(f"[{index}]", _current.get(), **facts)


def _narrowed(member: Literal) -> Literal:
    """A map that tolerates failures collects optional values."""
    return member.scalar.union.value if member.scalar.HasField("union") else member


HOOKS: Hooks = {
    "flytekit.core.base_task:Task.local_execute": _task,
    "flytekit.core.base_task:Task.sandbox_execute": _cache_miss,
    "flytekit.core.base_task:translate_inputs_to_literals": _inputs,
    "flytekit.core.workflow:WorkflowBase.local_execute": _workflow,
    "flytekit.core.workflow:translate_inputs_to_literals": _inputs,
    "flytekit.core.array_node:ArrayNode.local_execute": _mapped_launch_plan,
    "flytekit.core.array_node_map_task:ArrayNodeMapTask._raw_execute": _map,
    "flytekit.core.legacy_map_task:MapPythonTask._raw_execute": _map,
    "flytekit.deck.deck:_get_deck": _deck,
}
