"""The magics that say where data goes and where it went."""

import os
from typing import Any

from IPython.core.magic import Magics, magics_class

from flyte_nb.displayable import Report
from flyte_nb.errors import FlyteNbError, MissingDataError, unknown_name
from flyte_nb.notebook.magics.base import Line, MalformedLine, Scope
from flyte_nb.notebook.magics.declaring import magic
from flyte_nb.storage import mappings, settings, store, uris
from flyte_nb.storage.resolver import RemoteFSPathResolver
from flyte_nb.view.rendering import Grid
from flyte_nb.view.reports import Sheet, sheet_of
from flyte_nb.wording import counted, size_text

SETTINGS = ("raw_data_prefix", "storage_options", "target")
RESOLVER_COMMANDS = ("add", "remove", "clear")


@magics_class
class PlaceMagics(Magics):
    @magic(flags=["prefix"], takes_paths=True)
    def flyte_resolver(self, line: Line, scope: Scope) -> Any:
        """Show the resolver map, or change it.

        Usage: %flyte_resolver [add URI PATH [--prefix] | remove URI | clear]

          --prefix  Map everything under URI too, as for a folder or bucket that has moved.

        Examples:
          %flyte_resolver add flyte://data/sales exports/sales.csv
          %flyte_resolver add s3://old-bucket/runs archive/runs --prefix
          %flyte_resolver
        """
        match line.words:
            case []:
                from flyte_nb.notebook.resolver_map import ResolverMap

                return ResolverMap()
            case ["add", uri, path]:
                source, target = scope.path(uri), scope.path(path)
                if typo := mappings.find_typo(os.fspath(source), os.fspath(target)):
                    raise MalformedLine(
                        f"{uri if typo.field == 'source' else path}: {typo.message}"
                    )
                mappings.add(source, target, is_prefix="prefix" in line.options)
            case ["remove", uri]:
                source = scope.path(uri)
                if not sum(mappings.remove(source, is_prefix=kind) for kind in (False, True)):
                    raise unknown_name("mapping of", source, RemoteFSPathResolver.mappings())
            case ["clear"]:
                RemoteFSPathResolver.clear()
            case [command, *_] if command.isalpha() and command not in RESOLVER_COMMANDS:
                raise unknown_name("command", command, RESOLVER_COMMANDS)
            case _:
                raise MalformedLine("add takes a URI and a path, and remove a URI")
        return None

    @magic()
    def flyte_config(self, line: Line, scope: Scope) -> Any:
        """Show the settings and the store's size, or change settings.

        Usage: %flyte_config [raw_data_prefix=PATH] [target=flyte|flytekit] [storage_options=DICT]

        Examples:
          %flyte_config target=flytekit raw_data_prefix=example/store
          %flyte_config
          %flyte_config target=None raw_data_prefix=None
        """
        changes: dict[str, Any] = {}
        for word in line.words:
            key, equals, text = word.partition("=")
            if key not in SETTINGS and (equals or not changes):
                raise unknown_name("setting", key, SETTINGS)
            if not (equals and text):
                raise MalformedLine(
                    "write each as key=VALUE, and put a value with spaces in quotes"
                )
            is_code = key == "storage_options" or text == "None"
            changes[key] = scope.evaluate(text) if is_code else scope.path(text)
        settings.configure(**changes)
        return None if changes else SettingsReport()


class SettingsReport(Report):
    def __init__(self) -> None:
        current = settings.current()
        self.raw_data_prefix = current.raw_data_prefix
        self.target = current.target
        self._option_names = sorted(current.storage_options)  # their values are secrets
        self._usage = _usage(self.raw_data_prefix)


@sheet_of.register
def _settings(report: SettingsReport) -> Sheet:
    rows: list[list[str | None]] = [
        ["raw_data_prefix", uris.redacted(report.raw_data_prefix)],
        ["target", report.target],
        ["storage_options", ", ".join(f"{name}=…" for name in report._option_names) or "none"],
        ["store size", report._usage],
    ]
    return Sheet("flyte_nb settings", [Grid(["setting", "value"], rows)], [])


def _usage(prefix: str) -> str:
    try:
        entries = store.list_tree(prefix)
    except MissingDataError:
        entries = []
    except FlyteNbError as error:
        return str(error)
    return f"{size_text(sum(entry.size for entry in entries))} in {counted(len(entries), 'file')}"
