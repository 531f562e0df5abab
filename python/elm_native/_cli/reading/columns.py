"""How each column of a table is to be read."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

from ..._format.table_model import Column
from .base import Table
from .cells import folded, name_key
from .survey import Profile

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|rowid|no|nr))\.?$|[a-z]I[dD]$"
    r"|(?i:^unnamed|^index$|^__index|^id[\W_])|^column \d+$"
)
_UNNAMED = re.compile(r"column \d+")
_TIME_NAME = re.compile(r"(?i)year|month|week|day|hour|time|age|step")
_FEWEST_ROWS_OF_AN_IDENTIFIER = 10
# Case is kept in a column whose words are all shorter, since codes such as genotypes depend on it.
_SHORTEST_FOLDED_WORD = 3
_LEAST_SHARE_OF_A_LABEL_NONE = 0.05
_FEWEST_VALUES_BESIDE_A_CODE = 5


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


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(repr(item[:40] if isinstance(item, str) else item) for item in items[:most])
    return shown + (f" and {len(items) - most} more" if len(items) > most else "")


def _holds_numbers(profile: Profile) -> bool:
    """Whether the column is mostly numbers in one unit, and not a few codes beside words."""
    count = sum(profile.units[unit] for unit in {"", _unit(profile)})
    share = count / (profile.n_numbers + profile.n_words)
    return (
        share >= 0.85
        or (share > 0.5 and len(profile.distinct) > 4)
        or (share > 0.25 and len(profile.distinct) > 20 > len(profile.words))
    )


def _unit(profile: Profile) -> str:
    return profile.units.most_common(1)[0][0] if profile.units else ""


def _spellings(profile: Profile, labels: Sequence[str] = ()) -> tuple[str, ...]:
    """The column's words, with only the commonest of those that differ in case alone.

    `labels` are words that usually mean a missing value, but count as words here.
    """
    labels = [*labels, "-"] if "+" in profile.words else labels
    words = profile.words + Counter({word: profile.doubtful[word] for word in labels})
    folds = max(map(len, words), default=0) >= _SHORTEST_FOLDED_WORD
    kept: dict[str, str] = {}
    for word in sorted(words, key=lambda word: (-words[word], word)):
        kept.setdefault(folded(word) if folds else word, word)
    return tuple(sorted(kept.values()))


def holds_dates(profile: Profile) -> bool:
    return profile.dates.n_dates > (profile.n_numbers + profile.n_words) / 2


def input_column(name: str, profile: Profile, categorical: bool, zone: str = "") -> Column:
    """How to read an input. `zone` is the time zone that the format declares. The order of day and
    month is settled later."""
    if not categorical and holds_dates(profile):
        return Column(name, dates="", zone=zone or profile.dates.zone)
    if not categorical and profile.n_words + profile.n_numbers and _holds_numbers(profile):
        return Column(name, unit=_unit(profile))
    return Column(name, _spellings(profile))


def target_column(name: str, profile: Profile, n_rows: int, task: str) -> Column:
    if profile.n_numbers + profile.n_words == 0:
        raise ValueError(f"The target column {name!r} is empty.")
    # Labels such as 2WD, 007 or 1.10 only look like amounts.
    is_odd = bool(_unit(profile)) or profile.has_leading_zeros
    is_text = is_odd and len(profile.distinct) < 5 and task != "regression"
    if task == "classification":
        is_text = is_odd or profile.n_words > 0 or not profile.whole
    if _holds_numbers(profile) and not is_text:
        return Column(name, unit=_unit(profile))
    if task == "regression":
        examples = listed([word for word, _ in profile.words.most_common(3)] or [*profile.units])
        raise ValueError(f"A regression needs numbers, but column {name!r} holds {examples}.")
    nones = [word for word in profile.doubtful if word != "-"]
    is_label = (
        sum(profile.doubtful[word] for word in nones) >= _LEAST_SHARE_OF_A_LABEL_NONE * n_rows
    )
    return Column(name, _spellings(profile, nones if is_label else ()))


def likely_missing_code(profile: Profile) -> float | None:
    """A whole number that recurs far outside a column's other values, or alone below zero."""
    if len(profile.distinct) < _FEWEST_VALUES_BESIDE_A_CODE:
        return None
    for sign, end, other in (
        (1, profile.lowest, profile.highest),
        (-1, profile.highest, profile.lowest),
    ):
        code, gap, span = sign * end.value, end.next - end.value, -other.next - end.next
        is_nines = re.fullmatch(r"9{2,}(\.9+|\.0)", str(abs(code))) is not None
        stands_out = gap > max(span, 0) or (code <= -9 and sign == 1 and end.next >= 0)
        if stands_out and code != 0 and (is_nines or (code % 1 == 0 and end.count > 2)):
            return code
    return None


def reason_to_set_aside(name: str, profile: Profile, n_rows: int, order: str | None) -> str | None:
    """Why the column is no input, or None. `order` is the order of dates that the user named."""
    present = profile.n_numbers + profile.n_words
    if present == 0:
        return "it is empty"
    if _UNNAMED.fullmatch(name) and present < n_rows / 2:
        return "it has no heading, and few cells"
    if holds_dates(profile):
        if len(profile.words) == 1:
            return "its dates are all the same"
        return profile.dates.doubt() if profile.dates.order(order) is None and not order else None
    if profile.dates.n_alike > present / 2:
        return "it holds dates or times in a form that cannot be read; write 2024-03-31 14:00"
    if present < _FEWEST_ROWS_OF_AN_IDENTIFIER:
        return None
    first = profile.first_numbers
    if not _holds_numbers(profile):
        n_single = profile.n_unlisted + sum(count == 1 for count in profile.words.values())
        # Codes such as 1234AB look like amounts, each in a unit of its own.
        if len(profile.units) > 4 and len(set(first)) > 0.8 * len(first):
            n_single += profile.n_numbers
        return "it looks like an identifier or free text" if n_single > 0.8 * present else None
    if not profile.whole or len(set(first)) < 0.9 * len(first):
        return None
    counts_rows = (
        1 - profile.highest.value - profile.lowest.value == present and not _TIME_NAME.search(name)
    )
    return "it looks like an identifier" if counts_rows or _IDENTIFIER_NAME.search(name) else None
