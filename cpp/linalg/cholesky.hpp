// Cholesky factorisation and triangular solves, in float32 or float64. A factor R is upper
// triangular, with A = R^T R.
//
// Each block of a result is one task, which gathers the products of earlier blocks as those become
// ready. No step waits for the whole of the one before.
#pragma once

#include "linalg/triangle.hpp"
#include "runtime/team.hpp"

namespace elm {

// The symmetric matrix + diag(shifts) + extra_row^T extra_row, with corner_weight * corner added to
// its leading rows and columns. extra_row may be null, and corner empty.
struct Shifted {
  Triangle<const double> matrix;
  const double* shifts;
  const double* extra_row;
  Triangle<const double> corner;
  double corner_weight;
};

// Writes the factor of scale * a, whose first `known` columns, a multiple of kSide, are already
// there. Returns false if a is not positive definite in this precision.
template <typename Scalar>
bool cholesky(Shifted a, double scale, Index known, Triangle<Scalar> factor, Team& team);

// Overwrites rhs with R^-T rhs if `forward`, else with R^-1 rhs, working in the factor's precision.
template <typename Scalar>
void solve_triangular(Triangle<const Scalar> factor, bool forward, MatrixView<double> rhs,
                      Team& team);

// Writes the squared length of R^-T v for each row v of vectors. With rows of the matrix that R
// factors, these are their leverages.
template <typename Scalar, typename Input>
void inverse_forms(Triangle<const Scalar> factor, StridedView<Input> vectors, double* out,
                   Team& team);

// out = matrix * right, where matrix is the upper triangle of a symmetric one.
void multiply_symmetric(Triangle<const double> matrix, StridedView<double> right,
                        MatrixView<double> out, Team& team);

}  // namespace elm
