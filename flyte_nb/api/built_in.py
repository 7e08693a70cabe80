"""A built-in conversion behind the interface of a transformer."""

from typing import Any

from flyte_nb.api import convert
from flyte_nb.engine.transformers import TypeTransformer
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.work.loops import off_loop


class BuiltInTransformer(TypeTransformer[Any]):
    def _type(self, asked: Any) -> Any:
        return self.python_type

    def get_literal_type(self, t: Any = None) -> LiteralType:
        return convert.to_literal_type(self._type(t))

    async def to_literal(
        self, python_val: Any, python_type: Any = None, expected: LiteralType | None = None
    ) -> Literal:
        return await off_loop(convert.to_literal, python_val, self._type(python_type))

    async def to_python_value(self, lv: Literal, expected_python_type: Any = None) -> Any:
        return await off_loop(convert.from_literal, lv, self._type(expected_python_type))
