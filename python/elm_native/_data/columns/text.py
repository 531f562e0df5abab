"""A column of free text or of untidy names, whose words are inputs."""

import hashlib
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..._base import rules
from ..._base.arrays import Array
from ..._base.immutable import Immutable
from ..._base.kernels import native
from ..._base.limits import thread_count
from ..._base.sparse import SparseMatrix
from .category import UNSEEN, Category
from .containers import Cells, as_strings
from .strings import Strings, means_missing

LONGEST_TEXT = 131_072  # In characters, as for any cell of a file.


def check_lengths(name: str, cells: Strings) -> None:
    lengths = [len(each or "") for each in cells.labels]
    if (
        max(lengths) > LONGEST_TEXT
        and (rows := np.array(lengths)[cells.codes]).max() > LONGEST_TEXT
    ):
        raise ValueError(
            f"X has a text of {rows.max():,} characters at row {rows.argmax()}, column {name!r}, "
            f"and the limit is {LONGEST_TEXT:,}. Shorten it, or split it into rows."
        )


class Documents(Strings):
    """The distinct texts of a column, and what is hashed of them."""

    @classmethod
    def of(cls, name: str, column: Any) -> "Documents":
        if isinstance(cells := as_strings(name, column), Documents):
            return cells
        check_lengths(name, cells)
        labels = [
            each if each and not means_missing(each.strip()) else None for each in cells.labels
        ]
        return cls(labels, cells.codes)

    @cached_property
    def texts(self) -> list[str]:
        """In the one spelling that is hashed."""
        return [" ".join(_normalised(each or "").split()) for each in self.labels]

    @cached_property
    def lengths(self) -> Array:
        return np.array(list(map(len, self.texts)), np.int64)

    @cached_property
    def hashed(self) -> Strings:
        """Each whole text as a label that does not show it."""
        return Strings([_digest(each) if each else None for each in self.texts], self.codes)

    @cached_property
    def keys(self) -> Array:
        """(texts,): a whole number for each, which float64 holds exactly."""
        return np.array([int((each or "0")[:13], 16) for each in self.hashed.labels], np.float64)

    def terms(self, has_letters: bool, threads: int) -> SparseMatrix:
        """(texts, hashes): the count of each term, as cpp/text/terms.hpp defines them."""
        joined = "".join(self.texts).encode("utf-32-le", "surrogatepass")
        characters = np.frombuffer(joined, "<u4").astype(np.uint32)
        starts = np.append(0, self.lengths.cumsum())
        return SparseMatrix(*native.hash_terms(characters, starts, has_letters, threads), 2**32)


def _normalised(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class Vocabulary(Immutable):
    """The sparse neurons of a text column, one for each term that recurs, and their readout."""

    has_letters: bool
    hashes: Array  # (terms,), rising.
    weights: Array  # (terms,): larger for a rarer term.
    coef: Array  # (terms, outputs)

    def _is_consistent(self) -> bool:
        kinds = [each.dtype.name for each in (self.hashes, self.weights, self.coef)]
        is_sized = self.hashes.shape == self.weights.shape == self.coef.shape[:-1]
        return kinds == ["uint32", "float32", "float32"] and is_sized

    @classmethod
    def of(
        cls, documents: Documents, counts: Array, most: int, threads: int
    ) -> tuple["Vocabulary", SparseMatrix]:
        """With no readout yet, and the (texts, terms) outputs of its neurons. `counts` says how
        many training rows have each text. The commonest terms are kept, up to `most` of them."""
        rule, lengths = rules.Words, documents.lengths[counts > 0]
        has_letters = lengths.mean() < rule.SHORT_TEXT and lengths.sum() < rule.MOST_LETTERS
        terms = documents.terms(bool(has_letters), threads)
        # Sorting takes the counts along in the low bits, which is much quicker than an argsort.
        pairs = terms.columns.astype(np.uint64) << np.uint64(32)
        pairs |= counts.astype(np.uint64).repeat(np.diff(terms.starts))
        pairs.sort()
        hashes = (pairs >> np.uint64(32)).astype(np.uint32)
        firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
        hashes, n_rows = hashes[firsts], np.add.reduceat(pairs.astype(np.uint32), firsts)
        # A term of a single row could not help another, and might give that row away.
        kept = np.flatnonzero(n_rows > 1)
        kept = np.sort(kept[np.argsort(-n_rows[kept].astype(np.int64), kind="stable")[:most]])
        rarity = (1 + np.log((1 + counts.sum()) / (1.0 + n_rows[kept]))) ** rule.RARITY_POWER
        weights = rarity * np.array(rule.WEIGHTS_OF_KINDS)[hashes[kept] & 3]
        nothing = np.empty((len(kept), 0), np.float32)
        vocabulary = cls(bool(has_letters), hashes[kept], weights.astype(np.float32), nothing)
        return vocabulary, vocabulary._outputs(terms, threads)

    def _outputs(self, terms: SparseMatrix, threads: int) -> SparseMatrix:
        found = native.weigh_terms(terms.arrays, self.hashes, self.weights, threads)
        return SparseMatrix(*found, len(self.hashes))

    def outputs(self, documents: Documents, threads: int) -> SparseMatrix:
        return self._outputs(documents.terms(self.has_letters, threads), threads)

    def scores(self, documents: Documents) -> Array:
        """(texts, outputs)."""
        threads = thread_count(None)
        return self.outputs(documents, threads).times(self.coef, threads)


@dataclass(frozen=True, eq=False)
class Text(Category):
    """A text that recurs is a category too, under its hash. After a category's inputs come the
    logarithm of the text's length, and the scores of its words."""

    kind: ClassVar[str] = "text"
    vocabulary: Vocabulary | None = None
    is_prose: bool = True  # False for names, which become plain categories if words do not help.

    @property
    def n_scores(self) -> int:
        return self.vocabulary.coef.shape[1] if self.vocabulary else 0

    @property
    def n_inputs(self) -> int:
        return super().n_inputs + 1 + self.n_scores

    def parse(self, name: str, column: Any) -> Strings:
        return Documents.of(name, column)

    def learnt(self, name: str, cells: Cells, notes: list[str], *, automatic: bool) -> Self:
        return super().learnt(name, Documents.of(name, cells).hashed, [], automatic=True)

    def places(self, cells: Strings) -> list[int]:
        return [self._places.get(each, UNSEEN) for each in cells.labels]

    def describe(self) -> str:
        return f"{len(self.vocabulary.hashes):,} hashed terms" if self.vocabulary else ""
