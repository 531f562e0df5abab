// Neurons that are 1 inside a region that thresholds bound.
#pragma once

#include <cstdint>

#include "runtime/team.hpp"

namespace elm {

// Box j is 1 where lows(j, k) < x <= highs(j, k) for every k, and x is input columns(j, k).
// A negative column ends a box's list. No input is NaN.
template <typename Scalar>
struct Boxes {
  StridedView<std::int64_t> columns;
  StridedView<Scalar> lows, highs;
};

template <typename Scalar>
void box_layer(StridedView<Scalar> inputs, Boxes<Scalar> boxes, MatrixView<Scalar> out, Team& team);

// Adds the boxes' outputs times coef to out, without writing those outputs.
template <typename Scalar>
void add_box_scores(StridedView<Scalar> inputs, Boxes<Scalar> boxes, StridedView<double> coef,
                    MatrixView<double> out, Team& team);

// Adds to row j of out the rows of `values` that lie in box j.
template <typename Scalar>
void add_box_sums(StridedView<Scalar> inputs, Boxes<Scalar> boxes, StridedView<double> values,
                  MatrixView<double> out, Team& team);

}  // namespace elm
