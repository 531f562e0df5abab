"""However a table is saved, the command line reads the same one."""

import csv
import datetime
import gzip
import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from elm_native._cli.reading import base
from elm_native._cli.reading.cells import read_amount

HEADER = ["kind", "Größe cm", "mass_g", "colour", "change"]


def clean_rows():
    rng = np.random.default_rng(0)
    rows = [
        [
            ["cat", "dog"][at % 2],
            round(rng.normal(30 + 9 * (at % 2), 4), 1),
            int(rng.integers(900, 9000)),
            ["red", "grün", "blue"][at % 3],
            round(rng.normal(), 2),
        ]
        for at in range(40)
    ]
    rows[3][1] = rows[7][3] = rows[8][2] = ""
    return [HEADER, *rows]


def text(rows=None, cell=str, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(
        [map(cell, row) for row in rows or clean_rows()]
    )
    return out.getvalue()


def numbers_as(write):
    return lambda cell: cell if isinstance(cell, str) else write(cell)


def workbook(rows, first_sheet=None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(first_sheet or [])
    sheet = book.create_sheet("data")
    for row in rows:
        sheet.append([None if cell == "" else cell for cell in row])
    book.save(out)
    return out.getvalue()


def frame():
    return pd.read_csv(io.StringIO(text()))


SWAP = str.maketrans(",.", ".,")
FORMS = {
    "tabs": lambda: text(delimiter="\t"),
    "bars": lambda: text(delimiter="|"),
    "crlf": lambda: text(lineterminator="\r\n"),
    "cr": lambda: text(lineterminator="\r"),
    "quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "gzip": lambda: gzip.compress(text().encode()),
    "bom": lambda: text().encode("utf-8-sig"),
    "utf-16": lambda: text(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": lambda: text().encode("utf-16-be"),
    "windows-1252": lambda: text().encode("cp1252"),
    "decomposed": lambda: text().replace("ü", "u\u0308").replace("ö", "o\u0308"),
    "decimal commas": lambda: text(
        cell=numbers_as(lambda x: f"{x}".translate(SWAP)), delimiter=";"
    ),
    "quoted decimal commas": lambda: text(cell=numbers_as(lambda x: f"{x}".translate(SWAP))),
    "thousands commas": lambda: text(cell=numbers_as("{:,}".format)),
    "thousands points": lambda: text(
        cell=numbers_as(lambda x: f"{x:,}".translate(SWAP)), delimiter=";"
    ),
    "thousands spaces": lambda: text(cell=numbers_as(lambda x: f"{x:,}".replace(",", "\u202f"))),
    "brackets": lambda: text(cell=numbers_as(lambda x: f"({-x})" if x < 0 else x)),
    "separator line": lambda: "sep=;\n" + text(delimiter=";"),
    "titles": lambda: "Animals, weighed\nDate:,2024-01-01\n\n" + text(),
    "padded titles": lambda: text([["Animals", *[""] * 4], [""] * 5, *clean_rows()]),
    "units": lambda: text([HEADER, ["", "cm", "g", "", "%"], *clean_rows()[1:]]),
    "totals": lambda: text([*clean_rows(), ["Total", 1400.0, 200000, "", 0.5]]),
    "footnote": lambda: text() + "Source: our own scales\n",
    "totals and a footnote": lambda: text(
        [*clean_rows(), ["Total", 1, 2, "", 3], ["Source: ours"]]
    ),
    "two files joined": lambda: b"".join(
        text([HEADER, *rows]).encode("utf-8-sig") for rows in (clean_rows()[1:9], clean_rows()[9:])
    ),
    "a remark beside a sheet": lambda: workbook(
        [HEADER, [*clean_rows()[1], "", "checked"], *clean_rows()[2:]]
    ),
    "control characters": lambda: text().replace("red", "\x1b[31mred\0", 1),
    "empty rows": lambda: text().replace("\ndog", "\n\n,,,,\n  \ndog"),
    "repeated header": lambda: text([*clean_rows()[:9], HEADER, *clean_rows()[9:]]),
    "trailing separators": lambda: text(lineterminator=",\n"),
    "padding": lambda: text(cell=lambda cell: f"  {cell}\u00a0"),
    "header case": lambda: text(
        [[name.upper().replace("_", " ") for name in HEADER], *clean_rows()[1:]]
    ),
    "value case": lambda: text().replace("red", "RED", 1),
    "reordered": lambda: text([row[::-1] for row in clean_rows()]),
    "identifier and date": lambda: text(
        [
            ["id", "seen", *HEADER],
            *(
                [1000 + 7 * at, f"3/{at % 9 + 1}/2024", *row]
                for at, row in enumerate(clean_rows()[1:])
            ),
        ]
    ),
    "pandas index": lambda: frame().to_csv(),
    "parquet": lambda: frame().astype({"colour": "category"}).to_parquet(),
    "xlsx": lambda: workbook(clean_rows()),
    "xlsx with a cover, a title and dates": lambda: workbook(
        [
            ["Report"],
            [],
            ["", *HEADER, "seen"],
            *(["", *row, datetime.date(2024, 1, 2)] for row in clean_rows()[1:]),
        ],
        first_sheet=["Read me"],
    ),
    **{
        f"missing as {word}": lambda word=word: text(cell=lambda cell: word if cell == "" else cell)
        for word in ("NA", "n/a", "NaN", "null", "None", "?", "-", "#N/A")
    },
}


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def fitted(cli, content, *flags, target="kind"):
    return cli.json(
        "fit", write("table", content), "--target", target, "-o", "model", "--hidden", 20, *flags
    )


def predictions(cli, name):
    out = cli("predict", "model", name, "--probabilities").out
    return pd.read_csv(io.StringIO(out))


@pytest.mark.parametrize("form", FORMS)
def test_the_same_result_as_the_clean_file(cli, form):
    clean, content = fitted(cli, text()), FORMS[form]()
    expected = predictions(cli, write("clean", text()))
    pd.testing.assert_frame_equal(
        predictions(cli, write("other", content)), expected, check_exact=True
    )
    result = fitted(cli, content)
    assert result["rows"] == clean["rows"] == 40
    if form != "reordered":
        pd.testing.assert_frame_equal(predictions(cli, "clean"), expected, check_exact=True)


@pytest.mark.parametrize(
    ("cell", "point", "comma", "unit"),
    [
        ("1,234.5", 1234.5, np.nan, ""),
        ("1.234,5", np.nan, 1234.5, ""),
        ("1,234", 1234, 1.234, ""),
        ("0,123", np.nan, 0.123, ""),
        ("1'234'567", 1234567, 1234567, ""),
        ("12,34,567", 1234567, np.nan, ""),
        ("\u22121,5E3", np.nan, -1500, ""),
        ("7-", -7, -7, ""),
        ("-$1,200.00", -1200, np.nan, "$"),
        ("45 %", 45, 45, "%"),
        ("3.5 km/h", 3.5, np.nan, "km/h"),
        ("\uff11\uff12", 12, 12, ""),
    ],
)
def test_spellings_of_a_number(cell, point, comma, unit):
    np.testing.assert_equal(tuple(read_amount(cell)), (point, comma, unit))


@pytest.mark.parametrize(
    "cell", ["1.2.3", "1,2,3", "12 34", "A12", "10-20", "<5", "1e999", "inf", "2020_01", "."]
)
def test_what_is_not_a_number(cell):
    assert read_amount(cell) is None


def test_stray_words_and_rows_without_a_target_are_reported(cli):
    rows = clean_rows()
    rows[5][2], rows[10][2], rows[11][0], rows[12][0] = "heavy", "inf", "", "NA"
    result = fitted(cli, text(rows))
    assert (result["rows"], result["rows_without_target"]) == (38, 2)
    assert {"name": "mass_g", "read_as": "number", "missing": 3}.items() <= result["columns"][
        1
    ].items()
    assert (
        "'mass_g' has 2 cells that are not numbers ('heavy', 'inf'; first at line 6)"
        in result["notes"][0]
    )
    assert "'heavy'" in cli("predict", "model", "table").err


def test_codes_beside_words_are_categories_with_a_notice(cli):
    rows = [
        [*row, ["2", "3", "4", "5more"][at % 4] if at else "doors"]
        for at, row in enumerate(clean_rows())
    ]
    result = fitted(cli, text(rows))
    assert result["columns"][-1]["categories"] == ["2", "3", "4", "5more"]
    assert "'doors' mixes numbers with words" in result["notes"][0]


@pytest.mark.parametrize("parquet", [False, True])
def test_a_blank_leaves_integer_labels_as_classes(cli, parquet):
    table = frame().assign(kind=[3.0, 7.0] * 19 + [np.nan, 7.0])
    result = fitted(cli, table.to_parquet() if parquet else table.to_csv(index=False))
    assert (result["task"], result["classes"]) == ("classification", [3, 7])
    assert set(cli("predict", "model", "table").out.split()) == {"prediction", "3", "7"}


def test_a_label_that_occurs_once_is_pointed_out(cli):
    assert (
        "only one row has the class 'cta'"
        in fitted(cli, text().replace("cat", "cta", 1))["notes"][0]
    )


def rows_of(header, make, count=40):
    return "\n".join([header, *map(make, range(count))]) + "\n"


@pytest.mark.parametrize(
    ("labels", "flags", "classes"),
    [
        (["+", "-"], [], ["+", "-"]),
        (["Yes", "No", "Yes", "No", "no"], [], ["No", "Yes"]),
        (["01", "007"], [], ["007", "01"]),
        (["2WD", "4WD"], [], ["2WD", "4WD"]),
        (["1.1", "1.10"], ["--task", "classification"], ["1.1", "1.10"]),
    ],
)
def test_labels_are_kept_as_written(cli, labels, flags, classes):
    content = rows_of("x,kind", lambda at: f"{at % 7},{labels[at % len(labels)]}")
    assert fitted(cli, content, *flags)["classes"] == classes


def test_a_long_column_of_percentages_is_a_regression(cli):
    assert (
        fitted(cli, rows_of("x,kind", lambda at: f"{at % 7},{at % 50 * 2}%", 9000))["task"]
        == "regression"
    )


def test_multipliers_are_not_dropped_silently(cli):
    content = rows_of(
        "x,kind", lambda at: f"{'$1.2M' if at == 5 else '$950' if at == 6 else f'${at}K'},{at % 2}"
    )
    assert "2 cells that are not numbers ('$1.2M', '$950'" in fitted(cli, content)["notes"][0]


def test_numbers_as_headings_and_mostly_censored_cells(cli):
    fitted(
        cli,
        rows_of(
            "kind,400.5,2023", lambda at: f"{at % 2},{at / 7:.2f},{'<LOD' if at % 3 else at}", 90
        ),
    )
    assert len(cli("predict", "model", "table").out.split()) == 91


def test_unseen_codes_and_empty_cells_of_a_single_column(cli):
    fitted(cli, rows_of("zip,kind", lambda at: f"0123{at % 2},{at % 2}"), "--categorical", "zip")
    printed = cli("predict", "model", write("new", "zip\n01230\n\n1231\n"))
    assert len(printed.out.split()) == 4
    assert "has not seen, such as '1231'" in printed.err


def test_one_odd_cell_does_not_rescale_a_column(cli):
    fitted(cli, text())
    rows = [HEADER, *(["cat", 30.5, mass, "red", 0.5] for mass in ("1,250", "3,400", "2,10"))]
    assert "--decimal" in cli.fails("predict", "model", write("new", text(rows)))


def test_none_can_be_a_label(cli):
    assert fitted(cli, text().replace("cat", "none"))["classes"] == ["dog", "none"]
    assert cli.json("evaluate", "model", "table")["rows"] == 40


def test_columns_are_set_aside_with_a_reason_and_can_be_kept(cli):
    table = frame().assign(
        n=range(40), name=[f"pet {at}" for at in range(40)], at="2024-03-01 10:00", gap=""
    )
    content = table.to_csv(index=False)
    reasons = {
        each["name"]: each["detail"]
        for each in fitted(cli, content)["columns"]
        if each["read_as"] == "set aside"
    }
    assert list(reasons) == ["n", "name", "at", "gap"]
    assert "identifier" in reasons["n"]
    assert "dates" in reasons["at"]
    columns = fitted(cli, content, "--keep", "n", "--drop", "colour", "--categorical", "change")[
        "columns"
    ]
    assert [each["read_as"] for each in columns[:5]] == [
        "number",
        "number",
        "category",
        "number",
        "set aside",
    ]


def test_an_open_decimal_mark_is_asked_for_and_then_remembered(cli):
    content = "x;y\n" + "".join(f"{at % 9 + 1},{at + 100};{'ab'[at % 9 > 4]}\n" for at in range(30))
    assert "--decimal" in cli.fails("fit", write("table", content), "--target", "y", "-o", "model")
    assert fitted(cli, content, "--decimal", ",", target="y")["score"] > 0.9
    assert cli("predict", "model", write("new", "x;y\n1,200;\n8,100;\n")).out.split() == [
        "prediction",
        "a",
        "b",
    ]
    assert cli("predict", "model", write("new", "x\n1,2\n8,1\n")).out.split() == [
        "prediction",
        "a",
        "b",
    ]


def test_a_change_of_unit_is_refused(cli):
    fitted(cli, text())
    rows = [HEADER, *([*row[:4], f"{100 * row[4]:.0f}%"] for row in clean_rows()[1:])]
    assert "'change' is in %" in cli.fails("predict", "model", write("new", text(rows)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("kind,x\n", "no rows of data"),
        ("a,1.5,7\nb,2.5,3\na,3.1,4\n", "line 1 looks like data.*--no-header"),
        ("kind,x\na,1\nb,2,5\n", "line 3 has 3 cells, but the header has 2"),
        ('kind,x,z\na,1,2\nb,"2,3\na,4,5\n', "quote .* line 3 is never closed"),
        ('kind,x,z\na,1,ok\nb,2,"5 inch\na,4,ok\n', "quote .* line 3 is never closed"),
        ("a,?,7\nb,2.5,3\na,3.1,4\n", "line 1 looks like data"),
        ("kind,x,x\na,1,2\nb,2,3\n", "2 columns named 'x'"),
        ("kinds,x\na,1\nb,2\n", "no column 'kind'. Is it 'kinds'"),
        ("kind\na\nb\n", "no column to predict from"),
        ("kind,x\na,1\na,2\n", "nothing to learn"),
        ("kind,x\n,1\nNA,2\n", "target column 'kind' is empty"),
        (b"kind,x\n\x81\x8d,1\n", "neither UTF-8 nor Windows-1252"),
        (bytes(range(256)) * 9, "not a CSV"),
        (b"\xd0\xcf\x11\xe0 and so on", "old or password-protected"),
        (gzip.compress(text().encode())[:-30], "cut short"),
        (workbook(clean_rows())[:-99], "damaged"),
        (frame().to_parquet()[:-99], "Cannot read table"),
        ("kind," + ",".join(f"x{at}" for at in range(base.MOST_COLUMNS)), "limit is 20,000"),
        ("kind,x\n" + "".join(f"k{at},{at % 7}\n" for at in range(1100)), "over 1000 different"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_tables_that_cannot_be_used(cli, content, message):
    assert re.search(
        message, cli.fails("fit", write("table", content), "--target", "kind", "-o", "model")
    )
    assert not Path("model").exists()
