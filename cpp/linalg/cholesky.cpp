#include "linalg/cholesky.hpp"

#include <cmath>
#include <vector>

#include "linalg/streamed_tile.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;

constexpr Index kBlockSize = kSide * kSide;
// Right-hand sides are solved this many blocks across at a time, which bounds their copy.
constexpr Index kBlocksAcross = 11;

template <typename Scalar>
MatrixView<Scalar> corner(Scalar* block, Index rows, Index columns) {
  return {block, rows, columns, Eigen::OuterStride<>(kSide)};
}

// out -= left^T * right, for blocks. With `upper`, packets below the diagonal are skipped.
// Meanwhile the blocks that follow left and right in memory are fetched.
template <typename Scalar>
void subtract_product(const Scalar* left, const Scalar* right, Index rows, Index columns,
                      bool upper, Scalar* out) {
  constexpr Index lanes = kLanes<Scalar>, width = kPanelWidth<Scalar>,
                  fetched = kSide * kCacheLine / kStreamStep;
  const char* next_left = reinterpret_cast<const char*>(left + kBlockSize);
  const char* next_right = reinterpret_cast<const char*>(right + kBlockSize);
  Index offset = 0;
  for (Index j = 0; j < columns; j += width) {
    for (Index i = 0; i < (upper ? std::min(rows, j + width) : rows); i += kTileRows) {
      const Index first = upper ? std::max(j, i / lanes * lanes) : j;
      with_packets(ceil_div(std::min(j + width, columns) - first, lanes), [&](auto packets) {
        streamed_tile<FloatProducts, packets(), kSide, kSide>(
            left + i, right + first, kSide, {next_left + offset, next_right + offset},
            [to = out + i * kSide + first](int row, int p, Packet<Scalar> sums) {
              Scalar* at = to + row * kSide + p * kLanes<Scalar>;
              pstoreu(at, psub(ploadu<Packet<Scalar>>(at), sums));
            });
      });
      offset = (offset + fetched) % (kBlockSize * Index(sizeof(Scalar)));
    }
  }
}

// Replaces a row by (row - the sum of weights[k * step] * others[k * kSide]) * gain.
template <typename Scalar>
void eliminate(const Scalar* weights, Index step, const Scalar* others, Index count, Scalar gain,
               Index columns, Scalar* row) {
  using P = Packet<Scalar>;
  for (Index j = 0; j < columns; j += kLanes<Scalar>) {
    P rest = ploadu<P>(row + j);
    for (Index k = 0; k < count; ++k)
      rest = pnmadd(pset1<P>(weights[k * step]), ploadu<P>(others + k * kSide + j), rest);
    pstoreu(row + j, pmul(rest, pset1<P>(gain)));
  }
}

// Overwrites the block rhs with R^-T rhs, for a block R on the diagonal. columns is whole packets.
template <typename Scalar>
void substitute_forward(const Scalar* factor, Index size, Index columns, Scalar* rhs) {
  for (Index first = 0; first < size; first += kTileRows) {
    const Index rows = std::min(kTileRows, size - first);
    multiply_tiles<Scalar>({factor + first, 1, kSide}, {rhs, kSide}, first, Update::kSubtract,
                           corner(rhs + first * kSide, rows, columns));
    for (Index row = first; row < first + rows; ++row) {
      eliminate(factor + first * kSide + row, kSide, rhs + first * kSide, row - first,
                1 / factor[row * (kSide + 1)], columns, rhs + row * kSide);
    }
  }
}

