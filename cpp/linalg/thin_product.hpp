// Products of a block of H with a few columns, in both directions, without packing H.
#pragma once

#include "runtime/team.hpp"

namespace elm {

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
