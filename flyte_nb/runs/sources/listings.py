"""Every file under a remote folder."""

from flyte_nb.storage.store import Stat, list_files

__all__ = ["Stamp", "list_files"]

Stamp = Stat
