"""Running today's workflow in the kernel, with what still holds of an earlier run."""

import dataclasses
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flyte_nb.compare.results import sdk_of
from flyte_nb.debug import calls
from flyte_nb.debug.changes import Changes
from flyte_nb.debug.matching import Matcher, TaskCall, part_of
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    entry_point,
    mismatch,
)
from flyte_nb.literals.arguments import bind, function_of
from flyte_nb.literals.literals import Literals
from flyte_nb.literals.loading import check_reach, name_destination
from flyte_nb.paths import Steps
from flyte_nb.runs import tasks
from flyte_nb.runs.recording import spans
from flyte_nb.runs.recording.journal import Journal
from flyte_nb.runs.recording.recorder import missing_hooks, recording
from flyte_nb.runs.recording.replays import Answer, Replay
from flyte_nb.runs.recording.spans import Span
from flyte_nb.runs.run import Action, Run
from flyte_nb.runs.runtimes import runtime_of
from flyte_nb.storage import access, filesystems, resolver, settings, transfer, uris
from flyte_nb.storage.access import Reach
from flyte_nb.tree.contents import fetch_offloaded
from flyte_nb.tree.references import Reference
from flyte_nb.tree.relocation import references_in, relocate
from flyte_nb.wire.documents import Document
from flyte_nb.wire.pb import Literal

_SDK_PROTOCOLS = ("gs", "abfs", "abfss")
_DOWNLOADED_BYTES = 2**30


@entry_point
def resume(
    workflow: Any,
    run: Run,
    *,
    redo: Any = (),
    overrides: Mapping[str, Any] | None = None,
    folder: uris.Location | None = None,
    include: Iterable[uris.Location] = (),
) -> Run:
    """Run today's code here on a run's inputs, reusing the results that still hold.

    A task is not run if it succeeded in `run` with equal inputs, unless it is in `redo` or its
    source is known to have changed. Returns the recorded run, even if that fails.

    Args:
        workflow: A flytekit workflow, or a task of either SDK.
        run: The earlier run, which is only read.
        redo: Tasks to run anyway, or names of tasks or actions. A task that is defined anew, as in
            a cell, takes the place of the workflow's task of that name.
        overrides: Values in place of the run's inputs, by name or by a path such as ``config.lr``.
        folder: A local folder for the recording; by default, a new one.
        include: Places outside the run's reach that it may refer to.

    Example:
        >>> again = fnb.resume(season, run, redo=[enrich])  # doctest: +SKIP
        >>> again.status, again["land"].reused  # doctest: +SKIP
        ('succeeded', True)
    """
    sdk = _checked_sdk(workflow, run)
    reach = run._reach.including(include)
    destination = None if folder is None else _checked_folder(folder, run)
    inputs = calls.inputs_for(workflow, run, overrides, reach.places)
    # The store may be a bucket, whose data stays within reach though nothing is written there.
    reach = reach.including([settings.current().raw_data_prefix] if reach.has_store else [])
    replay = _Resumption(workflow, run, Changes(workflow, run, redo), reach)
    context = dataclasses.replace(calls.context_of(run, inputs), attempt=0)
    runtime = runtime_of(workflow, context, transfer.scratch_path("resume"))
    with settings.using(_local_settings(sdk)), calls.under_way(replay):
        given = bind(function_of(workflow), inputs, overrides, False, decode=False).arguments
        if missing := missing_hooks(sdk):
            raise FlyteNbError(f"{missing[0]}, which resume needs")
        with recording(destination, f"{run.name}, resumed") as again:
            replay.journal = again._journal
            values = replay.root_inputs(given, inputs)
            try:
                runtime.launch(values)
            except (Exception, SystemExit):
                if again.status != "failed" and not replay.obstacle:
                    raise
            if replay.obstacle:
                raise replay.obstacle
    return again


