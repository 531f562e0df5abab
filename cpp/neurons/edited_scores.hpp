// Scores of rows in which a few inputs have changed.
#pragma once

#include <cstdint>

#include "neurons/activation.hpp"
#include "runtime/team.hpp"

namespace elm {

// Row i of out is g(sums[origins[i]] + steps[i] * weights + row_terms[i]) * coef'.
// sums is (rows, neurons), before the activation g. steps is (edits, changed inputs), weights is
// (changed inputs, neurons) and coef is (outputs, neurons). The rows of those with a column for
// each neuron are contiguous. The neurons' outputs never leave the cache.
template <typename Scalar>
void edited_scores(StridedView<Scalar> sums, const std::int64_t* origins, StridedView<Scalar> steps,
                   StridedView<Scalar> weights, const Scalar* row_terms, Activation activation,
                   StridedView<Scalar> coef, MatrixView<double> out, Team& team);

}  // namespace elm
