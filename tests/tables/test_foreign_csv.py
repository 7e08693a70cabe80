"""CSV as people save it gives the clean file's result, or a message whose advice does."""

import ast
import datetime as dt
import gzip
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import flyte_nb as fnb
from flyte_nb.tables import formats

CLEAN = "shop,zip,amount\nTromsø,0150,1.5\nOslo,0007,20.25\nBodø,8006,3\n"
SEMICOLONS = CLEAN.replace(",", ";")
EXPECTED = {
    "shop": ["Tromsø", "Oslo", "Bodø"],
    "zip": ["0150", "0007", "8006"],
    "amount": [1.5, 20.25, 3.0],
}
READ_AS_THEY_ARE = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line break": CLEAN.rstrip(),
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "blank rows first": "\n\n" + CLEAN,
    "line of spaces": CLEAN.replace("\nOslo", "\n   \nOslo"),
    "line of tabs": CLEAN.replace("\nOslo", "\n\t\nOslo"),
    "last line of spaces": SEMICOLONS + "  \n",
    "mixed line endings": CLEAN.replace("\n", "\r\n", 2),
    "old Mac line endings": CLEAN.replace("\n", "\r"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "title": "Sales in March\n" + CLEAN,
    "title and a blank row": "Sales in March\n\n" + SEMICOLONS,
    "a space after each comma": CLEAN.replace(",", ", "),
    "spaces around semicolons": CLEAN.replace(",", " ; "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
}
NEED_AN_OPTION = {
    "padded title": (("Sales in March,,\n" + CLEAN).encode(), "title"),
    "padded title and blank": (("Sales;;\n;;\n" + SEMICOLONS).encode(), "title"),
    "title and footer": (f"Sales\n{SEMICOLONS}Printed today\n".encode(), "footer"),
    "decimal commas": (SEMICOLONS.replace(".", ",").encode(), "'1,5'"),
    "UTF-16 with CRLF": (CLEAN.replace("\n", "\r\n").encode("utf-16"), "not UTF-8"),
    "Latin-1": (CLEAN.encode("latin-1"), "not UTF-8"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8"),
}


def read(content, name="sales.csv", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fnb.DataFrame(uri=name, read_options=options).open(pa.Table).all_sync().to_pydict()


def advice_in(error):
    return [ast.literal_eval(text) for text in re.findall(r"=(\{.*?\})(?= or|$)", str(error))]


@pytest.mark.parametrize("name", READ_AS_THEY_ARE)
def test_a_common_form_needs_no_option(name):
    assert read(READ_AS_THEY_ARE[name]) == EXPECTED


@pytest.mark.parametrize("name", NEED_AN_OPTION)
def test_the_suggested_option_gives_the_clean_result(name):
    content, cause = NEED_AN_OPTION[name]
    with pytest.raises(fnb.UnreadableDataError, match=cause) as caught:
        read(content)
    assert read(content, **advice_in(caught.value)["UTF-16" in name]) == EXPECTED


@pytest.mark.parametrize("cells", [("1.234,5", "2,25"), ("1,234.5", "2.25")])
def test_the_suggested_option_reads_grouped_digits(cells):
    content = "n;amount\n1;{}\n2;{}\n".format(*cells)
    with pytest.raises(fnb.UnreadableDataError, match="column 'amount'") as caught:
        read(content)
    assert read(content, **advice_in(caught.value)[0])["amount"] == [1234.5, 2.25]


def test_a_lone_column_may_hold_separators():
    assert read('note\n"a, b"\nc; d\ne\n') == {"note": ["a, b", "c; d", "e"]}


@pytest.mark.parametrize("cells", [["a", "b", "c; d"], ["1,5", "2,5"], ["a;b", "c;d", "e;f"]])
def test_a_lone_column_is_not_taken_for_a_title(cells):
    content = "\n".join(["note", *cells])
    with pytest.raises(fnb.UnreadableDataError, match="lone column") as caught:
        read(content)
    assert read(content, **advice_in(caught.value)[1], all_varchar=True) == {"note": cells}


def test_leaving_out_uneven_rows_keeps_every_even_one():
    content = "n,code\n1,1\n2,2\nsubtotal\n3,3\n4,x\n"
    with pytest.raises(fnb.UnreadableDataError) as caught:
        read(content)
    assert read(content, **advice_in(caught.value)[0])["code"] == ["1", "2", "3", "x"]


@pytest.mark.parametrize("name", ["SALES.CSV", "sales.Tsv", "sales[1]*.csv", "run=3/sales.csv"])
def test_the_name_does_not_matter(name):
    assert read(CLEAN, name) == EXPECTED


def test_gzip():
    assert read(gzip.compress(CLEAN.encode()), "sales.csv.gz") == EXPECTED
    with pytest.raises(fnb.UnreadableDataError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-12], "sales.csv.gz")


def test_nothing_is_guessed_that_could_be_wrong():
    found = read("sex,day,tag,ok,phone\nF,01/02/2030,#1,true,+4712\nF,03/04/2030,'b',False,+4713\n")
    assert found == {
        "sex": ["F", "F"],
        "day": ["01/02/2030", "03/04/2030"],
        "tag": ["#1", "'b'"],
        "ok": [True, False],
        "phone": ["+4712", "+4713"],
    }


def test_dates_are_parsed_when_their_format_is_given():
    assert read("day,n\n01/02/2030,1\n", dateformat="%d/%m/%Y")["day"] == [dt.date(2030, 2, 1)]


def test_long_ids_are_not_rounded():
    assert read(f"id,n\n{10**19 + 1},1\n")["id"] == [10**19 + 1]


def test_a_late_code_makes_the_whole_column_text():
    assert read("zip,n\n" + "5003,1\n" * 30_000 + "0150,1\n")["zip"][-2:] == ["5003", "0150"]


def test_a_header_alone_is_a_table_without_rows():
    assert read("a,b\n") == {"a": [], "b": []}


@pytest.mark.parametrize(
    "content", ["", CLEAN + "Vardø,99", CLEAN + '"Vard', CLEAN + "a,b,c,d\n", "a,b\n1,2,3\n4,5,6\n"]
)
def test_a_damaged_file_is_refused(content):
    with pytest.raises(fnb.UnreadableDataError, match=r"sales\.csv"):
        read(content)


def test_a_misspelt_option_suggests_the_right_one():
    with pytest.raises(ValueError, match="did you mean 'encoding'"):
        read(CLEAN, encodng="latin-1")


def test_a_local_file_is_stored_clean_and_remembers_its_dialect():
    Path("sales.csv").write_text("Sales\n" + SEMICOLONS.replace(".", ","))
    literal = fnb.to_literal(fnb.DataFrame(uri="sales.csv", read_options={"decimal": ","}))
    uri = literal.scalar.structured_dataset.uri
    assert fnb.from_literal(literal).to_dict("list") == EXPECTED
    assert pd.read_csv(f"{uri}/data.csv").amount.tolist() == EXPECTED["amount"]
    (note,) = formats.open_table(uri).facts([]).notes
    assert all(word in note for word in ("sales.csv", "semicolon", "mark ','", "on line 2"))


def test_a_local_folder_is_stored_with_its_options():
    for name in ("parts/1.csv", "parts/2.csv"):
        read(CLEAN.encode("latin-1"), name, encoding="latin-1")
    literal = fnb.to_literal(fnb.DataFrame(uri="parts", read_options={"encoding": "latin-1"}))
    assert fnb.from_literal(literal).shop.tolist() == EXPECTED["shop"] * 2


def test_the_options_of_a_remote_file_travel_in_the_literal(bucket, s3):
    s3.pipe(f"{bucket}/sales.csv", CLEAN.encode("latin-1"))
    wrapper = fnb.DataFrame(uri=f"{bucket}/sales.csv", read_options={"encoding": "latin-1"})
    literal = fnb.to_literal(wrapper)
    assert fnb.from_literal(literal).to_dict("list") == EXPECTED
    assert fnb.to_literal(fnb.from_literal(literal, fnb.DataFrame)) == literal


def test_hive_folders_become_columns(bucket, s3):
    s3.pipe({f"{bucket}/out/zip={code}/part.csv": b"n,m\n1,2\n" for code in ("0150", "5003")})
    found = fnb.DataFrame(uri=f"{bucket}/out").open(pa.Table).all_sync()
    assert found.to_pydict() == {"n": [1, 1], "m": [2, 2], "zip": ["0150", "5003"]}


def test_an_sdk_folder_with_both_members_is_read_once(scores):
    Path("out").mkdir()
    for member in ("data.csv", ".csv"):
        scores.to_csv(f"out/{member}", index=False)
    pd.testing.assert_frame_equal(fnb.DataFrame(uri="out").open(pd.DataFrame).all_sync(), scores)


def test_spaces_are_dropped_only_if_the_header_has_them_too():
    assert read('n, town\n1, "Oslo, NO"\n 3,\n') == {"n": [1, 3], "town": ["Oslo, NO", None]}
    assert read("n,town\n1, Oslo\n")["town"] == [" Oslo"]
    assert read("n, town\n1, Oslo\n", delim=",")["town"] == [" Oslo"]


def test_a_very_long_cell():
    assert read(f"n,text\n1,{'x' * 300_000}\n2,y\n")["text"] == ["x" * 300_000, "y"]


@pytest.mark.parametrize(("name", "pack"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_what_excel_saves_on_windows(name, pack):
    content = pack("item,price\r\nIt\u2019s,5 €\r\n".encode("cp1252"))
    with pytest.raises(fnb.UnreadableDataError, match="not UTF-8") as caught:
        read(content, name)
    assert read(content, name, **advice_in(caught.value)[0]) == {
        "item": ["It\u2019s"],
        "price": ["5 €"],
    }
    with pytest.raises(fnb.UnreadableDataError, match="it is not ascii"):
        read(content, name, encoding="ascii")
    with pytest.raises(fnb.InvalidArgumentError, match="no encoding"):
        read(content, name, encoding="ansi-ish")


@pytest.mark.parametrize(
    "cells", [["Main St, Oslo, NO", "High St, Bergen, NO"], ["a, 1, 2", "b, 3, 4"]]
)
def test_commas_in_semicolon_separated_cells_do_not_turn_the_header_into_a_title(cells):
    content = "name;address\nAda;{}\nBo;{}\n".format(*cells)
    assert read(content) == {"name": ["Ada", "Bo"], "address": cells}


def test_a_series_that_pandas_saved_with_its_index():
    assert read(pd.Series([5, 7], name="kg").to_csv()) == {"column0": [0, 1], "kg": [5, 7]}


def test_an_empty_column_stays_whatever_its_name():
    assert read("id,column1,column2\n1,,x\n") == {"id": [1], "column1": [None], "column2": ["x"]}


def test_a_row_of_nulls_is_kept_and_told():
    with pytest.warns(fnb.LossyConversionWarning, match="1 empty row is read as nulls"):
        assert read("a,b\n1,1\n,\n3,3\n")["a"] == [1, None, 3]
    assert read("a,b\n1,1\n,\n3,3\n", skip_empty_rows=True)["a"] == [1, 3]


def test_5000_columns():
    assert len(read(pd.DataFrame(1, range(2), range(5000)).to_csv(index=False))) == 5000


@pytest.mark.parametrize(
    ("content", "remedy", "cell"),
    [('n,note\n1,"a \\"b\\" c"\n', 1, 'a "b" c'), ('n\tnote\n1\t"a\n2\tb\n', 2, '"a')],
    ids=["as Spark escapes quotes", "tabs without quoting"],
)
def test_the_suggested_option_reads_other_quoting(content, remedy, cell):
    with pytest.raises(fnb.UnreadableDataError, match="quotes") as caught:
        read(content)
    assert read(content, **advice_in(caught.value)[remedy])["note"][0] == cell


@pytest.mark.parametrize(
    "cells",
    [
        ["0x1F", "0x2A"],
        ["0b11", "5"],
        ["0x1F", "1.5"],
        ["1e400", "2"],
        ["1" * 39, "2"],
        [str(2**53 + 1), "0.5"],
        ["007", "NA"],
        ["NO", "NA"],
        ["NA", "null"],
    ],
)
def test_what_no_number_holds_stays_text(cells):
    assert read("n;c\n1;{}\n2;{}\n".format(*cells))["c"] == cells


@pytest.mark.parametrize("word", ["NA", "#N/A", "null", "NULL", "n/a", " "])
def test_a_word_for_no_value_is_null_among_numbers(word):
    found = read(f"n,x,ok,id\n9,9.5,true,{2**63 - 1}\n{word},{word},{word},{word}\n")
    assert found == {"n": [9, None], "x": [9.5, None], "ok": [True, None], "id": [2**63 - 1, None]}
    assert read(f"n;x\n1;1.234,5\n2;{word}\n", decimal=",", thousands=".")["x"] == [1234.5, None]


def test_options_win_over_what_the_cells_suggest():
    content = "Code,n,m\n12E3,NA,1\n5,2,-\n"
    assert read(content, types={"code": "VARCHAR"})["Code"] == ["12E3", "5"]
    assert read(content, types={"code": "VARCHAR"})["n"] == [None, 2]
    assert read(content, nullstr="-") == {"Code": [12e3, 5], "n": ["NA", "2"], "m": [1, None]}


def test_large_floats_are_floats_however_they_are_spelled():
    assert read("n,x\n1,123456789012345680000\n2,1e300\n")["x"] == [1.2345678901234568e20, 1e300]


@pytest.mark.parametrize("late", ["0x1F", '"1\n2"', "007"])
def test_one_late_cell_leaves_a_column_as_text(late):
    Path("late.csv").write_text("k,n\n" + "a,1\n" * 5000 + f"a,{late}\n")
    column = fnb.DataFrame(uri="late.csv").open(pa.Table).all_sync()["n"]
    assert column[-2:].to_pylist() == ["1", late.strip('"')]
