// Eigen's dense decompositions. They take long to compile, so nothing else shares their file.
#pragma once

#include "runtime/views.hpp"

namespace elm {

// The thin decomposition matrix = left * diag(values) * right^T by BDCSVD, largest value first.
// Vectors of values at rounding level may not be orthogonal: drop them. Returns false on failure.
bool thin_svd(StridedView<double> matrix, MatrixView<double> left, VectorView<double> values,
              MatrixView<double> right);

// Makes up to vectors.cols() rows mutually orthogonal, in order. Rows keep their lengths.
void orthogonalise(MatrixView<double> vectors);

}  // namespace elm
