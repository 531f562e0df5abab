// Sparse matrices, row by row, and ridge fits on them.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/team.hpp"

namespace elm {

// Row i has the entries from starts[i] to starts[i + 1] - 1.
struct Csr {
  const std::int64_t* starts;
  const std::uint32_t* columns;
  const float* values;
  Index rows;
};

struct OwnedCsr {
  std::vector<std::int64_t> starts{0};
  std::vector<std::uint32_t> columns;
  std::vector<float> values;

  Csr view() const {
    return {starts.data(), columns.data(), values.data(), Index(starts.size()) - 1};
  }
};

OwnedCsr transposed(const Csr& matrix, Index columns);

// Writes the matrix times `dense`, whose rows are contiguous. Sums are made in float64.
void sparse_times(const Csr& matrix, StridedView<float> dense, MatrixView<float> out, Team& team);

// Fits run side by side in the lanes of a vector, in either of these numbers.
constexpr Index kFewFits = 8, kManyFits = 32;

// The product of two sparse matrices, with the transposes of both. Rows that share a text share one
// row of the right factor, so its terms are read once.
struct SparseFactors {
  Csr left, left_transposed, right, right_transposed;
};

// Fit f minimises the sum over rows i of weights(i, f) (targets(i, f) - x_i b)^2, plus
// penalties[f] |b|^2. It writes b to column f of `coef`. Conjugate gradients start from zero, and
// stop after `steps`, or once no fit has more than `tolerance` of its first gradient left.
void fit_sparse_ridges(const SparseFactors& x, StridedView<float> weights,
                       StridedView<float> targets, const float* penalties, int steps,
                       float tolerance, MatrixView<float> coef, Team& team);

}  // namespace elm
