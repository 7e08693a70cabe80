"""Flyte hands a task one field of a record as msgpack, so most types must read from that too."""

from functools import cached_property
from typing import Any

from flyte_nb.codecs.fields.compiler import compile_form
from flyte_nb.codecs.fields.form import Form, Style
from flyte_nb.engine.codec import Codec, Site
from flyte_nb.storage import settings
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import is_record, read_body
from flyte_nb.wire.targets import TARGETS


class AlsoPacked(Codec):
    @cached_property
    def form(self) -> Form:
        return compile_form(self.hint, Style(self.site))

    def read_other(self, literal: Literal) -> Any:
        if is_record(literal):
            return self.form.unpack(read_body(literal))
        return super().read_other(literal)


def field_form(annotation: Any) -> Form:
    """The form of a type as a dataclass's field, for one node of a record on its own."""
    return compile_form(annotation, Style(Site(TARGETS[settings.current().target])))
