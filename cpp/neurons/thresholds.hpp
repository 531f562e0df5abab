// Neurons that compare single inputs with thresholds.
#pragma once

#include <cstdint>

#include "runtime/team.hpp"

namespace elm {

// Neuron j is min(max((x - knots[j]) * slopes[j], 0), caps[j]), where x is input columns[j].
template <typename Scalar>
void ramp_layer(StridedView<Scalar> inputs, const std::int64_t* columns, const Scalar* knots,
                const Scalar* slopes, const Scalar* caps, MatrixView<Scalar> out, Team& team);

// Box j is 1 where lows(j, k) < x <= highs(j, k) for every k, and x is input columns(j, k).
// A negative column ends a box's list.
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

}  // namespace elm
