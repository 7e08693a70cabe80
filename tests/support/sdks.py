"""The three type engines behind one interface. Literals cross it as bytes, as on the wire."""

import asyncio
import contextlib
import dataclasses
import datetime as dt
import json
import os
import socket
import subprocess
import sys
import types
import warnings
from pathlib import Path

import msgpack
from flyteidl2.core.literals_pb2 import Literal
from flyteidl2.core.types_pb2 import LiteralType
from google.protobuf import json_format, text_format

import flyte_nb as fnb


def literal(text):
    return text_format.Parse(text, Literal())


def packed(body):
    """A record as the SDKs write it. Bytes are taken to be packed already."""
    record = Literal()
    record.scalar.binary.tag = "msgpack"
    record.scalar.binary.value = body if isinstance(body, bytes) else msgpack.packb(body)
    return record


def body_of(record):
    return msgpack.unpackb(record.scalar.binary.value, strict_map_key=False)


def through_bytes(value, python_type=None, **options):
    data = fnb.to_literal(value, python_type).SerializeToString()
    return fnb.from_literal(Literal.FromString(data), python_type, **options)


def shown(value):
    """Tells 1 from 1.0 and True, and holds NaN equal to itself. Dicts have no order."""
    if isinstance(value, dict):
        return type(value), sorted((repr(key), shown(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return type(value), list(map(shown, value))
    if isinstance(value, set | frozenset):
        return type(value), sorted(map(repr, value))
    if dataclasses.is_dataclass(value) or hasattr(type(value), "model_fields"):
        return type(value), shown(vars(value)), shown(getattr(value, "model_extra", None))
    if isinstance(value, dt.datetime):
        return type(value), value.isoformat(), getattr(value.tzinfo, "key", None), value.fold
    return type(value), repr(value)


def assert_exact(value, python_type=None):
    assert shown(through_bytes(value, python_type)) == shown(value)


class Ours:
    File, Dir, DataFrame = fnb.File, fnb.Dir, fnb.DataFrame

    def __init__(self, target):
        self.name, self._target = "flyte_nb", target

    @contextlib.contextmanager
    def _running(self):
        fnb.configure(target=self._target)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fnb.PickleFallbackWarning)
            yield

    def literal_type(self, python_type):
        with self._running():
            return fnb.to_literal_type(python_type)

    def write(self, value, python_type):
        with self._running():
            return fnb.to_literal(value, python_type).SerializeToString()

    def read(self, data, python_type):
        with self._running():
            return fnb.from_literal(Literal.FromString(data), python_type)

    def file(self, path):
        return self.File(path)

    def dir(self, path):
        return self.Dir(path)

    def table(self, frame):
        return self.DataFrame(frame)

    def frame_in(self, table, cls):
        with self._running():
            return table.open(cls).all_sync()


class Flyte(Ours):
    def __init__(self):
        import flyte.io
        import flyte.types

        self.name = "flyte"
        self.File, self.Dir, self.DataFrame = flyte.io.File, flyte.io.Dir, flyte.io.DataFrame
        self._engine = flyte.types.TypeEngine

    @contextlib.contextmanager
    def _running(self):
        from flyte._context import internal_ctx
        from flyte._initialize import _InitConfig, init_config_context
        from flyte.models import RawDataPath

        os.makedirs("raw", exist_ok=True)
        with (
            init_config_context(_InitConfig(root_dir=Path.cwd())),
            internal_ctx().new_raw_data_path(RawDataPath(path=os.path.abspath("raw"))),
        ):
            yield

    def _as_parameter(self, python_type):
        """A task's signature is where flyte turns a typing.Literal into an enum."""
        from flyte.models import NativeInterface

        function = types.FunctionType((lambda x: None).__code__, {})
        function.__annotations__ = {"x": python_type, "return": None}
        return NativeInterface.from_callable(function).inputs["x"][0]

    def literal_type(self, python_type):
        return self._engine.to_literal_type(self._as_parameter(python_type))

    def write(self, value, python_type):
        declared, expected = self._as_parameter(python_type), self.literal_type(python_type)
        with self._running():
            written = asyncio.run(self._engine.to_literal(value, declared, expected))
        return written.SerializeToString()

    def read(self, data, python_type):
        declared = self._as_parameter(python_type)
        with self._running():
            return asyncio.run(self._engine.to_python_value(Literal.FromString(data), declared))

    def file(self, path):
        return self.File(path=os.fspath(path))

    def dir(self, path):
        return self.Dir(path=os.fspath(path))

    def table(self, frame):
        return self.DataFrame.wrap_df(frame)

    def start_task(self, module, task, inputs, outputs, stack):
        # The runtime builds a client for a control plane, which this idle socket stands for.
        idle = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        settings = {"_U_EP_OVERRIDE": f"127.0.0.1:{idle.getsockname()[1]}", "_U_INSECURE": "true"}
        arguments = [
            *("--inputs", inputs, "--outputs-path", outputs, "--raw-data-path", outputs / "raw"),
            *("--run-base-dir", outputs, "--version", "v0", "--name", "a0", "--run-name", "r0"),
            *("--org", "o", "--project", "p", "--domain", "d"),
            *("--resolver", "flyte._internal.resolvers.default.DefaultTaskResolver"),
            *("mod", module.stem, "instance", task),
        ]
        return _start("a0", arguments, module.parent, settings)


class Flytekit(Ours):
    def __init__(self):
        import flytekit
        from flytekit.core.type_engine import TypeEngine

        self.name = "flytekit"
        self.File, self.Dir = flytekit.FlyteFile, flytekit.FlyteDirectory
        self.DataFrame = flytekit.StructuredDataset
        self._engine = TypeEngine

    def _running(self):
        from flytekit.core.context_manager import ExecutionState, FlyteContextManager
        from flytekit.core.data_persistence import FileAccessProvider

        outer = FlyteContextManager.current_context()
        storage = FileAccessProvider(os.path.abspath("sandbox"), os.path.abspath("raw"))
        state = outer.new_execution_state().with_params(mode=ExecutionState.Mode.TASK_EXECUTION)
        return FlyteContextManager.with_context(
            outer.with_file_access(storage).with_execution_state(state)
        )

    def literal_type(self, python_type):
        data = self._engine.to_literal_type(python_type).to_flyte_idl().SerializeToString()
        return LiteralType.FromString(data)

    def write(self, value, python_type):
        expected = self._engine.to_literal_type(python_type)
        with self._running() as context:
            written = self._engine.to_literal(context, value, python_type, expected)
        return written.to_flyte_idl().SerializeToString()

    def read(self, data, python_type):
        from flyteidl.core import literals_pb2
        from flytekit.models import literals

        model = literals.Literal.from_flyte_idl(literals_pb2.Literal.FromString(data))
        with self._running() as context:
            return self._engine.to_python_value(context, model, python_type)

    def file(self, path):
        return self.File(os.fspath(path))

    def dir(self, path):
        return self.Dir(os.fspath(path))

    def table(self, frame):
        return self.DataFrame(dataframe=frame)

    def frame_in(self, table, cls):
        return table.open(cls).all()

    def start_task(self, module, task, inputs, outputs, stack):
        arguments = [
            *("--inputs", inputs, "--output-prefix", outputs),
            *("--raw-output-data-prefix", outputs / "raw"),
            *("--resolver", "flytekit.core.python_auto_container.default_task_resolver"),
            *("--", "task-module", module.stem, "task-name", task),
        ]
        return _start("pyflyte-execute", arguments, module.parent, {})


def _start(program, arguments, folder, settings):
    return subprocess.Popen(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def outline(literal_type):
    """A LiteralType as a dict, without the prose in its JSON schemas."""

    def pruned(fields):
        return {name: item for name, item in fields.items() if name != "description"}

    return json.loads(json_format.MessageToJson(literal_type), object_hook=pruned)


SDKS = {"flyte": Flyte, "flytekit": Flytekit}
