"""The path logic under Windows' rules, through `ntpath`."""

import ast
import ntpath
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.storage import access, uris
from flyte_nb.tree import data_folders

SPELLINGS = [
    r"C:\my runs\a0\inputs.pb",
    "C:/my runs/a0/inputs.pb",
    "C://my runs/a0/inputs.pb",
    r"C:\my runs\a1\..\a0/inputs.pb",
    "file:///C:/my%20runs/a0/inputs.pb",
    "file://localhost/C:/my runs/a0/inputs.pb",
    r"file://C:\my runs\a0\inputs.pb",
]


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(uris, "os", SimpleNamespace(path=ntpath, fspath=os.fspath))


@pytest.mark.parametrize("path", SPELLINGS)
def test_a_drive_is_no_protocol_and_every_spelling_is_one_place(windows, path):
    assert uris.is_local(path)
    assert not uris.is_relative(path)
    assert uris.absolute(path) == "C:/my runs/a0/inputs.pb"
    assert uris.name_of(path) == "inputs.pb"


@pytest.mark.parametrize("share", [r"\\nas\runs\a.pb", "file://nas/runs/a.pb"])
def test_a_network_share_keeps_its_server(windows, share):
    assert uris.absolute(share) == "//nas/runs/a.pb"


@pytest.mark.parametrize("path", SPELLINGS)
def test_no_backslash_or_drive_reaches_a_remote_key(windows, path):
    fnb.RemoteFSPathResolver.add_prefix_mapping(PureWindowsPath("C:/my runs"), "s3://bucket/runs")
    assert fnb.RemoteFSPathResolver.resolve_remote_path(path) == "s3://bucket/runs/a0/inputs.pb"


def test_the_data_folder_is_beside_the_file(windows):
    assert data_folders.data_folder_for(uris.absolute(r"C:\inputs.pb")) == "C:/inputs_data"


def test_the_viewer_stays_in_its_root(windows):
    policy = access.Allowlist([r"C:\served"], [])
    assert policy(r"C:\served\a\b.pb") is None
    assert all(map(policy, [r"C:\served\..\secret", r"D:\served\a", r"C:\served2\a"]))


def test_a_folder_saved_on_windows_reads_here():
    fnb.save("run/inputs.pb", {"t": pd.DataFrame({"n": [1]})}, copy_data=True)
    literal = fnb.load("run/inputs.pb")["t"]
    dataset = literal.scalar.structured_dataset
    dataset.uri = str(PureWindowsPath("C:/runs", Path(dataset.uri).relative_to(Path.cwd())))
    fnb.save("run/inputs.pb", {"t": literal})
    assert fnb.load("run/inputs.pb").value("t").n.tolist() == [1]


def test_a_file_uri_is_usable_as_a_path():
    Path("my notes.txt").write_text("tide")
    assert Path(fnb.File(Path("my notes.txt").absolute().as_uri())).read_text() == "tide"


def stream_a_line():
    with fnb.File("out").open("a") as stream:
        stream.write("line")


@pytest.mark.parametrize(
    "write",
    [
        lambda: fnb.save("out", {"n": 1}),
        stream_a_line,
        *(
            lambda name=name: fnb.from_literal(
                fnb.to_literal(fnb.DataFrame(pd.DataFrame({"n": [1]}), "out", file_format=name))
            )
            for name in ("parquet", "csv", "arrow", "jsonl")
        ),
    ],
)
@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs the list of open files")
def test_no_open_file_is_renamed_or_replaced(write, monkeypatch):
    replace, replaced = os.replace, []

    def as_on_windows(*paths):
        in_use = {str(link.resolve()) for link in Path("/proc/self/fd").iterdir()}
        assert in_use.isdisjoint(map(os.path.realpath, paths))
        replaced.append(replace(*paths))

    write()
    monkeypatch.setattr(os, "replace", as_on_windows)
    write()
    assert replaced


def test_no_module_that_windows_lacks_is_imported():
    lacking = {"curses", "fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "termios"}
    for source in Path(fnb.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [n.name for n in node.names]
                assert lacking.isdisjoint(names), source
