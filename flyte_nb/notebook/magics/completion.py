"""Tab completion on a magic's line, and of paths into Literals. No code of the user's runs."""

import re
from collections.abc import Iterable
from typing import Any

from IPython.core.completer import SimpleCompletion, context_matcher

from flyte_nb.concurrency.progress import without_progress
from flyte_nb.errors import FlyteNbError, StorageError
from flyte_nb.literals.literals import Literals
from flyte_nb.notebook.magics.base import Scope, split_words
from flyte_nb.notebook.magics.declaring import SYNTAX
from flyte_nb.notebook.magics.lookups import columns_in, subject_of
from flyte_nb.notebook.magics.places import RESOLVER_COMMANDS, SETTINGS
from flyte_nb.paths import format_path, parse_path
from flyte_nb.runs.run import Action
from flyte_nb.storage import access, mappings, store, timeouts
from flyte_nb.tree.contents import Fields, descend, open_node

# What the offers replace, and the offers.
Offers = tuple[str, Iterable[str]]

_MAGIC = re.compile(r"(?:^|=)\s*%(flyte_\w+)\s")
_WORD = re.compile(r"""\s*(?:"[^"]*"?|'[^']*'?|\S)+|\s+""")
_LAST_NAME = re.compile(r"""(?:(?:[^,'"]|"[^"]*"|'[^']*')*,)*(.*)""")
_PATH_INTO = re.compile(
    r"""((?:\w+\.)?load\(['"][^'"]+['"]\)|[\w.]+?)(\.value\(|\.replace\(|\[)(['"])([^'"]*)$"""
)
_NAMES_TO_OFFER = 500


class Completer:
    def __init__(self, user_ns: dict[str, Any]) -> None:
        self._scope = Scope(user_ns, None)

    @context_matcher(priority=1, identifier="flyte_nb")
    def match(self, context: Any) -> dict[str, Any]:
        line, typed = context.line_with_cursor, context.text_until_cursor
        try:
            with timeouts.shared_deadline(), without_progress():
                fragment, offers = self._offers(typed, line[len(typed) :])
                fitting = [o for o in offers if o.startswith((fragment, f'"{fragment}'))]
        except (FlyteNbError, ValueError):  # half-typed text need not make sense
            fragment, fitting = context.token, []
        completions = [SimpleCompletion(offer, type="text") for offer in fitting]
        return {"completions": completions, "matched_fragment": fragment, "suppress": True}

    def _offers(self, typed: str, rest: str) -> Offers:
        if into := _PATH_INTO.search(typed):
            subject = subject_of(into[1], self._scope.peek)
            return into[4], _paths_in(subject, "" if into[2] == "[" else into[4], into[3])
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
            inputs = _paths_in(subject_of(earlier[1], self._scope.peek), word, '"')
            return word, inputs
        variables = self._scope.variables() if last != "--type" else []
        return word, [*variables, *(_paths(word) if syntax.takes_paths else ())]

    def _columns(self, word: str, others: list[str]) -> Offers:
        fragment = _LAST_NAME.sub(r"\1", word, count=1)
        peek = self._scope.peek
        columns = dict.fromkeys(name for other in others for name in columns_in(other, peek))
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

    def quoted(text: str) -> str:
        mark = quote or ('"' if re.search(r"[\s,()\[\]{}#]", text) else "")
        return mark + text + ("" if text.endswith("/") else mark)

    return list(map(quoted, texts))


def _paths_in(subject: Any, typed: str, quote: str) -> list[str]:
    """The paths that go on from the last dot of a typed one."""
    literals = subject.inputs if isinstance(subject, Action) else subject
    if not isinstance(literals, Literals):
        return []
    steps = parse_path(typed.rpartition(".")[0])
    with access.restricted_to(literals._reach or access.named_by_user):
        content = open_node(descend(literals._root, steps)) if steps else literals._root
    keys = content.keys()[:_NAMES_TO_OFFER] if isinstance(content, Fields) else []
    paths = (format_path([*steps, key]) if steps else key for key in keys)
    return [path for path in paths if quote not in path]
