// The rank update behind the ridge solver.
#pragma once

#include "centred_block.hpp"

namespace elm {

// Adds block^T * block + extra_row * extra_row^T to the upper triangle of gram, and touches
// nothing below the diagonal. The block's product is worked in Scalar, the rest in float64.
// The leading known x known corner is not worked out, and is left unspecified.
template <typename Scalar, typename Input>
void accumulate_gram(const CentredBlock<Input>& block, const double* extra_row,
                     MatrixView<double> gram, Index known, Team& team);

}  // namespace elm
