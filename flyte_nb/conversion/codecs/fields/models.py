"""pydantic models. pydantic is imported only by the user."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs.fields.compiler import compile_form
from flyte_nb.conversion.codecs.fields.containers import as_data
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.reference_schemas import reference_schema
from flyte_nb.conversion.codecs.fields.schemas import Schema, defined, enum_by_name, is_reference
from flyte_nb.conversion.codecs.fields.structures import Field, StructureForm
from flyte_nb.conversion.codecs.plain import read_plain
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError
from flyte_nb.handles.kinds import kind_of
from flyte_nb.paths import format_path
from flyte_nb.values.equality import differences
from flyte_nb.values.introspection import package_of
from flyte_nb.wire.records import Body, without_hints

_HANDLE = "x-flyte-nb-handle"
_HOOKS = ("field_validators", "model_validators", "validators", "root_validators")


class _PydanticsOwn(Form):
    """A field that only pydantic can spell. It arrives here already dumped."""

    def pack(self, value: Any) -> Body:
        return value

    def unpack(self, node: Body) -> Any:
        return read_plain(node)


class ModelForm(StructureForm):
    """Fields are packed by their own forms, and pydantic validates what they unpack."""

    def __init__(self, hint: TypeHint, style: Style) -> None:
        style = dataclasses.replace(style, pydantic=True)
        super().__init__(hint, style)
        self._cls = cls = hint.origin
        if not cls.__pydantic_complete__ and cls.model_rebuild(raise_errors=False) is False:
            raise TypeTransformerFailedError(f"{hint} refers to a type that is not defined yet")
        infos = {name: info for name, info in cls.model_fields.items() if not info.exclude}
        decorators = cls.__pydantic_decorators__
        serialized = {n for d in decorators.field_serializers.values() for n in d.info.fields}
        self._dumped = {
            name
            for name, info in infos.items()
            if {name, "*"} & serialized or _is_pydantics(info.annotation, info.metadata)
        }
        self.define([self._field(name, info) for name, info in infos.items()])
        self._is_root = cls.__pydantic_root_model__
        self._has_extras = cls.model_config.get("extra") == "allow"
        self._dumps_itself = bool(decorators.model_serializers)
        self._untyped = compile_form(Any, style)
        # Anything that the user's code has a hand in is read back once, to be sure of it.
        self._is_customised = bool(
            self._dumped
            or self._dumps_itself
            or len(infos) < len(cls.model_fields)
            or cls.__pydantic_post_init__  # which private attributes also bring
            or cls.__pydantic_custom_init__
            or any(getattr(decorators, hooks) for hooks in _HOOKS)
            or any("Validator" in repr(info) for info in infos.values())
        )
        self._is_constrained = any(info.metadata for info in infos.values())
        self._converts = (
            self._is_customised
            or self._is_constrained
            or any(option.startswith(("str_", "use_enum_values")) for option in cls.model_config)
        )
        self._is_plain = not (self._converts or self._is_root or self._has_extras)
        self._validate = cls.__pydantic_validator__.validate_python

    def _field(self, name: str, info: Any) -> Field:
        alias = getattr(info.validation_alias, "choices", [info.validation_alias])[0]
        hint = TypeHint.of(info.rebuild_annotation())
        form = (_PydanticsOwn if name in self._dumped else compile_form)(hint, self.style)
        return Field(name, alias if isinstance(alias, str) else name, form, info.is_required())

    def pack(self, value: Any) -> Body:
        if type(value) is dict:  # as flyte takes it
            value = self._validated(value, by_alias=True)
        values = value.__dict__ if type(value) is self._cls else self.of_other_class(value)
        body = (
            self._pack_customised(value, values)
            if self._is_customised
            else self.pack_fields(values)
        )
        if self._has_extras and value.__pydantic_extra__:
            extras = without_hints(self._untyped.pack(value.__pydantic_extra__))
            body = as_data({**without_hints(body), **extras})
        if self._is_root and not self._dumps_itself:
            body = without_hints(body)["root"]
        if self._is_customised and type(value) is self._cls:
            self._check_reads_back(value, body)
        elif self._is_constrained and not self._is_root:  # assigning to a field checks nothing
            self._validated(values)
        return body

    def _pack_customised(self, value: Any, values: dict[str, Any]) -> Body:
        try:
            if self._dumps_itself:
                return value.model_dump(mode="json", by_alias=True)
            if not self._dumped:
                dumped = {}
            elif self._is_root:
                dumped = {"root": value.model_dump(mode="json")}
            else:
                dumped = value.model_dump(mode="json", include=self._dumped, by_alias=False)
        except ValueError as error:
            raise TypeTransformerFailedError(f"{self.hint} cannot be dumped: {error}") from error
        return self.pack_fields({name: values[name] for name in self.fields()} | dumped)

    def _check_reads_back(self, value: Any, body: Body) -> None:
        if self.does_io:  # reading back would read the data; validators alone are left to run
            return
        try:
            read_back = self.unpack(body)
        except TypeTransformerFailedError as error:
            raise TypeTransformerFailedError(f"it could not be read back: {error}") from None
        change = next(differences(value, read_back), None)
        if change and change.path[:1] in [(name,) for name in value.__private_attributes__]:
            note_loss("its private attributes are left out; make them fields")
        elif change:
            outcome = "changed" if change.after == change.before else f"as {change.after}"
            note_loss(
                f"{format_path(change.path)} will come back {outcome}, because of the "
                "model's own validators, serializers or exclusions",
            )

    def unpack(self, node: Body) -> Any:
        if self._dumps_itself:
            return self._validated(read_plain(node), by_alias=True)
        if self._is_root:
            return self._validated(self.unpack_fields({"root": node})["root"])
        values, extras = self.unpack_fields(node), None
        if self._has_extras:
            extras = {k: v for k, v in without_hints(node).items() if k not in self._keys}
        model = self._validated(values | self._untyped.unpack(extras) if extras else values)
        if not self._converts:  # validation would make 1.0 of the default in `rate: float = 1`
            model.__dict__.update(values)
        return model

    def bodies_of(self, values: Sequence[Any]) -> list[Body] | None:
        return super().bodies_of(values) if self._is_plain else None

    def unpack_all(self, nodes: list[Body]) -> list[Any]:
        if not (self._is_plain and self._are_bodies(nodes)):
            return super().unpack_all(nodes)
        return list(
            map(
                functools.partial(self._validate, strict=False, by_name=True, by_alias=False), nodes
            )
        )

    def _validated(self, values: Any, *, by_alias: bool = False) -> Any:
        try:
            return self._validate(values, strict=False, by_name=True, by_alias=by_alias)
        except ValueError as error:
            (first, *_) = error.errors(include_url=False)  # type: ignore[attr-defined]
            raise TypeTransformerFailedError(first["msg"]).within(*first["loc"]) from None

    def resembles(self, plain: Body) -> bool:
        if self._is_root:
            return self.fields()["root"].resembles(plain)
        return type(plain) is dict if self._has_extras else super().resembles(plain)

    def schema(self) -> Schema:
        whole = self.root_schema()
        return whole if "$ref" in whole else defined(self._cls.__name__, whole)

    def root_schema(self) -> Schema:
        from pydantic.json_schema import GenerateJsonSchema

        style = self.style
        handles: list[Schema] = []
        by_name = style.site.target.enums_by_name

        class Generator(GenerateJsonSchema):
            ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

            def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
                return {}

            def handle_schema(self, cls: type) -> Schema:
                handles.append(reference_schema(cls, kind_of(cls) or "", style))
                return {_HANDLE: len(handles) - 1}

            def enum_schema(self, schema: Any) -> Schema:
                described = super().enum_schema(schema)
                return described | enum_by_name(schema["cls"]) if by_name else described

        described = self._cls.model_json_schema(schema_generator=Generator)
        return dict(_with_handles(described, handles))


def _with_handles(node: Any, handles: list[Schema]) -> Any:
    """pydantic follows every reference that it sees, so those to handles go in afterwards."""
    if isinstance(node, list):
        return [_with_handles(part, handles) for part in node]
    if not isinstance(node, dict):
        return node
    rest = {key: _with_handles(part, handles) for key, part in node.items() if key != _HANDLE}
    described = rest | handles[node[_HANDLE]] if _HANDLE in node else rest
    if any(_HANDLE in part for part in node.get("anyOf", [node])) and is_reference(described):
        described.pop("title", None)
    return described


def _is_pydantics(annotation: Any, metadata: Any = ()) -> bool:
    """Whether a field involves a serializer, or a type of pydantic's such as a URL or a secret."""
    if annotation is ... or isinstance(annotation, list):
        return False
    hint = TypeHint.of(annotation)
    marks = [type(extra).__name__ for extra in (*metadata, *hint.extras)]
    if any(
        "Serializer" in mark or mark in ("Json", "EncodedStr", "EncodedBytes") for mark in marks
    ):
        return True
    if hint.is_choice or hasattr(hint.origin, "model_fields"):
        return False
    package = package_of(hint.origin)
    has_own_schema = hasattr(hint.origin, "__get_pydantic_core_schema__") and package != "flyte_nb"
    is_foreign = (
        package in ("pydantic", "pydantic_core") or has_own_schema or hint.origin is complex
    )
    return is_foreign or package == "re" or any(map(_is_pydantics, hint.args))
