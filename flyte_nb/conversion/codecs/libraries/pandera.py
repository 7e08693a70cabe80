"""pandera's ``DataFrame[Schema]``: a frame that is validated on its way in and on its way out."""

import copy
import dataclasses
from typing import Any

from pandera.errors import SchemaError, SchemaErrors

from flyte_nb.conversion import options
from flyte_nb.conversion.annotations import TypeHint
from flyte_nb.conversion.codec import Site
from flyte_nb.conversion.codecs.datasets import DatasetCodec
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import TypeTransformerFailedError, mismatch, warn_caller
from flyte_nb.handles import sdk_handles
from flyte_nb.handles.dataframe import DataFrame
from flyte_nb.paths import format_path
from flyte_nb.tree.references import Reference
from flyte_nb.values.equality import differences
from flyte_nb.values.introspection import package_of, validated_class
from flyte_nb.wire import pb
from flyte_nb.wire.hints import Hints

_TAGS = {"flyte": "Pandera DataFrame Transformer", "flytekit": "Pandera Transformer"}
_POLARS_TAG = "Pandera Polars Transformer"  # only flyte has a plugin for it
_FAILURES_TO_NAME = 5


class ValidatedFrameCodec(DatasetCodec):
    def __init__(self, hint: TypeHint, site: Site) -> None:
        # Each SDK's plugin has a ValidationConfig, which can make a failure a warning.
        configs = [extra for extra in hint.extras if type(extra).__name__ == "ValidationConfig"]
        extras = tuple(extra for extra in hint.extras if type(extra).__name__ != "ValidationConfig")
        frame = validated_class(hint.origin)
        super().__init__(dataclasses.replace(TypeHint.of(frame), extras=extras), site)
        self.tag = _POLARS_TAG if package_of(frame) == "polars" else _TAGS[site.target.name]
        self._only_warns = any(config.on_error == "warn" for config in configs)
        model: Any = hint.args[0] if hint.args else None
        self._schema = model.to_schema() if hasattr(model, "to_schema") else None

    @property
    def tags(self) -> set[str]:
        return {*_TAGS.values(), *super().tags}

    def _stored(self, value: Any) -> tuple[DataFrame, pb.StructuredDataset, Hints]:
        frame = self.hint.origin
        if isinstance(wrapper := sdk_handles.as_ours(value), DataFrame):
            is_stored = wrapper.val is None
            value = copy.copy(wrapper).open(frame).all_sync() if is_stored else wrapper.val
        if not isinstance(value, frame):
            raise mismatch(f"a {package_of(frame)} {frame.__name__}", value)
        given = value if type(value) is frame else frame(value)
        valid = self._validated(given)
        if change := next(differences(given, valid), None):
            where = format_path(change.path)
            note_loss(f"the schema changes {where} from {change.before} to {change.after}")
        return super()._stored(valid)

    def open(self, reference: Reference, hash: Any, metadata: Any) -> Any:
        frame = super().open(reference, hash, metadata)
        return self._validated(frame) if options.current().columns is None else frame

    def _validated(self, frame: Any) -> Any:
        if self._schema is None:
            return frame
        try:
            return self._schema.validate(frame, lazy=True)
        except (SchemaError, SchemaErrors) as error:
            failures = [str(failure) for failure in getattr(error, "schema_errors", [error])]
            more = len(failures) - _FAILURES_TO_NAME
            named = failures[:_FAILURES_TO_NAME] + ([f"and {more:,} more"] if more > 0 else [])
            message = f"the frame does not fit {self._schema.name}: {'; '.join(named)}"
            if not self._only_warns:
                raise TypeTransformerFailedError(message) from error
        warn_caller(message, UserWarning)
        return frame
