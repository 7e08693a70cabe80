"""Tables, documents, text, images, pages, folders and archives."""

import base64
import gzip
import io
import json
import os
import shutil
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.contents import REPORT, drawing, write_all
from support.views import MARKUP, ask, found_by, root_shown, run_copied, saved_size, text_shown

import flyte_nb as fnb
from flyte_nb.notebook.display import show
from flyte_nb.readers import byte_sources
from flyte_nb.storage import store
from flyte_nb.view.model import MIME_TYPE
from flyte_nb.view.previews import image as image_previews

FRAME = pd.DataFrame({"name": ["b", "a"], "n": [2, 1]})
TABLE_WRITERS = {
    "t.csv": lambda path: FRAME.to_csv(path, index=False),
    "T.CSV.GZ": lambda path: FRAME.to_csv(path, index=False, compression="gzip"),
    "t.tsv": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "t.parquet": FRAME.to_parquet,
    "nameless": FRAME.to_parquet,
    "t.feather": FRAME.to_feather,
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.jsonl.bz2": lambda path: FRAME.to_json(path, orient="records", lines=True),
}


def put(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return fnb.File(name)


def explored(value):
    return fnb.explore(fnb.save("outputs.pb", {"f": value}))


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_a_file_that_holds_a_table_is_a_grid(name):
    TABLE_WRITERS[name](name)
    assert root_shown(fnb.File(name))["table"]["rows"] == [["b", "2"], ["a", "1"]]
    explorer, query = explored(fnb.File(name)), {"path": "f", "sort": [{"column": "n"}]}
    assert ask(explorer, "rows", **query)["numbers"] == [1, 0]
    assert list(run_copied(explorer, "df", columns=["name"], **query).name) == ["a", "b"]


def test_a_table_in_xz_says_why_it_is_text():
    pd.DataFrame({"a": [7]}).to_csv("a.csv.xz", index=False)
    root = root_shown(fnb.File("a.csv.xz"))
    assert ("with xz" in root["notes"][0], root["text"]) == (True, "a\n7")


def test_the_stated_format_comes_before_the_name():
    literal = fnb.to_literal(put("data.txt", "a,b\n1,2\n"))
    assert "table" not in root_shown(literal)
    literal.scalar.blob.metadata.type.format = "csv"
    assert root_shown(literal)["table"]["rows"] == [["1", "2"]]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.json", '{"data": {"path": "/né", "list": [1, null]}}'.encode("utf-8-sig")),
        ("a.JSON", '{"data": {"path": "/né", "list": [1, null]}}'.encode("utf-16")),
        ("a.yml", "x: &b {path: /né}\r\ndata:\r\n  <<: *b\r\n  list: [1, ~]\r\n"),
    ],
)
def test_a_document_is_a_tree_that_can_be_searched(name, data):
    explorer = explored(put(name, data))
    assert "f.data.path" in found_by(explorer, "NÉ")
    explorer.selected = "f.data"
    assert (
        explorer.value()
        == run_copied(explorer, path="f.data")
        == {"path": "/né", "list": [1, None]}
    )


def test_json_is_known_without_its_name_and_a_log_is_not_taken_for_it():
    Path("00000").write_text('\n{ "rates": [0.1, 0.2] }')
    assert found_by(fnb.explore(fnb.File("00000")), "0.2") == ["rates[1]"]
    Path("00001").write_text("[2030-01-01] started")
    root = root_shown(fnb.File("00001"))
    assert (root["text"], root.get("notes")) == ("[2030-01-01] started", None)


def test_yaml_runs_nothing_and_cannot_swell():
    assert "'touch ran'" in text_shown(put("a.yaml", "!!python/object/apply:os.system [touch ran]"))
    assert not Path("ran").exists()
    merges = "".join(f"k{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}\n" for n in range(50))
    shown = text_shown(put("b.yaml", "k0: &k0 {a: 1}\n" + merges))
    assert "51 items" in shown or "too many keys" in shown  # by PyYAML's version


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json", '{"a": 1,\n oops}', "line 2 column 2"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.yaml", "a: [1\nb: 2", "not valid YAML"),
        ("a.png", "<svg onload='alert(1)'/>", "no image"),
        ("a.zip", "plain words", "not a whole zip"),
        ("a.parquet", "plain words", "Parquet"),
        ("a.pb", "plain words", "not a Flyte literal file"),
    ],
    ids=lambda part: part[:12],
)
def test_a_damaged_file_gives_the_reason_and_its_text(name, data, cause):
    root = root_shown(put(name, data))
    assert cause in root["notes"][0]
    assert root["text"].startswith(data[:7])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gzip"])
