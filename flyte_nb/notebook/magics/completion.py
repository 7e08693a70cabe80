"""Tab completion on a magic's line, and of paths into Literals on any line."""

import re
from collections.abc import Iterable
from typing import Any

from IPython.core.completer import SimpleCompletion, context_matcher

from flyte_nb.errors import FlyteNbError, StorageError
from flyte_nb.notebook.magics import names
from flyte_nb.notebook.magics.base import SYNTAX
from flyte_nb.notebook.magics.lines import split_words
from flyte_nb.notebook.magics.places import RESOLVER_COMMANDS, SETTINGS
from flyte_nb.notebook.magics.scope import Scope
from flyte_nb.storage import access, mappings, patience, store
from flyte_nb.work.progress import without_progress

# What the offers replace, and the offers.
Offers = tuple[str, Iterable[str]]

_MAGIC = re.compile(r"(?:^|=)\s*%(flyte_\w+)\s")
_WORD = re.compile(r"""\s*(?:"[^"]*"?|'[^']*'?|\S)+|\s+""")
_LAST_NAME = re.compile(r"""(?:(?:[^,'"]|"[^"]*"|'[^']*')*,)*(.*)""")
_PATH_INTO = re.compile(
    r"""((?:\w+\.)?load\(['"][^'"]+['"]\)|[\w.]+?)(\.value\(|\.replace\(|\[)(['"])([^'"]*)$"""
)


class Completer:
    def __init__(self, user_ns: dict[str, Any]) -> None:
        self._scope = Scope(user_ns, None)

    @context_matcher(priority=1, identifier="flyte_nb")
    def match(self, context: Any) -> dict[str, Any]:
        line, typed = context.line_with_cursor, context.text_until_cursor
        try:
            with patience.limited(), without_progress():
                fragment, offers = self._offers(typed, line[len(typed) :])
                fitting = [o for o in offers if o.startswith((fragment, f'"{fragment}'))]
        except (FlyteNbError, ValueError):  # half-typed text need not make sense
            fragment, fitting = context.token, []
        completions = [SimpleCompletion(offer, type="text") for offer in fitting]
        return {"completions": completions, "matched_fragment": fragment, "suppress": True}

    def _offers(self, typed: str, rest: str) -> Offers:
        if into := _PATH_INTO.search(typed):
            subject = names.subject_of(into[1], self._scope)
            return into[4], names.paths_in(subject, "" if into[2] == "[" else into[4], into[3])
        called = _MAGIC.search(typed)
        if not called or called[1] not in SYNTAX:
            return "", []
        arguments = typed[called.end() :]
        word = _WORD.findall(arguments)[-1].lstrip() if arguments else ""
        earlier = [w.text for w in split_words(arguments.removesuffix(word))]
        if word.startswith("--") and "=" in word:
            option, _, word = word.partition("=")
            earlier.append(option)
        return self._on_magic_line(called[1], earlier, word, [w.text for w in split_words(rest)])

    def _on_magic_line(self, name: str, earlier: list[str], word: str, later: list[str]) -> Offers:
        syntax, last = SYNTAX[name], earlier[-1] if earlier else ""
        if word.startswith("-"):
            options = (f"--{option}" for option in (*syntax.valued, *syntax.flags))
            return word, [option for option in options if option not in earlier]
        if last in ("--columns", "--key") or last.endswith(","):
            return self._columns(word, earlier + later)
        if last == "--format":
            from flyte_nb.tables.formats import FORMATS

            return word, [known.name for known in FORMATS if known.is_writable]
        if name == "flyte_config":
            return _setting(word)
        if name == "flyte_resolver" and last in ("", "remove"):
            return word, [s for t in mappings.tables() for s in t] if last else RESOLVER_COMMANDS
        if name == "flyte_call" and len(earlier) > 1 and "=" not in word:
            inputs = names.paths_in(names.subject_of(earlier[1], self._scope), word, '"')
            return word, inputs
        variables = self._scope.variables() if last != "--type" else []
        return word, [*variables, *(_paths(word) if syntax.takes_paths else ())]

    def _columns(self, word: str, others: list[str]) -> Offers:
        fragment = _LAST_NAME.sub(r"\1", word, count=1)
        subjects = (names.subject_of(other, self._scope) for other in others)
        columns = dict.fromkeys(name for subject in subjects for name in names.columns_of(subject))
        return fragment, _quoted_as_needed(columns, fragment)


def _setting(word: str) -> Offers:
    key, equals, value = word.partition("=")
    if not equals:
        return word, [f"{setting}=" for setting in SETTINGS]
    if key == "target":
        return value, ["flyte", "flytekit"]
    return value, _paths(value) if key == "raw_data_prefix" else []


def _paths(word: str) -> list[str]:
    typed = word.lstrip("'\"")
    folder, start = typed[: typed.rfind("/") + 1], typed[typed.rfind("/") + 1 :]
    if folder.endswith("://") or mappings.is_abstract(folder):
        return []
    access.note_named(folder)
    try:
        listed = store.scan(folder or ".", names_only=True)
    except StorageError:  # what has a slash may be an expression
        return []
    found = [f"{name}/" if item.is_dir else name for name, item in listed.items()]
    visible = sorted(name for name in found if name[0] != "." or start.startswith("."))
    return _quoted_as_needed([folder + name for name in visible], word)


def _quoted_as_needed(texts: Iterable[str], typed: str) -> list[str]:
    """A folder's quote stays open, since more of the path is to come."""
    quote = typed[:1] if typed[:1] in ("'", '"') else ""
    return [
        f"""{quote or '"'}{text}{(quote or '"') * (not text.endswith("/"))}"""
        if quote or re.search(r"[\s,()\[\]{}#]", text)
        else text
        for text in texts
    ]
