// A partition of points into cells, by halving along leading directions.
#pragma once

#include <cstdint>

#include "linalg/tile.hpp"
#include "runtime/team.hpp"

namespace elm {

// A point has a multiple of this many coordinates. The last ones may be padding.
constexpr Index kPointStep = 8;

// Row m of `planes` holds a direction and then a threshold. It parts the cells below m from the
// others, in the range of cells whose middle is m. Row 0 is not used.
//
// Writes the cell of each point. The points descend together, so that none waits for its own loads.
template <typename Scalar>
void find_cells(StridedView<Scalar> points, StridedView<float> planes, std::int32_t* cells) {
  using Run = Eigen::Array<Scalar, kPointStep, 1>;
  using PlaneRun = Eigen::Array<float, kPointStep, 1>;
  constexpr Index kTogether = 64;
  const Index size = points.cols();
  for (Index first = 0; first < points.rows(); first += kTogether) {
    const Index count = std::min(kTogether, points.rows() - first);
    std::int32_t *lows = cells + first, highs[kTogether];
    std::fill_n(lows, count, 0), std::fill_n(highs, count, std::int32_t(planes.rows()));
    for (Index most = planes.rows(); most > 1; most = ceil_div(most, 2)) {
      for (Index r = 0; r < count; ++r) {
        const std::int32_t low = lows[r], high = highs[r], middle = (low + high) >> 1;
        const float* plane = planes.data() + middle * planes.rowStride();
        const Scalar* point = points.data() + (first + r) * points.rowStride();
        Run sums = Run::Zero();
        for (Index at = 0; at < size; at += kPointStep)
          sums += Eigen::Map<const Run>(point + at) *
                  Eigen::Map<const PlaneRun>(plane + at).template cast<Scalar>();
        // A point that has reached its cell stays there on either side.
        const std::int32_t is_above = -std::int32_t(sums.sum() > plane[size]);
        lows[r] = low + (is_above & (middle - low)),
        highs[r] = middle + (is_above & (high - middle));
      }
    }
  }
}

// Writes planes that give each cell about as many of these points. A direction is a few steps of
// the power method from a random start, so each seed gives other cells.
void grow_partition(StridedView<float> points, std::uint64_t seed, MatrixView<float> planes,
                    Team& team);

// Writes the numbers of the points cell by cell to `order`, and where each cell starts there to
// `starts`, which has one more entry than there are cells.
void sort_into_cells(StridedView<float> points, StridedView<float> planes, std::int64_t* order,
                     std::int64_t* starts, Team& team);

}  // namespace elm
