"""However a table is saved, the command line reads the same one."""

import csv
import datetime
import gzip
import io
import re
import signal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from elm_native._cli.reading import base, delimited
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
    "units with dashes": lambda: text([HEADER, ["", "-", "g", "", "-"], *clean_rows()[1:]]),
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
    "row names": lambda: frame().set_axis(range(1, 41)).to_csv(index_label=False),
    "spaces before quotes": lambda: text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "aligned with blanks": lambda: "\n".join(
        " ".join(
            f'"{cell}"'.rjust(12) if cell == "" or " " in str(cell) else f"{cell:>9}"
            for cell in row
        )
        for row in clean_rows()
    ),
    "arff": lambda: (
        "% weighed\n@relation pets\n@attribute kind {cat,dog}\n@attribute 'Größe cm' real\n"
        "@attribute mass_g integer\n@attribute colour string\n@attribute change numeric\n@data\n"
        + text(clean_rows()[1:], lambda cell: "?" if cell == "" else cell)
    ),
    "short rows": lambda: text([[*HEADER, "remark"], *clean_rows()[1:]]),
    "a return in a cell": lambda: text().replace("red", "red\r ", 1),
    "returns and a last line feed": lambda: text(lineterminator="\r") + "\n",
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
        ("a,?,7\nb,2.5,3\na,3.1,4\n", "line 1 looks like data"),
        ("kind,x\n7,16,5\n9,14,58\n8,1,2\n", "line 2 has 3 cells"),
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


@pytest.mark.parametrize(
    "form", ["crlf", "quoted", "titles", "totals and a footnote", "empty rows"]
)
def test_the_cut_into_blocks_changes_nothing(cli, monkeypatch, form):
    content = (
        FORMS[form]().replace("blue", '"bl\nue"').replace('""bl', '"bl').replace('ue""', 'ue"')
    )
    fitted(cli, content)
    expected = predictions(cli, "table")
    monkeypatch.setattr(delimited.Dialect.blocks, "__defaults__", (7,))
    pd.testing.assert_frame_equal(predictions(cli, "table"), expected)
    assert len(expected) == 40


def test_lines_are_counted_past_cells_of_several_lines(cli):
    content = rows_of("x,z,kind", lambda at: f'{"oops" if at == 9 else at},"a\nb",{at % 2}')
    assert "first at line 20" in fitted(cli, content, "--keep", "x")["notes"][0]


def test_a_lone_quote_is_text(cli):
    content = rows_of(
        "x,pipe,kind", lambda at: f"""{at % 7},{['"5 inch', 'none"', "ok"][at % 3]},{at % 2}"""
    )
    result = fitted(cli, content.replace('none"', "6"))
    assert (result["rows"], result["columns"][1]["categories"]) == (40, ['"5 inch', "6", "ok"])
    assert "a quote at line 2 is never closed" in result["notes"][0]


def test_aligned_numbers_beside_a_tab_and_no_header(cli):
    content = "".join(
        f'{at % 9}.0   {at % 4}   {at * 7 % 11}.5\t"car {at % 2}"\n' for at in range(40)
    )
    result = fitted(cli, content, "--no-header", target="0")
    assert [each["read_as"] for each in result["columns"]] == ["number", "number", "category"]


def test_libsvm_needs_no_target(cli):
    rows = [f"{at % 2 * 2 - 1:+} {1 + at % 2}:{1 + at / 50} 7:{at % 3}" for at in range(60)]
    result = cli.json("fit", write("train", "\n".join(rows)), "-o", "model")
    assert (result["classes"], result["score"]) == ([-1, 1], 1)
    assert cli("predict", "model", write("new", "0 1:1.5\n0 2:1.5\n")).out.split()[1:] == [
        "-1",
        "1",
    ]
    assert "--target" in cli.fails("fit", write("table", text()), "-o", "model")


@pytest.mark.parametrize(
    ("labels", "encoding"), [(["высокий", "низкий"], "cp1251"), (["高的", "低的"], "gbk")]
)
def test_a_legacy_encoding_is_named(cli, labels, encoding):
    content = rows_of("x,kind", lambda at: f"{at % 7},{labels[at % 2]}").encode(encoding)
    assert "--encoding" in fitted(cli, content)["notes"][0]
    assert fitted(cli, content, "--encoding", encoding)["classes"] == sorted(labels)
    assert fitted(cli, content.decode(encoding))["classes"] == sorted(labels)


