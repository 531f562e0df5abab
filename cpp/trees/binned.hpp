// Inputs cut into bins at their quantiles, for growing trees.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/team.hpp"

namespace elm {

class Binned {
 public:
  // Each row of `sorted` holds a rising sample of one input. An input gets at most 256 bins.
  Binned(StridedView<float> inputs, StridedView<float> sorted, Index most_bins, Team& team);

  struct Input {
    std::vector<float> thresholds;  // Bin b holds the values up to thresholds[b].
    Index first = 0;                // Where its bins start, among those of all inputs.
    Index commonest = 0;            // The bin that `listed` leaves out.
    Index bins() const { return Index(thresholds.size()) + 1; }
  };

  Index rows() const { return bins_.cols(); }
  Index all_bins() const { return inputs.back().first + inputs.back().bins(); }
  const std::uint8_t* bins_of(Index input) const { return &bins_(input, 0); }
  // A row's places among all bins. One-hot and mostly-zero inputs thus cost next to nothing.
  const std::uint32_t* listed(Index row) const { return listed_.data() + starts_[row]; }

  std::vector<Input> inputs;

 private:
  RowMatrix<std::uint8_t> bins_;  // inputs x rows
  Vector<std::uint32_t> listed_;
  std::vector<Index> starts_;
};

}  // namespace elm
