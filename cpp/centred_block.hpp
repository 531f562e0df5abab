// A block of training rows as the solvers see it: sqrt(weight) * ([hidden | targets] - centre).
#pragma once

#include <cmath>

#include "team.hpp"

namespace elm {

template <typename Input>
struct CentredBlock {
  Index rows() const { return hidden.rows(); }
  Index width() const { return hidden.cols() + targets.cols(); }
  double root_weight(Index row) const { return weights ? std::sqrt(weights[row]) : 1.0; }

  // Writes `count` entries of a row, from column `first` on, as (value - centre) * factor, with
  // target columns also divided by target_unit. Columns past width() are zero.
  template <typename Scalar>
  void load(Index row, Index first, Index count, double factor, const double* target_unit,
            Scalar* __restrict out) const {
    const Index from_hidden = std::clamp<Index>(hidden.cols() - first, 0, count);
    const Index present = std::clamp<Index>(width() - first, 0, count);
    const Input* values = hidden.data() + row * hidden.rowStride();
    const auto convert = [&](Index step) {
      for (Index index = 0; index < from_hidden; ++index) {
        out[index] = Scalar((values[(first + index) * step] - centre[first + index]) * factor);
      }
    };
    hidden.colStride() == 1 ? convert(1) : convert(hidden.colStride());
    for (Index index = from_hidden; index < present; ++index) {
      const Index target = first + index - hidden.cols();
      const double value = (targets(row, target) - centre[first + index]) * factor;
      out[index] = Scalar(target_unit ? value / target_unit[target] : value);
    }
    std::fill(out + present, out + count, Scalar(0));
  }

  StridedView<Input> hidden;
  StridedView<double> targets;
  const double* centre;   // width() entries
  const double* weights;  // null when all are 1
};

// Weighted column means, exact for a constant column. weights may be null; their sum is positive.
template <typename Input>
void column_means(StridedView<Input> matrix, const double* weights, VectorView<double> means,
                  Team& team);

// Writes the block out in full.
template <typename Input>
void write_centred(const CentredBlock<Input>& block, MatrixView<double> out, Team& team);

}  // namespace elm