def test_a_log_shows_its_ends_and_the_rest_on_request(encoding):
    word = "日本語 café 🙂"
    text = "".join(f"{word} {n}\n" for n in range(30_000))
    data = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    file = put("train.log" + ".gz" * (encoding == "gzip"), data)
    lines = root_shown(file)["text"].splitlines()
    assert (lines[0], lines[8], lines[-1]) == (f"{word} 0", "⋮", f"{word} 29999")
    explorer = fnb.explore(file)
    detail, backwards = explorer._opening["detail"], False
    first, (start, end), last = detail["text"], detail["gap"], detail["ending"]
    while start < end:
        more = ask(
            explorer, "passage", start=start, end=end, backwards=(backwards := not backwards)
        )
        if backwards:
            last, end = more["text"] + last, more["start"]
        else:
            first, start = first + more["text"], more["end"]
    assert first + last == text


@pytest.mark.parametrize("name", ["train.log", "stdout"])
@pytest.mark.parametrize(
    ("end", "shown"), [("█".encode()[:-1], "�"), (b"5\xa2", "5�"), (b"\0", "")]
)
def test_one_bad_byte_leaves_the_rest_of_a_log_text(name, end, shown):
    text = root_shown(put(name, "Größe █\n".encode() + end))["text"]
    assert text.startswith(f"Größe █\n{shown}")


def test_other_bytes_show_in_hex_and_an_empty_file_shows():
    assert fnb.explore(put("a.bin", b"\0\1\xfe"))._opening["detail"]["text"] == "00 01 fe"
    assert root_shown(put("empty", b""))["preview"] == "empty, 0 B"


def test_a_large_image_has_a_small_thumbnail():
    noise = np.random.default_rng(0).integers(256, size=(1200, 1500, 3), dtype="u1")
    Image.fromarray(noise).save("noise", "PNG", compress_level=0)
    assert root_shown(fnb.File("noise"))["preview"] == "noise, PNG 1,500 × 1,200 RGB, 5.4 MB"
    bundle = show(fnb.to_literal([fnb.File("noise")] * 3))
    assert bundle["text/html"].count('<img src="data:image/webp') == 3
    assert saved_size(bundle) < 50_000


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.jpg", "CMYK"),
        ("a.gif", "P"),
        ("a.png", "LA"),
        ("a.png", "I;16"),
        ("a.tiff", "F"),
        ("a.bmp", "1"),
    ],
)
def test_images_of_every_mode(name, mode):
    drawing(1).convert("L").convert(mode).save(name)
    assert root_shown(fnb.File(name))["pictures"][0]["uri"]


def test_what_unpacks_to_too_much_is_refused(monkeypatch):
    Image.new("1", (8000, 8000)).save("vast.png")
    root = root_shown(fnb.File("vast.png"))
    assert ("8,000 × 8,000" in root["preview"], "pictures" in root) == (True, False)
    assert "up to 25,000,000 pixels" in root["notes"][0]
    monkeypatch.setattr(byte_sources, "UNPACKED_BYTES", 2**20)
    detail = fnb.explore(put("a.log.gz", gzip.compress(b"line\n" * 2**20)))._opening["detail"]
    assert detail["text"].startswith("line\n")
    assert "end is not shown" in detail["node"]["notes"][0]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_member_of_a_zip_is_unpacked_a_little_at_a_time(method, monkeypatch):
    monkeypatch.setattr(byte_sources, "_KEPT_BYTES", 2**16)
    with zipfile.ZipFile("logs.zip", "w", method) as archive:
        archive.writestr("a.txt", b"first\n" + b"\n" * 24 * 2**20 + b"last")
    explorer = explored(fnb.File("logs.zip"))
    tracemalloc.start()
    detail = ask(explorer, "detail", path='f["a.txt"]')
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (detail["text"][:5], detail["ending"][-4:]) == ("first", "last")
    assert peak < (20 if method == zipfile.ZIP_LZMA else 8) * 2**20  # which has a dictionary


@pytest.mark.parametrize(
    ("name", "start", "repeated", "cause"),
    [
        ("a.json.gz", b"[", b"{},", "JSON of up to 2.0 MB"),
        ("a.csv.gz", b"a,b\n", b"0,\n", "so small a file"),
        ("a.pkl.gz", b"\x80\4(", b"}", "too many parts"),
    ],
)
def test_a_small_file_is_not_unpacked_to_a_vast_value(name, start, repeated, cause):
    count = 200_000 if "pkl" in name else 3_000_000
    opening = explored(put(name, gzip.compress(start + repeated * count)))._opening
    assert cause in opening["detail"]["node"]["notes"][0]


@pytest.mark.parametrize(
    ("size", "cause"),
    [((1, 70_000), "a side of over"), ((70_000, 1), "a side of over"), ((600, 600), "so small")],
)
@pytest.mark.parametrize("as_icon", [False, True])
def test_a_small_image_that_would_take_much_memory_is_not_drawn(size, cause, as_icon, monkeypatch):
    monkeypatch.setattr(image_previews, "_ALWAYS_UNPACKED", 10**6)
    Image.new("RGB", size).save("a.png")
    data = Path("a.png").read_bytes()
    icon = struct.pack("<3H4B2H2I", 0, 1, 1, 16, 16, 0, 0, 1, 32, len(data), 22)
    root = root_shown(put("a.ico", icon + data) if as_icon else fnb.File("a.png"))
    assert (cause in root["notes"][0], "pictures" in root) == (True, False)


