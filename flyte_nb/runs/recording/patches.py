"""Wrapping parts of a library for a while, even of one that is imported in the meantime."""

import functools
import importlib.abc
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# By "module:Class.method" or "module:function", what is called with the original and its arguments.
Hooks = Mapping[str, Callable[..., Any]]


class Patches(ExitStack, importlib.abc.MetaPathFinder):
    """Applies the hooks of each package when that is imported. Closing takes them all away."""

    def __init__(self, by_package: Mapping[str, Hooks]) -> None:
        super().__init__()
        self.failures: list[str] = []
        self._waiting = dict(by_package)

    def apply(self) -> None:
        for package in list(self._waiting):
            if sys.modules.get(package):
                self._patch_package(package, self._waiting.pop(package))
        sys.meta_path.insert(0, self)
        self.callback(sys.meta_path.remove, self)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if (hooks := self._waiting.pop(name, None)) is None:
            return None
        spec = importlib.util.find_spec(name)
        if spec is None or (loader := spec.loader) is None:
            self._waiting[name] = hooks
            return None
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            del loader.exec_module
            execute(module)
            if self in sys.meta_path:
                self._patch_package(name, hooks)

        loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        self._waiting[name] = hooks  # a search need not be followed by an import
        return spec

    def _patch_package(self, package: str, hooks: Hooks) -> None:
        for target, hook in hooks.items():
            try:
                self._patch(target, hook)
            except (ImportError, AttributeError):
                self.failures.append(f"this version of {package} has no {target}")

    def _patch(self, target: str, hook: Callable[..., Any]) -> None:
        module, _, path = target.partition(":")
        *classes, name = path.split(".")
        owner = functools.reduce(getattr, classes, import_module(module))
        original, is_inherited = inspect.getattr_static(owner, name), name not in vars(owner)
        function = original.fget if isinstance(original, property) else original

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return hook(function, *args, **kwargs)

        functools.update_wrapper(wrapper, function)  # type: ignore[arg-type]
        setattr(owner, name, property(wrapper) if isinstance(original, property) else wrapper)
        if is_inherited:
            self.callback(delattr, owner, name)
        else:
            self.callback(setattr, owner, name, original)
