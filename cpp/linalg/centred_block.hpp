// A block of training rows as the solvers see it: sqrt(weight) * ([hidden | targets] - centre).
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/team.hpp"

namespace elm {

template <typename Input>
struct CentredBlock {
  Index rows() const { return hidden.rows(); }
  Index width() const { return hidden.cols() + targets.cols(); }
  double root_weight(Index row) const { return weights ? std::sqrt(weights[row]) : 1.0; }

  // Writes `count` entries of a row, from column `first` on, as (value - centre) * factor.
  // Columns past width() are zero.
  template <typename Scalar>
  void load(Index row, Index first, Index count, double factor, Scalar* __restrict out) const {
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
      out[index] = Scalar((targets(row, target) - centre[first + index]) * factor);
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

// out.row(to[i]) = rows.row(from[i]), for `count` values of i. Rows are contiguous.
template <typename Scalar>
void copy_rows(StridedView<Scalar> rows, const std::int64_t* from, const std::int64_t* to,
               Index count, MatrixView<Scalar> out, Team& team);

// Writes the block out in full.
template <typename Input, typename Scalar>
void write_centred(const CentredBlock<Input>& block, MatrixView<Scalar> out, Team& team);

}  // namespace elm
