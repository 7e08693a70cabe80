import codecs
import dataclasses
import datetime as dt
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.sdks import through_bytes

import flyte_nb as fnb
from flyte_nb.conversion.codecs.libraries.iterators import JSON_ITERATOR
from flyte_nb.storage import transfer


@pytest.fixture(autouse=True)
def _for_flytekit():
    fnb.configure(target="flytekit")


@dataclasses.dataclass
class Event:
    day: dt.date


def lines_in(data, python_type=JSON_ITERATOR):
    Path("events.jsonl").write_bytes(data)
    return list(fnb.from_literal(fnb.to_literal(Path("events.jsonl")), python_type))


@pytest.mark.parametrize("items", [[], [{"a": [None, 2**70]}, "é\n\u2028\ud800", 1.0, 1, True]])
def test_json_items_are_kept(items):
    assert repr(list(through_bytes(iter(items), JSON_ITERATOR))) == repr(items)


def test_the_first_item_of_an_untyped_iterator_decides_its_form():
    assert fnb.to_literal(n for n in range(3)).scalar.blob.metadata.type.format == "jsonl"
    events = [Event(dt.date(2030, 1, 2))]
    literal = fnb.to_literal(iter(events))
    assert list(fnb.from_literal(literal, Iterator[Event])) == events
    assert fnb.from_literal(literal, list[Event]) == events


def test_flyte_gets_a_pickle_even_of_a_generator():
    fnb.configure(target="flyte")
    with pytest.warns(fnb.PickleFallbackWarning, match="flyte has no type for Iterator"):
        assert list(through_bytes((n for n in range(3)), Iterator[int])) == [0, 1, 2]


def test_an_item_that_json_changes_or_lacks_is_named():
    with pytest.warns(fnb.LossyConversionWarning, match=r"value\[1\]: JSON has only"):
        fnb.to_literal(iter([[1], (2,), {3: 4}]), JSON_ITERATOR)
    for item in (None, {1}):
        with pytest.raises(fnb.TypeTransformerFailedError, match=r"value\[1\]: expected JSON"):
            fnb.to_literal(iter([1, item]), JSON_ITERATOR)
    with pytest.raises(fnb.TypeTransformerFailedError, match=r"iter\(\) makes one"):
        fnb.to_literal([1], JSON_ITERATOR)


def test_a_generators_own_failure_leaves_no_file():
    def failing():
        yield 1
        raise KeyError("lost")

    with pytest.raises(fnb.TypeTransformerFailedError, match="lost"):
        fnb.to_literal(failing(), JSON_ITERATOR)
    assert not list(Path("flyte_data").glob("*/*"))


def test_lines_read_as_editors_save_them():
    data = codecs.BOM_UTF8 + b'{"day": "2030-01-02"}  \r\n\r\n{"day": "2030-01-03"}'
    assert lines_in(data) == [{"day": "2030-01-02"}, {"day": "2030-01-03"}]
    assert lines_in(data, Iterator[Event])[1] == Event(dt.date(2030, 1, 3))


@pytest.mark.parametrize("data", [b'1\n{"a":\n', b'1\n"\xe9"\n', b"1\n" + b"[" * 100_000])
def test_a_bad_line_is_named(data):
    with pytest.raises(fnb.UnreadableDataError, match=r"line 2 of .*events\.jsonl is not JSON"):
        lines_in(data)


def test_lines_stream_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(transfer, "_CHUNK_BYTES", 2**16)
    list(through_bytes(iter([1]), JSON_ITERATOR))  # its imports do not count
    tracemalloc.start()
    try:
        items = through_bytes(("x" * 10_000 for _ in range(2000)), JSON_ITERATOR)
        total = sum(map(len, items))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < total / 10 == 2_000_000
