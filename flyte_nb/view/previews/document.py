"""JSON and YAML as trees."""

import json
import re
from typing import Any

import yaml

from flyte_nb.errors import UnreadableDataError
from flyte_nb.inert.texts import decode
from flyte_nb.view.model import Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.parts import MemberView
from flyte_nb.view.viewable import StandIn, Viewable

# At a glance, and in the explorer.
_JSON_BYTES = (2_000_000, 64_000_000)
_YAML_BYTES = (64_000, 1_000_000)
_MERGED_KEYS = 20_000
_JSON_START = re.compile(rb'\s*(\[\s*)*\{\s*"')  # `filetype` knows no kind of text


class _Document(Preview, StandIn):
    has_members = True
    _root: Viewable

    @property
    def inner(self) -> Viewable:
        return self._root

    def describe(self, node: Node) -> None:
        self._root.describe(node)


class JsonPreview(_Document):
    labels = ("json", "ipynb", "geojson")

    def __init__(self, content: Content, closely: bool) -> None:
        text = decode(content.whole(_JSON_BYTES[closely], "JSON"))
        try:
            self._root = MemberView(json.loads(text), is_data=True)
        except (ValueError, RecursionError) as error:
            raise UnreadableDataError(f"it is not valid JSON: {error}") from None

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        return bool(_JSON_START.match(head))

    def loading(self, file: str) -> str:
        return f"json.loads(Path({file}).read_bytes())"


class _TaggedLoader(yaml.SafeLoader):
    """In Python, since libyaml's composer overflows the stack on deep nesting."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        if len(node.value) > _MERGED_KEYS:  # a few merges can double it again and again
            raise ValueError("a mapping has too many keys")

    def tagged(self, node: Any) -> dict[str, Any]:
        """What a program's own tag would make is not known, so it shows as a key."""
        if isinstance(node, yaml.MappingNode):
            return {node.tag: self.construct_mapping(node)}
        is_list = isinstance(node, yaml.SequenceNode)
        return {node.tag: self.construct_sequence(node) if is_list else node.value}


_TaggedLoader.add_multi_constructor("", lambda loader, _, node: loader.tagged(node))


class YamlPreview(_Document):
    labels = ("yaml", "yml")

    def __init__(self, content: Content, closely: bool) -> None:
        text = decode(content.whole(_YAML_BYTES[closely], "YAML"))
        try:
            documents = list(yaml.load_all(text, _TaggedLoader))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
            said = " ".join(str(error).replace('in "<unicode string>",', "at").split())
            raise UnreadableDataError(f"it is not valid YAML: {said}") from None
        self._is_one = len(documents) == 1
        self._root = MemberView(documents[0] if self._is_one else documents, is_data=True)

    def loading(self, file: str) -> str:
        data = f"Path({file}).read_bytes()"
        return f"yaml.safe_load({data})" if self._is_one else f"list(yaml.safe_load_all({data}))"
