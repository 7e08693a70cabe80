"""PyTorch's tensors and modules, and flytekit's checkpoints."""

import dataclasses
import io
import pickle
from pathlib import Path
from typing import IO, Any

import cloudpickle
import torch

from flyte_nb.conversion.codecs import pickle_store
from flyte_nb.conversion.codecs.libraries.base import LibraryCodec, on_disk
from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import mismatch
from flyte_nb.values.introspection import record_fields
from flyte_nb.wire.targets import CHECKPOINT_FORMAT, MODULE_FORMAT, TENSOR_FORMAT

_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _load(source: str | IO[bytes], *, weights_only: bool) -> Any:
    return torch.load(source, map_location=_where_possible, weights_only=weights_only)


def _where_possible(storage: Any, location: str) -> Any:
    """A storage goes back to its device if this machine has that, and else stays on the CPU."""
    try:
        return torch.serialization.default_restore_location(storage, location)
    except RuntimeError:
        return storage


def load_storage(data: bytes) -> Any:
    """Stands in for the function by which torch unpickles a tensor's memory."""
    return _load(io.BytesIO(data), weights_only=True)


def _as_typed(storage: Any) -> Any:
    return torch.TypedStorage(wrap_storage=storage, dtype=torch.uint8, _internal=True).__reduce__()


class Pickler(cloudpickle.Pickler):
    """torch cannot unpickle the untyped storage that it gives newer dtypes, such as float8."""

    dispatch_table = cloudpickle.Pickler.dispatch_table.new_child({torch.UntypedStorage: _as_typed})


class _TorchCodec(LibraryCodec):
    def save(self, value: Any, stream: IO[bytes]) -> None:
        # A class from a notebook travels by value, since a task could not import it.
        torch.save(value, stream, pickle_module=cloudpickle)

    def load(self, uri: str) -> Any:
        with on_disk(uri) as path:
            return _load(path, weights_only=False)


class TensorCodec(_TorchCodec):
    """A tensor is data. A file that holds more than that follows the rule for pickles."""

    format, file_name, flytekit_tag = TENSOR_FORMAT, "tensor.pt", "PyTorch Tensor"

    def save(self, value: Any, stream: IO[bytes]) -> None:
        super().save(value, stream)
        if type(value) not in _PLAIN or vars(value):
            stream.flush()
            pickle_store.remember(Path(stream.name).read_bytes())

    def load(self, uri: str) -> Any:
        with on_disk(uri) as path:
            try:
                return _load(path, weights_only=True)
            except pickle.UnpicklingError:
                data = Path(path).read_bytes()
        if not data.startswith((b"PK", b"\x80")):
            raise ValueError("torch did not write it")
        is_subclass = self.hint.origin not in _PLAIN
        pickle_store.check_trusted(data, "more than a plain tensor", declared=is_subclass)
        return _load(io.BytesIO(data), weights_only=False)


class ModuleCodec(_TorchCodec):
    format, file_name, flytekit_tag = MODULE_FORMAT, "module.pt", "PyTorch Module"


class CheckpointCodec(_TorchCodec):
    """One dict of state dicts and hyperparameters, which is what a flytekit task receives."""

    format, file_name, flytekit_tag = CHECKPOINT_FORMAT, "checkpoint.pt", "PyTorch Checkpoint"
    is_flytekits_own = True

    def accepts(self, value: object) -> bool:
        return isinstance(value, dict) or super().accepts(value)

    def save(self, value: Any, stream: IO[bytes]) -> None:
        if not isinstance(value, dict):
            note_loss(
                "the checkpoint will come back as a dict of state dicts and hyperparameters, as "
                "in flytekit; to keep the module itself, pass it as a torch.nn.Module"
            )
            value = _as_dict(value)
        super().save(value, stream)


def _as_dict(checkpoint: Any) -> dict[str, Any]:
    given: Any = checkpoint.hyperparameters or {}
    settings = dataclasses.asdict(given) if dataclasses.is_dataclass(type(given)) else given
    settings = record_fields(settings) or settings
    states = {
        f"{name}_state_dict": part.state_dict()
        for name in ("module", "optimizer")
        if (part := getattr(checkpoint, name)) is not None
    }
    for name in states.keys() & settings.keys():
        raise mismatch("hyperparameters with other names", name)
    return {**settings, **states}
