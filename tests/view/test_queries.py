import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import traitlets
from support.proxy import slow_proxy
from support.s3 import KEY, SECRET
from support.views import ask

import flyte_nb as fnb
from flyte_nb.storage import store

ROWS = 300_000
AWKWARD = 'a"; DROP TABLE t; --'


@dataclasses.dataclass
class Config:
    lr: float
    by_year: dict[int, str]
    table: pd.DataFrame


def first_column(explorer, **request):
    return [row[0] for row in ask(explorer, "rows", **request)["rows"]]


def where(column, operator, text=""):
    return [{"column": column, "operator": operator, "text": text}]


@pytest.fixture
def long():
    ids = np.arange(ROWS)
    frame = pd.DataFrame({"id": ids, "down": ROWS - ids, AWKWARD: np.where(ids % 3, "x", "it's")})
    return fnb.explore(frame)


def test_a_single_dataset_opens_on_its_first_page():
    explorer = fnb.explore(fnb.save("outputs.pb", {"o0": pd.DataFrame({"n": [7]})}))
    assert explorer.selected == "o0"
    assert explorer._opening["detail"]["page"]["rows"] == [["7"]]


def test_any_page_can_be_read(long):
    assert first_column(long, offset=131_071)[:2] == ["131071", "131072"]
    assert first_column(long, offset=ROWS - 1) == [str(ROWS - 1)]
    assert first_column(long, offset=ROWS) == []


