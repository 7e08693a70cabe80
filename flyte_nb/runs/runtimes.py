"""Running a task in this process, with the context and the conversions that its SDK gives it."""

import asyncio
import copy
import dataclasses
import datetime as dt
import functools
import inspect
import operator
import os
import pkgutil
import sys
import typing
from collections.abc import Awaitable, Iterator, Mapping
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from flyte_nb.concurrency.loops import blocking, wait_for
from flyte_nb.concurrency.threads import in_thread
from flyte_nb.errors import FlyteNbError
from flyte_nb.handles import kinds
from flyte_nb.handles.sdk_engines import FLYTE, FLYTEKIT
from flyte_nb.literals.arguments import function_of
from flyte_nb.runs import tasks
from flyte_nb.storage import transfer, uris
from flyte_nb.values.introspection import record_fields
from flyte_nb.wire import pb
from flyte_nb.wire.documents import Document
from flyte_nb.wire.sdk_objects import as_literal

_CONVERT = "flyte._internal.runtime.convert"
_CONTEXTS = "flytekit.core.context_manager"
_STEPS = ("pre", "execute", "post")
_PRIMITIVES = frozenset({type(None), bool, int, float, str, bytes})
_LIST_ITERATOR: type = type(iter([]))


@dataclasses.dataclass(frozen=True)
class RunContext:
    """What a task can ask about the run that it is part of."""

    run: str = "local"
    action: str = "a0"
    started: dt.datetime | None = None
    attempt: int = 0
    custom: Mapping[str, str] = dataclasses.field(default_factory=dict)
    was_on_a_cluster: bool = False


class Runtime:
    """For a plain function, which has no SDK. Data that it stores goes to the local `folder`."""

    def __init__(self, task: Any, context: RunContext, folder: str) -> None:
        self._task, self._context, self._folder = task, context, folder

    def execute(self, arguments: inspect.BoundArguments) -> Any:
        """Its own result or exception, once and with no cache."""
        __tracebackhide__ = True
        # Outside a task, flyte's files and tables have nowhere to write, and some nowhere to read.
        contexts = sys.modules.get("flyte._context")
        is_ready = contexts is None or contexts.internal_ctx().has_raw_data
        with nullcontext() if is_ready else FLYTE.storing_in(self._folder):
            return _awaited(self._task(*arguments.args, **arguments.kwargs))

    def encode(self, result: Any) -> Document:
        """A result as the outputs that the SDK would store, or the error that it would raise."""
        raise NotImplementedError

    def launch(self, inputs: Mapping[str, Any]) -> None:
        """Starts a local run, which the hooks see whole. Inputs are Literals or values."""
        raise NotImplementedError

    def check(self, result: Any) -> None:
        """Raises if the SDK could not store a result."""
        __tracebackhide__ = True
        if not tasks.sdk_of(self._task) or tasks.is_workflow(self._task):
            return
        unwanted = uris.join(self._folder, "outputs")
        try:
            type(self)(self._task, self._context, unwanted).encode(result)
        finally:
            transfer.remove_tree(unwanted)

    def _environment(self, declared: Mapping[str, str] | None) -> AbstractContextManager[None]:
        """Only a cluster sets the variables that a task declares. The kernel's own stay."""
        given = {**(declared or {}), "FLYTE_ATTEMPT_NUMBER": str(self._context.attempt)}
        unset = given.keys() - os.environ.keys() if self._context.was_on_a_cluster else ()
        wanted = {name: given[name] for name in unset}
        # The local cache would answer with what older code returned.
        return _variables({**wanted, "FLYTE_LOCAL_CACHE_ENABLED": "false"})


