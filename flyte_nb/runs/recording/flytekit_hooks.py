"""Where flytekit's local runs pass their Literals. Nodes are named as a cluster would."""

import contextlib
import contextvars
import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Unpack

from flyte_nb.concurrency.threads import bound
from flyte_nb.handles.sdk_engines import FLYTEKIT
from flyte_nb.runs.recording.patches import Hooks
from flyte_nb.runs.recording.replays import Replay, replaying
from flyte_nb.runs.recording.spans import Span, journals, running
from flyte_nb.runs.records import Bindings
from flyte_nb.runs.runtimes import sdk_part, stored_locally, with_fields
from flyte_nb.runs.sources.flyte1_workflows import bindings_of
from flyte_nb.runs.sources.saved import AttemptFacts
from flyte_nb.runs.tasks import source_digest
from flyte_nb.storage import uris
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.tree.relocation import nested_literals
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.records import is_record, read_body, rewrite_body
from flyte_nb.wire.sdk_objects import as_literal

Original = Callable[..., Any]


class _NodePlace(NamedTuple):
    """Where a call stands on a cluster."""

    label: str
    parent: "_Node | None"
    compiled: Any = None  # its node in the compiled workflow
    is_untaken: bool = False


class _Node(Span):
    def __init__(self, place: _NodePlace, **facts: Unpack[AttemptFacts]) -> None:
        if place.compiled is not None:
            facts["input_bindings"] = _bindings(place.compiled.bindings)
        if place.is_untaken:
            facts["untaken"] = True
        super().__init__(place.label, place.parent, **facts)
        self.place = place
        self.child_label, self._calls = "n{}", itertools.count()
        self.has_inputs = self.has_run = False
        self.elements: _Elements | None = None
        # Of a workflow. A local run does not say which node a call is, but keeps their order.
        self.nodes_ahead: list[Any] = []
        self.open_branches: list[_Branch] = []
        self.values: dict[str | None, Mapping[str, Literal]] = {}  # by node; None for its inputs

    def next_label(self) -> str:
        return self.child_label.format(next(self._calls))

    def keep_outputs(self, result: Any) -> None:
        def outputs() -> Document:
            document = _outputs(result)
            if self.place.parent:
                self.place.parent.values[self.place.label] = document.literals
            return document

        self.keep("outputs", outputs)


class _Branch(_Node):
    case: Any = None  # the compiled node of the case that is being passed
    case_number = 0
    is_taken = False


def _current() -> _Node | None:
    span = running.get()
    return span if isinstance(span, _Node) else None


# flytekit calls a workflow's failure handler once the workflow is over.
_failed: contextvars.ContextVar[tuple[Any, _Node] | None] = contextvars.ContextVar(
    "failed", default=None
)
# In a record a file is only ``{"path": …}``, which a relative path cannot tell from plain text.
_relative_paths: set[str] = set()


def _place_of(name: str | None) -> _NodePlace:
    """Of a call of the task or workflow of this name; of a conditional, for None."""
    if (failed := _failed.get()) and failed[0].on_failure.name == name and sys.exception():
        _failed.set(None)
        return _NodePlace(failed[0].failure_node.id, failed[1], failed[0].failure_node)
    if (parent := _current()) is None:
        return _NodePlace("n{}", None)
    if parent.open_branches:
        branch = parent.open_branches[-1]
        case = branch.case.id if branch.case else parent.child_label.format(branch.case_number)
        label = f"{branch.place.label}-{case}"
        return _NodePlace(
            label, branch, branch.case, branch.place.is_untaken or not branch.is_taken
        )
    for position, node in enumerate(parent.nodes_ahead):
        if _name_called_by(node) == name:
            del parent.nodes_ahead[: position + 1]
            return _NodePlace(node.id, parent, node)
    return _NodePlace(parent.next_label(), parent)


def _name_called_by(node: Any) -> str | None:
    """A launch plan runs its workflow."""
    entity = node.flyte_entity
    if hasattr(entity, "_ifelse_block"):
        return None
    return str(getattr(getattr(entity, "workflow", None) or entity, "name", ""))


def _bindings(declared: Any) -> Bindings | None:
    with contextlib.suppress(Exception):  # whatever befalls a recording, the run goes on
        return bindings_of(binding.to_flyte_idl() for binding in declared or ())
    return None