def _checked_sdk(workflow: Any, run: Run) -> settings.TargetName:
    if (sdk := tasks.sdk_of(workflow)) is None:
        raise mismatch("a workflow or a task of flyte or flytekit", workflow)
    if not isinstance(run, Run):
        raise mismatch("a Run", run, "open_run opens one")
    if len(run) and (earlier := sdk_of(run._tree.root)) != sdk:
        raise InvalidArgumentError(f"{run.name} was made by {earlier}, and this code is for {sdk}")
    return sdk


def _local_settings(sdk: settings.TargetName) -> settings.Settings:
    current = settings.current()
    prefix = current.chosen_prefix if uris.is_local(current.raw_data_prefix) else None
    return dataclasses.replace(current, chosen_prefix=prefix, target=sdk)


def _checked_folder(folder: uris.Location, run: Run) -> str:
    uri = name_destination(folder)
    if not uris.is_local(uri):
        raise InvalidArgumentError(
            "resume writes only locally; afterwards, run.save takes a bucket"
        )
    real, home = uris.real(uri), run._tree.record.location
    is_inside = home is not None and uris.is_under(real, uris.real(home))
    if is_inside or any(uris.is_under(place, real) for place in run._reach.places):
        raise InvalidArgumentError(f"{uri} overlaps the run that is resumed; choose another folder")
    return uri


