"""The order in which a field's type hint is offered to the forms."""

import dataclasses
import enum
import os
from collections.abc import Callable
from types import NoneType

from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codecs.fields.containers import (
    MAPPINGS,
    SEQUENCES,
    MappingForm,
    SequenceForm,
    Untyped,
)
from flyte_nb.conversion.codecs.fields.dataclass_form import DataclassForm
from flyte_nb.conversion.codecs.fields.delegates import EmbeddedForm, ReferenceForm
from flyte_nb.conversion.codecs.fields.discriminated import DiscriminatedForm, discriminator_of
from flyte_nb.conversion.codecs.fields.enums import ChoiceForm, EnumForm
from flyte_nb.conversion.codecs.fields.form import Form, Style
from flyte_nb.conversion.codecs.fields.leaves import NoneForm, ScalarForm, SpelledForm
from flyte_nb.conversion.codecs.fields.models import ModelForm
from flyte_nb.conversion.codecs.fields.spellings import spelled_base
from flyte_nb.conversion.codecs.fields.tuples import TupleForm
from flyte_nb.conversion.codecs.fields.typed_dicts import TypedDictForm
from flyte_nb.conversion.codecs.fields.unions import UnionForm
from flyte_nb.conversion.codecs.fields.untyped import SelfSerializingForm, UntypedForm
from flyte_nb.conversion.codecs.libraries import codec_name
from flyte_nb.conversion.codecs.scalars import scalar_base
from flyte_nb.conversion.registry import transformer_for
from flyte_nb.handles.frame_handlers import is_frame_class
from flyte_nb.handles.kinds import kind_of
from flyte_nb.values.introspection import derives

RULES: list[tuple[Callable[[TypeHint], bool], Callable[[TypeHint, Style], Form]]] = [
    (lambda hint: transformer_for(hint) is not None, EmbeddedForm),
    (lambda hint: hint.is_any or hint.origin is Untyped, UntypedForm),
    (lambda hint: hint.is_union, UnionForm),
    (lambda hint: hint.is_choice, ChoiceForm),
    (lambda hint: hint.origin is NoneType, NoneForm),
    (lambda hint: hint.derives(enum.Enum), EnumForm),
    (lambda hint: scalar_base(hint) is not None, ScalarForm),
    (lambda hint: spelled_base(hint.origin) is not None, SpelledForm),
    (lambda hint: hint.is_fixed_tuple or hint.is_named_tuple, TupleForm),
    (lambda hint: hint.is_typed_dict, TypedDictForm),
    (lambda hint: hint.origin in SEQUENCES, SequenceForm),
    (lambda hint: hint.origin in MAPPINGS, MappingForm),
    (lambda hint: hint.origin is os.PathLike or kind_of(hint.origin) is not None, ReferenceForm),
    (lambda hint: is_frame_class(hint.origin), ReferenceForm),
    (lambda hint: codec_name(hint) is not None, EmbeddedForm),
    (lambda hint: derives(hint.origin, "mashumaro.types.SerializableType"), SelfSerializingForm),
    (lambda hint: derives(hint.origin, "pydantic.BaseModel"), ModelForm),
    (lambda hint: discriminator_of(hint) is not None, DiscriminatedForm),
    (lambda hint: dataclasses.is_dataclass(hint.origin), DataclassForm),
    (lambda _: True, EmbeddedForm),
]
