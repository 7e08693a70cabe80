"""Pickles, and the files of numpy, torch, joblib and safetensors. Nothing in them is run."""

import re
from collections.abc import Iterable

import numpy as np

from flyte_nb.paths import Step
from flyte_nb.readers import compression, torch_files
from flyte_nb.readers.byte_sources import TooLargeError
from flyte_nb.readers.structures import GLANCE, THOROUGH, Unfinished, class_of, read_structure
from flyte_nb.view.model import Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.objects import MemberView
from flyte_nb.view.viewable import Viewable, ViewProxy, add_note
from flyte_nb.wire import targets
from flyte_nb.wording import clipped

_FORMATS = (
    targets.PICKLE_FORMAT,
    targets.NUMPY_FORMAT,
    targets.TENSOR_FORMAT,
    targets.MODULE_FORMAT,
    targets.CHECKPOINT_FORMAT,
    targets.ESTIMATOR_FORMAT,
)
_SUFFIXES = ("npy", "npz", "pkl", "pickle", "joblib", "pt", "pth", "safetensors")
# By the name of a zip archive's first file.
_TORCH_ZIP = re.compile(rb"PK\x03\x04.{26}[^/]{0,255}/data\.pkl", re.DOTALL)
_NUMPY_ZIP = re.compile(rb"PK\x03\x04.{26}[^/\0]{1,255}\.npy", re.DOTALL)
_TORCH_LEGACY = b"\x80\x02\x8a\x0a" + torch_files.LEGACY_MAGIC.to_bytes(10, "little")


class PicklePreview(Preview, ViewProxy):
    labels = (*map(str.lower, _FORMATS), *_SUFFIXES)
    magic = (np.lib.format.MAGIC_PREFIX, b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
    has_members = True

    def __init__(self, content: Content, closely: bool) -> None:
        self._content = content
        root = read_structure(content.raw, THOROUGH if closely else GLANCE)
        self._structure = root
        self._stopped = root.cause if isinstance(root, Unfinished) else None
        self._root = MemberView(root.parts if self._stopped else root, is_alone=True)

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        is_archive = bool(_TORCH_ZIP.match(head) or _NUMPY_ZIP.match(head))
        start = compression.bare_start(head, 8) or head
        return is_archive or torch_files.is_safetensors(head) or start.startswith(cls.magic)

    @property
    def inner(self) -> Viewable:
        return self._root

    def describe(self, node: Node) -> None:
        if not self._stopped:
            self._root.describe(node)
        elif self._content.head.startswith(self.magic):
            node["type"] = clipped(class_of(self._structure, self._content.raw))

    def look(self, node: Node, closely: bool) -> None:
        if not self._stopped:
            self._root.look(node, closely)
        elif closely:
            add_note(node, f"Not read to its end: {self._stopped}. These are its parts so far.")
        else:
            advice = "; explore it" if isinstance(self._stopped, TooLargeError) else ""
            add_note(node, f"Not read to its end: {self._stopped}{advice}.")

    def highlights(self) -> Iterable[Step] | None:
        return () if self._stopped else self._root.highlights()

    def summarised(self) -> int:
        return len(self.members() or ()) if self._stopped else self._root.summarised()

    def loading(self, file: str) -> str:
        head = self._content.head
        if head.startswith(np.lib.format.MAGIC_PREFIX) or _NUMPY_ZIP.match(head):
            return f"np.load(Path({file}))"
        if torch_files.is_safetensors(head):
            return f"safetensors.torch.load_file(Path({file}))"
        if head.startswith((b"PK", _TORCH_LEGACY)):
            return f"torch.load(Path({file}), map_location='cpu', weights_only=False)"
        is_joblibs = self._content.format == targets.ESTIMATOR_FORMAT or (
            compression.plain_suffix(self._content.name) == "joblib"
        )
        if is_joblibs or not self._content.raw.read(0, 2).startswith(self.magic):
            return f"joblib.load(Path({file}))"
        return f"pickle.loads(Path({file}).read_bytes())"
