// The register tile under every matrix product, written on Eigen's SIMD packets.
//
// Eigen's own product packs both operands again on each call. Here the right operand is packed
// once and shared, and each entry is summed in an order that depends on the depth alone.
#pragma once

#include "runtime/views.hpp"

#if defined(__GNUC__)
#define ELM_UNROLL _Pragma("GCC unroll 8")
#else
#define ELM_UNROLL
#endif

namespace elm {

template <typename Scalar>
using Packet = typename Eigen::internal::packet_traits<Scalar>::type;
template <typename Scalar>
constexpr Index kLanes = Eigen::internal::packet_traits<Scalar>::size;

// The largest tile whose sums stay in registers, and whose rows divide a panel's width.
#if defined(EIGEN_VECTORIZE_AVX512)
constexpr Index kTileRows = 8, kTilePackets = 3;
#elif defined(EIGEN_VECTORIZE_AVX2)
constexpr Index kTileRows = 4, kTilePackets = 3;
#elif defined(__aarch64__)
constexpr Index kTileRows = 4, kTilePackets = 4;
#elif defined(EIGEN_VECTORIZE)
constexpr Index kTileRows = 4, kTilePackets = 2;
#else
constexpr Index kTileRows = 4, kTilePackets = 4;
#endif

template <typename Scalar>
constexpr Index kPanelWidth = kTilePackets * kLanes<Scalar>;

// Terms summed in registers before a tile is written out.
constexpr Index kDepthStep = 512;

constexpr Index kCacheLine = 64;
// With packets as long as a cache line the hardware's prefetching falls behind, so a tile fetches
// its right operand this far ahead.
constexpr Index kStepsAhead = 8;

enum class Update { kAssign, kAdd, kSubtract };

// Entry (row, k) is data[row * row_stride + k * depth_stride].
template <typename Scalar>
struct LeftOperand {
  const Scalar* data;
  Index row_stride;
  Index depth_stride;
};

// Entry (k, column) is data[k * stride + column]. Each row is readable up to a whole packet.
template <typename Scalar>
struct RightOperand {
  const Scalar* data;
  Index stride;
};

// Updates out with left (out.rows() x depth) times right (depth x out.cols()), on one thread.
// Meant for operands that fit in cache.
template <typename Scalar>
void multiply_tiles(LeftOperand<Scalar> left, RightOperand<Scalar> right, Index depth,
                    Update update, MatrixView<Scalar> out);

}  // namespace elm
