"""YAML as a spelling of protobuf's JSON: dates and ``yes`` are text, and there are no aliases."""

import re
from typing import Any

import yaml

from flyte_nb import limits

_BOOL = "tag:yaml.org,2002:bool"
_STR = "tag:yaml.org,2002:str"
_TIMESTAMP = "tag:yaml.org,2002:timestamp"


class _Loader(yaml.CSafeLoader):
    def scalar(self, event: Any) -> Any:
        text = event.value
        tag = event.tag if event.tag not in (None, "!") else None
        # YAML 1.1 would take 12:30 for a number in base 60.
        resolve: Any = self.resolve
        tag = tag or (_STR if ":" in text else resolve(yaml.ScalarNode, text, event.implicit))
        return text if tag == _STR else self.construct_document(yaml.ScalarNode(tag, text))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag not in (_BOOL, _TIMESTAMP)]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(_BOOL, re.compile(r"^(?:true|false)$", re.IGNORECASE), list("tTfF"))
# Go's YAML reads a bare y or n as a boolean, so they need quotes.
_Dumper.add_implicit_resolver(_BOOL, re.compile(r"^[yYnN]$"), list("yYnN"))


def load(data: bytes) -> object:
    try:
        documents = _documents(_Loader(data))
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    if len(documents) > 1:
        raise ValueError("it holds more than one YAML document")
    return documents[0] if documents else None


def _documents(loader: _Loader) -> list[Any]:
    """Built from events, because libyaml's composer overflows the stack on deep nesting."""
    members: list[list[Any]] = [[]]  # of each container that is open
    for event in iter(loader.get_event, None):
        match type(event):
            case yaml.ScalarEvent:
                members[-1].append(loader.scalar(event))
            case yaml.MappingStartEvent | yaml.SequenceStartEvent:
                members.append([])
                if len(members) > 2 * limits.MESSAGE_DEPTH:
                    raise ValueError("it is nested too deeply")
            case yaml.MappingEndEvent:
                flat = members.pop()
                members[-1].append(dict(zip(flat[::2], flat[1::2], strict=True)))
            case yaml.SequenceEndEvent:
                items = members.pop()
                members[-1].append(items)
            case yaml.AliasEvent:  # a few of them can stand for gigabytes
                raise ValueError("it uses YAML aliases")
    return members[0]


def dump(tree: object) -> bytes:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False).encode()
