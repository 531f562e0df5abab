"""The commands and their flags."""

import argparse
import codecs
import math
from collections.abc import Callable
from typing import Any, NoReturn

from .._base.config import __version__
from .._base.labels import printable
from .._data.columns.written_dates import ORDERS
from .._data.targets import TASKS
from .._readout.loss import LOSSES
from .._train.auto.plan import EFFORTS
from ..significance._results import METRICS
from . import evaluate, explain, fit, predict, saved_model, significance, update
from .demo import run_demo

_EXAMPLES = """examples:
  elm-native fit penguins.csv --target species -o penguins.elm
  elm-native predict penguins.elm new.xlsx -o predictions.csv
  elm-native evaluate penguins.elm test.csv --plot scores.png
  elm-native explain penguins.elm test.csv

elm-native COMMAND --help has more."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)}. See {self.prog} --help.\n")


def _number(
    kind: type, least: float, most: float, wanted: str, *, auto: bool = False
) -> Callable[[str], object]:
    def read(text: str) -> object:
        if auto and text == "auto":
            return text
        try:
            if least <= (value := kind(text)) < most:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}{' or auto' * auto}")

    return read


_COUNT = _number(int, 1, math.inf, "a whole number above 0")


_SHARE = _number(float, 1e-9, 1, "a share between 0 and 1")


def _direction(text: str) -> tuple[str, int]:
    name, _, sign = text.rpartition(":")
    if not name or sign not in ("+", "-", "1", "+1", "-1"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a column with :+ or :- after it")
    return name, -1 if sign.startswith("-") else 1


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not an encoding") from None
    return codecs.lookup(name).name.replace("utf-8", "utf-8-sig").replace("-sig-sig", "-sig")


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", r"\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, or tab")
    return separator


def _add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="CSV, TSV, Parquet, xlsx, npy, ARFF or LIBSVM, also gzipped; - is standard input",
    )
    parser.add_argument("--threads", type=_COUNT, metavar="N", help="default: all that are allowed")
    parser.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="default: at a terminal"
    )
    add = parser.add_argument_group("reading the table (worked out by default)").add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--separator", type=_separator, metavar="CHAR", help="between cells, such as ';' or tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=ORDERS, help="the order of day, month and year in dates like 01/02/03")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1250")
    add(
        "--na",
        action="append",
        default=[],
        metavar="VALUE",
        help="a code for a missing value, such as -200; may be repeated",
    )
    add("--no-header", action="store_true", help="the first row is data; columns are 0, 1, ...")


def _add_target(parser: argparse.ArgumentParser, *, required: bool) -> None:
    default = " (a LIBSVM file needs none)" if required else " (default: as in fit)"
    parser.add_argument(
        "--target",
        action="append",
        metavar="COLUMN",
        help=f"what to predict{default}; -1 is the last column; repeat it for several",
    )


def _add_training(parser: argparse.ArgumentParser) -> None:
    _add_target(parser, required=True)
    add = parser.add_argument
    add("--task", choices=("auto", *TASKS), default="auto")
    add("--loss", choices=("auto", *LOSSES), default="auto", help="default: chosen from the data")
    _add_weight(parser, "how much each row counts, such as its exposure")
    for flag, meaning in (
        ("--drop", "a column to leave out"),
        ("--keep", "a column to use although it looks like an identifier"),
        ("--categorical", "a column whose numbers are codes, not quantities"),
    ):
        add(flag, action="append", default=[], metavar="COLUMN", help=f"{meaning}; may be repeated")
    add(
        "--group",
        action="append",
        default=[],
        metavar="COLUMN",
        help="new rows will be of other groups, such as patients",
    )
    add(
        "--ordered",
        action=argparse.BooleanOptionalAction,
        default="auto",
        help="whether the rows are in time order (default: found from the data)",
    )
    _add_seed(parser)


def _add_weight(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--weight", action="append", default=[], metavar="COLUMN", help=meaning)


def _add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed",
        type=_number(int, 0, math.inf, "a whole number from 0 up"),
        default=0,
        metavar="N",
        help="default: 0",
    )


def _add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="a .png, .svg or .pdf to write")


def _add_decision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=_number(float, 0, math.nextafter(1, 2), "a probability from 0 to 1"),
        metavar="P",
        help="predict the positive class, or each label, from this probability up",
    )
    parser.add_argument(
        "--positive",
        metavar="CLASS",
        help="the class of interest (default: the later of two, or without --threshold a rare one)",
    )


def _add_fit(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    _add_training(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    add(
        "--hidden",
        type=_number(int, 1, math.inf, "a whole number above 0", auto=True),
        default="auto",
        metavar="N",
        help="random ReLU neurons (default: a layer chosen from the data)",
    )
    add(
        "--alpha",
        type=_number(float, 0, math.inf, "a number from 0 up", auto=True),
        default="auto",
        help="the penalty (default: chosen by the error on rows left out)",
    )
    add(
        "--monotone",
        type=_direction,
        action="append",
        default=[],
        metavar="COLUMN:+",
        help="a column that the prediction only rises with, or with :- only falls; may be repeated",
    )
    add("--effort", choices=EFFORTS, default="normal", help="high takes longer, for a better model")
    add("--balanced", action="store_true", help="give every class the same total weight")
    add("--missing", choices=("impute", "error"), default="impute", help="default: impute")
    add(
        "--compact", action="store_true", help="write no state file, so the model cannot be updated"
    )


def _add_predict(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help=".csv, .tsv, .xlsx or .parquet (default: standard output)",
    )
    _add_decision(parser)
    add("--probabilities", action="store_true", help="add a column for each class")
    add(
        "--interval",
        type=_SHARE,
        metavar="COVERAGE",
        help="add lower and upper bounds that hold this share, such as 0.9",
    )
    add(
        "--quantiles",
        type=lambda text: list(dict.fromkeys(map(_SHARE, text.split(",")))),
        default=[],
        metavar="P,P,...",
        help="add the values that the target stays below with these chances, such as 0.1,0.9",
    )
    add("--novelty", action="store_true", help="add how unusual each row is, from 0 to 1")
    add(
        "--reasons",
        type=_COUNT,
        metavar="N",
        help="add the N columns that did most to each score, with their effects",
    )
    add(
        "--copy",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to repeat in the output, such as an identifier; may be repeated",
    )


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    _add_target(parser, required=False)
    _add_decision(parser)
    _add_weight(parser, "how much each row of a regression counts (default: as in fit)")
    _add_plot(parser)


def _add_explain(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    _add_target(parser, required=False)
    parser.add_argument(
        "--repeats", type=_COUNT, default=5, metavar="N", help="shuffles of a column (default: 5)"
    )
    parser.add_argument(
        "--metric",
        choices=("auto", *METRICS),
        default="auto",
        help="default: log_loss for classes, deviance for counts, and otherwise r2",
    )
    _add_seed(parser)
    _add_plot(parser)


def _add_update(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    _add_target(parser, required=False)
    parser.add_argument("-o", "--output", metavar="MODEL", help="default: replace MODEL")
    _add_weight(parser, "how much each row counts (default: as in fit)")
    parser.add_argument(
        "--new-classes", action="store_true", help="accept a table with none of the known classes"
    )


def _add_significance(parser: argparse.ArgumentParser) -> None:
    _add_table(parser)
    _add_training(parser)
    add = parser.add_argument
    add(
        "--neurons",
        action="append",
        choices=significance.KINDS,
        help="a kind to measure; may be repeated (default: rbf and pairs)",
    )
    add(
        "--widths",
        type=lambda text: [_COUNT(each) for each in text.split(",")],
        metavar="N,N,...",
        help="default: ten, up to a width that suits the rows",
    )
    add("--repeats", type=_COUNT, default=3, metavar="N", help="draws of the neurons (default: 3)")
    _add_plot(parser)


def _add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="ONNX", help="the file to write")


def make_parser() -> argparse.ArgumentParser:
    style: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }
    parser = _Parser(
        "elm-native",
        description="From a table to a model, a score and predictions.",
        epilog=_EXAMPLES,
        **style,
    )
    parser.add_argument("--version", action="version", version=f"elm-native {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[[argparse.Namespace], None], purpose: str, *examples: str
    ) -> argparse.ArgumentParser:
        epilog = "\n  ".join(
            ["examples:", *(f"elm-native {name} {each}".rstrip() for each in examples)]
        )
        sub = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=epilog,
            **style,
        )
        sub.set_defaults(run=run, refuse=sub.error)
        if name not in ("fit", "significance", "demo"):
            sub.add_argument(
                "model", metavar="MODEL", help="a file from fit, or from elm_native.save"
            )
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        return sub

    _add_fit(
        command(
            "fit",
            fit.run_fit,
            "train a model on a table",
            "penguins.csv --target species -o penguins.elm",
            "houses.xlsx --target price --drop agent --categorical district -o houses.elm",
            "policies.csv --target rate --weight exposure --monotone bonus:- -o rate.elm",
        )
    )
    _add_predict(
        command(
            "predict",
            predict.run,
            "write predictions for a table",
            "penguins.elm new.csv --probabilities",
            "houses.elm new.xlsx --copy id --interval 0.9 --reasons 3 -o prices.xlsx",
        )
    )
    _add_evaluate(
        command(
            "evaluate",
            evaluate.run,
            "score a model on rows whose targets are known",
            "penguins.elm test.csv --plot scores.png",
            "cards.elm test.csv --positive fraud --threshold 0.2",
        )
    )
    _add_explain(
        command(
            "explain",
            explain.run,
            "rank the columns by what they are worth to a model",
            "penguins.elm test.csv --plot columns.png",
        )
    )
    _add_update(
        command(
            "update",
            update.run,
            "add rows to a model without starting again",
            "houses.elm march.csv",
        )
    )
    _add_significance(
        command(
            "significance",
            significance.run,
            "measure kinds of neuron against random ones",
            "penguins.csv --target species --neurons rbf --plot worth.png",
        )
    )
    _add_export(
        command(
            "export",
            saved_model.run_export,
            "write a model as ONNX",
            "penguins.elm -o penguins.onnx",
        )
    )
    command("info", saved_model.run_info, "describe a model file", "penguins.elm --json")
    command(
        "demo",
        lambda options: run_demo(as_json=options.json),
        "train on the bundled Satellite data, beside plain NumPy",
        "",
    )
    return parser
