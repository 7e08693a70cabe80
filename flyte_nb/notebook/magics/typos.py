"""What a mistyped line or path was meant to be."""

import difflib
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from flyte_nb.notebook.magics.base import Scope, Syntax, split_at_commas, split_names, split_words
from flyte_nb.notebook.magics.lookups import columns_in
from flyte_nb.storage import mappings, uris
from flyte_nb.wire.files import LITERAL_SUFFIXES

_BARE = re.compile(r"[^'\"()\[\]{}=]+")
_LIKE_AN_OPTION = re.compile(r"[-–—]*([a-z_-]+)(?:=(.+))?")
_LISTS_OF_NAMES = ("--columns", "--key")
_TAKE_SEVERAL = ("flyte_save", "flyte_call", "flyte_diff")
_NAMED = re.compile(r"[^\W\d]\w*($|[\w.]*=)")


def corrected_line(name: str, line: str, scope: Scope, syntax: Syntax) -> str:
    """The line as it should be, or nothing if no typo is evident."""
    typed = [word.text for word in split_words(line)]
    if name in _TAKE_SEVERAL:
        count = next((n for n, word in enumerate(typed) if word.startswith("--")), len(typed))
        pending = _separated(typed[:count]) + typed[count:]
    else:
        pending = typed[:]
    arguments: list[str] = []
    options: list[str] = []
    while pending:
        word = pending.pop(0)
        if (option := option_meant(word, scope, syntax)) is None:
            arguments.append(word)
        elif option.removeprefix("--") in syntax.valued:
            value = pending[:1]
            if arguments:  # so all up to the next option is meant as the value
                value = list(itertools.takewhile(lambda w: not w.startswith("--"), pending))
            del pending[: len(value)]
            is_names = option in _LISTS_OF_NAMES and value[1:]
            options += [option, *([_names_meant(value, arguments, scope)] if is_names else value)]
        elif option:
            options.append(option)
    meant = _in_order(name, _with_quoted_paths(arguments, scope), scope, syntax.valued)
    is_same = meant == arguments and sorted(meant + options) == sorted(typed)
    return "" if is_same else " ".join(meant + options)


def option_meant(word: str, scope: Scope, syntax: Syntax) -> str | None:
    """For ``-type``, ``type=int``, ``copy_data=True`` or a dash that a word processor lengthened.

    It is empty for a flag that the word turns off.
    """
    match = _LIKE_AN_OPTION.fullmatch(word)
    if not match or word in scope:
        return None
    name, value = match[1].replace("_", "-"), match[2]
    if name in syntax.valued:
        return word if word.startswith("--") else f"--{name} {value or ''}".strip()
    if value not in (None, "True", "False"):
        return None
    if name in syntax.flags:
        return "" if value == "False" else f"--{name}"
    if f"no-{name}" in syntax.flags and value:
        return f"--no-{name}" if value == "False" else ""
    return None


def _separated(words: list[str]) -> list[str]:
    """Arguments that were written as in a call: with commas, and with spaces around ``=``."""
    gaps = ("" if "=" in pair else " " for pair in itertools.pairwise([*words, "="]))
    joined = "".join(word + gap for word, gap in zip(words, gaps, strict=True))
    found: list[str] = []
    for part in split_at_commas(joined):
        own = [word.text for word in split_words(part)]
        if own and found and "=" in found[-1] and not _NAMED.match(own[0]):
            name, _, code = found.pop().partition("=")  # so the comma was a tuple's
            own[0] = f"{name}=({code.removeprefix('(').removesuffix(')')}, {own[0]})"
        found += own
    return found


def _names_meant(words: list[str], arguments: list[str], scope: Scope) -> str:
    """``first name`` is one column, unless the table has one of each word."""
    known = columns_in(arguments[0], scope.peek)
    names = [
        meant
        for name in split_names(" ".join(words))
        for meant in (name.split() if name not in known and {*name.split()} <= {*known} else [name])
    ]
    return ",".join(f'"{name}"' if " " in name else name for name in names)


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
