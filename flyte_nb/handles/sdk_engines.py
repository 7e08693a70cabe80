"""The transformers of the SDKs that the user has imported, run under our store's prefix."""

import abc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from flyte_nb.concurrency.loops import wait_for
from flyte_nb.concurrency.threads import bound
from flyte_nb.errors import transformer_errors
from flyte_nb.storage import filesystems, settings, store, transfer
from flyte_nb.values.introspection import package_of
from flyte_nb.wire import pb

# Transformers for what we convert ourselves, or decide to pickle.
_BUILT_IN = (
    "flyte.types.",
    "flytekit.core.",
    "flytekit.extras.pydantic_transformer.",
    "flytekit.extras.pytorch.",
    "flytekit.extras.sklearn.",
    "flytekit.types.file.",
    "flytekit.types.iterator.",
    "flytekit.types.numpy.",
    "flytekit.types.pickle.",
)
_S3_SETTINGS = {"endpoint_url": "endpoint", "key": "access_key_id", "secret": "secret_access_key"}
_module = importlib.import_module


class Sdk(abc.ABC):
    """Calls one SDK's transformers and handlers with our messages."""

    name: str
    landmark: str  # a name that its package has
    engine_module: str
    frame_engine: str

    @abc.abstractmethod
    def call(self, plugin: Any, method: str, *arguments: Any) -> Any: ...

    @abc.abstractmethod
    def wrapper(self, frame: Any, uri: str | None) -> Any: ...

    def theirs(self, message: Message) -> Any:
        return message

    def ours(self, thing: Any, cls: Any) -> Any:
        return thing

    def encode(
        self, handler: Any, frame: Any, uri: str | None, declared: pb.StructuredDatasetType
    ) -> pb.StructuredDataset:
        written = self.call(handler, "encode", self.wrapper(frame, uri), self.theirs(declared))
        dataset: pb.StructuredDataset = self.ours(written, pb.StructuredDataset)
        return dataset

    def decode(self, handler: Any, dataset: Message, wanted: Message) -> Any:
        return self.call(handler, "decode", self.theirs(dataset), self.theirs(wanted))


class _Flyte(Sdk):
    name, landmark, engine_module = "flyte", "TaskEnvironment", "flyte.types._type_engine"
    frame_engine = "flyte.io._dataframe.dataframe.DataFrameTransformerEngine"

    def call(self, plugin: Any, method: str, *arguments: Any) -> Any:
        with self.storing_in(store.new_folder()):
            return wait_for(getattr(plugin, method)(*arguments))

    @contextmanager
    def storing_in(self, folder: str) -> Iterator[None]:
        """Its files refuse to work before ``flyte.init()``, which a notebook may never call."""
        initialize = _module("flyte._initialize")
        config = initialize._get_init_config() or initialize._InitConfig(root_dir=Path.cwd())
        # It has one store's settings, and reads the environment's by itself.
        if (_stores_in_s3() or settings.current().storage_options) and (s3 := _our_s3()):
            storage = _module("flyte.storage").S3
            theirs = config.storage if isinstance(config.storage, storage) else storage.auto()
            config = replace(config, storage=replace(theirs, **s3))
        prefix = _module("flyte.models").RawDataPath(path=folder)
        with (
            initialize.init_config_context(config),
            _module("flyte._context").internal_ctx().new_raw_data_path(prefix),
        ):
            yield

    def wrapper(self, frame: Any, uri: str | None) -> Any:
        return _module("flyte.io").DataFrame.wrap_df(frame, uri)


class _Flytekit(Sdk):
    name, landmark, engine_module = "flytekit", "FlyteContext", "flytekit.core.type_engine"
    frame_engine = "flytekit.types.structured.structured_dataset.StructuredDatasetTransformerEngine"

    def call(self, plugin: Any, method: str, *arguments: Any) -> Any:
        """As in a task, which is the only mode in which flytekit uploads local files."""
        function = getattr(plugin, f"async_{method}", None) or getattr(plugin, method)
        mode = _module("flytekit.core.context_manager").ExecutionState.Mode.TASK_EXECUTION
        with self.storing_in(
            store.new_folder(), transfer.scratch_path("flytekit"), mode
        ) as context:
            return wait_for(function(context, *arguments))

    @contextmanager
    def storing_in(self, folder: str, sandbox: str, mode: Any = None) -> Iterator[Any]:
        """Yields its context, in which downloads go to `sandbox`."""
        contexts = _module("flytekit.core.context_manager")
        outer = contexts.FlyteContextManager.current_context()
        config = outer.file_access.data_config
        storage = _module("flytekit.core.data_persistence").FileAccessProvider(
            sandbox, folder, replace(config, s3=replace(config.s3, **_our_s3()))
        )
        state = outer.new_execution_state().with_params(mode=mode)
        context = outer.with_file_access(storage).with_execution_state(state).build()
        # A new stack, because flytekit's own push changes one that threads share.
        with bound(contexts.flyte_context_Var, [outer, context]):
            yield context

    def wrapper(self, frame: Any, uri: str | None) -> Any:
        return _module("flytekit").StructuredDataset(frame, uri)

    def theirs(self, message: Message) -> Any:
        name = message.DESCRIPTOR.name
        area = "types" if name.endswith("Type") else "literals"
        older = getattr(_module(f"flyteidl.core.{area}_pb2"), name)
        model = getattr(_module(f"flytekit.models.{area}"), name)
        return model.from_flyte_idl(older.FromString(message.SerializeToString()))

    def ours(self, thing: Any, cls: Any) -> Any:
        is_model = hasattr(thing, "to_flyte_idl")
        return cls.FromString(thing.to_flyte_idl().SerializeToString()) if is_model else thing