class _FlyteRuntime(Runtime):
    def execute(self, arguments: inspect.BoundArguments) -> Any:
        __tracebackhide__ = True
        task, values = self._task, arguments.arguments
        standard = sdk_part("flyte._task:AsyncFunctionTaskTemplate")
        is_plugin = any(getattr(type(task), n) is not getattr(standard, n) for n in _STEPS)
        with self._in_task():
            if is_plugin or inspect.iscoroutinefunction(task.func):
                return _awaited(task.execute(**values))
            with _no_running_loop():  # in this thread, where a breakpoint and Ctrl-C reach it
                return task.func(**values)

    def encode(self, result: Any) -> Document:
        __tracebackhide__ = True
        convert = sdk_part(f"{_CONVERT}:convert_from_native_to_outputs")
        with self._in_task():
            stored = convert(stored_locally(result), self._task.native_interface, self._task.name)
            return Document(_awaited(stored).proto_outputs)

    def launch(self, inputs: Mapping[str, Any]) -> None:
        __tracebackhide__ = True
        engine = sdk_part("flyte.types:TypeEngine")
        types = self._task.native_interface.get_input_types()

        async def run() -> None:
            values = dict(inputs)
            for name, value in inputs.items():
                if isinstance(value, pb.Literal):
                    values[name] = await engine.to_python_value(value, types[name])
            await _local_controller().submit(self._task, **values)

        with self._in_task():
            _awaited(run())

    @contextmanager
    def _in_task(self) -> Iterator[None]:
        models, run, folder = sdk_part("flyte.models"), self._context, self._folder
        os.makedirs(output := uris.join(folder, "action"), exist_ok=True)
        pairs = [{"key": key, "value": value} for key, value in run.custom.items()]
        facts = {
            "action": models.ActionID(name=run.action, run_name=run.run),
            "version": "na",
            "mode": "local",
            "raw_data_path": models.RawDataPath(path=folder),
            "output_path": output,
            "run_base_dir": folder,
            "report": sdk_part("flyte.report:Report")(name=run.action),
            "checkpoint_paths": models.CheckpointPaths(
                prev_checkpoint_path=uris.join(folder, "prev_checkpoint"),
                checkpoint_path=uris.join(folder, "checkpoint"),
            ),
            # The SDK knows which keys are its own.
            "custom_context": sdk_part(f"{_CONVERT}:Inputs")(pb.Inputs(context=pairs)).context,
            "disable_run_cache": True,
            "run_start_time": run.started or dt.datetime.now(dt.UTC),
        }
        known = {field.name for field in dataclasses.fields(models.TaskContext)}
        context = models.TaskContext(**{name: facts[name] for name in facts.keys() & known})
        state = sdk_part("flyte._internal.controllers:_ControllerState")
        earlier, state.controller = state.controller, _local_controller()
        try:
            with (
                self._environment(self._task.env_vars),
                FLYTE.storing_in(folder),
                _flyte_context().replace_task_context(context),
            ):
                yield
        finally:
            state.controller = earlier


def _flyte_context() -> Any:
    return sdk_part("flyte._context:internal_ctx")()


@functools.cache
def _local_controller() -> Any:
    """One for all replays, because its threads never end."""
    return sdk_part("flyte._internal.controllers._local_controller:LocalController")()


class _FlytekitRuntime(Runtime):
    def execute(self, arguments: inspect.BoundArguments) -> Any:
        __tracebackhide__ = True
        task, values = self._task, arguments.arguments
        if tasks.is_workflow(task):
            with self._in_mode(None):
                return task(**values)
        with self._in_task() as outer:
            parameters = task.pre_execute(outer.user_space_params)
            state = outer.execution_state.with_params(user_space_params=parameters)
            with _entering(outer.with_execution_state(state)) as context:
                result = task.post_execute(parameters, wait_for(task.execute(**values)))
                if type(result).__name__ == "VoidPromise":
                    return None
                if type(result).__name__ == "LiteralMap":  # a dynamic task's
                    return self._decoded(result, context)
                return self._finished(result)

    def encode(self, result: Any) -> Document:
        __tracebackhide__ = True
        task, result = tasks.inner(self._task), stored_locally(result)
        with self._in_task() as context:
            if tasks.is_workflow(task):
                declared = task.python_interface.outputs
                values = result if isinstance(result, tuple) else (result,)
                literals = sdk_part("flytekit.core.promise:translate_inputs_to_literals")(
                    context,
                    dict(zip(declared, values, strict=bool(declared))),
                    task.interface.outputs,
                    declared,
                )
            else:
                literals = _awaited(self._task._output_to_literal_map(result, context))[0].literals
        return Document.of((name, as_literal(literal)) for name, literal in literals.items())

    def launch(self, inputs: Mapping[str, Any]) -> None:
        """As if from a workflow, so that Literals go in and come out with no data being read."""
        __tracebackhide__ = True
        promise = sdk_part("flytekit.core.promise:Promise")
        values = {
            name: promise(name, FLYTEKIT.theirs(value)) if isinstance(value, pb.Literal) else value
            for name, value in inputs.items()
        }
        with self._in_mode(sdk_part(f"{_CONTEXTS}:ExecutionState").Mode.LOCAL_WORKFLOW_EXECUTION):
            wait_for(self._task(**values))

    def _finished(self, result: Any) -> Any:
        """A generator's body has yet to run, and its items must outlast their conversion."""
        declared = [typing.get_origin(t) for t in self._task.python_interface.outputs.values()]
        if Iterator not in declared:
            return result
        if isinstance(result, tuple):
            return _with_members(result, [self._finished(member) for member in result])
        return iter(list(result)) if isinstance(result, Iterator) else result

    def _decoded(self, literals: Any, context: Any) -> Any:
        interface = self._task.python_interface
        engine = sdk_part("flytekit.core.type_engine:TypeEngine")
        named = engine.literal_map_to_kwargs(context, literals, interface.outputs)
        values = [named[name] for name in interface.outputs]
        if interface.output_tuple_name:
            return interface.output_tuple(*values)
        return values[0] if len(values) == 1 else tuple(values) or None

    def _in_task(self) -> AbstractContextManager[Any]:
        return self._in_mode(tasks.inner(self._task).local_execution_mode())

    @contextmanager
    def _in_mode(self, mode: Any) -> Iterator[Any]:
        run, folder = self._context, self._folder
        with (
            self._environment(getattr(self._task, "environment", None)),
            FLYTEKIT.storing_in(folder, uris.join(folder, "sandbox")) as outer,
            _no_running_loop(),
        ):
            builder = outer.user_space_params.builder()
            builder.working_dir, builder.raw_output_prefix = uris.join(folder, "work"), folder
            builder.decks, builder.attrs = [], dict(builder.attrs)
            builder.enable_deck = getattr(self._task, "enable_deck", False)
            if run.was_on_a_cluster:
                local = builder.execution_id
                builder.execution_id = type(local)(local.project, local.domain, run.run)
                builder.execution_date = run.started or builder.execution_date
            parameters = builder.build().with_task_sandbox().build()
            state = outer.new_execution_state().with_params(mode=mode, user_space_params=parameters)
            tracker = sdk_part(f"{_CONTEXTS}:OutputMetadataTracker")()
            inside = outer.with_execution_state(state).with_output_metadata_tracker(tracker)
            with _entering(inside) as context:
                yield context


