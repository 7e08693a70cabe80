"""Views as a front end gets them."""

from flyte_nb.notebook.display import show
from flyte_nb.view.model import MIME_TYPE

MARKUP = "<img src=x onerror=alert(1)>"


def root_shown(thing):
    return show(thing)[MIME_TYPE]["root"]


def text_shown(thing):
    return show(thing)["text/plain"]


def columns_shown(thing):
    return {column["name"]: column for column in root_shown(thing)["table"]["columns"]}
