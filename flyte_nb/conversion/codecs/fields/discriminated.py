"""A dataclass under mashumaro's ``Discriminator``, which stands for its subclasses too."""

import dataclasses
import enum
from collections.abc import Iterator
from typing import Any

from flyte_nb.conversion import registry
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Detour
from flyte_nb.conversion.codecs.fields.dataclass_form import DataclassForm
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.schemas import Schema
from flyte_nb.errors import mismatch
from flyte_nb.values.introspection import is_instance
from flyte_nb.wire.records import Body, Hinted, with_hints, without_hints


def discriminator_of(hint: TypeHint) -> Any:
    """From the annotation, or from the class's own ``Config``: subclasses do not inherit it."""
    if not dataclasses.is_dataclass(hint.origin):
        return None
    configured = getattr(vars(hint.origin).get("Config"), "discriminator", None)
    candidates = (*hint.extras, configured)
    return next((c for c in candidates if is_instance(c, "mashumaro.types.Discriminator")), None)


class DiscriminatedForm(Form):
    """The class is told by its tag or else by its fields, and named in a hint if neither does."""

    body_classes = (dict,)

    def __init__(self, hint: TypeHint, style: Style) -> None:
        super().__init__(hint, style)
        self._discriminator = discriminator_of(hint)
        self._tag_field = self._discriminator.field
        self._base = DataclassForm(hint, style)
        subclasses = self._subclasses()
        self._forms = {cls: DataclassForm(TypeHint.of(cls), style) for cls in subclasses}
        self._forms[hint.origin] = self._base
        self.adopt(*self._forms.values())
        registry.assume((hint.origin, bool(subclasses)), lambda: self._subclasses() == subclasses)

    def _subclasses(self) -> list[type]:
        found = list(self.hint.origin.__subclasses__())
        for cls in found:
            found += cls.__subclasses__()
        # Of a class whose cell was run again, the last run comes first.
        return found[::-1] if self._discriminator.include_subtypes else []

    def _tags(self, cls: type) -> list[Any]:
        tagger = self._discriminator.variant_tagger_fn
        if not (tagger or self._tag_field in vars(cls)):
            return []
        tags = tagger(cls) if tagger else vars(cls)[self._tag_field]
        listed = tags if tagger and isinstance(tags, list) else [tags]
        return [tag.value if isinstance(tag, enum.Enum) else tag for tag in listed]

    def _class_of(self, plain: dict[Any, Body]) -> type | None:
        tag = without_hints(plain.get(self._tag_field))
        if self._tag_field in plain:
            tagged = [cls for cls in self._forms if tag in self._tags(cls)]
            if tagged or any(map(self._tags, self._forms)):
                return next(iter(tagged), None)
        alike = [cls for cls, form in self._forms.items() if form.resembles(plain)]
        return min(alike, key=lambda cls: len(self._forms[cls].fields()), default=None)

    def pack(self, value: Any) -> Body:
        cls = (type(value) is dict and self._class_of(value)) or type(value)
        if cls not in self._forms:
            return self._base.pack(value)
        form = self._forms[cls]
        is_implied = bool(self._tag_field) and self._tag_field not in form.fields()
        if is_implied and type(value) is dict:
            value = {name: item for name, item in value.items() if name != self._tag_field}
        body = form.pack(value)
        if is_implied and (tags := self._tags(cls)):  # a class variable, which a reader needs
            without_hints(body)[self._tag_field] = tags[0]
        told = self._class_of(without_hints(body))
        is_evident = told is not None and told.__qualname__ == cls.__qualname__
        return body if is_evident else with_hints(body, {"class": cls.__qualname__})

    def unpack(self, node: Body) -> Any:
        plain = self.body_as(dict, node)
        named = node.hints.get("class") if isinstance(node, Hinted) else None
        cls = next((c for c in self._forms if c.__qualname__ == named), self._class_of(plain))
        if cls is None:
            expected = f"{self.hint} or a subclass of it"
            raise mismatch(expected, plain, "define or import the class that wrote it")
        return self._forms[cls].unpack(node)

    def resembles(self, plain: Body) -> bool:
        return type(plain) is dict and self._class_of(plain) is not None

    def schema(self) -> Schema:
        return self._base.schema()

    def fields(self) -> dict[str, Form]:
        return self._base.fields()

    def detours(self) -> Iterator[Detour]:
        return iter(dict.fromkeys(p for form in self._forms.values() for p in form.detours()))