def _stores_in_s3() -> bool:
    return filesystems.family_of(settings.current().raw_data_prefix) == "s3"


def _our_s3() -> dict[str, str]:
    """What our settings say of S3, in the words that both SDKs have for it."""
    options = filesystems.options_for("s3://")
    stated = {**options.get("client_kwargs", {}), **options}
    return {theirs: stated[ours] for ours, theirs in _S3_SETTINGS.items() if stated.get(ours)}


FLYTE, FLYTEKIT = SDKS = (_Flyte(), _Flytekit())


@dataclass(frozen=True)
class SdkTransformer:
    """One SDK's transformer for one type."""

    sdk: Sdk
    transformer: Any
    annotation: Any

    def __str__(self) -> str:
        return f"{self.sdk.name}'s transformer {self.transformer.name!r}"

    def literal_type(self) -> pb.LiteralType:
        with transformer_errors(str(self)):
            described = self.transformer.get_literal_type(self.annotation)
            ours: pb.LiteralType = self.sdk.ours(described, pb.LiteralType)
        return ours

    def write(self, value: Any) -> Any:
        with transformer_errors(str(self)):
            if self.transformer.type_assertions_enabled:
                self.transformer.assert_type(self.annotation, value)
            expected = self.transformer.get_literal_type(self.annotation)
            written = self.sdk.call(
                self.transformer, "to_literal", value, self.annotation, expected
            )
            return self.sdk.ours(written, pb.Literal)

    def read(self, literal: pb.Literal) -> Any:
        with transformer_errors(str(self)):
            theirs = self.sdk.theirs(literal)
            return self.sdk.call(self.transformer, "to_python_value", theirs, self.annotation)


def transformers_for(annotation: Any, cls: Any, extras: tuple[Any, ...]) -> list[SdkTransformer]:
    """What users and plugins have given each imported SDK for a type whose class is `cls`."""
    # A project may have a package of its own called flyte.
    imported = [sdk for sdk in SDKS if hasattr(sys.modules.get(sdk.name), sdk.landmark)]
    found = {sdk: _look_up(_module(sdk.engine_module), annotation, cls, extras) for sdk in imported}
    return [SdkTransformer(s, t, annotation) for s, t in found.items() if t and not _is_built_in(t)]


def _look_up(module: Any, annotation: Any, cls: Any, extras: tuple[Any, ...]) -> Any:
    """The SDK's own look-up would log a warning for each type that it lacks."""
    if package_of(cls) not in sys.stdlib_module_names:
        module.TypeEngine.lazy_import_transformers()
    known = dict(module.TypeEngine._REGISTRY)
    bare = annotation.__origin__ if extras else annotation
    annotated = (extra for extra in extras if isinstance(extra, module.TypeTransformer))
    exact = (transformer for key, transformer in known.items() if key == bare)
    inherited = (known[base] for base in getattr(cls, "__mro__", ()) if base in known)
    return next(annotated, None) or next(exact, None) or next(inherited, None)


def _is_built_in(transformer: object) -> bool:
    cls = type(transformer)
    is_users_own = cls.__name__ == "SimpleTransformer"
    return cls.__module__.startswith(_BUILT_IN) and not is_users_own


def registered() -> list[object]:
    """Changes when an SDK is imported or is given a transformer."""
    state: list[object] = []
    for sdk in SDKS:
        engine = getattr(sys.modules.get(sdk.engine_module), "TypeEngine", None)
        state += [sdk.name in sys.modules, *(engine._REGISTRY.values() if engine else ())]
    return state
