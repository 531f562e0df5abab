#include "text/terms.hpp"

#include <cmath>

namespace elm {
namespace {

using Character = std::uint32_t;
using Hash = std::uint64_t;
constexpr Index kTextsATask = 128;

enum Role { kSeparator, kLetter, kAlone };
struct Range {
  Character first, last;
  Role role;
};
// Beyond ASCII, any character outside these rising ranges is a letter.
constexpr Range kRanges[] = {
    {0x80, 0xa1, kSeparator},     {0xa2, 0xa5, kAlone},          // Currencies.
    {0xa6, 0xbf, kSeparator},     {0x60c, 0x61f, kSeparator},    // Latin and Arabic punctuation.
    {0x964, 0x965, kSeparator},   {0xe00, 0x109f, kAlone},       // Thai, Lao, Tibetan, Burmese.
    {0x1780, 0x17ff, kAlone},     {0x2000, 0x206f, kSeparator},  // Khmer; blanks and dashes.
    {0x20a0, 0x2bff, kAlone},     {0x2e80, 0x2fff, kAlone},      // Symbols; Chinese radicals.
    {0x3000, 0x303f, kSeparator}, {0x3040, 0xa4cf, kAlone},      // Chinese and Japanese.
    {0xf900, 0xfaff, kAlone},     {0xfe00, 0xfe6f, kSeparator},  // Variation selectors.
    {0xfeff, 0xfeff, kSeparator}, {0x1f000, 0x3ffff, kAlone},    // Emoji, and rarer Chinese.
};

Role role_of(Character c) {
  if (c < 0x80) {
    if ((c | 0x20) - 'a' < 26 || c - '0' < 10) return kLetter;
    return c == '!' || c == '?' || c == '$' || c == '%' || c == '+' || c == '#' || c == '@'
               ? kAlone
               : kSeparator;
  }
  for (const Range& range : kRanges)
    if (c <= range.last) return c >= range.first ? range.role : kLetter;
  return kLetter;
}

// FNV-1a, on whole values in place of bytes.
constexpr Hash kEmpty = 0xcbf29ce484222325;
Hash extended(Hash hash, Hash value) { return (hash ^ value) * 0x100000001b3; }

std::uint32_t term(Hash hash, TermKind kind) {
  hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
  return (std::uint32_t(hash >> 32) & ~3u) | kind;
}

void add_letter_groups(const Character* word, Index size, std::vector<std::uint32_t>& terms) {
  const auto at = [&](Index place) { return place < 0 || place >= size ? ' ' : word[place]; };
  for (Index first = -1; first + 2 <= size; ++first) {
    const Hash three =
        extended(extended(extended(kEmpty, at(first)), at(first + 1)), at(first + 2));
    terms.push_back(term(three, kLetters));
    if (first + 3 <= size) terms.push_back(term(extended(three, at(first + 3)), kLetters));
  }
}

void list_terms(const Character* text, Index size, bool has_letters,
                std::vector<std::uint32_t>& terms) {
  Hash previous = 0, whole = kEmpty;
  for (Index start = 0, stop = 1; start < size; start = stop++) {
    const Role role = role_of(text[start]);
    if (role == kSeparator) continue;
    while (role == kLetter && stop < size && role_of(text[stop]) == kLetter) ++stop;
    Hash word = kEmpty;
    for (Index at = start; at < stop; ++at) word = extended(word, text[at]);
    if (!terms.empty()) terms.push_back(term(extended(extended(kEmpty, previous), word), kPair));
    terms.push_back(term(word, kWord));
    if (has_letters && stop - start > 1) add_letter_groups(text + start, stop - start, terms);
    previous = word, whole = extended(whole, word);
  }
  terms.push_back(term(whole, kWholeText));
}

// Calls fill(row, part) for each row, which appends that row's entries, and joins the parts.
template <typename Fill>
OwnedCsr gathered(Index rows, double work, Team& team, const Fill& fill) {
  std::vector<OwnedCsr> parts(ceil_div(rows, kTextsATask));
  team.run(Index(parts.size()), work, [&](Index task) {
    const Span span(task, kTextsATask, rows);
    for (Index row = span.start; row < span.stop(); ++row) {
      fill(row, parts[task]);
      parts[task].starts.push_back(std::int64_t(parts[task].columns.size()));
    }
  });
  OwnedCsr all;
  std::size_t total = 0;
  for (const OwnedCsr& part : parts) total += part.columns.size();
  all.columns.reserve(total), all.values.reserve(total);
  for (const OwnedCsr& part : parts) {
    const auto before = std::int64_t(all.columns.size());
    for (std::size_t at = 1; at < part.starts.size(); ++at)
      all.starts.push_back(before + part.starts[at]);
    all.columns.insert(all.columns.end(), part.columns.begin(), part.columns.end());
    all.values.insert(all.values.end(), part.values.begin(), part.values.end());
  }
  return all;
}

}  // namespace

OwnedCsr hash_terms(const Texts& texts, bool has_letters, Team& team) {
  const double work = 500.0 * double(texts.starts[texts.count]);
  return gathered(texts.count, work, team, [&](Index row, OwnedCsr& part) {
    std::vector<std::uint32_t> terms;
    const Index size = texts.starts[row + 1] - texts.starts[row];
    terms.reserve(2 * size + 1);
    list_terms(texts.characters + texts.starts[row], size, has_letters, terms);
    std::sort(terms.begin(), terms.end());
    for (std::size_t at = 0; at < terms.size(); ++at) {
      if (at == 0 || terms[at] != terms[at - 1])
        part.columns.push_back(terms[at]), part.values.push_back(0);
      part.values.back() += 1;
    }
  });
}

OwnedCsr weigh_terms(const Csr& terms, const std::uint32_t* vocabulary, const float* weights,
                     Index size, Team& team) {
  const double work = 500.0 * double(terms.starts[terms.rows]);
  return gathered(terms.rows, work, team, [&](Index row, OwnedCsr& part) {
    const std::size_t first = part.values.size();
    double squares = 0;
    for (Index at = terms.starts[row]; at < terms.starts[row + 1] && size > 0; ++at) {
      // Hashes are spread evenly, so the place follows nearly from the value.
      const std::uint32_t hash = terms.columns[at];
      Index place = Index(std::uint64_t(hash) * std::uint64_t(size) >> 32);
      for (int round = 0; round < 2; ++round) {
        const std::int64_t gap = std::int64_t(hash) - std::int64_t(vocabulary[place]);
        place = std::clamp<Index>(place + gap * size / (std::int64_t(1) << 32), 0, size - 1);
      }
      while (place > 0 && vocabulary[place] > hash) --place;
      while (place < size - 1 && vocabulary[place] < hash) ++place;
      if (vocabulary[place] != hash) continue;
      const float count = terms.values[at];
      const float value = (count == 1 ? 1 : 1 + std::log(count)) * weights[place];
      part.columns.push_back(std::uint32_t(place)), part.values.push_back(value);
      squares += double(value) * value;
    }
    for (std::size_t at = first; at < part.values.size() && squares > 0; ++at)
      part.values[at] = float(part.values[at] / std::sqrt(squares));
  });
}

}  // namespace elm
