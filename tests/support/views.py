"""Views as a front end gets them."""

import nbformat

from flyte_nb.notebook.display import show
from flyte_nb.view.model import MIME_TYPE

MARKUP = "<img src=x onerror=alert(1)>"


def root_shown(thing):
    return show(thing)[MIME_TYPE]["root"]


def text_shown(thing):
    return show(thing)["text/plain"]


def columns_shown(thing):
    return {column["name"]: column for column in root_shown(thing)["table"]["columns"]}


def facts_of(node):
    return dict(node.get("facts", []))


def ask(explorer, op, **request):
    reply = explorer._answer({"op": op, **request})
    assert "error" not in reply, reply["error"]
    return reply


def found_by(explorer, text):
    """The paths that a search finds, once it has ended."""
    reply = ask(explorer, "search", text=text)
    while not reply["done"]:
        reply = ask(explorer, "search", text=text, resume=True)
    return [match["path"] for match in reply["matches"]]


def run_copied(explorer, name="value", **request):
    """What the code that the explorer offers gives."""
    scope = {}
    exec(ask(explorer, "code", **request)["code"], scope)
    return scope[name]


def saved_size(bundle):
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", bundle)])
    return len(nbformat.writes(nbformat.v4.new_notebook(cells=[cell])).encode())