def test_sorting_and_filtering_cover_all_rows(long):
    assert first_column(long, sort={"column": "down"})[:2] == ["299999", "299998"]
    assert first_column(long, sort={"column": "down"}, offset=200_000)[0] == "99999"
    reply = ask(
        long, "rows", sort={"column": "id", "descending": True}, filters=where(AWKWARD, "=", "it's")
    )
    assert (reply["total"], reply["numbers"][:2]) == (ROWS // 3, [299_997, 299_994])
    assert ask(long, "rows", filters=where(AWKWARD, "=", "x' OR '1'='1"))["total"] == 0


@pytest.mark.parametrize(
    ("column", "rule", "numbers"),
    [
        (pa.array([2**64 - 2, 2**64 - 1], pa.uint64()), ("=", str(2**64 - 1)), [1]),
        (pa.array([2**53, 2**53 + 1]), (">", str(2**53)), [1]),
        (pa.array([1, 2, 3]), ("<", "2.5"), [0, 1]),
        (
            pa.array([1, 2], pa.timestamp("ns", "Europe/Oslo")),
            ("=", "1970-01-01 01:00:00.000000002"),
            [1],
        ),
        (pa.array([0.1, float("nan"), None], pa.float32()), (">=", "0.1"), [0]),
        (pa.array([0.1, float("nan"), None]), ("=", "NaN"), [1]),
        (pa.array([0.1, float("nan"), None]), ("null", ""), [1, 2]),
        (pa.array(["", None, "50%"]), ("=", ""), [0]),
        (pa.array(["AB", None, "50%"]).dictionary_encode(), ("contains", "%"), [2]),
        (pa.array([True, False]), ("!=", "True"), [1]),
        (pa.array([0, 90], pa.duration("s")), (">", "00:01:00"), [1]),
        (pa.array([0, 1], pa.date32()), (">", "1970-01-01"), [1]),
        (pa.array([[1], [22]]), ("contains", "22"), [1]),
    ],
)
def test_filters_are_exact(column, rule, numbers):
    explorer = fnb.explore(pa.table({"c": column}))
    assert ask(explorer, "rows", filters=where("c", *rule))["numbers"] == numbers


@pytest.mark.parametrize("folder", ["parts", "part[s]*"])
def test_sorting_spans_parts_and_finds_nan(folder):
    Path(folder).mkdir()
    for part, values in enumerate([[2.0, None], [], [float("nan"), 1.0, 3.0]]):
        pq.write_table(pa.table({"x": pa.array(values, pa.float64())}), f"{folder}/{part}.parquet")
    explorer = fnb.explore(folder)
    assert ask(explorer, "rows", sort={"column": "x"})["numbers"] == [3, 0, 4, 1, 2]
    assert ask(explorer, "rows", filters=where("x", "=", "NaN"))["numbers"] == [2]


def test_a_bad_request_is_a_reply(long):
    assert (
        "no value of 'id'"
        in long._answer({"op": "rows", "filters": where("id", "=", "x")})["error"]
    )
    assert "did you mean 'down'" in long._answer({"op": "rows", "sort": {"column": "dwn"}})["error"]
    assert "no operator" in long._answer({"op": "rows", "filters": where("id", "; --")})["error"]
    assert "unknown request" in long._answer({"op": "eval"})["error"]


def test_summaries_count_every_row_or_say_that_they_sampled(long):
    assert ask(long, "summary", column=AWKWARD)["top"] == [("x", 200_000), ("it's", 100_000)]
    summary = ask(long, "summary", column="id")
    assert (sum(summary["bins"]), summary["range"]) == (ROWS, ["0", "299999"])
    assert "sampled" not in summary
    huge = fnb.explore(pa.table({"n": np.zeros(3_000_000, "int8")}))
    assert "of 3,000,000 rows" in ask(huge, "summary", column="n")["sampled"]


def test_a_further_page_from_s3_takes_at_most_one_request(bucket, s3_endpoint):
    with slow_proxy(s3_endpoint, 0) as proxy:
        options = {"endpoint_url": proxy.url, "key": KEY, "secret": SECRET}
        fnb.configure(raw_data_prefix=bucket, storage_options=options)
        frame = pd.DataFrame({"a": np.arange(ROWS), "b": np.arange(ROWS) / 3})
        explorer = fnb.explore(fnb.to_literal(frame))
        assert proxy.traffic().requests
        assert first_column(explorer, offset=200_000)[0] == "200000"
        assert len(proxy.traffic().requests) <= 1


def test_children_come_on_demand_and_search_reaches_the_end():
    explorer = fnb.explore({"xs": [f"v{n}" for n in range(120_000)]})
    (xs,) = explorer._opening["root"]["children"]
    assert (xs["count"], "children" in xs) == (120_000, False)
    assert (
        ask(explorer, "children", path="xs", offset=119_999)["children"][0]["path"] == "xs[119999]"
    )
    reply = ask(explorer, "search", text="V119998")
    while not reply["done"]:
        reply = ask(explorer, "search", text="V119998", resume=True)
    assert [match["path"] for match in reply["matches"]] == ["xs[119998]"]


def test_python_can_choose_and_read():
    frame = pd.DataFrame({"a": [1], "b": [2]})
    explorer = fnb.explore(fnb.save("in.pb", {"config": Config(0.5, {2030: "wet"}, frame)}))
    explorer.selected = "config.by_year[2030]"
    assert explorer.value() == "wet"
    explorer.selected, explorer.columns = "config.table", ["b"]
    pd.testing.assert_frame_equal(explorer.value(), frame[["b"]])
    with pytest.raises((fnb.UnknownNameError, traitlets.TraitError), match="did you mean 'lr'"):
        explorer.selected = "config.lrr"
    explorer.close()
    with pytest.raises(fnb.FlyteNbError, match="closed"):
        explorer.value()


@pytest.mark.parametrize("saved", [True, False])
def test_copied_code_runs(saved):
    name = 'it\'s\n"odd"'
    values = {
        name: pd.DataFrame({name: [1], "at": pd.to_datetime(["2030-01-01"]), "z": [0]}),
        "n": 5,
    }
    literals = fnb.save("it's.pb", values)
    explorer = fnb.explore(literals if saved else dict(literals))
    path = explorer._opening["root"]["children"][0]["path"]
    scope = {}
    exec(ask(explorer, "code", path=path, columns=[name, "at"])["code"], scope)
    exec(ask(explorer, "code", path="n")["code"], scope)
    pd.testing.assert_frame_equal(scope["df"], values[name][[name, "at"]])
    assert scope["value"] == 5


def test_paths_open_as_what_they_are():
    fnb.save("run/inputs.pb", {"n": 1})
    fnb.save("run/outputs.pb", {"o0": 2})
    Path("misc").mkdir()
    Path("misc/t.csv").write_text("a;b\n1;2\n")
    stored = fnb.to_literal(pd.DataFrame({"a": [1]})).scalar.structured_dataset.uri
    things = ["run", Path("run/inputs.pb"), "misc", "misc/t.csv", stored, "just text"]
    roots = [fnb.explore(thing)._opening["root"] for thing in things]
    assert [root["kind"] for root in roots] == ["map", "map", "dir", "dataset", "dataset", "value"]
    assert [child["name"] for child in roots[0]["children"]] == ["inputs", "outputs"]
    with pytest.raises(FileNotFoundError):
        fnb.explore("absent/outputs.pb")


def test_an_unnamed_bucket_is_read_only_on_request(bucket):
    store.write_bytes(f"{bucket}/a.txt", b"hello")
    literal = fnb.to_literal(fnb.File(f"{bucket}/a.txt"))
    explorer = fnb.explore(literal)
    assert explorer._opening["detail"]["node"]["needsFetch"]
    ask(explorer, "fetch")
    assert ask(explorer, "detail")["text"] == "hello"
    assert fnb.explore(literal, fetch=True)._opening["detail"]["text"] == "hello"


def test_the_resolver_map_exports_imports_and_explains():
    widget, resolver = fnb.ResolverMap(), fnb.RemoteFSPathResolver
    ask(widget, "add", source="flyte://data/a", target="s3://b/a", prefix=False)
    ask(widget, "add", source="s3://old", target="s3://new", prefix=True)
    exported = ask(widget, "export")["text"]
    resolver.clear()
    assert ask(widget, "import", text="\ufeff" + exported.replace("\n", "\r\n")) == {"count": 2}
    assert ask(widget, "try", uri="s3://old/x")["resolved"] == "s3://new/x"
    assert "trailing slash" in ask(widget, "try", uri="flyte://data/a/")["why"]
    assert "Flyte 1 server" in ask(widget, "try", uri="flyte://v1/p/d/run/n0/o")["why"]
    assert "error" in widget._answer(
        {"op": "import", "text": '{"flyte://c": "/c", "flyte://d": 1}'}
    )
    assert len(resolver.mappings()) == 2
    widget.close()


def test_ordered_categories_sort_and_filter_in_their_own_order():
    sizes = pd.Categorical(["M", None, "L", "S"], ["S", "M", "L", "XL"], ordered=True)
    explorer = fnb.explore(pd.DataFrame({"size": sizes}))
    assert first_column(explorer, sort={"column": "size"}) == ["S", "M", "L", None]
    descending = {"column": "size", "descending": True}
    assert first_column(explorer, sort=descending, filters=where("size", ">", "S")) == ["L", "M"]
    assert first_column(explorer, filters=where("size", "<", "XL")) == ["M", "L", "S"]


@pytest.mark.parametrize("frequency", ["M", "W", "Q"])
def test_a_period_is_filtered_as_it_is_shown(frequency):
    explorer = fnb.explore(pd.DataFrame({"p": pd.period_range("2030", periods=3, freq=frequency)}))
    shown = first_column(explorer)
    assert first_column(explorer, filters=where("p", ">=", shown[1])) == shown[1:]


def test_the_tree_shows_the_shape_of_a_table():
    explorer = fnb.explore(fnb.save("outputs.pb", {"t": pd.DataFrame({"n": [7]}), "n": 1}))
    assert explorer._opening["root"]["children"][0]["preview"].startswith("1 row × 1 column")