def _entering(builder: Any) -> Any:
    return sdk_part("flytekit:FlyteContextManager").with_context(builder)


def runtime_of(task: Any, context: RunContext, folder: str) -> Runtime:
    match tasks.sdk_of(task):
        case "flyte":
            return _FlyteRuntime(task, context, folder)
        case "flytekit":
            return _FlytekitRuntime(task, context, folder)
    return Runtime(function_of(task), context, folder)


@functools.cache
def sdk_part(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        sdk = name.partition(":")[0].partition(".")[0]
        raise FlyteNbError(
            f"this version of {sdk} has no {name}, so its tasks cannot run here; "
            "call still takes a task's plain function"
        ) from None


def stored_locally(value: Any) -> Any:
    """A result whose files and tables name no destination, which is where the real run's are.

    The result itself is left as it was, and its iterators where they were.
    """
    cls = type(value)
    if cls in _PRIMITIVES:
        return value
    if cls is _LIST_ITERATOR:
        return iter(stored_locally(list(copy.copy(value))))
    if kinds.ancestry(cls)[0] in ("flyte", "flytekit"):
        return _without_destination(value)
    if cls is list or isinstance(value, tuple):
        if _PRIMITIVES.issuperset(map(type, value)):
            return value
        return _with_members(value, list(map(stored_locally, value)))
    if (fields := value if cls is dict else record_fields(value)) is None:
        return value
    members = {name: stored_locally(member) for name, member in fields.items()}
    if all(map(operator.is_, members.values(), fields.values())):
        return value
    return members if cls is dict else with_fields(value, members)


def _without_destination(handle: Any) -> Any:
    state = vars(handle)
    if state.get("_dataframe", getattr(handle, "val", None)) is not None:
        return with_fields(handle, {"uri": None})
    named = [name for name in ("_remote_path", "_remote_directory") if state.get(name)]
    is_file = kinds.kind_of(type(handle)) != "DataFrame"
    return with_fields(handle, dict.fromkeys(named)) if named and is_file else handle


def with_fields(record: Any, fields: Mapping[str, Any]) -> Any:
    """A copy with these attributes, even of what is frozen."""
    twin = copy.copy(record)
    for name, value in fields.items():
        object.__setattr__(twin, name, value)
    return twin


def _with_members(like: Any, members: list[Any]) -> Any:
    return like._make(members) if hasattr(like, "_make") else type(like)(members)


def _awaited(result: Any) -> Any:
    """Runs a coroutine in a thread of its own, which an interrupt here cancels."""
    __tracebackhide__ = True
    if not inspect.isawaitable(result):
        return result
    started = futures.Future[asyncio.Task[Any]]()

    async def run(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
        __tracebackhide__ = True
        started.set_result(typing.cast(asyncio.Task[Any], asyncio.current_task()))
        try:
            return await awaitable, None
        except BaseException as error:  # which is spared asyncio's frames
            return None, error

    with blocking():
        outcome = in_thread(lambda: asyncio.run(run(result)))
    try:
        value, error = outcome.result()
    finally:
        if not outcome.done():
            with suppress(RuntimeError):  # it has just ended
                started.result().get_loop().call_soon_threadsafe(started.result().cancel)
            futures.wait([outcome], timeout=1)
    if error is not None:
        raise error
    return value


@contextmanager
def _no_running_loop() -> Iterator[None]:
    """A kernel's thread has a loop running, and a synchronous task's has none."""
    loop = asyncio._get_running_loop()
    with blocking():
        asyncio._set_running_loop(None)
        try:
            yield
        finally:
            asyncio._set_running_loop(loop)
            if loop:
                asyncio.set_event_loop(loop)  # which asyncio.run unsets


@contextmanager
def _variables(wanted: Mapping[str, str]) -> Iterator[None]:
    earlier = {name: os.environ.get(name) for name in wanted}
    os.environ.update(wanted)
    try:
        yield
    finally:
        for name, value in earlier.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
