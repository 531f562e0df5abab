// Non-owning views of arrays. Every matrix is row-major unless its type says "Strided".
#pragma once

#include <Eigen/Core>
#include <algorithm>

namespace elm {

using Index = Eigen::Index;

template <typename Scalar>
using RowMatrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <typename Scalar>
using Vector = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;

template <typename Scalar>
using MatrixView = Eigen::Map<RowMatrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>>;
template <typename Scalar>
using VectorView = Eigen::Map<Vector<Scalar>>;
template <typename Scalar>
using ConstVectorView = Eigen::Map<const Vector<Scalar>>;

// Read-only, with any strides, so a transpose costs nothing.
using AnyStride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
template <typename Scalar>
using StridedView = Eigen::Map<const RowMatrix<Scalar>, Eigen::Unaligned, AnyStride>;

// A writable view of a row-major matrix, or of a block of one.
template <typename Block>
auto writable(Block&& block) {
  using Scalar = typename std::decay_t<Block>::Scalar;
  return MatrixView<Scalar>(block.data(), block.rows(), block.cols(),
                            Eigen::OuterStride<>(block.rowStride()));
}

// A read-only view of any matrix, block or transpose.
template <typename Block>
auto strided(const Block& block) {
  return StridedView<typename Block::Scalar>(block.data(), block.rows(), block.cols(),
                                             AnyStride(block.rowStride(), block.colStride()));
}

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

// Piece number `index` when `total` items are cut into pieces of `step`.
struct Span {
  Span(Index index, Index step, Index total)
      : start(index * step), size(std::min(step, total - start)) {}
  Index stop() const { return start + size; }
  Index start;
  Index size;
};

}  // namespace elm