// The same with R^-1 rhs.
template <typename Scalar>
void substitute_backward(const Scalar* factor, Index size, Index columns, Scalar* rhs) {
  for (Index first = (size - 1) / kTileRows * kTileRows; first >= 0; first -= kTileRows) {
    const Index stop = std::min(first + kTileRows, size);
    multiply_tiles<Scalar>({factor + first * kSide + stop, kSide, 1}, {rhs + stop * kSide, kSide},
                           size - stop, Update::kSubtract,
                           corner(rhs + first * kSide, stop - first, columns));
    for (Index row = stop - 1; row >= first; --row) {
      const Scalar* diagonal = factor + row * (kSide + 1);
      eliminate(diagonal + 1, 1, rhs + (row + 1) * kSide, stop - row - 1, 1 / *diagonal, columns,
                rhs + row * kSide);
    }
  }
}

template <typename Scalar>
bool factor_block(Index size, Scalar* block) {
  constexpr Index lanes = kLanes<Scalar>;
  for (Index first = 0; first < size; first += kTileRows) {
    const Index rows = std::min(kTileRows, size - first), left = first / lanes * lanes;
    const Index columns = round_up(size, lanes) - left;
    Scalar* strip = block + first * kSide;
    multiply_tiles<Scalar>({block + first, 1, kSide}, {block + left, kSide}, first,
                           Update::kSubtract, corner(strip + left, rows, columns));
    for (Index row = first; row < first + rows; ++row) {
      Scalar* entries = block + row * kSide;
      eliminate(strip + row, kSide, strip + left, row - first, Scalar(1), columns, entries + left);
      if (!(entries[row] > 0) || !std::isfinite(entries[row])) return false;
      const Scalar gain = 1 / std::sqrt(entries[row]);
      for (Index j = row; j < size; ++j) entries[j] *= gain;
      std::fill(entries + left, entries + row, Scalar(0));
    }
  }
  return true;
}

template <typename Scalar>
void load_block(Shifted a, double scale, Index i, Index j, Scalar* out) {
  const Span rows = a.matrix.span(i), columns = a.matrix.span(j);
  for (Index row = 0; row < kSide; ++row) {
    const double* __restrict from = a.matrix.block(i, j) + row * kSide;
    Scalar* __restrict to = out + row * kSide;
    const Index count = row < rows.size ? columns.size : 0;
    double sums[kSide];
    std::copy_n(from, count, sums);
    for (Index column = 0; a.extra_row && column < count; ++column)
      sums[column] += a.extra_row[rows.start + row] * a.extra_row[columns.start + column];
    if (rows.start + row < a.corner.size && columns.start < a.corner.size) {
      const double* added = a.corner.block(i, j) + row * kSide;
      for (Index column = 0; column < a.corner.span(j).size; ++column)
        sums[column] += a.corner_weight * added[column];
    }
    if (i == j && count) sums[row] += a.shifts[rows.start + row];
    for (Index column = 0; column < count; ++column) to[column] = Scalar(sums[column] * scale);
    std::fill(to + count, to + kSide, Scalar(0));
  }
}

