"""However a table is saved, the command line reads the same one."""

import csv
import datetime
import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from elm_native._cli.reading import base, delimited
from sample_tables import (
    HEADER,
    clean_rows,
    fitted,
    frame,
    predictions,
    rows_of,
    text,
    workbook,
    write,
)


def numbers_as(write):
    return lambda cell: cell if isinstance(cell, str) else write(cell)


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
    "trailing separators": lambda: text(lineterminator="\n").replace("\n", ",\n"),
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
    ("labels", "encoding"),
    [
        (["высокий", "низкий"], "cp1251"),
        (["北京", "上海"], "gbk"),
        (["café", "thé"], "cp1252"),
        (["£", "€"], "cp1252"),
    ],
)
def test_a_legacy_encoding_is_found_and_named(cli, labels, encoding):
    content = rows_of("x,kind", lambda at: f"{at % 7},{labels[at % 2]}").encode(encoding)
    assert "--encoding" in (found := fitted(cli, content))["notes"][0]
    assert found["classes"] == sorted(labels)
    assert fitted(cli, content, "--encoding", encoding)["classes"] == sorted(labels)
    assert fitted(cli, content.decode(encoding))["classes"] == sorted(labels)


def test_a_late_accent_is_read(cli):
    content = rows_of("x,kind", lambda at: f"{at % 7},{'café' if at > 29_000 else 'tea'}", 30_000)
    assert fitted(cli, content.encode("cp1252"))["classes"] == ["café", "tea"]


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
