// Neurons whose weights are a product of Walsh-Hadamard transforms and diagonals.
#pragma once

#include <cstdint>

#include "neurons/activation.hpp"
#include "runtime/team.hpp"

namespace elm {

// Each `rounds` rows of diagonals, whose length is a power of two, make a block of that
// many sums: the inputs, padded with zeros, are multiplied by each diagonal in turn and transformed
// (without normalising) after each. out = g(sums[picks] + bias), and the picks rise.
template <typename Scalar>
void hadamard_layer(StridedView<Scalar> inputs, StridedView<Scalar> diagonals, Index rounds,
                    const std::int64_t* picks, const Scalar* bias, Activation activation,
                    MatrixView<Scalar> out, Team& team);

}  // namespace elm