// Solves for `count` right-hand sides. load(rows, columns, block) writes a part of them, and
// finish(rows, columns, block) gets that part of the solution. The parts of one column are
// finished in the order of the solve.
template <typename Scalar, typename Load, typename Finish>
void solve_blocks(Triangle<const Scalar> factor, bool forward, Index count, const Load& load,
                  const Finish& finish, Team& team, const char* name) {
  const Index down = factor.blocks(), total = ceil_div(count, kSide);
  const Index most =
      ceil_div(total, ceil_div(total, std::max<Index>(kBlocksAcross, team.size() / 2)));
  Vector<Scalar> storage(down * most * kBlockSize);
  for (Index done = 0; done < total; done += most) {
    const Index across = std::min(most, total - done);
    Progress progress(across);
    // Leading zeros stay zeros, which saves most of the work on rising unit vectors.
    std::vector<char> is_zero(across * down);
    const auto solve = [&](Index task) {
      const Index step = task / across, column = task % across;
      const auto index = [&](Index at) { return forward ? at : down - 1 - at; };
      const auto block = [&](Index at) {
        return &storage[(column * down + index(at)) * kBlockSize];
      };
      const Span rows = factor.span(index(step)), columns(done + column, kSide, count);
      const Index padded = round_up(columns.size, kLanes<Scalar>);
      auto own = corner(block(step), rows.size, columns.size);
      if (rows.size < kSide || padded > columns.size) corner(block(step), kSide, padded).setZero();
      load(rows, columns, own);
      bool zero = (own.array() == 0).all();
      for (Index k = 0; k < step; ++k) {
        if (!progress.wait_for(column, k + 1)) return;
        if (is_zero[column * down + k]) continue;
        zero = false;
        if (forward) {
          subtract_product(factor.block(k, step), block(k), rows.size, padded, false, block(step));
        } else {
          multiply_tiles<Scalar>({factor.block(index(step), index(k)), kSide, 1}, {block(k), kSide},
                                 factor.span(index(k)).size, Update::kSubtract,
                                 corner(block(step), rows.size, padded));
        }
      }
      const auto substitute = forward ? substitute_forward<Scalar> : substitute_backward<Scalar>;
      if (!zero) substitute(factor.block(index(step), index(step)), rows.size, padded, block(step));
      is_zero[column * down + step] = zero;
      finish(rows, columns, own);
      progress.advance(column, step + 1);
    };
    const double width = double(std::max<Index>(std::min(count, across * kSide), 16));
    team.run(down * across, 0.5 * double(factor.size) * double(factor.size + kSide) * width, solve,
             &progress, name);
  }
}

}  // namespace

template <typename Scalar>
bool cholesky(Shifted a, double scale, Index known, Triangle<Scalar> factor, Team& team) {
  const Index blocks = factor.blocks(), first = known / kSide;
  std::vector<std::pair<Index, Index>> tasks;
  for (Index i = 0; i < blocks; ++i) {
    for (Index j = std::max(i, first); j < blocks; ++j) tasks.emplace_back(i, j);
  }
  Progress progress(blocks);  // The finished blocks of each column.
  const auto is_ready = [&](Index i, Index j) { return j < first || progress.wait_for(j, i + 1); };
  // Kernel neurons are so alike that the first pivots cancel nearly all of every entry, and float32
  // would lose the rest. So the first row of blocks is found, and is taken off, in float64.
  const bool is_mixed = sizeof(Scalar) < sizeof(double) && a.corner.size > 0 && known == 0;
  RowMatrix<double> top(is_mixed * blocks, kBlockSize);
  const auto factor_one = [&](Index task) {
    if (progress.is_abandoned()) return;
    const Index i = tasks[task].first, j = tasks[task].second;
    const Index rows = factor.span(i).size, columns = round_up(factor.span(j).size, kLanes<Scalar>);
    const auto finish = [&](const auto* diagonal, auto* block) {
      if (i == j) return factor_block(rows, block);
      if (!is_ready(i, i)) return false;
      substitute_forward(diagonal, rows, columns, block);
      return true;
    };
    Scalar* own = factor.block(i, j);
    if (is_mixed) {
      Vector<double> scratch(i ? kBlockSize : 0);
      double* exact = i ? scratch.data() : &top(j, 0);
      load_block(a, scale, i, j, exact);
      if (i ? !is_ready(0, i) || !is_ready(0, j) : !finish(top.data(), exact))
        return progress.abandon();
      if (i) subtract_product(&top(i, 0), &top(j, 0), rows, columns, i == j, exact);
      std::copy_n(exact, kBlockSize, own);
      if (i == 0) return progress.advance(j, 1);
    } else {
      load_block(a, scale, i, j, own);
    }
    for (Index k = is_mixed; k < i; ++k) {
      if (!is_ready(k, i) || !is_ready(k, j)) return;
      subtract_product(factor.block(k, i), factor.block(k, j), rows, columns, i == j, own);
    }
    if (!finish(factor.block(i, i), own)) return progress.abandon();
    progress.advance(j, i + 1);
  };
  team.run(Index(tasks.size()), std::pow(double(factor.size), 3) / 6, factor_one, &progress);
  return !progress.is_abandoned();
}

