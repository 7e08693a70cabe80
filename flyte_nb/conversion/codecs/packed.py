"""Flyte hands a task one field of a record as msgpack, so most types must read from that too."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from flyte_nb.conversion.codec import Codec, Site
from flyte_nb.storage import settings
from flyte_nb.wire.pb import Literal
from flyte_nb.wire.records import is_record, read_body
from flyte_nb.wire.targets import TARGETS

if TYPE_CHECKING:
    from flyte_nb.conversion.codecs.fields.form import Form


class AlsoPacked(Codec):
    @cached_property
    def form(self) -> "Form":
        return field_form(self.hint, self.site)

    def read_other(self, literal: Literal) -> Any:
        if is_record(literal):
            return self.form.unpack(read_body(literal))
        return super().read_other(literal)


def field_form(annotation: Any, site: Site | None = None) -> "Form":
    """The form of a type as a dataclass's field, for one node of a record on its own."""
    from flyte_nb.conversion.codecs.fields.compiler import compile_form
    from flyte_nb.conversion.codecs.fields.form import Style

    site = site or Site(TARGETS[settings.current().target])
    return compile_form(annotation, Style(site, is_alone=True))
