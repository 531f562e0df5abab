"""From each older format version to the next."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

FORMAT_VERSION = 3

Entry: TypeAlias = dict[str, Any]


def _trainer_from_1(trainer: Entry) -> Entry:
    """Version 1 kept forgetting among the settings, and the seed as a bare list."""
    settings = trainer["settings"]
    options = settings | {"kind": "options", "seed": {"kind": "seed", "path": settings["seed"]}}
    rest = {key: value for key, value in trainer.items() if key != "settings"}
    return rest | {"forgetting": options.pop("forgetting"), "options": options}


def _totals_from_1(totals: Entry) -> Entry:
    """Version 1 kept one square matrix for the neurons and the outputs together."""
    width, rows = totals["n_hidden"], totals["matrix"][: totals["n_hidden"]]
    sums = {key: totals[key] for key in ("n_rows", "weight", "mean")}
    if totals["form"] == "qr":
        return sums | {"kind": "qr statistics", "factor": rows}
    square, cross = rows[:, :width].T[np.tri(width, dtype=bool)], rows[:, width:].copy()
    return sums | {
        "kind": "gram statistics",
        "precision": totals["form"],
        "square": square,
        "cross": cross,
    }


def _features_from_2(features: Entry) -> Entry:
    """Version 2 knew the rows that built the neurons only by a fingerprint of their table."""
    known = {"fingerprint": features["made_from"], "held_out_rows": features["reserved_rows"]}
    provenance = known | {"kind": "provenance", "roles": None, "alpha": None, "n_choices": 0.0}
    return features | {
        "provenance": None if features["made_from"] is None else provenance,
        "stores_rows": bool(features["made_from"]) or _has_centres(features["neurons"]),
    }


def _has_centres(tree: Any) -> bool:
    if isinstance(tree, dict):
        return tree["kind"] in ("radial", "kernel") or _has_centres(list(tree.values()))
    return isinstance(tree, list) and any(map(_has_centres, tree))


def _reservoir_from_2(reservoir: Entry) -> Entry:
    """Version 2 did not keep the inputs of the sampled rows."""
    return reservoir | {"inputs": np.empty((len(reservoir["weights"]), 0))}


def _number(unit: str = "", decimal: str | None = None, is_empty: bool = False) -> Entry:
    return {"kind": "number", "unit": unit, "decimal": decimal, "is_empty": is_empty}


def _category(labels: list[str], table: Any = None, n_first: int = 0) -> Entry:
    n_means = 0 if table is None else max(table.shape[1] - 8, 0)  # They followed eight indicators.
    known = {"labels": labels, "encoding": table, "n_first": n_first, "n_means": n_means}
    return known | {"kind": "category", "is_loose": False, "is_numeric": False, "has_code": False}


def _schema_from_2(schema: Entry) -> Entry:
    """Version 2 described the columns in parallel lists, any of which could be absent."""
    if (names := schema["names"]) is None:
        return schema | {"columns": None}
    lists = (
        schema.get(key) or [None] * len(names)
        for key in ("categories", "encodings", "calendars", "n_first_categories")
    )
    columns = [
        calendar
        or (_category(labels, table, n_first or 0) if labels else None)
        or _number(is_empty=name in schema.get("empty", ()))
        for name, labels, table, calendar, n_first in zip(names, *lists, strict=True)
    ]
    return schema | {"columns": columns}


def _table_model_from_2(document: Entry) -> Entry:
    """Version 2 kept the units and the order of dates beside the model, and not in its schema."""
    reading = document["reading"]

    def as_written(schema: Entry) -> Entry:
        changes = (
            {
                "unit": each["unit"],
                "decimal": reading["decimal"] or ".",
                "order": each.get("dates") or "",
                "is_loose": True,
            }
            for each in reading["inputs"]
        )
        return schema | {
            "columns": [old | new for old, new in zip(schema["columns"], changes, strict=True)]
        }

    def target(old: Entry) -> Entry:
        labels = old["spellings"]
        column = (
            _number(old["unit"], ".") if labels is None else _category(labels) | {"is_loose": True}
        )
        return {"kind": "named column", "name": old["name"], "column": column}

    targets = list(map(target, reading["targets"]))
    rest = _rewritten(document | {"reading": None}, {"schema": as_written})
    return dict(rest, reading=reading | {"inputs": None, "targets": targets})


# For each version, what becomes of an entry of each kind that the next version changed.
_MIGRATIONS: dict[int, dict[str, Callable[[Entry], Entry]]] = {
    1: {"trainer": _trainer_from_1, "totals": _totals_from_1},
    2: {
        "features": _features_from_2,
        "reservoir": _reservoir_from_2,
        "schema": _schema_from_2,
        "table model": _table_model_from_2,
    },
}


def check_version(version: int, source: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is newer than this elm_native can read "
            f"(up to {FORMAT_VERSION}). Upgrade elm_native."
        )


def migrated(tree: Any, version: int) -> Any:
    """The tree, whose arrays are in place, as the current version would have written it."""
    for older in range(version, FORMAT_VERSION):
        tree = _rewritten(tree, _MIGRATIONS.get(older, {}))
    return tree


def _rewritten(tree: Any, changes: Mapping[str, Callable[[Entry], Entry]]) -> Any:
    if isinstance(tree, list):
        return [_rewritten(item, changes) for item in tree]
    if not isinstance(tree, dict):
        return tree
    entry = {key: _rewritten(value, changes) for key, value in tree.items()}
    return changes[entry["kind"]](entry) if entry.get("kind") in changes else entry
