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
template <typename Scalar>
Index cell_of(const Scalar* point, StridedView<float> planes) {
  const Index size = planes.cols() - 1;
  Index low = 0, high = planes.rows();
  while (high - low > 1) {
    const Index middle = (low + high) / 2;
    const float* plane = planes.row(middle).data();
    using Run = Eigen::Array<Scalar, kPointStep, 1>;
    Run sums = Run::Zero();
    for (Index at = 0; at < size; at += kPointStep) {
      sums +=
          Eigen::Map<const Run>(point + at) *
          Eigen::Map<const Eigen::Array<float, kPointStep, 1>>(plane + at).template cast<Scalar>();
    }
    (sums.sum() > plane[size] ? low : high) = middle;
  }
  return low;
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
