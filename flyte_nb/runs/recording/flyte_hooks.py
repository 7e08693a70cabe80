"""Where the flyte SDK's local controller passes its Literals. Actions keep the SDK's names."""

import contextvars
import dataclasses
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flyte_nb.concurrency.threads import bound
from flyte_nb.runs.recording.patches import Hooks
from flyte_nb.runs.recording.replays import Answer, replaying
from flyte_nb.runs.recording.spans import Span, running
from flyte_nb.runs.runtimes import sdk_part, stored_locally
from flyte_nb.runs.tasks import source_digest
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Inputs, Outputs

Original = Callable[..., Any]


@dataclasses.dataclass
class _Call:
    """One call of a task or a traced function, over all of its attempts."""

    task: Any
    interface: Any
    answer: Answer | None = None
    begin: Callable[[Span | None], Span] | None = None
    span: Span | None = None
    exception: BaseException | None = None  # the SDK itself keeps only its text
    is_trace: bool = False

    @property
    def takes_an_answer(self) -> bool:
        """Whatever it is given, flyte runs a traced function that yields or has no result."""
        streams = inspect.isgeneratorfunction(self.task) or inspect.isasyncgenfunction(self.task)
        return not self.is_trace or (bool(self.interface.outputs) and not streams)


_submitted: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("call", default=None)
# By run and action, as the SDK's own context names them: that reaches threads which ours may not.
_running: dict[tuple[str, str], _Call] = {}


def _key(action: Any) -> tuple[str, str]:
    return action.run_name, action.name


def _start(original: Original, recorder: Any, **facts: Any) -> Any:
    if (call := _submitted.get()) and call.begin is None and "proto_inputs" in facts:
        context = sys.modules["flyte._context"].internal_ctx().data.task_context
        caller = _running.get(_key(context.task_action or context.action))
        parent = caller.span if caller else None

        def begin(retried: Span | None) -> Span:
            label = facts["action_id"] if parent else "a{}"
            span = Span(
                label,
                parent,
                retried,
                task=facts["task_name"],
                kind="trace" if call.is_trace else "task",
                group=facts.get("group"),
                source=source_digest(call.task),
                hashed=True,
            )
            inputs, outputs = Document(facts["proto_inputs"]), call.interface.outputs
            call.span = span
            if (replay := replaying.get()) and not retried and call.takes_an_answer:
                call.answer = replay.answer(span, call.task, inputs, outputs)
            span.keep("inputs", lambda: call.answer.inputs if call.answer else inputs)
            return span

        call.begin, call.span = begin, begin(None)
        if facts.get("cache_hit"):
            call.span.mark_reused()
    return original(recorder, **facts)


def _complete(original: Original, recorder: Any, **facts: Any) -> Any:
    if (call := _submitted.get()) and call.span and not call.span.is_over:
        outputs = facts.get("outputs")
        made = Document(outputs.proto_outputs if outputs else Inputs())
        call.span.keep("outputs", lambda: call.answer.outputs if call.answer else made)
        call.span.succeed()
    return original(recorder, **facts)


async def _submit(original: Original, controller: Any, task: Any, /, *args: Any, **kw: Any) -> Any:
    __tracebackhide__ = True
    if replay := replaying.get():
        task = replay.substitute(task)
    call = _Call(task, task.native_interface)
    try:
        with bound(_submitted, call):
            return await original(controller, task, *args, **kw)
    except BaseException as error:
        if call.span and not call.span.is_over:
            call.span.fail(error)
        if replay and call.exception and error is not call.exception:
            error.__cause__ = call.exception
        raise


async def _attempt(original: Original, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    call = _submitted.get()
    if not (call and call.begin and call.span):
        return await original(*args, **kwargs)
    if call.answer:
        return _their_outputs(call.answer), None
    if call.span.is_over:
        call.span, call.exception = call.begin(call.span), None
    if replay := replaying.get():
        inputs = replay.readable(Document(kwargs["inputs"].proto_inputs), copy=True)
        kwargs["inputs"] = dataclasses.replace(kwargs["inputs"], proto_inputs=inputs.message)
    _running[key := _key(kwargs["action"])] = call
    try:
        with bound(running, call.span):
            outputs, failure = await original(*args, **kwargs)
    finally:
        _running.pop(key, None)
    report = os.path.join(kwargs["output_path"], "report.html")
    if os.path.exists(report):
        call.span.keep("report", Path(report).read_bytes)
    if failure:
        call.span.fail(call.exception or RuntimeError(failure.err.message), failure.err.code)
    return outputs, failure


def _their_outputs(answer: Answer) -> Any:
    """The caller gets these as Python values."""
    replay = replaying.get()
    outputs = replay.readable(answer.outputs, copy=False) if replay else answer.outputs
    return sdk_part(f"{_CONVERT}:Outputs")(Outputs(literals=outputs.message.literals))


def _result(original: Original, result: Any, /, *args: Any, **kwargs: Any) -> Any:
    return original(stored_locally(result) if replaying.get() else result, *args, **kwargs)


def _exception(original: Original, error: BaseException) -> Any:
    if call := _submitted.get():
        is_wrapper = type(error).__name__ == "CustomError" and error.__cause__
        call.exception = error.__cause__ if is_wrapper else error
    return original(error)


async def _trace_begins(
    original: Original, controller: Any, interface: Any, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    with bound(_submitted, call := _Call(function, interface, is_trace=True)):
        info, found = await original(controller, interface, function, *args, **kwargs)
        if call.answer:
            decode = sdk_part(f"{_CONVERT}:convert_outputs_to_native")
            info.output = await decode(interface, _their_outputs(call.answer))
            _complete(lambda _: None, None)
            return info, True
    _running[_key(info.action)] = call
    return info, found


async def _trace_ends(original: Original, controller: Any, info: Any) -> Any:
    call = _running.pop(_key(info.action), None)
    if call and call.span and info.error:
        call.span.fail(info.error)
    with bound(_submitted, call):
        return await original(controller, info)


def _is_listening(original: Original, recorder: Any) -> bool:
    """The controller reports a traced function's start only to a recorder that is active."""
    call = _submitted.get()
    return bool(original(recorder) or (call and call.is_trace))


_CONVERT = "flyte._internal.runtime.convert"
_CONTROLLER = "flyte._internal.controllers._local_controller"
_RECORDER = "flyte._persistence._recorder:RunRecorder"
HOOKS: Hooks = {
    f"{_CONTROLLER}:LocalController.submit": _submit,
    f"{_CONTROLLER}:LocalController.get_action_outputs": _trace_begins,
    f"{_CONTROLLER}:LocalController.record_trace": _trace_ends,
    f"{_CONTROLLER}:direct_dispatch": _attempt,
    f"{_RECORDER}.record_start": _start,
    f"{_RECORDER}.record_complete": _complete,
    f"{_RECORDER}.is_active": _is_listening,
    "flyte._internal.runtime.taskrunner:convert_from_native_to_error": _exception,
    "flyte._internal.runtime.taskrunner:convert_from_native_to_outputs": _result,
}
