"""What a file of arrays or a pickle holds, whichever library wrote it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flyte_nb.errors import UnreadableDataError
from flyte_nb.inert import numpy_forms, packing, torch_forms
from flyte_nb.inert.machine import Machine
from flyte_nb.inert.spans import Span, Stream

_ZIP_START = b"PK\x03\x04"


class ReadLimits(NamedTuple):
    """For one file's structure. The arrays in it are passed over, and do not count."""

    bytes: int
    steps: int

    def within(self, span: Span) -> "ReadLimits":
        return self._replace(steps=span.plausible(self.steps, GLANCE.steps, per_byte=4))


GLANCE = ReadLimits(3 * 2**19, 150_000)
THOROUGH = ReadLimits(64 * 2**20, 2_000_000)


@dataclass(frozen=True, eq=False)
class Unfinished:
    """The parts of a pickle that had been read when it proved damaged or too large."""

    cause: UnreadableDataError
    parts: list[Any]


def read_structure(span: Span, bounds: ReadLimits = THOROUGH) -> Any:
    """The root of a pickle or of a joblib, torch, ``.npy``, ``.npz`` or safetensors file.

    `parts.opened` says what the root is, and what each of its members is.
    """
    head = span.read(0, packing.HEAD_BYTES)
    if torch_forms.is_safetensors(head):
        return torch_forms.read_safetensors(span, bounds.bytes)
    if (inside := packing.unpacked(span, head, bare=True)) is not span:
        span, head = inside, inside.read(0, packing.HEAD_BYTES)
    bounds = bounds.within(span)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return numpy_forms.read_npy(span, *bounds)
    if head.startswith(_ZIP_START):
        return _read_archive(packing.zip_members(span, bounds.bytes), bounds)
    machine = Machine(Stream(span, bounds.bytes), bounds.steps, numpy_forms.pass_joblib_array)
    root = _run(machine)
    if type(root) is int and root == torch_forms.LEGACY_MAGIC:
        return torch_forms.read_legacy(machine.stream, bounds.steps)
    return root


def holds_arrays(members: Mapping[str, Span]) -> bool:
    """Whether a zip archive is one of torch's or numpy's."""
    is_npz = bool(members) and all(name.endswith(".npy") for name in members)
    return is_npz or torch_forms.saved_folder(members) is not None


@dataclass(frozen=True, eq=False)
class Member:
    """An array of an ``.npz`` file, whose header has not been read."""

    span: Span
    bounds: ReadLimits

    @functools.cached_property
    def root(self) -> Any:
        return numpy_forms.read_npy(self.span, *self.bounds.within(self.span))


def _read_archive(members: Mapping[str, Span], bounds: ReadLimits) -> Any:
    if not holds_arrays(members):
        raise UnreadableDataError("it is a zip archive, but neither torch's nor numpy's")
    if (folder := torch_forms.saved_folder(members)) is None:
        return {name.removesuffix(".npy"): Member(span, bounds) for name, span in members.items()}
    pickle = members[f"{folder}data.pkl"]
    machine = Machine(Stream(pickle, bounds.bytes), bounds.within(pickle).steps)
    root = _run(machine)
    torch_forms.attach_storages(machine, members, folder)
    return root


def _run(machine: Machine) -> Any:
    try:
        return machine.run()
    except UnreadableDataError as cause:
        if not (parts := machine.so_far()):
            raise
        return Unfinished(cause, parts)
