// Rows are folded in a chunk at a time. A chunk needs each tile of R only after the chunk before
// it has finished with that tile, so threads follow one another through a single R, and the
// result is that of one thread.
#include "linalg/qr.hpp"

#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "linalg/svd.hpp"
#include "linalg/tile.hpp"

namespace elm {
namespace {

constexpr Index kChunkRows = 256;
// Reflectors applied together.
constexpr Index kStripWidth = 24;
static_assert(kStripWidth % kLanes<double> == 0);
// A factor this narrow has too few tiles to follow one another through, so it gets several.
constexpr Index kNarrowWidth = 192;
constexpr Index kChunksPerNarrowFactor = 8;
// With fewer chunks than this for each thread, every strip of a chunk is a task of its own.
constexpr Index kChunksPerThread = 2;
// Where a chunk lacks full rank, its columns shrink to rounding errors of rounding errors. Near
// underflow their squares would be lost, and the reflector would not be orthogonal.
constexpr double kLeastSquares = 1e-285;

using StripRow = Eigen::Matrix<double, 1, kStripWidth>;
using Square = Eigen::Matrix<double, kStripWidth, kStripWidth, Eigen::RowMajor>;
using Strip = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, kStripWidth, Eigen::RowMajor>>;

// Some rows, stored as strips of kStripWidth columns.
class Chunk {
 public:
  Chunk(Index rows, Index strips)
      : blocks(strips), rows_(rows), storage_(rows * strips * kStripWidth) {}
  Strip strip(Index index) {
    return {storage_.data() + index * rows_ * kStripWidth, rows_, kStripWidth};
  }
  std::vector<Square> blocks;  // The T of each strip's reflectors.

