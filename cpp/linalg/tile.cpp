#include "linalg/tile.hpp"

#include <array>
#include <utility>

#if defined(__GNUC__)
#define ELM_UNROLL_FOUR _Pragma("GCC unroll 4")
#else
#define ELM_UNROLL_FOUR
#endif

namespace elm {
namespace {

using namespace Eigen::internal;

template <typename Scalar, int Rows, int Packets>
EIGEN_ALWAYS_INLINE void multiply_tile(const LeftOperand<Scalar>& left,
                                       const RightOperand<Scalar>& right, Index depth,
                                       Update update, Scalar* out, Index out_stride) {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>;
  P sums[Rows][Packets];
  ELM_UNROLL for (int row = 0; row < Rows; ++row) {
    ELM_UNROLL for (int p = 0; p < Packets; ++p) {
      sums[row][p] = pset1<P>(Scalar(0));
      prefetch(out + row * out_stride + p * lanes);
    }
  }
  const Scalar* a = left.data;
  const Index row_stride = left.row_stride, a_step = left.depth_stride, b_step = right.stride;
  const Scalar* b = right.data;
  ELM_UNROLL_FOUR for (Index k = 0; k < depth; ++k, a += a_step, b += b_step) {
    P columns[Packets];
    ELM_UNROLL for (int p = 0; p < Packets; ++p) columns[p] = ploadu<P>(b + p * lanes);
    if constexpr (sizeof(P) == kCacheLine && Rows > 2) {
      ELM_UNROLL for (int p = 0; p < Packets; ++p) prefetch(b + kStepsAhead * b_step + p * lanes);
    }
    ELM_UNROLL for (int row = 0; row < Rows; ++row) {
      const P factor = pset1<P>(a[row * row_stride]);
      ELM_UNROLL for (int p = 0; p < Packets; ++p) {
        sums[row][p] = pmadd(factor, columns[p], sums[row][p]);
      }
    }
  }
  const P sign = pset1<P>(Scalar(update == Update::kSubtract ? -1 : 1));
  ELM_UNROLL for (int row = 0; row < Rows; ++row) {
    ELM_UNROLL for (int p = 0; p < Packets; ++p) {
      Scalar* target = out + row * out_stride + p * lanes;
      pstoreu(target, update == Update::kAssign ? sums[row][p]
                                                : pmadd(sign, sums[row][p], ploadu<P>(target)));
    }
  }
}

template <typename Scalar, int... Shape>
constexpr auto tile_table(std::integer_sequence<int, Shape...>) {
  return std::array{&multiply_tile<Scalar, Shape / kTilePackets + 1, Shape % kTilePackets + 1>...};
}

template <typename Scalar>
auto tile_of_shape(Index rows, Index packets) {
  static constexpr auto table =
      tile_table<Scalar>(std::make_integer_sequence<int, kTileRows * kTilePackets>{});
  return table[(rows - 1) * kTilePackets + packets - 1];
}

}  // namespace

template <typename Scalar>
void multiply_tiles(LeftOperand<Scalar> left, RightOperand<Scalar> right, Index depth,
                    Update update, MatrixView<Scalar> out) {
  constexpr Index width = kPanelWidth<Scalar>;
  for (Index column = 0; column < out.cols(); column += width, right.data += width) {
    const Index columns = std::min(width, out.cols() - column);
    LeftOperand<Scalar> strip = left;
    for (Index row = 0; row < out.rows(); row += kTileRows) {
      const Index rows = std::min(kTileRows, out.rows() - row);
      const auto tile = tile_of_shape<Scalar>(rows, ceil_div(columns, kLanes<Scalar>));
      strip.data = left.data + row * left.row_stride;
      if (columns % kLanes<Scalar> == 0) {
        tile(strip, right, depth, update, &out(row, column), out.rowStride());
        continue;
      }
      // The last packet would overrun out.
      Eigen::Matrix<Scalar, kTileRows, width, Eigen::RowMajor> sums;
      tile(strip, right, depth, Update::kAssign, sums.data(), width);
      auto target = out.block(row, column, rows, columns);
      if (update == Update::kAssign) target = sums.topLeftCorner(rows, columns);
      if (update == Update::kAdd) target += sums.topLeftCorner(rows, columns);
      if (update == Update::kSubtract) target -= sums.topLeftCorner(rows, columns);
    }
  }
}

template void multiply_tiles(LeftOperand<float>, RightOperand<float>, Index, Update,
                             MatrixView<float>);
template void multiply_tiles(LeftOperand<double>, RightOperand<double>, Index, Update,
                             MatrixView<double>);

}  // namespace elm
