"""Which kind each column of a table is."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._base import rules
from ..._base.arrays import Array, spread_places
from ..._base.checks import reads_as_number
from .base import Column, Conventions, SetAside
from .category import FEW_CATEGORIES, Category
from .containers import Cells, as_strings
from .date import DAY, NUMBERED, Date, doubt, numbered_times
from .number import Number
from .strings import Strings, means_missing, tidy
from .survey import Survey
from .text import Text
from .times import Times

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|rowid|no|nr))\.?$|[a-z]I[dD]$"
    r"|(?i:^unnamed|^index$|^__index|^id[\W_])|^column \d+$"
)
_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|(?<!of[\W_])code|zip|plz|sku|ean|upc)$|(zip|post|postal)[\W_]?code"
    r"|(article|item|product|part|store)[\W_]?(no|nr|num|number)\.?$)|[a-z](I[dD]|Code)$"
)
_UNNAMED = re.compile(r"column \d+")
_TIME_NAME = re.compile(r"(?i)year|month|week|day|hour|time|age|step")
_INSTANT_NAME = re.compile(r"(?i)time|date|epoch|unix|created|updated|(^|[\W_])(ts|dt|at)$")
_CLOCK = re.compile(r"([01]\d|2[0-4])[0-5]\d")
# A run of letters that no digit touches, or two characters of a script that writes no blanks.
_WORD = re.compile(r"[\u0e00-\u109f\u3040-\ua4cf]{2}|(?<![^\W_])[^\W\d_]{3,}(?![^\W_])")
_REGIONS = frozenset(["EU", "EMEA", "APAC", "LATAM"])
_EXACT_WHOLE_NUMBERS = 2**53
_IDENTIFIER = "it looks like an identifier"


@dataclass(frozen=True)
class Recogniser:
    """A named layer takes the columns of a frame as their types say. Text is looked into for the
    automatic layer, and in any file."""

    automatic: bool
    conventions: Conventions = Conventions()  # noqa: RUF009
    n_whole: int = 0  # If the cells are a sample, the number of rows in their table.
    targets: Array | None = None  # (rows,), which show whether a counter is a quantity.
    kept: Collection[str] = ()  # The columns that the user wants as inputs.
    quantities: Collection[str] = ()  # Those that the user has treated as quantities.
    categorical: Collection[str] = ()  # Those of a file that the user has called so.
    is_strict: bool = True  # Whether many numbers in text are refused, if they cannot be read.
    wants_words: bool = False  # Whether the user has asked for the words of any text.
    blanks: frozenset[str] = frozenset()  # How the columns of numbers spell a missing value.

    def kinds(self, table: Mapping[str, Cells]) -> dict[str, Column]:
        """Each kind is ready to parse these cells, but has learnt nothing else yet."""
        looks = self.automatic or self.conventions.is_file
        surveys = {
            name: Survey(cells.take(spread_places(len(cells), rules.Columns.SURVEYED_ROWS)))
            for name, cells in table.items()
            if looks
            and isinstance(cells, Strings)
            and cells.origin != "declared"
            and name not in self.categorical
        }
        numeric = [each for each in surveys.values() if each.holds_numbers]
        known = replace(self, blanks=frozenset(word for each in numeric for word in each.blanks))

        def kind_of(name: str, kept: Collection[str]) -> Column:
            mark = usual_decimal(surveys, name) or self.conventions.usual_decimal
            beside = replace(known, conventions=replace(self.conventions, usual_decimal=mark))
            return _Column(beside, name, table[name], surveys.get(name), name in kept).kind()

        kinds = {name: kind_of(name, self.kept) for name in table}
        if all(isinstance(each, SetAside) for each in kinds.values()):
            # Where nothing else is left, a counter is the input after all.
            forced = {name: kind_of(name, table) for name in table}
            kinds |= {name: kind for name, kind in forced.items() if isinstance(kind, Number)}
        return kinds


def usual_decimal(surveys: Mapping[str, Survey], beside: str | None = None) -> str | None:
    """The decimal mark of the other columns of numbers, if all that show one agree."""
    marks = {
        each.decimal
        for name, each in surveys.items()
        if name != beside and each.decimal and len(each.numbers) > each.words.total()
    }
    return marks.pop() if len(marks) == 1 else None


def spellings(
    cells: Strings, blanks: Collection[str] = (), *, as_target: bool = False
) -> Counter[str]:
    """The count of each tidy label. A word such as "NA" is one if the cells' type or the other
    cells show it. `blanks` are the words that the same table uses for missing numbers."""
    words, doubtful = Counter[str](), Counter[str]()
    for label, count in cells.counted():
        text = tidy(label or "")
        (doubtful if means_missing(text) else words)[text] += count
    codes = [word for word in words if word.isalpha() and word.isupper() and len(word) <= 5]
    has_codes = len(codes) == len(words) and (
        sum(len(word) == 2 for word in codes) > 1 or not _REGIONS.isdisjoint(codes)
    )
    for word, count in doubtful.items():
        is_common = as_target and count >= rules.Columns.SHARE_OF_A_LABEL_NONE * len(cells)
        is_label = (
            cells.origin != "written"
            or (word == "-" and "+" in words)
            or (word == "NA" and has_codes and word not in blanks)
            or (word.lower() == "none" and (is_common or ("" in doubtful and word not in blanks)))
        )
        words.update({word: count} if word and is_label else {})
    return words


@dataclass(frozen=True)
class _Column:
    """The decision on one column."""

    table: Recogniser
    name: str
    cells: Cells
    survey: Survey | None
    is_kept: bool

    def kind(self) -> Column:
        cells, is_file = self.cells, self.table.conventions.is_file
        if is_file and not self.is_kept and (reason := self._lack()):
            return SetAside(reason)
        if self.name in self.table.categorical:
            return self._category()
        if isinstance(cells, Times):
            return Date(cells.zone)
        if isinstance(cells, np.ndarray):
            looks = (self.table.automatic or is_file) and cells.dtype.kind != "b"
            return (self._of_numbers(cells) if looks else None) or Number()
        if self.survey is not None:
            return self._of_text(cells, self.survey)
        return self._as_typed(cells)

    def _lack(self) -> str | None:
        """Files often have columns that hold nothing, or only a few remarks."""
        cells, survey = self.cells, self.survey
        if isinstance(cells, Strings):
            share = (
                1.0
                if survey is None
                else survey.n_present / (survey.n_present + survey.blanks.total())
            )
            is_same = survey is not None and len(survey.words) == 1 and survey.holds_dates
        else:
            values = cells.values if isinstance(cells, Times) else cells
            share = float(np.mean(values == values))
            is_same = isinstance(cells, Times) and len(np.unique(values[values == values])) == 1
        if share == 0 or is_same:
            return "its dates are all the same" if share else "it is empty"
        is_remark = _UNNAMED.fullmatch(self.name) and share < 0.5
        return "it has no heading, and few cells" if is_remark else None

    def _as_typed(self, cells: Strings) -> Category:
        labels = sorted({each for each in cells.labels if each is not None})
        is_open = self.table.is_strict and cells.origin == "typed" and len(labels) > FEW_CATEGORIES
        if is_open and sum(map(reads_as_number, labels)) > 0.9 * len(labels):
            word = next((text for text in labels if not reads_as_number(text)), labels[0])
            raise TypeError(
                f"X has numbers written as text in column {self.name!r}, which holds {word!r}. "
                "Convert the column to numbers, or to a categorical type if they are labels."
            )
        return Category(tuple(labels))

    def _of_numbers(self, numbers: Array, is_padded: bool = False) -> Column | None:
        """Whole numbers may be identifiers, codes or dates. None for a quantity."""
        rule, name = rules.Columns, self.name
        some = numbers[spread_places(len(numbers), rule.SURVEYED_ROWS)].astype(np.float64)
        some = some[~np.isnan(some)]
        if len(some) < rule.FEWEST_ROWS or name in self.table.quantities or np.isinf(some).any():
            return None
        is_whole = bool((some == np.floor(some)).all())
        is_long = numbers.dtype.kind in "iu" and np.abs(some).max() > _EXACT_WHOLE_NUMBERS
        is_code = is_padded or is_long or bool(_CODE_NAME.search(name))
        if (
            self.table.automatic
            and numbers.itemsize >= 4 + 4 * (numbers.dtype.kind == "f")
            and (form := _date_form(some, name, is_whole))
        ):
            return Date(form=form)
        if not is_whole:
            return None
        is_named = bool(_IDENTIFIER_NAME.search(name))
        n_rows = (self.table.n_whole or len(numbers)) * np.mean(numbers == numbers)
        is_dense = abs(np.ptp(some) + 1 - n_rows) <= rule.COUNTER_SLACK * n_rows
        if not (is_named or is_code or is_dense):
            return None
        counts = np.unique(numbers[numbers == numbers], return_counts=True)[1]
        if len(counts) < rule.UNIQUE_SHARE * counts.sum():
            is_label = is_code and len(counts) > 2 and self.table.automatic
            return replace(self._category(), is_numeric=not is_padded) if is_label else None
        is_counter = is_dense and counts.max() == 1 and not _TIME_NAME.search(name)
        is_unused = is_named or (is_counter and not self._moves_the_target(numbers))
        return SetAside(_IDENTIFIER) if is_unused and not self.is_kept else None

    def _moves_the_target(self, counter: Array) -> bool:
        """Whether the target follows a counter, as it would a time or a dose. A table that was
        sorted by its target does not count: that target rises in uneven steps."""
        targets = self.table.targets
        if targets is None or not self.table.automatic or len(targets) != len(counter):
            return False
        values = targets.reshape(len(targets), -1)[np.argsort(counter, kind="stable"), 0]
        if values.dtype.kind not in "iuf":
            labels = as_strings("y", values)
            is_numbers = all(map(reads_as_number, labels.labels))
            values = values if is_numbers else labels.codes
        values = np.nan_to_num(values.astype(np.float64))
        steps, n_values = np.diff(values), len(np.unique(values))
        if np.count_nonzero(steps) < n_values and (
            (steps >= 0).all() or (steps <= 0).all() or n_values < len(values) / 2
        ):
            return bool(np.median(np.abs(np.diff(steps))) < np.median(np.abs(steps)) / 4)
        ranks = np.searchsorted(np.sort(values), values) / len(values)
        parts = np.array_split(ranks - ranks.mean(), count := min(len(ranks) // 3, 16))
        between = sum(each.sum() ** 2 / len(each) for each in parts)
        return bool(between > (count + rules.Columns.TREND_EVIDENCE * count**0.5) * ranks.var())

    def _category(self) -> Category:
        return Category.of(spellings(as_strings(self.name, self.cells), self.table.blanks))

    def _of_text(self, cells: Strings, survey: Survey) -> Column:
        conventions, name = self.table.conventions, self.name
        if survey.holds_dates:
            whole = survey if len(cells) <= rules.Columns.SURVEYED_ROWS else Survey(cells)
            if (
                whole.dates.order(None) is not None
                or conventions.dates
                or (self.is_kept and conventions.is_file)
            ):
                return Date().settled(name, cells, conventions).with_zone_of(cells)
            return self._unless_kept(doubt(whole, conventions))
        if survey.holds_durations:
            return Number.of(name, survey, conventions)
        if survey.dates.n_alike > survey.n_present / 2:
            return self._unless_kept(
                "it holds dates or times in a form that cannot be read; write 2024-03-31 14:00"
            )
        if not survey.holds_numbers:
            return self._of_words(cells, survey)
        is_plain = not survey.unit and not survey.marks and survey.ambiguous is None
        if is_plain and cells.origin == "typed" and survey.n_distinct_numbers <= FEW_CATEGORIES:
            return self._category()
        is_sampled = len(cells) > rules.Columns.SURVEYED_ROWS and not survey.marks
        try:
            number = Number.of(name, Survey(cells) if is_sampled else survey, conventions)
        except ValueError:
            if conventions.is_file:
                raise
            # A stream cannot take back the rows that left the doubt.
            doubtful = f"{survey.ambiguous!r} may have a decimal mark or a thousands separator"
            return self._unless_kept(f"{doubtful}; convert it to numbers")
        if survey.unit or survey.ambiguous or (survey.numbers % 1).any():
            return number
        digits = [each for each in survey.first_cells if each.isdecimal()]
        # Whole numbers that float64 would merge are codes, and must stay text.
        if self.table.automatic and len(set(map(int, digits))) > len(set(map(float, digits))):
            return self._of_words(cells, survey)
        is_padded = (
            survey.has_leading_zeros
            and min(map(len, digits), default=0) >= rules.Columns.SHORTEST_PADDED_CODE
            and not all(map(_CLOCK.fullmatch, digits))
        )
        return self._of_numbers(number.parse(name, cells), is_padded) or number

    def _unless_kept(self, reason: str) -> Column:
        return self._category() if self.is_kept else SetAside(reason)

    @cached_property
    def _wordiness(self) -> float:
        """The mean number of words in a distinct cell, less those that nearly all cells have."""
        assert self.survey is not None
        texts = list(self.survey.words)[: rules.Columns.READ_TEXTS]
        counts = Counter(word for text in texts for word in set(_WORD.findall(text[:400].lower())))
        return sum(n for n in counts.values() if n <= 0.9 * len(texts)) / max(len(texts), 1)

    def _of_words(self, cells: Strings, survey: Survey) -> Column:
        rule, counts = rules.Columns, np.bincount(cells.codes)
        n_present = len(cells) * survey.n_present / (survey.n_present + survey.blanks.total())
        n_distinct, single = (
            np.count_nonzero(counts),
            np.count_nonzero(counts == 1) / max(n_present, 1),
        )
        is_unique = single > rule.SINGLE_SHARE and n_present >= rule.FEWEST_ROWS
        if self.table.wants_words:
            return Text(())
        if self.table.automatic and n_distinct > rules.Categories.MOST_INDICATORS:
            if self._wordiness >= rule.WORDS_OF_PROSE:
                return Text(())
            is_open = is_unique or (n_distinct > FEW_CATEGORIES and single >= rule.LEAST_NEW_NAMES)
            is_named = is_unique and _IDENTIFIER_NAME.search(self.name)
            if is_open and self._wordiness >= rule.WORDS_OF_A_NAME and not is_named:
                return Text((), is_prose=False)
        if not is_unique:
            return self._category()
        return self._unless_kept(_IDENTIFIER + " or free text" * (not self.table.automatic))


def _date_form(numbers: Array, name: str, is_whole: bool) -> str | None:
    """How these numbers write dates, if they do."""
    rule, low, high = rules.Columns, numbers.min(), numbers.max()
    if low == high or _IDENTIFIER_NAME.search(name):
        return None
    if rule.FIRST_DIGITS <= low <= high <= rule.LAST_DIGITS:
        return None if np.isnat(numbered_times(numbers, "digits")).any() else "digits"
    is_named = bool(_INSTANT_NAME.search(name))
    first, last = rule.NAMED_INSTANTS if is_named else rule.UNNAMED_INSTANTS
    for form, unit in NUMBERED.items():
        if first <= low * unit <= high * unit - (not is_named) * 2 * DAY <= last and (
            is_whole or is_named
        ):
            return form
    return None
