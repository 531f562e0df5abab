// The upper triangle of a square matrix, in half the memory.
#pragma once

#include "linalg/tile.hpp"

namespace elm {

constexpr Index kSide = 96;
static_assert(kSide % kPanelWidth<float> == 0 && kSide % kPanelWidth<double> == 0);

// Row-major blocks of kSide x kSide, one column of blocks after another. A leading corner of the
// matrix is thus the start of the data. Entries below the diagonal or beyond `size` are
// unspecified.
template <typename Scalar>
struct Triangle {
  static Index storage(Index size) {
    const Index count = ceil_div(size, kSide);
    return count * (count + 1) / 2 * kSide * kSide;
  }
  Index blocks() const { return ceil_div(size, kSide); }
  Span span(Index index) const { return {index, kSide, size}; }
  Scalar* block(Index i, Index j) const { return data + (j * (j + 1) / 2 + i) * kSide * kSide; }
  Scalar& operator()(Index row, Index column) const {
    return block(0, column / kSide)[row * kSide + column % kSide];
  }

  Scalar* data;
  Index size;
};

}  // namespace elm
