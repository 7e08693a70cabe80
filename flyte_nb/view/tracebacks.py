"""A task's error in brief: in one line, and as the end of its traceback."""

import re
import textwrap

from flyte_nb.tree.contents import Failure
from flyte_nb.view import outline
from flyte_nb.view.leaves import FailureView, without_colours
from flyte_nb.view.wording import clipped
from flyte_nb.wire.pb import ErrorDocument

_LINES = 12
_LINE_CHARACTERS = 300
_SAYS_NOTHING = ("USER:RuntimeError", "USER:Unknown")  # flytekit's codes for any exception
# A frame, with the lines that are indented beneath it.
_SDK_FRAME = re.compile(r'^( *)File "[^"\n]*-packages[/\\]flyte(?:kit)?[/\\].*\n(?:\1 .*\n)*', re.M)


def error_line(error: ErrorDocument | None) -> str:
    if error is None:
        return ""
    said = outline.describe(FailureView(Failure.of(error)), ()).node["preview"]
    code, named = error.error.code, said.partition(":")[0].rpartition(".")[2]
    if said and code in (said, named, *_SAYS_NOTHING):
        return said
    return ": ".join(filter(None, [code, said]))


def last_lines(error: ErrorDocument) -> str:
    """Without the SDKs' frames if there are others. Empty if one line says it all."""
    text = without_colours(error.error.message)
    # flytekit repeats the exception under a heading of its own.
    trace = text.rpartition("\nMessage:\n")[0].removeprefix("Trace:") or text
    own = _SDK_FRAME.sub("", trace)
    lines = [line for line in (own if 'File "' in own else trace).splitlines() if line.strip()]
    kept = "\n".join(clipped(line, _LINE_CHARACTERS) for line in lines[-_LINES:])
    return "…\n" * (len(lines) > _LINES) + textwrap.dedent(kept) if len(lines) > 1 else ""
