"""What ``%flyte_config`` shows."""

from flyte_nb.errors import FlyteNbError, MissingDataError
from flyte_nb.storage import settings, store, uris
from flyte_nb.view.grids import Grid
from flyte_nb.view.reports import Report, Sheet
from flyte_nb.view.wording import counted, size_text


class SettingsReport(Report):
    def __init__(self) -> None:
        current = settings.current()
        self.raw_data_prefix = current.raw_data_prefix
        self.target = current.target
        self._option_names = sorted(current.storage_options)  # their values are secrets
        self._usage = _usage(self.raw_data_prefix)

    def _sheet(self) -> Sheet:
        rows: list[list[str | None]] = [
            ["raw_data_prefix", uris.redacted(self.raw_data_prefix)],
            ["target", self.target],
            ["storage_options", ", ".join(f"{name}=…" for name in self._option_names) or "none"],
            ["store size", self._usage],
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
