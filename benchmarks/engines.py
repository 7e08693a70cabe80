"""The three engines behind one interface. Each imports its package when it is built."""

from pathlib import Path
from typing import Any


class FlyteNb:
    def __init__(self, folder: Path) -> None:
        import flyte_nb as fnb

        fnb.configure(raw_data_prefix=folder)
        self.write, self.read = fnb.to_literal, fnb.from_literal
        self.wrapper, self.wrap = fnb.DataFrame, fnb.DataFrame


class Flyte:
    def __init__(self, folder: Path) -> None:
        import flyte.io
        from flyte._context import internal_ctx
        from flyte.models import RawDataPath
        from flyte.types import TypeEngine

        self.engine = TypeEngine
        self.wrapper, self.wrap = flyte.io.DataFrame, flyte.io.DataFrame.wrap_df
        internal_ctx().new_raw_data_path(RawDataPath(path=str(folder))).__enter__()

    def write(self, value: Any, hint: Any) -> Any:
        return _run(self.engine.to_literal(value, hint, self.engine.to_literal_type(hint)))

    def read(self, literal: Any, hint: Any) -> Any:
        return _run(self.engine.to_python_value(literal, hint))


def _run(coroutine: Any) -> Any:
    """``asyncio.run`` takes the repr of a task's result, which would count against the SDK."""
    import asyncio  # here, so that its import counts only for the engine that needs it

    results = []

    async def keep() -> None:
        results.append(await coroutine)

    asyncio.run(keep())
    return results[0]


class Flytekit:
    def __init__(self, folder: Path) -> None:
        import flytekit
        from flytekit.core.context_manager import FlyteContextManager
        from flytekit.core.data_persistence import FileAccessProvider
        from flytekit.core.type_engine import TypeEngine

        self.engine = TypeEngine
        self.wrapper = self.wrap = flytekit.StructuredDataset
        files = FileAccessProvider(folder / "sandbox", str(folder))
        context = FlyteContextManager.current_context().with_file_access(files).build()
        self.context = FlyteContextManager.push_context(context)

    def write(self, value: Any, hint: Any) -> Any:
        self.engine._LITERAL_CACHE.clear()  # or a second round would convert nothing
        literal_type = self.engine.to_literal_type(hint)
        return self.engine.to_literal(self.context, value, hint, literal_type).to_flyte_idl()

    def read(self, literal: Any, hint: Any) -> Any:
        from flytekit.models.literals import Literal

        return self.engine.to_python_value(self.context, Literal.from_flyte_idl(literal), hint)


ENGINES = {"flyte_nb": FlyteNb, "flyte": Flyte, "flytekit": Flytekit}
