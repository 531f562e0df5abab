// Rows are folded in a chunk at a time. A chunk needs each tile of R only after the chunk before
// it has finished with that tile, so threads follow one another through a single R, and the
// result is that of one thread.
#include "qr.hpp"

#include <limits>
#include <vector>

#include "tile.hpp"

namespace elm {
namespace {

constexpr Index kChunkRows = 256;
// Reflectors applied together.
constexpr Index kStripWidth = 24;
static_assert(kStripWidth % kLanes<double> == 0);
// A factor this narrow has too few tiles to follow one another through, so it gets several.
constexpr Index kNarrowWidth = 192;
constexpr Index kChunksPerNarrowFactor = 8;

using StripRow = Eigen::Matrix<double, 1, kStripWidth>;
using Square = Eigen::Matrix<double, kStripWidth, kStripWidth, Eigen::RowMajor>;
using Strip = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, kStripWidth, Eigen::RowMajor>>;

// Some rows, stored as strips of kStripWidth columns.
class Chunk {
 public:
  Chunk(Index rows, Index strips) : rows_(rows), storage_(rows * strips * kStripWidth) {}
  Strip strip(Index index) {
    return {storage_.data() + index * rows_ * kStripWidth, rows_, kStripWidth};
  }

 private:
  Index rows_;
  Vector<double> storage_;
};

// Folds a strip into the diagonal tile above it. Leaves the reflectors' tails V in strip and
// returns T, where Q = I - [I; V] T [I; V]^T. A reflector that is the identity has a zero tail.
Square reflect_strip(Strip strip, MatrixView<double> diagonal) {
  const Index rows = strip.rows(), size = diagonal.rows();
  Square block = Square::Zero(), top = Square::Zero();
  top.topLeftCorner(size, size) = diagonal;
  StripRow dots = StripRow::Zero();
  for (Index row = 0; row < rows; ++row) dots += strip(row, 0) * strip.row(row);
  for (Index j = 0; j < size; ++j) {
    // Each row becomes row * keep - row[j] * step.
    StripRow keep = StripRow::Ones(), step = StripRow::Zero();
    keep[j] = 0;
    if (!(dots[j] <= std::numeric_limits<double>::min())) {
      const double head = top(j, j);
      const double beta = -std::copysign(std::sqrt(head * head + dots[j]), head);
      const double tau = (beta - head) / beta, to_tail = 1 / (head - beta);
      for (Index i = 0; i < j; ++i) {
        for (Index k = i; k < j; ++k) block(i, j) -= tau * to_tail * block(i, k) * dots[k];
      }
      block(j, j) = tau;
      top(j, j) = beta;
      step[j] = -to_tail;
      for (Index k = j + 1; k < size; ++k) {
        const double reflected = tau * (top(j, k) + to_tail * dots[k]);
        top(j, k) -= reflected;
        step[k] = to_tail * reflected;
      }
    }
    // The same pass gathers the next column's dot products.
    const Index next = std::min(j + 1, kStripWidth - 1);
    const double next_step = step[next];
    StripRow next_dots = StripRow::Zero();
    for (Index row = 0; row < rows; ++row) {
      const double entry = strip(row, j), next_entry = strip(row, next) - entry * next_step;
      const StripRow updated = strip.row(row).cwiseProduct(keep) - entry * step;
      strip.row(row) = updated;
      next_dots += next_entry * updated;
    }
    dots = next_dots;
  }
  diagonal = top.topLeftCorner(size, size);
  return block;
}

// Applies Q^T to [tile; strip].
void apply_reflectors(const Strip& tails, const Square& block, MatrixView<double> tile,
                      Strip strip) {
  const Index columns = round_up(tile.cols(), kLanes<double>);
  Square sums = Square::Zero(), reflected;
  sums.leftCols(tile.cols()) = tile;
  multiply_tiles<double>({tails.data(), 1, kStripWidth}, {strip.data(), kStripWidth}, strip.rows(),
                         Update::kAdd, writable(sums.leftCols(columns)));
  multiply_tiles<double>({block.data(), 1, kStripWidth}, {sums.data(), kStripWidth}, kStripWidth,
                         Update::kAssign, writable(reflected.leftCols(columns)));
  tile -= reflected.leftCols(tile.cols());
  multiply_tiles<double>({tails.data(), kStripWidth, 1}, {reflected.data(), kStripWidth},
                         kStripWidth, Update::kSubtract, writable(strip.leftCols(columns)));
}

// Chunk number c goes into factors[c % factors.size()]. load(row, first_column, out) writes
// kStripWidth entries; finish(chunk, rows) sees the reflectors.
template <typename Load, typename Finish>
void fold_rows(Index rows, const Load& load, const Finish& finish,
               const std::vector<MatrixView<double>>& factors, Team& team) {
  const Index width = factors[0].cols(), strips = ceil_div(width, kStripWidth);
  const Index chunks = ceil_div(rows, kChunkRows), lag = Index(factors.size());
  Progress progress(chunks);
  const auto fold_chunk = [&](Index task) {
    const Span span(task, kChunkRows, rows);
    MatrixView<double> factor = factors[task % lag];
    Chunk chunk(span.size, strips);
    for (Index row = 0; row < span.size; ++row) {
      for (Index s = 0; s < strips; ++s) {
        load(span.start + row, s * kStripWidth, &chunk.strip(s)(row, 0));
      }
    }
    Index steps = 0;
    for (Index p = 0; p < strips; ++p) {
      const Span down(p, kStripWidth, width);
      Square block;
      for (Index s = p; s < strips; ++s) {
        const Span across(s, kStripWidth, width);
        const auto tile = writable(factor.block(down.start, across.start, down.size, across.size));
        ++steps;
        if (task >= lag) progress.wait_for(task - lag, steps);
        if (s == p) block = reflect_strip(chunk.strip(p), tile);
        if (s > p) apply_reflectors(chunk.strip(p), block, tile, chunk.strip(s));
        progress.advance(task, steps);
      }
    }
    finish(chunk, span);
  };
  team.run(chunks, double(rows) * double(width) * double(width + 64), [&](Index task) {
    try {
      fold_chunk(task);
    } catch (...) {
      progress.advance(task, std::numeric_limits<Index>::max());  // Frees whoever waits.
      throw;
    }
  });
}

void discard(Chunk&, Span) {}

void load_matrix_row(StridedView<double> matrix, Index row, Index first, double* out) {
  for (Index index = 0; index < kStripWidth; ++index) {
    out[index] = first + index < matrix.cols() ? matrix(row, first + index) : 0.0;
  }
}

}  // namespace

template <typename Input>
void accumulate_qr(const CentredBlock<Input>& block, const double* extra_row,
                   MatrixView<double> factor, Team& team) {
  const Index width = block.width(), rows = block.rows() + 1;
  const StridedView<double> extra(extra_row, 1, width, AnyStride(width, 1));
  const auto load = [&](Index row, Index first, double* out) {
    if (row == block.rows()) return load_matrix_row(extra, 0, first, out);
    block.load(row, first, kStripWidth, block.root_weight(row), nullptr, out);
  };
  const Index helpers = width <= kNarrowWidth ? rows / (kChunkRows * kChunksPerNarrowFactor) : 0;
  RowMatrix<double> stacked = RowMatrix<double>::Zero(helpers * width, width);
  std::vector<MatrixView<double>> factors{factor};
  for (Index helper = 0; helper < helpers; ++helper) {
    factors.push_back(writable(stacked.middleRows(helper * width, width)));
  }
  fold_rows(rows, load, discard, factors, team);
  const auto load_stacked = [&](Index row, Index first, double* out) {
    load_matrix_row(strided(stacked), row, first, out);
  };
  fold_rows(stacked.rows(), load_stacked, discard, {factor}, team);
}

void factor_wide(MatrixView<double> wide, MatrixView<double> factor, Team& team) {
  const auto load = [&](Index row, Index first, double* out) {
    load_matrix_row(strided(wide.transpose()), row, first, out);
  };
  const auto keep = [&](Chunk& chunk, Span span) {
    for (Index j = 0; j < wide.rows(); ++j) {
      wide.row(j).segment(span.start, span.size) =
          chunk.strip(j / kStripWidth).col(j % kStripWidth).transpose();
    }
  };
  factor.setZero();
  fold_rows(wide.cols(), load, keep, {factor}, team);
}

void apply_wide_q(StridedView<double> reflectors, MatrixView<double> small, MatrixView<double> out,
                  Team& team) {
  const Index length = reflectors.cols();
  team.run(out.cols(), 8.0 * double(reflectors.size()) * double(out.cols()), [&](Index column) {
    for (Index chunk = ceil_div(length, kChunkRows) - 1; chunk >= 0; --chunk) {
      const Span span(chunk, kChunkRows, length);
      Vector<double> part = Vector<double>::Zero(span.size), tail(span.size);
      for (Index j = reflectors.rows() - 1; j >= 0; --j) {
        tail = reflectors.row(j).segment(span.start, span.size).transpose();
        const double squares = tail.squaredNorm();
        if (squares == 0) continue;
        const double reflected = 2 / (1 + squares) * (small(j, column) + tail.dot(part));
        small(j, column) -= reflected;
        part -= reflected * tail;
      }
      out.col(column).segment(span.start, span.size) = part;
    }
  });
}

template void accumulate_qr(const CentredBlock<float>&, const double*, MatrixView<double>, Team&);
template void accumulate_qr(const CentredBlock<double>&, const double*, MatrixView<double>, Team&);

}  // namespace elm