class _Resumption(Replay):
    """`obstacle` is what stopped it, other than a task's own failure, which a task might catch."""

    has_answers = True
    journal: Journal

    def __init__(self, workflow: Any, run: Run, changes: Changes, reach: Reach) -> None:
        self._workflow, self._run, self._changes, self._reach = workflow, run, changes, reach
        self._matcher = Matcher(run, workflow, changes.called, changes.tasks)
        self._borrowed: set[str] = set()
        self._matched: dict[Span | None, Action | None] = {}
        self._downloads: dict[str, str] = {}
        self._lock = threading.RLock()
        self.obstacle: FlyteNbError | None = None

    def root_inputs(self, given: Mapping[str, Any], inputs: Literals) -> dict[str, Any]:
        literals = Document.of((n, each) for n, each in given.items() if isinstance(each, Literal))
        overridden = _uris_in(literals) - _uris_in(inputs._document)
        self._reach = self._reach.including(overridden)
        literals = self._borrow(literals)
        if tasks.sdk_of(self._workflow) == "flyte":  # which hands them over as Python values
            literals = self.readable(literals, copy=False)
        return {**given, **literals.literals}

    def substitute(self, task: Any) -> Any:
        return self._changes.substitute(task)

    def answer(
        self, span: Span, task: Any, inputs: Document, outputs: Collection[str]
    ) -> Answer | None:
        with self._stopping():
            if span.parent is None and len(self._run) > 1:
                self._matched[span] = self._run._tree.root
                return None
            place, is_map = self._place_of(span), span.kind == "map"
            parent = self._matched.get(span.parent)
            call = TaskCall(task, place, parent, is_map, inputs, self._reach_of(inputs))
            action = self._matched[span] = self._matcher.take(call)
            if not action or (call.is_map and action.children):  # its elements are asked next
                return None
            stored = part_of(action, "outputs")
            if set(stored or ()) != set(outputs) or not self._changes.holds(task, action):
                return None
            return self._reuse(span, action)

    def readable(self, document: Document, *, copy: bool) -> Document:
        def placed(reference: Reference, path: Steps) -> str:
            if reference.uri not in self._borrowed:
                return reference.uri
            if uris.is_warehouse(uri := resolver.locate(reference.uri, path)):
                return uri
            is_handle = reference.kind in ("file", "dir")
            if uris.is_local(uri):
                return _copied(uri, reach) if copy and is_handle else uri
            # flytekit's table readers fail on a bucket once flyte has been imported beside it.
            if _is_readable_by_sdks(uri) and (is_handle or not copy or _is_large(uri)):
                return uri
            with self._lock:
                if uri not in self._downloads:
                    self._downloads[uri] = _copied(uri, reach)
                return self._downloads[uri]

        with self._stopping():
            if self._borrowed.isdisjoint(_uris_in(document)):
                return document
            check_reach(Literals(document, reach=(reach := self._reach_of(document))))
            document = document.with_literals({})
            with access.restricted_to(reach):
                for name, literal in document.literals.items():
                    relocate(literal, placed, (name,))
            return document

    def _place_of(self, span: Span) -> str:
        """The recording calls its root ``n0``, for which a run of a workflow has no node."""
        below = self.journal.name_of(span.number).removeprefix("n0")
        if tasks.is_workflow(self._workflow):
            return below.removeprefix("/")
        return next(iter(self._run), "") + below

    def _reuse(self, span: Span, action: Action) -> Answer:
        guess = "" if self._matcher.has_names else ", which has no tasks' names to go by"
        span.mark_reused(f"Its outputs are those of {action.name} in {self._run.name}{guess}.")
        for child in action.children:
            self._matcher.withhold(child)
            self._copy(child, span)
        inputs, outputs = (
            (part_of(action, part) or Literals(Document()))._document
            for part in ("inputs", "outputs")
        )
        return Answer(self._borrow(inputs), self._borrow(outputs))

    def _copy(self, action: Action, parent: Span) -> None:
        """What a reused action called stays known, so that a later resume can redo it."""
        record, above = action._record, action.parent.name if action.parent else ""
        is_hashed = self._run._tree.record.has_hashed_names
        label = action.name if is_hashed else action.name.removeprefix(above).removeprefix("/")
        span = Span(
            label.replace("{", "{{").replace("}", "}}"),
            parent,
            task=action.task,
            kind=action.kind,
            index=record.index,
            group=record.group,
            source=record.source_digest,
            input_bindings=record.input_bindings,
            output_bindings=record.output_bindings,
            hashed=is_hashed,
        )
        answer = self._reuse(span, action)
        span.keep("inputs", lambda: answer.inputs)
        span.keep("outputs", lambda: answer.outputs)
        span.succeed()

    def _borrow(self, document: Document) -> Document:
        """Notes the data as the earlier run's. An offloaded Literal is a value, and is fetched."""
        stubs = {
            name: literal
            for name, literal in document.literals.items()
            if any(reference.kind == "offloaded" for reference, _ in references_in(literal))
        }
        if stubs:
            check_reach(Literals(Document.of(stubs.items()), reach=self._reach))
            document = document.with_literals({n: fetch_offloaded(s) for n, s in stubs.items()})
        found = _uris_in(document)
        found |= {uris.absolute(resolver.current_location(uri)) for uri in found}
        self._borrowed |= found
        for journal in list(spans.journals):
            journal.borrow(found, self._reach)
        return document

    def _reach_of(self, document: Document) -> Reach:
        """What today's tasks have made is the user's own."""
        return self._reach.including(_uris_in(document) - self._borrowed)

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        if self.obstacle:
            raise self.obstacle
        try:
            yield
        except FlyteNbError as error:
            self.obstacle = error
            raise


def _uris_in(document: Document) -> set[str]:
    found = (
        reference for each in document.literals.values() for reference, _ in references_in(each)
    )
    return {reference.uri for reference in found if reference.uri}


def _is_readable_by_sdks(uri: str) -> bool:
    """They are given our settings for S3, and have only their own for other stores."""
    if uris.protocol_of(uri) == "s3":
        return True
    return uris.protocol_of(uri) in _SDK_PROTOCOLS and not filesystems.options_for(uri)


def _is_large(uri: str) -> bool:
    return sum(file.size for file in transfer.files_at(uri)) > _DOWNLOADED_BYTES


def _copied(uri: str, reach: Reach) -> str:
    copy = transfer.scratch_path(uri)
    with access.restricted_to(reach.including([uris.parent_of(copy)])):
        transfer.copy_any(uri, copy)
    return copy
