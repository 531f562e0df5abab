// A Cholesky factorisation that pivots on the gain instead of the diagonal.
#include "linalg/selection.hpp"

#include <cmath>
#include <vector>

#include "linalg/tile.hpp"

namespace elm {
namespace {

// A column with less of its square left than this depends on the chosen ones.
constexpr double kLeastShareLeft = 1e-11;
constexpr Index kTaskColumns = 384;
// Few enough rows at a time for the hardware to prefetch them all.
constexpr Index kRowsAtOnce = 16;

}  // namespace

void select_forward(StridedView<double> gram, StridedView<double> cross, double alpha, Index count,
                    std::int64_t* order, Team& team) {
  const Index width = gram.rows(), padded = round_up(width, kLanes<double>);
  RowMatrix<double> factor = RowMatrix<double>::Zero(count, padded),
                    unexplained = cross.transpose();
  Vector<double> left = gram.diagonal().array() + alpha, above(count);
  const Vector<double> least = kLeastShareLeft * left;
  std::vector<bool> taken(width);
  for (Index step = 0; step < count; ++step) {
    Index pivot = -1;
    double best = -1;
    for (Index j = 0; j < width; ++j) {
      if (taken[j]) continue;
      const double gain = left[j] > least[j] ? unexplained.col(j).squaredNorm() / left[j] : -1;
      if (pivot < 0 || gain > best) pivot = j, best = gain;
    }
    order[step] = pivot;
    taken[pivot] = true;
    if (best < 0) continue;

    auto row = factor.row(step);
    for (Index j = 0; j < width; ++j) row[j] = j < pivot ? gram(j, pivot) : gram(pivot, j);
    above.head(step) = factor.col(pivot).head(step);
    team.run(ceil_div(padded, kTaskColumns), 8.0 * double(step * width), [&](Index task) {
      const Span columns(task, kTaskColumns, padded);
      for (Index k = 0; k < step; k += kRowsAtOnce) {
        multiply_tiles<double>({&above[k], 0, 1}, {&factor(k, columns.start), padded},
                               std::min(kRowsAtOnce, step - k), Update::kSubtract,
                               writable(factor.block(step, columns.start, 1, columns.size)));
      }
    });
    const double inverse = 1 / std::sqrt(left[pivot]);
    row *= inverse;
    for (Index output = 0; output < unexplained.rows(); ++output) {
      const double explained = unexplained(output, pivot) * inverse;
      unexplained.row(output) -= explained * row.head(width);
    }
    left -= row.head(width).transpose().cwiseAbs2();
  }
}

}  // namespace elm
