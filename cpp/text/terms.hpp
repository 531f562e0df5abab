// The terms of a text: hashes of its words, its pairs of words and its groups of letters.
#pragma once

#include <cstdint>
#include <vector>

#include "linalg/sparse_rows.hpp"

namespace elm {

// Text i is characters[starts[i]] to characters[starts[i + 1] - 1], as Unicode code points.
struct Texts {
  const std::uint32_t* characters;
  const std::int64_t* starts;
  Index count;
};

// The low two bits of a term's hash say which of these it is.
enum TermKind : std::uint32_t { kWord, kPair, kLetters, kWholeText };

// A word is a run of letters and digits. Each symbol is a word of its own, and so is each character
// of a script that writes no blanks. The terms of a text are its words, each pair of neighbouring
// words, and the sequence of all its words. With `has_letters`, they also are the groups of three
// and of four characters in each word, with a blank at both of its ends.
//
// Only integer arithmetic and fixed ranges of code points are used, so every platform agrees. A row
// of the result has a text's distinct hashes as its rising columns, and their counts as its values.
OwnedCsr hash_terms(const Texts& texts, bool has_letters, Team& team);

// Keeps the terms that the rising `vocabulary` has, as their places in it. The value of one with
// count c is (1 + log c) times its weight, over the length of all such values in its row.
OwnedCsr weigh_terms(const Csr& terms, const std::uint32_t* vocabulary, const float* weights,
                     Index size, Team& team);

}  // namespace elm