 private:
  Index rows_;
  Vector<double> storage_;
};

constexpr Index kSegment = kStripWidth / 3;

// Replaces each row by row * keep - row[j] * step, and returns the dot products of column j + 1
// with every column. Column j lies in this segment, so the earlier ones do not change.
template <int Segment>
StripRow reflect_rows(Strip strip, Index j, const StripRow& keep, const StripRow& step) {
  constexpr Index first = Segment * kSegment, rest = kStripWidth - first;
  const Index next = std::min(j + 1, kStripWidth - 1);
  const Eigen::Matrix<double, 1, kSegment> kept = keep.segment<kSegment>(first);
  const Eigen::Matrix<double, 1, rest> steps = step.tail<rest>();
  StripRow dots = StripRow::Zero();
  for (Index row = 0; row < strip.rows(); ++row) {
    const double entry = strip(row, j);
    StripRow values = strip.row(row);
    values.segment<kSegment>(first).array() *= kept.array();
    values.tail<rest>() -= entry * steps;
    strip.row(row).tail<rest>() = values.tail<rest>();
    // Read back, not worked out again: a column of mere rounding errors must match its own norm.
    dots += strip(row, next) * values;
  }
  return dots;
}

// Folds a strip into the diagonal tile above it. Leaves the reflectors' tails V in strip and
// returns T, where Q = I - [I; V] T [I; V]^T. A reflector that is the identity has a zero tail.
Square reflect_strip(Strip strip, MatrixView<double> diagonal) {
  const Index rows = strip.rows(), size = diagonal.rows();
  Square block = Square::Zero(), top = Square::Zero();
  top.topLeftCorner(size, diagonal.cols()) = diagonal;
  StripRow dots = StripRow::Zero();
  for (Index row = 0; row < rows; ++row) dots += strip(row, 0) * strip.row(row);
  for (Index j = 0; j < size; ++j) {
    StripRow keep = StripRow::Ones(), step = StripRow::Zero();
    keep[j] = 0;
    if (!(dots[j] <= kLeastSquares)) {
      const double head = top(j, j);
      const double beta = -std::copysign(std::sqrt(head * head + dots[j]), head);
      const double tau = (beta - head) / beta, to_tail = 1 / (head - beta);
      for (Index i = 0; i < j; ++i) {
        for (Index k = i; k < j; ++k) block(i, j) -= tau * to_tail * block(i, k) * dots[k];
      }
      block(j, j) = tau;
      top(j, j) = beta;
      step[j] = -to_tail;
      for (Index k = j + 1; k < diagonal.cols(); ++k) {
        const double reflected = tau * (top(j, k) + to_tail * dots[k]);
        top(j, k) -= reflected;
        step[k] = to_tail * reflected;
      }
    }
    constexpr std::array passes{&reflect_rows<0>, &reflect_rows<1>, &reflect_rows<2>};
    dots = passes[j / kSegment](strip, j, keep, step);
  }
  diagonal = top.topLeftCorner(size, diagonal.cols());
  return block;
}

// Applies Q^T to [tile; strip].
void apply_reflectors(const Strip& tails, const Square& block, MatrixView<double> tile,
                      Strip strip) {
  const Index columns = round_up(tile.cols(), kLanes<double>);
  Square sums = Square::Zero(), reflected;
  sums.topLeftCorner(tile.rows(), tile.cols()) = tile;
  multiply_tiles<double>({tails.data(), 1, kStripWidth}, {strip.data(), kStripWidth}, strip.rows(),
                         Update::kAdd, writable(sums.leftCols(columns)));
  multiply_tiles<double>({block.data(), 1, kStripWidth}, {sums.data(), kStripWidth}, kStripWidth,
                         Update::kAssign, writable(reflected.leftCols(columns)));
  tile -= reflected.topLeftCorner(tile.rows(), tile.cols());
  multiply_tiles<double>({tails.data(), kStripWidth, 1}, {reflected.data(), kStripWidth},
                         kStripWidth, Update::kSubtract, writable(strip.leftCols(columns)));
}

// Chunk number c goes into factors[c % factors.size()]. load(row, first_column, out) writes
// kStripWidth entries; finish(chunk, rows) sees the reflectors.
template <typename Load, typename Finish>
void fold_rows(Index rows, const Load& load, const Finish& finish,
               const std::vector<MatrixView<double>>& factors, Team& team) {
  const Index height = factors[0].rows(), width = factors[0].cols();
  const Index strips = ceil_div(width, kStripWidth), reflecting = ceil_div(height, kStripWidth);
  const Index count = ceil_div(rows, kChunkRows), lag = Index(factors.size());
  std::vector<std::optional<Chunk>> chunks(count);
  // For each strip of each chunk, the tiles of R that it is done with. Then kFinished.
  constexpr Index kFinished = std::numeric_limits<int>::max();
  Progress progress(count * strips);

  const auto fold_strip = [&](Index c, Index s) {
    const Span span(c, kChunkRows, rows), across(s, kStripWidth, width);
    const Index first = c * strips;
    if (s == 0) {
      chunks[c].emplace(span.size, strips);
      for (Index row = 0; row < span.size; ++row) {
        for (Index at = 0; at < strips; ++at)
          load(span.start + row, at * kStripWidth, &chunks[c]->strip(at)(row, 0));
      }
    }
    MatrixView<double> factor = factors[c % lag];
    for (Index p = 0; p < std::min(s + 1, reflecting); ++p) {
      if (p < s && !progress.wait_for(first + p, p + 1)) return;
      if (c >= lag && !progress.wait_for(first - lag * strips + s, p + 1)) return;
      Chunk& chunk = *chunks[c];
      const Span down(p, kStripWidth, height);
      const auto tile = writable(factor.block(down.start, across.start, down.size, across.size));
      if (p == s) chunk.blocks[p] = reflect_strip(chunk.strip(p), tile);
      if (p < s) apply_reflectors(chunk.strip(p), chunk.blocks[p], tile, chunk.strip(s));
      progress.advance(first + s, p + 1);
    }
    if (s > 0 && !progress.wait_for(first + s - 1, kFinished)) return;
    progress.advance(first + s, kFinished);
    if (s + 1 < strips) return;
    finish(*chunks[c], span);
    chunks[c].reset();
  };

  const double work = double(rows) * double(width) * double(height + 64);
  if (count >= kChunksPerThread * team.size()) {
    const auto fold_chunk = [&](Index c) {
      for (Index s = 0; s < strips; ++s) fold_strip(c, s);
    };
    return team.run(count, work, fold_chunk, &progress, "qr");
  }
  // Along the diagonals, so that the tasks which run together do not wait for one another.
  std::vector<std::pair<Index, Index>> tasks;
  for (Index sum = 0; sum < count + strips; ++sum) {
    for (Index c = std::max<Index>(sum - strips + 1, 0); c < std::min(sum + 1, count); ++c)
      tasks.emplace_back(c, sum - c);
  }
  const auto fold_one = [&](Index task) { fold_strip(tasks[task].first, tasks[task].second); };
  team.run(Index(tasks.size()), work, fold_one, &progress, "qr");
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
  const Index width = block.width(), height = factor.rows(), rows = block.rows() + 1;
  const StridedView<double> extra(extra_row, 1, width, AnyStride(width, 1));
  const auto load = [&](Index row, Index first, double* out) {
    if (row == block.rows()) return load_matrix_row(extra, 0, first, out);
    block.load(row, first, kStripWidth, block.root_weight(row), out);
  };
  const Index helpers = width <= kNarrowWidth ? rows / (kChunkRows * kChunksPerNarrowFactor) : 0;
  RowMatrix<double> stacked = RowMatrix<double>::Zero(helpers * height, width);
  std::vector<MatrixView<double>> factors{factor};
  for (Index helper = 0; helper < helpers; ++helper) {
    factors.push_back(writable(stacked.middleRows(helper * height, height)));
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

void orthogonalise_rows(MatrixView<double> vectors, Team& team) {
  const Index length = vectors.cols();
  const double work = 4.0 * double(vectors.size()) * double(length);
  team.run(ceil_div(vectors.rows(), length), work, [&](Index task) {
    const Span group(task, length, vectors.rows());
    orthogonalise(writable(vectors.middleRows(group.start, group.size)));
  });
}

template void accumulate_qr(const CentredBlock<float>&, const double*, MatrixView<double>, Team&);
template void accumulate_qr(const CentredBlock<double>&, const double*, MatrixView<double>, Team&);

}  // namespace elm
