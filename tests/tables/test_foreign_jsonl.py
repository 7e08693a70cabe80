"""JSON lines as other tools write them."""

import gzip

import pyarrow as pa
import pytest
from support.tables import cells, read, save
from support.views import text_shown

import flyte_nb as fnb

CLEAN = '{"town": "Tromsø", "n": 1}\n{"n": 2, "town": "Oslo"}\n'
EXPECTED = {"town": ["Tromsø", "Oslo"], "n": [1, 2]}


def columns(content, name="t.jsonl", **options):
    return read(save(name, content), **options).to_pydict()


@pytest.mark.parametrize(
    "content",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.rstrip(), *(CLEAN.replace("\n", e) for e in ("\r\n", "\n \n"))],
    ids=["clean", "byte order mark", "no last line break", "CRLF", "blank lines"],
)
def test_a_common_form_needs_no_option(content):
    assert columns(content) == columns(gzip.compress(content.encode()), "t.ndjson.gz") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(encoding):
    with pytest.raises(fnb.UnreadableDataError, match=r"not UTF-8.*'encoding'"):
        columns(CLEAN.encode(encoding))
    assert columns(CLEAN.encode(encoding), encoding=encoding) == EXPECTED


def test_text_stays_text():
    at = "2030-01-01T00:00:00.123456789+05:30"
    found = columns(f'{{"at": "{at}", "zip": "007", "in": {{"DATE": ["10:00:00"]}}}}')
    assert found == {"at": [at], "zip": ["007"], "in": [{"DATE": ["10:00:00"]}]}


def test_integers_of_both_signs_are_integers_if_they_fit():
    rows = f'{{"n": 1, "in": {{"l": [1, -1]}}, "id": {2**64 - 1}}}\n{{"n": -1, "id": -1}}'
    table = read(save("t.jsonl", rows))
    assert table.schema.types[:2] == [pa.int64(), pa.struct({"l": pa.list_(pa.int64())})]
    assert table["id"].to_pylist() == [2**64 - 1, -1]


def test_a_late_key_is_a_column():
    assert columns('{"n": 1}\n' * 30_000 + '{"late": 2}')["late"][-2:] == [None, 2]


def test_objects_with_keys_of_their_own_are_not_given_every_key():
    found = columns("".join(f'{{"seen": {{"user{n}": "2030-01-01"}}}}\n' for n in range(300)))
    assert found["seen"][7] == [("user7", "2030-01-01")]


def test_values_of_several_kinds_are_json_and_the_view_says_so():
    assert columns('{"n": 1}\n{"n": "1"}') == {"n": ["1", '"1"']}
    assert "JSON text in 'n'" in text_shown(fnb.DataFrame(uri="t.jsonl"))


def test_an_empty_file_has_no_columns():
    assert columns("") == {}


def test_hive_folders_become_columns():
    save("t/year=2030/part-0.jsonl", CLEAN)
    assert read("t").to_pydict() == EXPECTED | {"year": [2030] * 2}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + '{"n": ', "Malformed JSON"),
        ('{"id": 1}\n{"ID": 2}', "only in case"),
        ('{"n": 1, "n": 2}', "duplicate key"),
    ],
)
def test_what_would_lose_values_is_refused(content, cause):
    with pytest.raises(fnb.UnreadableDataError, match=rf"t\.jsonl.*{cause}"):
        columns(content)


def test_an_empty_key_is_a_column():
    found = columns('{"in": {"": 1}, "say": "{\\"\\": ,", "": 0}\n{ "" : 1}')
    assert found == {"in": [[("", 1)], None], "say": ['{"": ,', None], "": [0, 1]}
    assert cells("t.jsonl", "", sort=[{"column": "", "descending": True}]) == ["1", "0"]


def test_long_integers_are_exact_at_any_depth():
    ids = [2**64 + 1, 2**64 + 2]
    found = columns("\n".join(f'{{"id": {n}, "in": {{"x": 1e30, "l": [{n}, null]}}}}' for n in ids))
    assert found == {"id": ids, "in": [{"x": 1e30, "l": [n, None]} for n in ids]}


@pytest.mark.parametrize("long", [2**53 + 1, 10**40 + 1])
def test_an_integer_that_a_float_would_round_makes_its_column_text(long):
    found = columns(f'{{"a": 0.5, "b": NaN}}\n{{"a": {long}, "b": -Infinity}}\n{{"a": null}}')
    assert (found["a"], str(found["b"])) == (["0.5", str(long), None], "[nan, -inf, None]")
    assert "JSON text in 'a'." in text_shown(fnb.DataFrame(uri="t.jsonl"))
