#include "cholesky.hpp"

#include <cmath>

#include "product.hpp"

namespace elm {
namespace {

constexpr Index kWidth = kPanelWidth<double>;
using Strip = Eigen::Matrix<double, Eigen::Dynamic, kWidth, Eigen::RowMajor>;

// Deeper steps cut memory traffic on a large matrix; shallower ones cut the serial share.
Index step_for(Index size) { return size < 2048 ? 96 : 240; }

// Overwrites rhs with lower^-1 rhs. With `reversed`, the rows of rhs are taken bottom up.
void substitute(const RowMatrix<double>& lower, bool reversed, MatrixView<double> rhs, Team& team) {
  const Index size = lower.rows();
  team.run(ceil_div(rhs.cols(), kWidth), double(size) * double(rhs.size()), [&](Index task) {
    const Span columns(task, kWidth, rhs.cols());
    const auto source = [&](Index row) {
      return rhs.row(reversed ? size - 1 - row : row).segment(columns.start, columns.size);
    };
    Strip strip = Strip::Zero(size, kWidth);
    for (Index row = 0; row < size; ++row) strip.row(row).head(columns.size) = source(row);
    for (Index first = 0; first < size; first += kTileRows) {
      const Index rows = std::min(kTileRows, size - first);
      multiply_tiles<double>({&lower(first, 0), size, 1}, {strip.data(), kWidth}, first,
                             Update::kSubtract, writable(strip.middleRows(first, rows)));
      for (Index row = first; row < first + rows; ++row) {
        Eigen::Matrix<double, 1, kWidth> solved = strip.row(row);
        for (Index k = first; k < row; ++k) solved -= lower(row, k) * strip.row(k);
        strip.row(row) = solved * (1 / lower(row, row));
      }
    }
    for (Index row = 0; row < size; ++row) source(row) = strip.row(row).head(columns.size);
  });
}

RowMatrix<double> transposed_triangle(StridedView<double> factor, Span block) {
  return factor.block(block.start, block.start, block.size, block.size).transpose();
}

bool factor_diagonal_block(MatrixView<double> block) {
  const Index size = block.rows();
  for (Index row = 0; row < size; ++row) {
    if (!(block(row, row) > 0) || !std::isfinite(block(row, row))) return false;
    double* __restrict pivot_row = &block(row, 0);
    const double inverse = 1 / std::sqrt(pivot_row[row]);
    for (Index j = row; j < size; ++j) pivot_row[j] *= inverse;
    for (Index i = row + 1; i < size; ++i) {
      double* __restrict below = &block(i, 0);
      for (Index j = i; j < size; ++j) below[j] -= pivot_row[i] * pivot_row[j];
    }
  }
  return true;
}

// Small blocks are factored directly, larger ones by the same steps on a finer grid.
bool factor_in_place(MatrixView<double> matrix, Index step, Team& team) {
  constexpr Index kDirectSize = 24;
  const Index size = matrix.rows();
  if (size <= kDirectSize) return factor_diagonal_block(matrix);
  for (Index index = 0; index * step < size; ++index) {
    const Span block(index, step, size);
    const Index rest = size - block.stop();
    const auto diagonal = writable(matrix.block(block.start, block.start, block.size, block.size));
    if (!factor_in_place(diagonal, kDirectSize, team)) return false;
    if (rest == 0) break;
    const auto panel = writable(matrix.block(block.start, block.stop(), block.size, rest));
    substitute(transposed_triangle(strided(matrix), block), false, panel, team);
    multiply(strided(panel.transpose()), strided(panel), Update::kSubtract, Part::kUpper,
             writable(matrix.bottomRightCorner(rest, rest)), team);
  }
  return true;
}

}  // namespace

bool cholesky(StridedView<double> matrix, double shift, MatrixView<double> factor, Team& team) {
  constexpr Index kCopyRows = 32;
  const Index size = matrix.rows(), step = step_for(size);
  team.run(ceil_div(size, kCopyRows), 8.0 * double(matrix.size()), [&](Index task) {
    const Span rows(task, kCopyRows, size);
    for (Index row = rows.start; row < rows.stop(); ++row) {
      // The updates spill a little below the diagonal; they must find numbers there.
      const Index spill = std::min(row, step + kWidth);
      factor.row(row).segment(row - spill, spill).setZero();
      factor.row(row).tail(size - row) = matrix.row(row).tail(size - row);
      factor(row, row) += shift;
    }
  });
  return factor_in_place(factor, step, team);
}

void solve_forward(StridedView<double> factor, MatrixView<double> rhs, Team& team) {
  const Index size = factor.rows(), step = step_for(size);
  for (Index index = 0; index * step < size; ++index) {
    const Span block(index, step, size);
    const Index rest = size - block.stop();
    const auto solved = writable(rhs.middleRows(block.start, block.size));
    substitute(transposed_triangle(factor, block), false, solved, team);
    if (rest == 0) break;
    multiply(strided(factor.block(block.start, block.stop(), block.size, rest).transpose()),
             strided(solved), Update::kSubtract, Part::kWhole, writable(rhs.bottomRows(rest)),
             team);
  }
}

void solve_backward(StridedView<double> factor, MatrixView<double> rhs, Team& team) {
  const Index size = factor.rows(), step = step_for(size);
  for (Index index = ceil_div(size, step) - 1; index >= 0; --index) {
    const Span block(index, step, size);
    const auto solved = writable(rhs.middleRows(block.start, block.size));
    // An upper triangle read backwards is a lower one.
    substitute(factor.block(block.start, block.start, block.size, block.size).reverse(), true,
               solved, team);
    if (block.start == 0) break;
    multiply(strided(factor.block(0, block.start, block.start, block.size)), strided(solved),
             Update::kSubtract, Part::kWhole, writable(rhs.topRows(block.start)), team);
  }
}

void inverse_forms(StridedView<double> factor, StridedView<double> vectors, double* out,
                   Team& team) {
  // Each task solves for a few rows in place, from left to right, against panels of R that are
  // packed once. The diagonal blocks are inverted, so that every step is a product.
  constexpr Index kRows = 48;
  const Index size = factor.rows(), panels = ceil_div(size, kWidth);
  const auto offset = [](Index panel) { return panel * (panel + 1) / 2 * kWidth; };
  Strip packed(offset(panels), kWidth);
  team.run(panels, 8.0 * double(factor.size()), [&](Index panel) {
    const Span span(panel, kWidth, size);
    auto strip = packed.middleRows(offset(panel), span.start + kWidth);
    if (span.size < kWidth) strip.setZero();
    strip.topLeftCorner(span.start, span.size) = factor.block(0, span.start, span.start, span.size);
    auto inverse = strip.bottomRows(kWidth);
    for (Index i = span.size - 1; i >= 0; --i) {
      Eigen::Matrix<double, 1, kWidth> row = decltype(row)::Unit(i);
      for (Index k = i + 1; k < span.size; ++k) {
        row -= factor(span.start + i, span.start + k) * inverse.row(k);
      }
      inverse.row(i) = row / factor(span.start + i, span.start + i);
    }
  });
  const double work = 0.5 * double(vectors.size()) * double(size + kWidth);
  team.run(ceil_div(vectors.rows(), kRows), work, [&](Index task) {
    const Span rows(task, kRows, vectors.rows());
    RowMatrix<double> solved(rows.size, (panels | 1) * kWidth);
    Strip rest(rows.size, kWidth), squares = Strip::Zero(rows.size, kWidth);
    // Leading zeros stay zeros, which saves most of the work on rising unit vectors.
    Index zeros = 0;
    while (zeros < size && vectors.col(zeros).segment(rows.start, rows.size).isZero(0)) ++zeros;
    const Index first_panel = zeros / kWidth;
    for (Index panel = first_panel; panel < panels; ++panel) {
      const Span span(panel, kWidth, size);
      if (span.size < kWidth) rest.setZero();
      rest.leftCols(span.size) = vectors.block(rows.start, span.start, rows.size, span.size);
      const double* strip = &packed(offset(panel), 0);
      for (Index k = first_panel * kWidth; k < span.start; k += kDepthStep) {
        multiply_tiles<double>({&solved(0, k), solved.cols(), 1}, {strip + k * kWidth, kWidth},
                               std::min(kDepthStep, span.start - k), Update::kSubtract,
                               writable(rest));
      }
      multiply_tiles<double>({rest.data(), kWidth, 1}, {strip + span.start * kWidth, kWidth},
                             kWidth, Update::kAssign,
                             writable(solved.middleCols(span.start, kWidth)));
      squares += solved.middleCols<kWidth>(span.start).cwiseAbs2();
    }
    for (Index row = 0; row < rows.size; ++row) out[rows.start + row] = squares.row(row).sum();
  });
}

}  // namespace elm