def test_a_thumbnail_is_whole_and_upright():
    photo, exif = Image.new("RGB", (3001, 1501), "blue"), Image.Exif()
    photo.paste("red", (0, 1000, 3001, 1501))
    exif[0x0112] = 6  # to be turned clockwise
    photo.save("a.png", exif=exif)
    uri = root_shown(fnb.File("a.png"))["pictures"][0]["uri"]
    small = Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGB")
    assert small.size == (160, 320)
    assert (small.getpixel((0, 319)), small.getpixel((159, 0))) == ((255, 0, 0), (0, 0, 255))


def test_a_page_is_only_words_outside_the_explorer():
    file = put("deck", REPORT + MARKUP)
    assert fnb.explore(file)._opening["detail"]["html"] == REPORT + MARKUP
    assert "page 'Evaluation'" in root_shown(file)["preview"]
    assert root_shown(file)["text"] == "Evaluation Scripts have not run. model error forest 0.41"


@pytest.fixture
def tree():
    for number in range(30):
        Path("tree/deep/er").mkdir(parents=True, exist_ok=True)
        drawing(number % 9, (16, 12)).save(f"tree/p{number}.png")
    put("tree/p3.png", "damaged")
    put("tree/deep/er/needle.json", '{"a": {"b": 7}}')
    return "tree"


@pytest.mark.parametrize("packing", [None, "zip", "gztar", "s3"])
def test_a_folder_opens_by_levels_with_a_gallery_and_a_search(tree, packing, request):
    if packing == "s3":
        fnb.configure(raw_data_prefix=request.getfixturevalue("bucket"))
    is_folder = packing in (None, "s3")
    value = fnb.to_literal(
        fnb.Dir(tree) if is_folder else fnb.File(shutil.make_archive("a", packing, tree))
    )
    root = root_shown(value)
    assert [p["label"][:6] for p in root["pictures"]] == [f"p{n}.png" for n in range(8)]
    assert [bool(p["uri"]) for p in root["pictures"]].count(False) == 1
    explorer = explored(value)
    assert ask(explorer, "gallery", path="f", offset=24)["steps"][-1] == "f['p29.png']"
    path = "f.deep.er['needle.json']"
    assert found_by(explorer, "NEEDLE") == [path]
    assert ask(explorer, "children", path="f.deep.er")["children"][0]["preview"].endswith("15 B")
    explorer.selected = f"{path}.a.b"
    assert explorer.value() == 7
    if is_folder:
        assert run_copied(explorer, path=f"{path}.a.b") == 7


def test_links_that_loop_or_dangle_do_no_harm(tree):
    os.symlink("..", "tree/deep/up")
    os.symlink("absent", "tree/gone")
    explorer = fnb.explore(fnb.Dir(tree))
    assert found_by(explorer, "needle") == ["deep.er['needle.json']"]
    assert "does not exist" in text_shown(fnb.Dir(tree))


def test_a_literal_file_in_a_folder_shows_its_values():
    fnb.save("folder/old/outputs.pb", {"o0": {"rate": 0.5, "name": "x"}})
    explorer, path = explored(fnb.Dir("folder")), "f.old['outputs.pb'].o0.rate"
    assert ask(explorer, "detail", path=path)["text"] == "0.5"
    assert run_copied(explorer, path=path) == 0.5


def test_a_long_listing_on_s3_is_cut_and_says_so(bucket, s3, monkeypatch):
    monkeypatch.setattr(store, "_FIRST_NAMES", 5)
    fnb.configure(raw_data_prefix=bucket)
    s3.pipe({f"{bucket}/many/{n}": b"" for n in range(8)})
    assert root_shown(fnb.Dir(f"{bucket}/many"))["preview"] == "many, at least 5 files"
    assert fnb.explore(fnb.Dir(f"{bucket}/many"))._opening["root"]["count"] == 8


def test_names_in_an_archive_are_only_names():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("../../escaped.txt", "out")
        archive.writestr(MARKUP, "markup")
    bundle = show(fnb.File("a.zip"))
    assert ("escaped.txt" in bundle["text/plain"], "<img" in bundle["text/html"]) == (True, False)
    assert os.listdir() == ["a.zip"]


def test_every_kind_at_once_stays_small():
    values = write_all(Path("files"))
    for names in (list(values), ["array", "image", "folder", "loss", "checkpoint", "log"]):
        bundle = show(fnb.save("outputs.pb", {name: values[name] for name in names}))
        assert saved_size(bundle) < 50_000
        assert [child["name"] for child in bundle[MIME_TYPE]["root"]["children"]] == names
        assert "data:image/webp" in json.dumps(bundle)
