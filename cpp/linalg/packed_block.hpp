// A block of [H | T], laid out for the tiles that form H'H and H'T.
#pragma once

#include "linalg/centred_block.hpp"
#include "linalg/listed_panel.hpp"

namespace elm {

// The rows are cut into runs, and each run's products are summed in registers. A word is one value,
// or with Integers the values of two rows, each rounded to 16 bits.
//
// For integers, each column of a run is scaled to a norm below the square root of 2^31. By
// Cauchy-Schwarz no sum then overflows, so a run's products are exact.
//
// Columns that are mostly zeros are packed without centring, so that they stay so. The products of
// centred columns are those of the packed ones plus `offsets * pulls' + pulls * offsets'`.
template <typename Word, bool Integers>
class PackedBlock {
 public:
  static constexpr Index kWidth = kPanelWidth<Word>;
  static constexpr Index kDepth = 2048 / sizeof(Word);  // The words of a column in a run.
  static constexpr Index kRowsAWord = Integers ? 2 : 1;
  static constexpr Index kRunRows = kDepth * kRowsAWord;

  // The workspace holds bytes() bytes, and starts on a cache line.
  PackedBlock(Index rows, Index neurons, Index outputs, void* workspace)
      : rows_(rows),
        neurons_(neurons),
        outputs_(outputs),
        first_target_(round_up(neurons, kWidth)),
        columns_(first_target_ + round_up(outputs, kWidth)),
        words_(static_cast<Word*>(workspace)) {}
  Index bytes() const { return 2 * words() * Index(sizeof(Word)); }

  // With integers, adds to rounding, which is 2 x (neurons + outputs): for each column, the
  // expected sum of its squared rounding errors, and the sum of its squares.
  template <typename Input>
  void fill(const CentredBlock<Input>& block, double* rounding, Team& team);

  Index runs() const { return ceil_div(rows_, kRunRows); }
  Index depth(Index run) const {
    return round_up(ceil_div(Span(run, kRunRows, rows_).size, kRowsAWord), kStreamStep);
  }
  // Columns are numbered with the targets from here on, so that no panel has both kinds.
  Index first_target() const { return first_target_; }

  // depth(run) x kWidth words, from a column that is a multiple of kWidth.
  Word* panel(Index run, Index column) const {
    return words_ + run * kDepth * columns_ + column * depth(run);
  }
  // The same words as a list, or null if they have strips instead.
  const ListedPanel<Word>* listed(Index run, Index column) const {
    const auto& found = listed_[(run * columns_ + column) / kWidth];
    return found.is_listed() ? &found : nullptr;
  }
  // The same words as depth(run) x kTileRows, from a column that is a multiple of kTileRows.
  Word* strip(Index run, Index column) const { return panel(run, column) + words(); }
  // What a word of each column is multiplied by, to give its value.
  const double* units(Index run) const { return units_.data() + run * columns_; }
  // Both have an entry for each column, or are empty if every column is centred.
  const Vector<double>& offsets() const { return offsets_; }
  const Vector<double>& pulls() const { return pulls_; }

 private:
  Index words() const { return ((runs() - 1) * kDepth + depth(runs() - 1)) * columns_; }

  Index rows_, neurons_, outputs_, first_target_, columns_;
  Word* words_;
  RowMatrix<double> units_;
  Vector<double> offsets_, pulls_;
  std::vector<ListedPanel<Word>> listed_;
};

}  // namespace elm
