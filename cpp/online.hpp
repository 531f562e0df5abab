// A ridge readout that follows a stream, at a cost of width^2 a row.
//
// The factor is [R | Z] for the columns [1 | H | T], all but the first about the block's centre.
// It has a row for the intercept and one for each neuron. R is upper triangular; R^-1 Z solves.
#pragma once

#include "centred_block.hpp"

namespace elm {

// Rotates each row into the factor, after multiplying all earlier weight by `forgetting`; or, with
// `remove`, out of it. `one` is the first column's value: 0 fits no intercept. Returns false,
// leaving the factor spoilt, if a removal would lose too many digits.
template <typename Input>
bool rotate_rows(const CentredBlock<Input>& block, double one, double forgetting, bool remove,
                 MatrixView<double> factor);

// Whether a few rows are small enough for any sum of products of their entries to stay finite.
template <typename Input>
bool squares_in_range(StridedView<Input> hidden, StridedView<double> targets,
                      const double* weights) {
  const double limit = sizeof(Input) == 4 ? 1e15 : 1e100;
  return (hidden.array().abs() < Input(limit)).all() && (targets.array().abs() < 1e100).all() &&
         (!weights || *std::max_element(weights, weights + hidden.rows()) < 1e100);
}

// Writes R^-1 Z, with a row for each output.
void solve_rotated(StridedView<double> factor, MatrixView<double> solutions);

}  // namespace elm
