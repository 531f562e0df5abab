"""Finding columns by their headings."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from .._base.labels import listed
from .reading.base import Table, name_key


def headings(table: Table) -> list[str]:
    return [name or f"column {at + 1}" for at, name in enumerate(table.names)]


def find_columns(table: Table, names: Sequence[str]) -> list[int]:
    """Each name's position: by its exact spelling, or else ignoring case, spaces and the like."""
    present, exact, alike = headings(table), dict[str, list[int]](), dict[str, list[int]]()
    named = set(names)
    for at, heading in enumerate(present):
        exact.setdefault(heading, []).append(at)
        if heading not in named:
            alike.setdefault(name_key(heading), []).append(at)
    positions, absent = [], []
    for name in names:
        found = exact.get(name) or alike.get(name_key(name), [])
        if name not in exact and re.fullmatch(r"-\d+", name):
            found = [int(name) % len(present)] if -int(name) <= len(present) else []
        if len(found) > 1:
            raise ValueError(f"The table has {len(found)} columns named {name!r}. Rename them.")
        positions += found
        absent += [] if found else [name]
    if absent:
        near = get_close_matches(absent[0], [each for each in present if each not in named], 1)
        hint = f"Is it {near[0]!r}?" if near else f"Its columns are {listed(present)}."
        if all(part.strip() in present for part in absent[0].split(",")):
            hint = "Repeat the flag for each column."
        raise ValueError(f"The table has no column {listed(absent)}. {hint}")
    return positions
