"""Files keep their rows, their labels and their declared types."""

import datetime
import decimal
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from sample_tables import fitted, rows_of, write


def sensor_model(cli):
    fitted(
        cli,
        rows_of(
            "time,site,a,b,kind",
            lambda at: (
                f"2024-01-{at % 28 + 1:02} 10:00,{['Old Town Hall', 'Bay'][at % 2]},"
                f"{at % 7},{at % 5},{at % 2}"
            ),
        ),
    )


@pytest.mark.parametrize(
    "rows",
    [
        ["2024-02-01 10:00,Bay,1,2", "2024-02-01 11:00,,,"],
        ["2024-02-01 10:00,Old Town Hall,1,2", ",New Town Hall,,"],
        [",,<0.1,<0.1", "2024-02-01 10:00,Bay,1,2", "2024-02-01 11:00,Bay,1,2"],
        [",,ND,ND", "2024-02-01 10:00,Bay,1,2", "2024-02-01 11:00,Bay,1,2"],
        [",Bay,off,off", "2024-02-01 10:00,Bay,1,2", "2024-02-01 11:00,Bay,1,2"],
    ],
)
def test_a_row_comes_out_for_each_row_in(cli, rows):
    sensor_model(cli)
    found = cli.json("predict", "model", write("new", "\n".join(["time,site,a,b", *rows])))
    assert len(found["predictions"]) == len(rows)


@pytest.mark.parametrize(("header", "count"), [("", 3), ("first,second\n", 3)])
def test_a_model_without_names_tells_a_header_from_data(cli, header, count):
    fitted(
        cli,
        rows_of("uuu,ppp,a", lambda at: f"{'uvw'[at % 3] * 3},{'pq'[at % 2] * 3},{'ab'[at % 2]}"),
        "--no-header",
        target="-1",
    )
    new = write("new", header + "uuu,ppp\nvvv,qqq\nwww,ppp\n")
    assert len(cli.json("predict", "model", new)["predictions"]) == count


@pytest.mark.parametrize(
    ("cells", "numbers", "labels"),
    [
        (["EU", "AS", "NA"], ["1", "2"], ["AS", "EU", "NA"]),
        (["EU", "AS", "NA"], ["1", "2", "3", "NA"], ["AS", "EU"]),
        (["red", "blue", "NA"], ["1", "2"], ["blue", "red"]),
        (["Gas", "Oil", "None", ""], ["1", "2"], ["Gas", "None", "Oil"]),
        (["Gas", "Oil", "None"], ["1", "2"], ["Gas", "Oil"]),
    ],
)
def test_a_word_for_missing_is_a_label_where_the_table_shows_it(cli, cells, numbers, labels):
    content = rows_of(
        "c,x,kind", lambda at: f"{cells[at % len(cells)]},{numbers[at % len(numbers)]},{at % 2}"
    )
    assert fitted(cli, content)["columns"][0]["categories"] == labels


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_parquet_keeps_its_types(cli):
    shops, long = np.arange(60) % 3, 1234567890123456000
    content = parquet(
        shop=pa.array([decimal.Decimal(long + int(at)) for at in shops], pa.decimal128(38, 0)),
        price=pa.array([decimal.Decimal(at) / 8 for at in range(60)], pa.decimal128(9, 3)),
        key=[None, *range(long, long + 59)],
        kind=np.array(["NA", "None", "EU"])[shops],
    )
    found = fitted(cli, content, "--categorical", "shop")
    assert (found["rows"], found["classes"]) == (60, ["EU", "NA", "None"])
    assert [len(each.get("categories", ())) for each in found["columns"][:2]] == [3, 0]
    copied = cli("predict", "model", "table", "--copy", "key").out.splitlines()
    assert [line.split(",")[0] for line in copied[1:4]] == ["", str(long), str(long + 1)]


def test_pandas_index_is_no_input_and_its_categorical_target_has_classes(cli, rng):
    table = pd.DataFrame(
        {"x": np.arange(240) / 7, "kind": pd.Categorical(np.arange(240) // 20 * 50)}
    )
    found = fitted(cli, table.set_axis(rng.integers(99, size=240)).to_parquet())
    assert (found["task"], [each["read_as"] for each in found["columns"]]) == (
        "classification",
        ["number", "set aside"],
    )


def test_a_workbook_gives_its_visible_sheet_merged_cells_and_durations(cli):
    book = openpyxl.Workbook()
    book.active.append(["site", "took", "kind"])
    for at in range(40):
        book.active.append([["hill", "bay"][at // 20], datetime.timedelta(hours=at), at % 2])
    book.active.merge_cells("A2:A21")
    (old := book.create_sheet("Old")).sheet_state = "hidden"
    for row in [["site", "took", "kind"], *[["x", 1, 0]] * 99]:
        old.append(row)
    book.save(file := io.BytesIO())
    found = fitted(cli, file.getvalue())
    assert found["rows"] == 40
    assert [(each["read_as"], each["missing"]) for each in found["columns"]] == [
        ("category", 0),
        ("number", 0),
    ]


@pytest.mark.parametrize("gaps", [" \t", "\t ", "\t\t"])
def test_blanks_and_tabs_mixed_are_one_separator(cli, gaps):
    content = rows_of(
        f"a b{gaps}kind", lambda at: f"{at % 7}{gaps[at % 2]}{at % 5}.5{gaps * (at % 3)} {at % 2}"
    )
    assert [(each["name"], each["missing"]) for each in fitted(cli, content)["columns"]] == [
        ("a", 0),
        ("b", 0),
    ]


def test_arff_as_weka_and_people_write_it(cli):
    head = (
        "% A remark\n@RELATION 'my data'\n@attribute\t'x, y'\treal % metres\n"
        '@attribute day date "dd/MM/yyyy"\n@attribute note { \'it\\\'s\' , "a b" }\n'
        f"@attribute kind {{{','.join(str(10 * at) for at in range(40))}}} % the class\n@data"
    )
    rows = [
        "{at}.5, 0{day}/02/2024, 'it\\'s', 10 % fine",
        '?\t0{day}/03/2024\t"a b"\t20',
        "{{0 {at}, 1 01/01/2024}}",
    ]
    found = fitted(cli, rows_of(head, lambda at: rows[at % 3].format(at=at, day=at % 9 + 1)))
    assert (found["task"], found["classes"]) == ("classification", [0, 10, 20])
    assert [each["read_as"] for each in found["columns"]] == ["number", "date", "category"]
    assert found["columns"][2]["categories"] == ["a b", "it's"]
    assert "line 8 is no row of ARFF: it has 2 values" in cli.fails(
        "fit", write("bad", head + "\n1,2\n"), "--target", "kind", "-o", "m"
    )
