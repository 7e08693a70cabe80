"""What the user has asked of a diff, and what it has to add to its changes."""

from dataclasses import dataclass, field

from flyte_nb.errors import unknown_name
from flyte_nb.paths import Steps, format_path


@dataclass
class Terms:
    key: list[str] = field(default_factory=list)
    tolerance: float = 0.0
    fetch: bool = False
    notes: list[str] = field(default_factory=list)
    _columns_seen: set[str] = field(default_factory=set)
    _key_was_used: bool = False

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def key_for(self, a: list[str], b: list[str], steps: Steps) -> list[str]:
        """Outputs hold several tables, and the key may belong to only one of them."""
        self._columns_seen.update(a, b)
        if set(self.key) <= set(a) & set(b):
            self._key_was_used = True
            return self.key
        self.note(f"{format_path(steps) or 'The table'} lacks the key; compared by position.")
        return []

    def check_key_was_found(self) -> None:
        if self.key and self._columns_seen and not self._key_was_used:
            missing = [name for name in self.key if name not in self._columns_seen]
            raise unknown_name("key column", (missing or self.key)[0], self._columns_seen)
