"""A small table, and ways to write it and fit it from the command line."""

import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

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


def rows_of(header, make, count=40):
    return "\n".join([header, *map(make, range(count))]) + "\n"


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
