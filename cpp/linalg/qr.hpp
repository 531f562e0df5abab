// Streaming Householder QR. The factor R is upper triangular, with zeros below the
// diagonal. It starts as all zeros, and rows are folded into it.
#pragma once

#include "linalg/centred_block.hpp"

namespace elm {

// Replaces factor by the R of [factor; block; extra_row]. It has a row for each neuron alone, and
// so is [R | Q^T T].
template <typename Input>
void accumulate_qr(const CentredBlock<Input>& block, const double* extra_row,
                   MatrixView<double> factor, Team& team);

// For a wide matrix A, writes the R of A^T = Q R and overwrites A with the reflectors of Q.
void factor_wide(MatrixView<double> wide, MatrixView<double> factor, Team& team);

// out = Q * small, from the reflectors that factor_wide left. Destroys small.
void apply_wide_q(StridedView<double> reflectors, MatrixView<double> small, MatrixView<double> out,
                  Team& team);

// Makes each run of vectors.cols() rows mutually orthogonal, in order. Rows keep their lengths.
void orthogonalise_rows(MatrixView<double> vectors, Team& team);

}  // namespace elm
