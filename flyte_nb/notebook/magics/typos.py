"""What was probably meant by a line that cannot be read. Nothing is evaluated to find out."""

import difflib
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from flyte_nb.notebook.magics.lines import split_words
from flyte_nb.notebook.magics.scope import Scope
from flyte_nb.storage import mappings, uris
from flyte_nb.wire.files import LITERAL_SUFFIXES

_BARE = re.compile(r"[^'\"()\[\]{}=]+")
_LIKE_AN_OPTION = re.compile(r"[-–—]*([a-z-]+)(?:=(.+))?")


def corrected_line(
    name: str, line: str, scope: Scope, valued: Sequence[str], flags: Sequence[str]
) -> str:
    """The line as it should be, or nothing if no typo is evident."""
    typed = [word.text for word in split_words(line)]
    words = [_as_option(word, scope, valued, flags) for word in typed]
    count = next((n for n, word in enumerate(words) if word.startswith("--")), len(words))
    arguments = _in_order(name, _with_quoted_paths(words[:count], scope), scope, valued)
    words = arguments + words[count:]
    return " ".join(words) if words != typed else ""


def _as_option(word: str, scope: Scope, valued: Sequence[str], flags: Sequence[str]) -> str:
    """``-type``, ``type=int`` and a dash that a word processor has lengthened."""
    match = _LIKE_AN_OPTION.fullmatch(word)
    if not match or match[1] not in (*valued, *flags) or word in scope or word.startswith("--"):
        return word
    return f"--{match[1]} {match[2] or ''}".strip()


def _with_quoted_paths(words: list[str], scope: Scope) -> list[str]:
    spans = itertools.combinations(range(len(words) + 1), 2)
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        setting, equals, path = " ".join(words[start:end]).rpartition("=")
        if end - start > 1 and " " not in setting and _is_one_path(path, scope):
            before, after = (_with_quoted_paths(w, scope) for w in (words[:start], words[end:]))
            return [*before, f'{setting}{equals}"{path}"', *after]
    return words


def _is_one_path(text: str, scope: Scope) -> bool:
    if os.path.exists(text):
        return True
    *others, last = text.split(" ")
    is_apart = "://" in last or any(
        word in scope or word in ("add", "remove") or _is_file(word) or "://" in word
        for word in others
    )
    return bool(_BARE.fullmatch(text)) and not is_apart and (_is_file(last) or "/" in last)


def _is_file(word: str) -> bool:
    return uris.suffix_of(word.strip("'\"")) in (*LITERAL_SUFFIXES, ".zip") or os.path.isfile(word)


def _in_order(name: str, words: list[str], scope: Scope, valued: Sequence[str]) -> list[str]:
    match name, words:
        case "flyte_save", [first, *others] if not _is_file(first):
            path = next(filter(_is_file, others), "inputs.pb" if first in scope else first)
            return [path, *(word for word in words if word != path)]
        case "flyte_call", [inputs, function, *rest] if callable(scope.peek(function)):
            return [function, inputs, *rest]
        case "flyte_resolver", ["add", path, uri] if mappings.is_abstract(uri):
            return ["add", uri, path]
        case "flyte_resolver", [uri, path] if "://" in uri:
            return ["add", uri, path]
        case "flyte_config", [key, "=", value] | [key, value] if key.isidentifier():
            return [f"{key}={value}"]
        case _, [a, b] if "type" in valued and _is_type(a, scope) != _is_type(b, scope):
            return [b, "--type", a] if _is_type(a, scope) else [a, "--type", b]
    return words


def _is_type(word: str, scope: Scope) -> bool:
    return isinstance(scope.peek(word.partition("[")[0]), type)


def nearest_path(uri: str) -> str | None:
    """An existing local path that is spelt nearly like this one."""
    if not (uri and uris.is_local(uri)):
        return None
    found = Path(Path(uris.absolute(uri)).anchor)
    for name in Path(uris.absolute(uri)).parts[1:]:
        if not (found / name).exists():
            _, folders, files = next(os.walk(found), ("", [], []))
            if not (near := difflib.get_close_matches(name, folders + files, n=1, cutoff=0.8)):
                return None
            name = near[0]
        found /= name
    if found == Path(uris.absolute(uri)):
        return None
    return str(found.relative_to(Path.cwd()) if found.is_relative_to(Path.cwd()) else found)
