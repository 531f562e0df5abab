"""A column of labels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from ..._base.arrays import Array, frozen
from ..._base.checks import reads_as_number
from ..._base.immutable import is_floats
from .amounts import read_truth
from .base import Column
from .containers import Cells, as_strings
from .strings import Strings, folded, means_missing, tidy

# The last two rows of a column's table.
MISSING, UNSEEN = -2, -1
MOST_ONE_HOT_CATEGORIES = 256
# A category's value counts in this unit where it is an input. Neurons that weigh their inputs then
# ignore it, and a power of two rounds nothing.
CODE_UNIT = 2.0**-40
# A named layer drops the categories that occur once only from a column with more than this.
FEW_CATEGORIES = 32
# Case is kept in a column whose words are all shorter, since codes such as genotypes depend on it.
_SHORTEST_FOLDED_WORD = 3
_PADDED = re.compile(r"0+(?=\d+$)")


@dataclass(frozen=True, eq=False)
class Category(Column):
    """Its value is a category's place among the labels, or else `MISSING` or `UNSEEN`."""

    kind: ClassVar[str] = "category"
    labels: tuple[str, ...]
    # (labels + 2, inputs). Without it, there is an input for each label.
    encoding: Array | None = None
    n_first: int = 0  # Once a stream has added labels: how many there were before.
    # Whether padding and letter case are ignored, and words such as "n/a" are missing.
    is_loose: bool = False
    is_numeric: bool = False  # Whether the training rows held numbers, such as postcodes.
    n_means: int = 0  # The last columns of the encoding, which hold mean targets.
    has_code: bool = False  # Whether the first input is the value itself, for `Effects` to read.

    def _is_consistent(self) -> bool:
        table = self.encoding
        return table is None or is_floats(table, len(self.labels) + 2, table.shape[-1])

    @classmethod
    def of(cls, counts: Counter[str], *, is_numeric: bool = False) -> Self:
        """A loose column of these tidy words. Of those that differ in case alone, the commonest
        is kept."""
        folds, kept = _folds(counts), dict[str, str]()
        for word in sorted(counts, key=lambda word: (-counts[word], word)):
            kept.setdefault(folded(word) if folds else word, word)
        return cls(tuple(sorted(kept.values())), is_loose=True, is_numeric=is_numeric)

    @cached_property
    def table(self) -> Array:
        """(labels + 2, inputs): those of each label, of a missing cell, and of an unseen label."""
        return _one_hot(len(self.labels)) if self.encoding is None else self.encoding

    @property
    def n_inputs(self) -> int:
        return len(self.labels) if self.encoding is None else self.encoding.shape[1]

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {None: MISSING} | {each: at for at, each in enumerate(self.labels)}

    @cached_property
    def _by_key(self) -> dict[tuple[bool, bool], dict[object, int]]:
        return {}

    @cached_property
    def _ignores_case(self) -> bool:
        return self.is_loose and _folds(self.labels)

    def _place(self, label: str, is_written: bool) -> int:
        """For a label that is not spelt as any known one is."""
        manner = is_loose, _ = self.is_loose or is_written, self._ignores_case or is_written
        if manner not in self._by_key:
            keys = [_key(each, *manner) for each in self.labels]
            counts = Counter(keys)
            self._by_key[manner] = {key: at for at, key in enumerate(keys) if counts[key] == 1}
        label = tidy(label) if is_loose else label
        place = self._places.get(label, self._by_key[manner].get(_key(label, *manner), UNSEEN))
        return MISSING if place == UNSEEN and is_loose and means_missing(label) else place

    def places(self, cells: Strings) -> list[int]:
        """The value of each of the cells' labels."""
        known, is_written = self._places, cells.origin == "written"
        return [
            known[each] if each in known else self._place(str(each), is_written)
            for each in cells.labels
        ]

    def parse(self, name: str, column: Any) -> Strings:
        """Each known category has the spelling of its label."""
        cells, spelt = as_strings(name, column), (*self.labels, None, None)
        spell = tidy if self.is_loose or cells.origin == "written" else str
        pairs = zip(cells.labels, self.places(cells), strict=True)
        labels = [spell(each) if place == UNSEEN else spelt[place] for each, place in pairs]
        return Strings(labels, cells.codes, "declared")

    def learnt(self, name: str, cells: Cells, notes: list[str], *, automatic: bool) -> Self:
        """For the automatic layer, it keeps every label that recurs, and is one input that numbers
        them until `encode_table` has seen the targets."""
        assert isinstance(cells, Strings)
        counts = Counter[str]()
        for label, count in cells.counted():
            if label is not None:
                counts[label] += count
        kept = sorted(counts)
        if automatic:
            # A label that occurs once may be a name or an address, which a model must not store.
            kept = [each for each in kept if counts[each] > 1]
        elif len(kept) > FEW_CATEGORIES:
            kept.sort(key=counts.__getitem__, reverse=True)
            commonest = kept[:MOST_ONE_HOT_CATEGORIES]
            kept = sorted([each for each in commonest if counts[each] > 1] or kept[:1])
        if len(kept) < len(counts):
            notes.append(
                f"column {name!r}: only the commonest {len(kept)} of {len(counts)} values are used"
                + ", since the others occur just once" * automatic
            )
        labels = tuple(sorted(kept, key=_by_value) if self.is_numeric else kept) or ("",)
        numbered = np.r_[: len(labels), np.nan, UNSEEN][:, None] if automatic else None
        return replace(self, labels=labels, encoding=numbered)

    def read(self, name: str, column: Any) -> tuple[Array, dict[str, int]]:
        """The (rows,) values, and the count of each label that is unseen."""
        cells = as_strings(name, column)
        places, unseen = self.places(cells), dict[str, int]()
        if UNSEEN in places:
            for text, place, count in zip(
                cells.labels, places, np.bincount(cells.codes).tolist(), strict=False
            ):
                if place == UNSEEN and count:
                    label = tidy(text) if self.is_loose else str(text)
                    unseen[label] = unseen.get(label, 0) + count
        return np.array(places, np.intp).take(cells.codes), unseen

    def values(self, name: str, column: Any) -> Array:
        return self.read(name, column)[0]

    def fill(self, values: Array, out: Array) -> None:
        self.table.T.take(values, axis=1, out=out[: self.table.shape[1]], mode="wrap")

    def including(self, labels: list[str]) -> Self:
        """The new labels are encoded as an unseen one is, so no earlier neuron changes."""
        places = np.r_[: len(self.labels), [UNSEEN] * len(labels), MISSING, UNSEEN]
        return replace(
            self,
            labels=(*self.labels, *labels),
            encoding=np.asfortranarray(self.table[places]),
            n_first=self.n_first or len(self.labels),
        )


def _folds(words: Iterable[str]) -> bool:
    return max(map(len, words), default=0) >= _SHORTEST_FOLDED_WORD


def _by_value(label: str) -> tuple[int, str]:
    return len(label), label


def _key(label: str, is_loose: bool, ignores_case: bool) -> object:
    """Equal for the spellings that one label gets on its way through files and frames: a boolean
    as a word or a digit, a code without its leading zeros, or a fraction stored in float32."""
    label = tidy(label) if is_loose else label
    if (truth := read_truth(label)) is not None:
        return str(int(truth))
    if "." in label and reads_as_number(label) and abs(float(label)) < 2**23:
        return float(np.float32(label))
    label = label[padding.end() :] if (padding := _PADDED.match(label)) else label
    return folded(label) if ignores_case else label


@lru_cache(maxsize=32)
def _one_hot(count: int) -> Array:
    table = np.asfortranarray(np.eye(count + 2, count))
    table[MISSING] = np.nan
    return frozen(table)