def test_a_late_accent_is_read(cli):
    content = rows_of("x,kind", lambda at: f"{at % 7},{'café' if at > 29_000 else 'tea'}", 30_000)
    assert fitted(cli, content.encode("cp1252"))["classes"] == ["café", "tea"]


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("code", [-200, 99999])
def test_a_code_for_missing_values(cli, parquet, code):
    table = frame().assign(mass_g=lambda rows: rows.mass_g.mask(rows.index % 9 == 0))
    coded = table.fillna({"mass_g": code})
    content = coded.to_parquet() if parquet else coded.to_csv(index=False)
    assert f"pass --na {code}" in fitted(cli, content)["notes"][0]
    result = fitted(cli, content, "--na", code)
    assert (result["notes"], result["columns"][1]["missing"]) == ([], 6)
    blank = predictions(cli, write("blank", table.to_csv(index=False)))
    pd.testing.assert_frame_equal(predictions(cli, "table"), blank)


def test_predict_says_what_it_imputed(cli):
    fitted(cli, text())
    rows = [HEADER, *([*row[:4], f"=B{at}*2"] for at, row in enumerate(clean_rows()[1:], 2))]
    notes = cli("predict", "model", write("new", workbook(rows))).err
    for words in (
        "formulas, first in row 2",
        "no value at all in column 'change'",
        "43 missing cells",
    ):
        assert words in notes


def test_durations_are_seconds_in_any_unit(cli):
    table = pd.DataFrame({"wait": pd.to_timedelta(np.arange(40) * 7 % 23, "s")})
    table["kind"] = table.wait.dt.seconds > 11
    fitted(cli, table.astype({"wait": "m8[ns]"}).to_parquet())
    other = write("other", table.astype({"wait": "m8[ms]"}).to_parquet())
    pd.testing.assert_frame_equal(predictions(cli, other), predictions(cli, "table"))


@pytest.mark.parametrize("dash", ["-", ""])
def test_codes_that_look_like_amounts_are_identifiers(cli, dash):
    table = frame().assign(code=[f"{1000 + 37 * at}{dash}AB{chr(65 + at % 9)}" for at in range(40)])
    assert "identifier" in fitted(cli, table.to_csv(index=False))["columns"][-1]["detail"]


def test_thousands_of_categories(cli, rng):
    shop = rng.integers(3000, size=24_000)
    table = pd.DataFrame({"shop": [f"s{each}" for each in shop], "y": rng.normal(size=3000)[shop]})
    result = cli.json("fit", write("table", table.to_csv(index=False)), "--target", "y", "-o", "m")
    assert result["score"] < 0.2 * result["baseline"]


def test_a_small_tables_model_stays_small(cli, rng):
    table = pd.DataFrame(rng.normal(size=(3000, 6)).round(3), columns=list("abcdey"))
    table["y"] += table.a * table.b
    cli("fit", write("table", table.to_csv(index=False)), "--target", "y", "-o", "model")
    assert (
        cli.json("update", "model", write("more", table[:99].add(0.01).to_csv(index=False)))[
            "score"
        ]
        > 0.9
    )
    assert Path("model").stat().st_size < 1e6
    assert cli.json("update", "model", "more")["rows"] == 3198


def test_an_update_that_fails_late_changes_nothing(cli, monkeypatch):
    fitted(cli, text())
    before = Path("model").read_bytes()
    many = text([HEADER, *([f"k{at}", 1, 2, "red", 3] for at in range(999))])
    assert "over 1000 classes" in cli.fails("update", "model", write("many", many))
    monkeypatch.setattr("elm_native._cli.fit.show", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert "interrupted" in cli.fails("update", "model", "table")
    assert Path("model").read_bytes() == before
    assert not list(Path().glob(".*partial"))


def test_arff_keeps_its_declared_types(cli):
    head = "@relation\tr\n@attribute\tc {1,2}\n@attribute d date\n@attribute kind integer\n@data"
    result = fitted(cli, rows_of(head, lambda at: f"{at % 2 + 1},2024-01-0{at % 9 + 1},{at}.5"))
    assert [each["read_as"] for each in result["columns"]] == ["category", "date"]
    assert "fractions" in result["task_reason"]


def test_numpys_text_with_a_code_in_its_own_spelling(cli, rng):
    np.savetxt("saved", np.where(np.eye(30, 3), -99.9, rng.random((30, 3))), header="a b kind")
    result = fitted(cli, Path("saved").read_text(), "--na", "-99.9")
    assert (result["rows"], [each["missing"] for each in result["columns"]]) == (29, [1, 1])


def test_blanks_between_thousands_separate_no_columns(cli):
    fitted(cli, rows_of("x,kind", lambda at: f"{at * 100},{at > 20}"))
    printed = cli(
        "predict", "model", write("new", "My data\nx\n1 200\n3 400\n3 100\n3 500\n1 100\n")
    )
    assert printed.out.split()[1:3] == ["False", "True"]
