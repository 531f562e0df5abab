"""What the command line takes each column and cell to mean, and what it says of them."""

import numpy as np
import pandas as pd
import pytest

from elm_native._data.columns.amounts import read_amount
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
        ("<0.4", 0.4, np.nan, ""),
        ("45 %", 45, 45, "%"),
        ("3.5 km/h", 3.5, np.nan, "km/h"),
        ("\uff11\uff12", 12, 12, ""),
    ],
)
def test_spellings_of_a_number(cell, point, comma, unit):
    np.testing.assert_equal(tuple(read_amount(cell)), (point, comma, unit))


@pytest.mark.parametrize(
    "cell", ["1.2.3", "1,2,3", "12 34", "A12", "10-20", "<", "1e999", "inf", "2020_01", "."]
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
    assert "1 cell that is not a number ('$950'" in fitted(cli, content)["notes"][0]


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
    printed = cli("predict", "model", write("new", "zip\n01230\n\n1231\n1232\n"))
    assert printed.out.split()[1::2] == ["0", "1"]
    assert "has not seen, such as '1232'\n" in printed.err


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
