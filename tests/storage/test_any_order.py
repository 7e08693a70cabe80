"""Saves, moves, copies, mappings and chdir in any order, against a model of the disk."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import flyte_nb as fnb

resolver = fnb.RemoteFSPathResolver
PLACES = ["a", "b", "c", "d"]
NAMES = ["x.pb", "y.json"]
places = st.sampled_from(PLACES)
spellings = st.sampled_from([str, os.path.relpath])


class Disk(RuleBasedStateMachine):
    """Each save writes a new number, both as a value and into a file that it refers to."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.numbers = itertools.count()
        self.held = {}  # by place and name: the number that is physically there
        self.mapped = {}
        self.fresh = set()  # what was saved after its place was last mapped
        (self.root / "desk").mkdir()
        resolver.clear()

    def teardown(self):
        os.chdir(self.root.parent)

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    @rule(place=places, name=st.sampled_from(NAMES), spell=spellings)
    def save(self, place, name, spell):
        number, note = next(self.numbers), self.root / "desk/note.txt"
        note.write_text(str(number))
        before, file = self.files(), self.root / place / name
        fnb.save(spell(file), {"number": number, "note": fnb.File(note)}, copy_data=True)
        after = self.files()
        changed = {path for path in before if after.get(path) != before[path]} - {file}
        own_data = file.with_name(f"{file.stem}_data")
        assert all(path.is_relative_to(own_data) and path not in after for path in changed)
        assert all(path.is_relative_to(file.parent) for path in after.keys() - before.keys())
        self.held[place, name] = number
        self.fresh.add((place, name))

    @rule(old=places, new=places, keep=st.booleans(), tell=st.none() | spellings)
    def move(self, old, new, keep, tell):
        if not (self.root / old).exists() or (self.root / new).exists():
            return
        (shutil.copytree if keep else os.rename)(self.root / old, self.root / new)
        for name in [name for place, name in self.held if place == old]:
            self.held[new, name] = self.held[old, name] if keep else self.held.pop((old, name))
        self.fresh -= {(place, name) for place in (old, new) for name in NAMES}
        if tell:
            self.map(old, new, tell)
            for name in [name for place, name in self.held if place == new]:
                assert self.read(old, name, tell) == self.held[new, name]

    @rule(old=places, new=places, spell=spellings)
    def map(self, old, new, spell):
        resolver.add_prefix_mapping(spell(self.root / old), spell(self.root / new))
        if self.mapped.get(old) != new:
            self.fresh -= {(old, name) for name in NAMES}
        self.mapped[old] = new

    @rule(old=places, spell=spellings)
    def unmap(self, old, spell):
        resolver.remove_mapping(spell(self.root / old))
        self.mapped.pop(old, None)

    @rule(folder=st.sampled_from([".", "desk", ".."]))
    def chdir(self, folder):
        os.chdir(self.root / folder)

    def read(self, place, name, spell):
        literals = fnb.load(spell(self.root / place / name))
        assert Path(literals.value("note")).read_text() == str(literals.value("number"))
        return literals.value("number")

    def reachable(self, place):
        seen = []
        while place and place not in seen:
            seen.append(place)
            place = self.mapped.get(place)
        return seen

    @invariant()
    def every_read_gives_what_is_there_or_was_moved_from_there(self):
        before = self.files()
        for place, name in itertools.product(PLACES, NAMES):
            route = [place] if (place, name) in self.fresh else self.reachable(place)
            candidates = [self.held[at, name] for at in route if (at, name) in self.held]
            if not candidates:
                with pytest.raises(FileNotFoundError):
                    self.read(place, name, str)
                continue
            found = {self.read(place, name, spell) for spell in (str, os.path.relpath)}
            assert len(found) == 1
            assert found <= set(candidates)
        assert self.files() == before


TestDisk = Disk.TestCase
TestDisk.settings = settings(stateful_step_count=15)
