// A ridge readout that follows a stream, at a cost of width^2 a row.
#pragma once

#include "linalg/centred_block.hpp"

namespace elm {

// Root j has j + 1 entries, padded with zeros to a multiple of this. One follows another.
constexpr Index kRootPadding = 8;

constexpr Index root_start(Index j) {
  const Index runs = j / kRootPadding;
  return kRootPadding * (runs + 1) * (kRootPadding * runs / 2 + j % kRootPadding);
}

// For the columns [1 | H - centre], with A their penalised Gram matrix: inv(A) is the sum of
// scales[j] * outer(root j, root j). coef has a row an output.
struct Recursion {
  VectorView<double> roots;
  VectorView<double> scales;
  MatrixView<double> coef;
};

// Adds each row by Bierman's update, after multiplying all earlier weight by `forgetting`; or
// removes it. `one` is the first column's value: 0 fits no intercept. Returns false, leaving the
// recursion spoilt, if a removal would lose too many digits.
template <typename Input>
bool follow_rows(const CentredBlock<Input>& block, double one, double forgetting, bool remove,
                 Recursion recursion);

// The scores of a few rows under a recursion's coef. centre is that of [H | T].
template <typename Input>
void score_followed(StridedView<Input> hidden, const double* centre, StridedView<double> coef,
                    MatrixView<double> out);

// Whether a few rows are small enough for any sum of products of their entries to stay finite.
template <typename Input>
bool squares_in_range(StridedView<Input> hidden, StridedView<double> targets,
                      const double* weights) {
  const double limit = sizeof(Input) == 4 ? 1e15 : 1e100;
  return (hidden.array().abs() < Input(limit)).all() && (targets.array().abs() < 1e100).all() &&
         (!weights || *std::max_element(weights, weights + hidden.rows()) < 1e100);
}

}  // namespace elm