template <typename Scalar>
void solve_triangular(Triangle<const Scalar> factor, bool forward, MatrixView<double> rhs,
                      Team& team) {
  const auto part = [&](Span rows, Span columns) {
    return rhs.block(rows.start, columns.start, rows.size, columns.size);
  };
  solve_blocks(
      factor, forward, rhs.cols(),
      [&](Span rows, Span columns, MatrixView<Scalar> block) {
        block = part(rows, columns).template cast<Scalar>();
      },
      [&](Span rows, Span columns, MatrixView<Scalar> block) {
        part(rows, columns) = block.template cast<double>();
      },
      team, "solve_triangular");
}

template <typename Scalar, typename Input>
void inverse_forms(Triangle<const Scalar> factor, StridedView<Input> vectors, double* out,
                   Team& team) {
  std::fill_n(out, vectors.rows(), 0.0);
  const auto load = [&](Span rows, Span columns, MatrixView<Scalar> block) {
    block.transpose() =
        vectors.block(columns.start, rows.start, columns.size, rows.size).template cast<Scalar>();
  };
  const auto add_squares = [&](Span rows, Span columns, MatrixView<Scalar> block) {
    double* __restrict sums = out + columns.start;
    for (Index row = 0; row < rows.size; ++row) {
      const Scalar* values = &block(row, 0);
      for (Index at = 0; at < columns.size; ++at)
        sums[at] += double(values[at]) * double(values[at]);
    }
  };
  solve_blocks(factor, true, vectors.rows(), load, add_squares, team, "leverages");
}

void multiply_symmetric(Triangle<const double> matrix, StridedView<double> right,
                        MatrixView<double> out, Team& team) {
  const Index down = matrix.blocks(), across = ceil_div(right.cols(), kSide);
  RowMatrix<double> padded =
      RowMatrix<double>::Zero(right.rows(), round_up(right.cols(), kLanes<double>));
  padded.leftCols(right.cols()) = right;
  team.run(down * across, double(matrix.size) * double(padded.size()), [&](Index task) {
    const Index i = task % down;
    const Span rows = matrix.span(i), columns(task / down, kSide, right.cols());
    RowMatrix<double> sums = RowMatrix<double>::Zero(rows.size,
                                                     round_up(columns.size, kLanes<double>)),
                      diagonal(kSide, kSide);
    diagonal = corner(const_cast<double*>(matrix.block(i, i)), kSide, kSide)
                   .selfadjointView<Eigen::Upper>();
    for (Index k = 0; k < down; ++k) {
      const LeftOperand<double> left =
          k < i ? LeftOperand<double>{matrix.block(k, i), 1, kSide}
                : LeftOperand<double>{k == i ? diagonal.data() : matrix.block(i, k), kSide, 1};
      multiply_tiles<double>(left, {&padded(k * kSide, columns.start), padded.cols()},
                             matrix.span(k).size, Update::kAdd, writable(sums));
    }
    out.block(rows.start, columns.start, rows.size, columns.size) = sums.leftCols(columns.size);
  });
}

template bool cholesky(Shifted, double, Index, Triangle<float>, Team&);
template bool cholesky(Shifted, double, Index, Triangle<double>, Team&);
template void solve_triangular(Triangle<const float>, bool, MatrixView<double>, Team&);
template void solve_triangular(Triangle<const double>, bool, MatrixView<double>, Team&);
template void inverse_forms(Triangle<const float>, StridedView<float>, double*, Team&);
template void inverse_forms(Triangle<const float>, StridedView<double>, double*, Team&);
template void inverse_forms(Triangle<const double>, StridedView<float>, double*, Team&);
template void inverse_forms(Triangle<const double>, StridedView<double>, double*, Team&);

}  // namespace elm
