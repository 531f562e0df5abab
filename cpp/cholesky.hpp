// Blocked, parallel Cholesky factorisation and triangular solves. A factor R is upper triangular,
// with A = R^T R. Entries below its diagonal are unspecified and never used.
#pragma once

#include "team.hpp"

namespace elm {

// Writes the factor of matrix + shift * I, reading the upper triangle of matrix.
// Returns false if that is not positive definite.
bool cholesky(StridedView<double> matrix, double shift, MatrixView<double> factor, Team& team);

// Overwrites rhs with R^-T rhs.
void solve_forward(StridedView<double> factor, MatrixView<double> rhs, Team& team);

// Overwrites rhs with R^-1 rhs.
void solve_backward(StridedView<double> factor, MatrixView<double> rhs, Team& team);

// Writes the squared length of R^-T v for each row v of vectors. With rows of the matrix that R
// factors, these are their leverages.
void inverse_forms(StridedView<double> factor, StridedView<double> vectors, double* out,
                   Team& team);

}  // namespace elm
