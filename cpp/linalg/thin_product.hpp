// Products of a block of H with a few columns, in both directions, without packing H.
#pragma once

#include "runtime/team.hpp"

namespace elm {

// The sum of first[j] * second[j], in an order that depends on the count alone.
template <typename Scalar>
double dot(const Scalar* first, const double* second, Index count) {
  constexpr Index kChains = 32;
  Eigen::Array<double, kChains, 1> sums = decltype(sums)::Zero();
  const Index whole = count / kChains * kChains;
  for (Index at = 0; at < whole; at += kChains) {
    for (Index lane = 0; lane < kChains; ++lane) sums[lane] += first[at + lane] * second[at + lane];
  }
  for (Index at = whole; at < count; ++at) sums[at - whole] += first[at] * second[at];
  return sums.sum();
}

// Adds hidden * coef to out. The rows of hidden are contiguous.
template <typename Scalar>
void add_scores(StridedView<Scalar> hidden, StridedView<double> coef, MatrixView<double> out,
                Team& team);

// Adds hidden' * values to out, which is neurons x columns of values. With `squares`, the last
// column of out gets the sums of the squared entries of hidden instead.
template <typename Scalar>
void add_sums(StridedView<Scalar> hidden, StridedView<double> values, bool squares,
              MatrixView<double> out, Team& team);

}  // namespace elm
