import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import modelspec
from modelspec.data import delimited, readers
from modelspec.data.settings import Settings
from modelspec.errors import DataError
from tests.data.reading import contents, plain, said

CLEAN = "g,x,y\nNone,1,2.5\nlow,2,-0.25\nlow,3,\nhigh,5,1234.5\n"
VALUES = {"g": ["None", "low", "low", "high"], "x": [1, 2, 3, 5], "y": [2.5, -0.25, None, 1234.5]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, monkeypatch):
    """Every case goes through both parsers."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "LARGE", 0)

    def read_file(content, name="d.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return readers.read(tmp_path / name, Settings(**options))

    return read_file


def column(read, *cells, **options):
    return read("k\tv\n" + "".join(f"r{k}\t{cell}\n" for k, cell in enumerate(cells)), **options)


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace("1234.5", ' "1,234.5"'),
    "aligned": "g     x      y\nNone  1    2.5\nlow   2  -0.25\nlow   3     NA\nhigh  5 1234.5\n",
    "empty rows": "\n" + CLEAN.replace("low,2", ",,\n\n  \nlow,2") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after data only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "sep line": "sep=;\n" + EUROPEAN,
    "minus sign": CLEAN.replace("-", "−"),
    **{word: CLEAN.replace("3,", f"3,{word}") for word in ["NA", "N/A", "NaN", ".", "#DIV/0!", " "]},
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_give_the_clean_table(read, form):
    table = read(SAME[form])
    assert (contents(table), said(table)) == (VALUES, "")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Trial 7\n\n" + CLEAN, "start in row 3"),
        ("Trial 7,,\n" + CLEAN, "start in row 2"),
        ("Results, by group, 2024\n" + EUROPEAN, "start in row 2"),
        ("Exported,2024-01-31\nRows,4\n\n" + CLEAN, "start in row 4"),
        ("Design,,Outcome\n" + CLEAN, "start in row 2"),
        (CLEAN + "\nSource: the registry,,\n", "footnotes"),
        (CLEAN + "Source: the registry\n", "footnotes"),
    ],
)
def test_what_surrounds_the_table_is_left_out_and_named(read, content, note):
    table = read(content)
    assert contents(table) == VALUES
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"g" "y"\n"1" "a b" 2.5\n"2" "say \\"c\\"" 3\n', {"X": [1, 2], "g": ["a b", 'say "c"'], "y": [2.5, 3]}),
        ('"y"\n"1" 2.5\n"2" 3\n', {"X": [1, 2], "y": [2.5, 3]}),
        (",y\n0,2.5\n1,3\n", {"X": [0, 1], "y": [2.5, 3]}),
        ("y\n2,5\n3,25\n4\n", {"y": [2.5, 3.25, 4]}),
        ("body mass\n2.5\n3\n", {"body mass": [2.5, 3]}),
        ("town\nNew York\nLos Angeles\n", {"town": ["New York", "Los Angeles"]}),
        ("item\nroom 1\nroom 2\n", {"item": ["room 1", "room 2"]}),
        ("Title\na,b\nu,v\nw,z\n", {"a": ["u", "w"], "b": ["v", "z"]}),
        ("Title\nland,2019,2020\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "2019": [1, 3], "2020": [2, 4]}),
        ("a,b\n1,\n2,\n3,\n", {"a": [1, 2, 3], "b": [None] * 3}),
        ("a,b\nu,\nv,w\nz,1\n", {"a": ["u", "v", "z"], "b": [None, "w", "1"]}),
        ('"a\nb",c\n"u,\nv",1\nw,2\n', {"a b": ["u,\nv", "w"], "c": [1, 2]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ('a,b\n1,2\n"\n"\n', {"a": [1], "b": [2]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_layouts(read, content, expected):
    assert contents(read(content)) == expected


def test_a_missing_header_is_pointed_out(read):
    assert "header=FALSE" in said(read("1,2.5\n2,3.5\n"))
    assert contents(read("1,2.5\n2,3.5\n", header=False)) == {"V1": [1, 2], "V2": [2.5, 3.5]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    content = "Größe,Stadt\n1,Zürich\n2,Genève\n3,Köln\n4,Besançon\n"
    assert contents(read(content.encode(encoding)))["Stadt"] == ["Zürich", "Genève", "Köln", "Besançon"]


def test_an_accent_far_down_is_not_garbled(read):
    assert plain(read("g,y\n" + "a long label,1\n" * 20_000 + "Zürich,2\n")["g"])[-1] == "Zürich"


def test_compressed(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("d.csv", CLEAN)
    assert contents(read(gzip.compress(CLEAN.encode()), "d.CSV.gz")) == VALUES
    assert contents(readers.load(tmp_path / "d.zip")) == VALUES


def test_numbers_are_the_nearest_floats(read):
    random = np.random.default_rng(1)
    values = (random.normal(size=500) * 10.0 ** random.integers(-300, 15, 500)).tolist()
    assert plain(column(read, *map(repr, values))["v"]) == values


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["true", "FALSE", "NA"], [True, False, None], ""),
        (["F", "F"], ["F", "F"], ""),
        (["None", "NA", "N/A", "null"], ["None", None, "N/A", "null"], ""),
        (["1_0", "2_0"], ["1_0", "2_0"], ""),
        (["12%", "7.5 %"], [12, 7.5], "% sign"),
        (["$1,200.50", "-$3"], [1200.5, -3], "$ sign"),
        (["9007199254740992", "9007199254740993"], ["9007199254740992", "9007199254740993"], "too long"),
        (["1", "2", "3+", "1", "2", "3+"], ["1", "2", "3+", "1", "2", "3+"], "'3+' among its numbers"),
        (["Male", "male ", "Fe male", "Female"], ["Male", "male", "Fe male", "Female"], "'male' / 'Male'"),
        (["e\u0301", "é"], ["é", "é"], ""),
        (["31/01/2024", "1/2/2024", ""], ["2024-01-31", "2024-02-01", None], ""),
        (["1/31/2024 2:30 PM", "2/1/2024 12:00 AM"], ["2024-01-31 14:30:00", "2024-02-01"], ""),
        (["31 Jan 2024", "February 1st, 2024", "02FEB2024"], ["2024-01-31", "2024-02-01", "2024-02-02"], ""),
        (["2024/1/31", "2024-02-01T10:00:00Z"], ["2024-01-31", "2024-02-01 10:00:00"], ""),
        (["2024-02-01T10:00:00-05:30"], ["2024-02-01 15:30:00"], "UTC"),
        (["31-Jan-24", "01-Feb-70"], ["2024-01-31", "1970-02-01"], "two-digit years"),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], ""),
    ],
)
def test_cells(read, cells, expected, note):
    table = column(read, *cells)
    assert plain(table["v"]) == expected
    assert note in said(table) if note else not said(table)


@pytest.mark.parametrize(
    ("cells", "cause", "options", "expected"),
    [
        (["1.5", "2.o", "3"], "'2.o' in row 3", {"na": ("2.o",)}, [1.5, None, 3]),
        (["1.5", "<1", "3"], "'<1' in row 3", {"text": ("v",)}, ["1.5", "<1", "3"]),
        (["1.5", "2,5", "3.5"], "'2,5' in row 3", {"omit": (3,)}, [1.5, 3.5]),
        (["1", "2²", "3"], "'2²' in row 3", {"omit": (3,)}, [1, 3]),
        (["1", "2%", "3%", "4%"], "'1' in row 2", {"omit": (2,)}, [2, 3, 4]),
        (["1,234", "12"], "decimals or thousands", {"decimal": "."}, [1234, 12]),
        (["1,234", "12"], "decimals or thousands", {"decimal": ","}, [1.234, 12]),
        (["01/02/2024"], "day and month", {"dates": "dmy"}, ["2024-02-01"]),
        (["01/02/2024"], "day and month", {"dates": "mdy"}, ["2024-01-02"]),
        (["2023-02-28", "2023-02-30", "2023-03-01"], "row 3", {"omit": (3,)}, ["2023-02-28", "2023-03-01"]),
        (["31/01/2024", "01/31/2024"], "row 3", {"omit": (3,)}, ["2024-01-31"]),
    ],
)
def test_a_doubtful_column_is_refused_when_used_and_an_option_settles_it(read, cells, cause, options, expected):
    table = column(read, *cells)
    assert plain(table["k"])[0] == "r0"
    with pytest.raises(DataError, match=cause):
        table["v"]
    assert plain(column(read, *cells, **options)["v"]) == expected


def test_a_point_among_semicolons_is_pointed_out(read):
    table = read("g;y\na;1.234\nb;12\n")
    assert plain(table["y"]) == [1.234, 12]
    assert 'decimal=","' in said(table)


def test_na_replaces_the_words_and_matches_numbers_by_value(read):
    assert contents(read("g,y\nNA,-99.0\nx,1\n", na=("-99", "x"))) == {"g": ["NA", None], "y": [None, 1]}


@pytest.mark.parametrize(
    ("content", "cause", "omit"),
    [
        (CLEAN + "Total,11,1236.75\n", "Row 6 .* totals", (6,)),
        (CLEAN + "\nMean,2.75,412.25\nSD,1.7,712.1\n", "Row 7 .* summaries", (7, 8)),
        (CLEAN.replace("low,3", "Subtotal,3,2.25\nlow,3"), "Row 4 .* totals", (4,)),
        (CLEAN.replace("y\n", "y\n,days,kg\n"), "[Rr]ow 2", (2,)),
        (CLEAN.replace("low,2", "low,7\nlow,2"), "Row 3 of the file has 2 cells", (3,)),
        (CLEAN.replace("low,2", "low,7,1,5\nlow,2"), "Row 3 of the file has 4 cells", (3,)),
    ],
)
def test_a_row_that_is_no_case_is_refused_until_it_is_omitted(read, content, cause, omit):
    table = read(content)
    with pytest.raises(DataError, match=cause):
        table["y"]
    assert contents(read(content, omit=omit)) == VALUES


def test_a_total_without_a_label_is_pointed_out(read):
    assert "row 6 of the file is the sum" in said(read("g,y\na,1\nb,2\na,4\nb,8\n,15\n"))


def test_a_level_called_total_is_a_level(read):
    assert plain(read("g,y\ntotal,1\npartial,2\npartial,4\ntotal,8\n")["y"]) == [1, 2, 4, 8]


def test_a_repeated_header_is_no_level(read):
    with pytest.raises(DataError, match="Row 6 of the file repeats the header"):
        read(CLEAN + CLEAN)["g"]


def test_a_repeated_name_spoils_only_its_columns(read):
    table = read("x,y,x\n1,2,3\n")
    assert plain(table["y"]) == [2]
    with pytest.raises(DataError, match="Columns 1 and 3"):
        table["x"]


@pytest.mark.parametrize("content", ['y,g\n1,"a\n2,b\n3,c\n', 'y,g\n1,"a\n2,b\n3,"c\n4,d\n'])
def test_an_open_quote_does_not_swallow_rows(read, content):
    with pytest.raises(DataError, match="quote in row 2"):
        read(content)


PIECES = [*'ab1,;\t" .-\n\n\r%é\0', "NA", "Total", "2.5", "1/2/2024", "x,y\n", "1,2\n", "1e999", "sep=;\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_any_text_gives_a_table_or_a_data_error(read, content):
    try:
        table = read(content, encoding="utf-8")
        assert all(len(each) == table.rows for each in table.values())
    except DataError as error:
        assert error.cause


def test_data_lists_a_damaged_column_and_a_spec_refuses_it():
    session = modelspec.Session()
    shown = session.run('data """\n  x;y;z\n  1;2,5;1\n  2;3;oops\n  4;7;3\n  """').to_dict()
    assert [row["kind"] for row in shown["tables"]["columns"]] == ["numeric", "numeric", "unreadable"]
    assert "'oops' in row 3" in shown["notes"][0]
    assert session.run("y ~ 1").to_dict()["tables"]["estimates"][0]["estimate"] == pytest.approx(12.5 / 3)
    with pytest.raises(DataError, match="'oops' in row 3"):
        session.run("z ~ 1")


def test_options_reach_the_reader_and_dates_are_days():
    spec = 'data """\nnote\nday;y\n01/02/2024;9\n02/02/2024;1\n04/02/2024;5\n06/02/2024;9,3\nx;x\n""", '
    spec += 'sep=";", decimal=",", skip=1, omit=7, dates=dmy\ny ~ day, where=day > "2024-02-01"'
    assert modelspec.run(spec).to_dict()["tables"]["estimates"][1]["estimate"] == pytest.approx(8.3 / 4)


def test_a_long_column_is_converted_in_pieces(tmp_path):
    groups = np.array(["b", "", "a", "c"])[np.arange(600_000) // 150_000]
    (tmp_path / "d.csv").write_text("g,y\n" + "".join(f"{g},{k % 7 or 'NA'}\n" for k, g in enumerate(groups.tolist())))
    table = readers.load(tmp_path / "d.csv")
    assert np.array_equal(np.array([*table["g"].levels, ""])[table["g"].codes], groups)
    assert np.array_equal(np.nan_to_num(table["y"].values), np.arange(600_000) % 7)


def test_a_small_file_imports_no_large_library(tmp_path):
    (tmp_path / "d.csv").write_text(CLEAN)
    code = "import sys; from modelspec.data.readers import load; dict(load(sys.argv[1])); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "d.csv"], capture_output=True, text=True, check=True)
    assert not {"pandas", "pyarrow"} & set(done.stdout.split())


def test_a_long_file_is_listed_by_its_first_rows_and_read_in_full_when_used(tmp_path, monkeypatch):
    monkeypatch.setattr("modelspec.data.delimited.LONG", 20)
    monkeypatch.setattr("modelspec.data.delimited._LISTED", 10)
    (path := tmp_path / "d.csv").write_text("y,x\n" + "".join(f"{k},{'oops' if k == 25 else k}\n" for k in range(30)))
    session = modelspec.Session()
    listed = session.run("data file", file=str(path))
    assert "30 rows" in str(listed) and "first 10 rows" in listed.notes[0]
    assert session.run("y ~ 1").n == 30
    with pytest.raises(modelspec.DataError, match="row 27"):
        session.run("y ~ x")


LONG = "y,x,g\n" + "1.5,2,a\n2.5,3,b\n" * 150  # longer than the rows that settle the dialect


@pytest.mark.parametrize(
    ("content", "last"),
    [
        (LONG + '4, "5", "a"\n', [4, 5, "a"]),
        (LONG + " , , \n", [2.5, 3, "b"]),
        (LONG + "\nSource: a survey, ,\n", [2.5, 3, "b"]),
        (LONG.replace("\n", ", \n"), [2.5, 3, "b"]),
        (LONG.replace(",", "\t") + '4\t5\t"5\\" disk"\n', [4, 5, '5" disk']),
        (LONG + '4,5,"a\r\nz"\n', [4, 5, "a\nz"]),
    ],
    ids=["space before quote", "row of spaces", "footnote", "column of spaces", "backslash", "line break"],
)
def test_what_first_appears_late_is_read_as_it_would_be_early(read, content, last):
    assert [values[-1] for values in contents(read(content)).values()] == last


def test_a_row_of_spaces_does_not_hide_a_total(read):
    with pytest.raises(DataError, match="totals"):
        read(LONG + "9,9,Total\n , , \n")["y"]