def _running(place: _NodePlace, **facts: Unpack[AttemptFacts]) -> AbstractContextManager[_Node]:
    return _as_running(_Node(place, **facts))


@contextmanager
def _as_running(node: _Node) -> Iterator[_Node]:
    try:
        with bound(running, node):
            yield node
    except BaseException as error:
        for span in (*reversed(node.open_branches), node):
            span.fail(error)
        node.open_branches.clear()
        raise
    node.succeed()


def _document(literals: Mapping[str, Any]) -> Document:
    document = Document.of((name, as_literal(literal)) for name, literal in literals.items())
    for literal in document.literals.values() if _relative_paths else ():
        for _, part in nested_literals(literal):
            if is_record(part) and _make_paths_absolute(body := read_body(part)):
                rewrite_body(body, part)
    return document


def _make_paths_absolute(body: Any) -> bool:
    if isinstance(body, dict) and body.keys() <= {"path", "metadata"}:
        path = body.get("path")
        if isinstance(path, str) and path in _relative_paths:
            body["path"] = uris.absolute(path)
            return True
    members = body.values() if isinstance(body, dict) else body if isinstance(body, list) else ()
    return any(list(map(_make_paths_absolute, members)))


def _blob(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    literal = original(*args, **kwargs)
    blob = literal.scalar and literal.scalar.blob
    if blob and uris.is_relative(blob.uri):
        _relative_paths.add(blob.uri)
    return literal


def _outputs(result: Any) -> Document:
    """From one promise, several, or the void one."""
    is_void = result is None or type(result).__name__ == "VoidPromise"
    promises = () if is_void else result if isinstance(result, tuple) else (result,)
    return _document({promise.var: promise.val for promise in promises})


def _task(original: Original, task: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    place, mapped = _place_of(task.name), getattr(task, "_run_task", None)
    if (replay := replaying.get()) and mapped:
        task = with_fields(task, {"_run_task": (mapped := replay.substitute(mapped))})
    elif replay:
        task = replay.substitute(task)
    is_dynamic = getattr(getattr(task, "execution_mode", None), "name", "") == "DYNAMIC"
    with _running(
        place,
        task=(mapped or task).name,
        kind="map" if mapped else "dynamic" if is_dynamic else "task",
        source=source_digest(task),
    ) as node:
        if is_dynamic:
            node.child_label = "dn{}"
        result = original(task, ctx, **inputs)
        node.keep_outputs(result)
        if node.elements:
            node.elements.share_out(result)
        if not node.has_run:
            node.mark_reused()
    return result


def _workflow(original: Original, workflow: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    place = _place_of(workflow.name)
    if replay := replaying.get():
        (workflow := replay.substitute(workflow)).compile()
    with _running(place, task=workflow.name, kind="workflow", workflow=True) as node:
        node.nodes_ahead = list(workflow.nodes)
        node.add(output_bindings=_bindings(workflow.output_bindings))
        try:
            result = original(workflow, ctx, **inputs)
        except Exception:
            _failed.set((workflow, node) if workflow.failure_node else None)
            raise
        node.keep_outputs(result)
    return result


def _mapped_launch_plan(original: Original, array: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    with _running(_place_of(array.name), task=array.name, kind="map") as node:
        node.child_label, node.has_inputs = "[{}]", True
        node.note("flytekit makes no Literals of its inputs; its elements have theirs.")
        result = original(array, ctx, **inputs)
        node.keep_outputs(result)
    return result


def _gate(original: Original, gate: Any, ctx: Any, /, **inputs: Any) -> Any:
    __tracebackhide__ = True
    with _running(_place_of(gate.name), task=gate.name, kind="gate") as node:
        given = functools.cache(lambda: _document({n: each.val for n, each in inputs.items()}))
        node.keep("inputs", given)
        replay = replaying.get()
        if replay and gate.input_type and (answer := replay.answer(node, gate, given(), ["o0"])):
            signal = FLYTEKIT.theirs(answer.outputs.literals["o0"])
            result = sdk_part("flytekit.core.promise:Promise")("o0", signal)
        else:
            result = original(gate, ctx, **inputs)
        node.keep_outputs(result)
    return result


def _branch_begins(original: Original, section: Any, /, *args: Any, **kwargs: Any) -> None:
    original(section, *args, **kwargs)
    if (workflow := _current()) is None:
        return
    branch = _Branch(_place_of(None), task=section.name, kind="branch")
    workflow.open_branches.append(branch)

    def compared() -> Document:
        """On a cluster, a branch's inputs are the values in its conditions."""
        declared = _bindings(branch.place.compiled.bindings) or {}
        promised = ((name, each) for name, bindings in declared.items() for each in bindings)
        return Document.of(
            (name, workflow.values[each.node][str(each.path[0])]) for name, each in promised
        )

    if branch.place.compiled:
        branch.keep("inputs", compared)


def _case_begins(original: Original, section: Any, /, *args: Any, **kwargs: Any) -> Any:
    case = original(section, *args, **kwargs)
    if (workflow := _current()) and workflow.open_branches:
        branch = workflow.open_branches[-1]
        branch.is_taken = section._selected_case is case
        branch.case_number = len(section.cases) - 1
        if block := getattr(
            getattr(branch.place.compiled, "flyte_entity", None), "_ifelse_block", None
        ):
            nodes = [each.then_node for each in (block.case, *(block.other or ()))]
            branch.case = [*nodes, block.else_node][min(branch.case_number, len(nodes))]
    return case


def _case_ends(original: Original, section: Any) -> Any:
    __tracebackhide__ = True
    result = original(section)
    if section._last_case and (workflow := _current()) and workflow.open_branches:
        branch = workflow.open_branches.pop()
        branch.keep_outputs(result)
        branch.succeed()
    return result


def _inputs(original: Original, *args: Any, **kwargs: Any) -> Any:
    """The first values that a task or a workflow converts are its inputs."""
    literals = original(*args, **kwargs)
    if (node := _current()) and not node.has_inputs:
        node.has_inputs = True

        def inputs() -> Document:
            document = _document(literals)
            node.values[None] = document.literals
            return document

        node.keep("inputs", inputs)
    return literals


def _cache_miss(original: Original, task: Any, ctx: Any, inputs: Any) -> Any:
    __tracebackhide__ = True
    if node := _current():
        node.has_run = True
    if not (node and (replay := replaying.get()) and replay.has_answers):
        return original(task, ctx, inputs)

    def run(task: Any, inputs: Document) -> Any:
        __tracebackhide__ = True
        return original(task, ctx, _literal_map(replay.readable(inputs, copy=True)))

    given = _document(inputs.literals)
    if answer := replay.answer(node, task, given, task.interface.outputs):
        return _literal_map(answer.outputs)
    if node.kind == "map":
        return _literal_map(_resume_map(replay, node, task, given, run))
    return run(task, given)


def _literal_map(document: Document) -> Any:
    literals = {name: FLYTEKIT.theirs(literal) for name, literal in document.literals.items()}
    return sdk_part("flytekit.models.literals:LiteralMap")(literals)


def _resume_map(
    replay: Replay, node: _Node, task: Any, inputs: Document, run: Callable[[Any, Document], Any]
) -> Document:
    """Element by element, as on a cluster. A local map would read the data of them all."""
    __tracebackhide__ = True
    each, whole, names = task._run_task, inputs.literals, task._run_task.interface.outputs
    lists = {
        n: fetch_offloaded(whole[n]).collection.literals for n in whole.keys() - task.bound_inputs
    }
    count = min(map(len, lists.values()), default=0)
    if any(len(members) != count for members in lists.values()):
        raise ValueError(f"the lists that {each.name} is mapped over differ in length")
    ratio = getattr(task, "_min_success_ratio", None) or 1
    tolerated = count - (getattr(task, "_min_successes", None) or math.ceil(count * ratio))
    results: list[Document | None] = []
    failures: list[Exception] = []
    all_reused = count > 0
    for index in range(count):
        facts = _element_facts(task) | AttemptFacts(index=index)
        element = _Node(_NodePlace(f"[{index}]", node), **facts)
        element.has_inputs = True
        own = Document.of((whole | {n: members[index] for n, members in lists.items()}).items())
        answer = replay.answer(element, each, own, names)
        all_reused &= element.is_reused
        if not answer and len(failures) > tolerated:
            element.add(started=None, phase="not started")
            continue
        results.append(None)
        try:
            with _as_running(element):
                results[-1] = answer.outputs if answer else _document(run(each, own).literals)
                element.keep("outputs", lambda: results[-1])
        except Exception as error:
            failures.append(error)
    if failures and len(failures) > tolerated:
        raise failures[-1]
    if all_reused:
        node.mark_reused("Each of its elements was reused.")
    return Document.of((name, _collected(task, name, results)) for name in names)


def _collected(task: Any, name: str, results: list[Document | None]) -> Literal:
    """A map that tolerates failures collects optional values."""
    declared = FLYTEKIT.ours(task.interface.outputs[name].type, LiteralType).collection_type
    variants = declared.union_type.variants
    collected = Literal(collection={})
    for result in results:
        member = result.literals[name] if result else Literal(scalar={"none_type": {}})
        if variants and not member.scalar.HasField("union"):
            variant = next(v for v in variants if (v.structure.tag == "none") == (result is None))
            member = Literal(scalar={"union": {"value": member, "type": variant}})
        collected.collection.literals.append(member)
    return collected


def _result(original: Original, task: Any, result: Any, ctx: Any) -> Any:
    return original(task, stored_locally(result) if replaying.get() else result, ctx)


def _decks(original: Original, /, *args: Any, **kwargs: Any) -> None:
    """They take flytekit a second for each task, and only a recording would keep them."""
    if journals or not replaying.get():
        original(*args, **kwargs)


def _deck(original: Original, *args: Any, **kwargs: Any) -> Any:
    page = original(*args, **kwargs)
    if (node := _current()) and isinstance(page, str):
        node.keep("report", page.encode)
    return page


def _map(original: Original, task: Any, /, **inputs: Any) -> Any:
    """A local map calls its task's `execute` on plain values, so it gets a stand-in for it."""
    __tracebackhide__ = True
    if (node := _current()) is None:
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


def _element_facts(map_task: Any) -> AttemptFacts:
    return AttemptFacts(
        task=map_task._run_task.name,
        kind="element",
        source=source_digest(map_task),
        sliced=True,
        bound=list(map_task.bound_inputs),
    )


class _Elements:
    def __init__(self, map_task: Any) -> None:
        self._task = map_task._run_task
        self._facts = _element_facts(map_task)
        self._results: dict[int, tuple[_Node, Any]] = {}
        self._count = 0

    def execute(self, /, **inputs: Any) -> Any:
        __tracebackhide__ = True
        index, self._count = self._count, self._count + 1
        facts = self._facts | AttemptFacts(index=index)
        with _running(_NodePlace(f"[{index}]", _current()), **facts) as element:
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
            facts = self._facts | AttemptFacts(index=index, started=None, phase="not started")
            Span(f"[{index}]", _current(), **facts)


def _narrowed(member: Literal) -> Literal:
    """A map that tolerates failures collects optional values."""
    return member.scalar.union.value if member.scalar.HasField("union") else member


HOOKS: Hooks = {
    "flytekit.core.base_task:Task.local_execute": _task,
    "flytekit.core.base_task:Task.sandbox_execute": _cache_miss,
    "flytekit.core.base_task:PythonTask._output_to_literal_map": _result,
    "flytekit.core.base_task:translate_inputs_to_literals": _inputs,
    "flytekit.core.workflow:WorkflowBase.local_execute": _workflow,
    "flytekit.core.workflow:translate_inputs_to_literals": _inputs,
    "flytekit.core.array_node:ArrayNode.local_execute": _mapped_launch_plan,
    "flytekit.core.array_node_map_task:ArrayNodeMapTask._raw_execute": _map,
    "flytekit.core.legacy_map_task:MapPythonTask._raw_execute": _map,
    "flytekit.core.gate:Gate.local_execute": _gate,
    "flytekit.core.condition:LocalExecutedConditionalSection.__init__": _branch_begins,
    "flytekit.core.condition:LocalExecutedConditionalSection.start_branch": _case_begins,
    "flytekit.core.condition:LocalExecutedConditionalSection.end_branch": _case_ends,
    "flytekit.types.file.file:FlyteFilePathTransformer.to_literal": _blob,
    "flytekit.types.directory.types:FlyteDirToMultipartBlobTransformer.to_literal": _blob,
    "flytekit.core.python_function_task:PythonFunctionTask._write_decks": _decks,
    "flytekit.deck.deck:_get_deck": _deck,
}
