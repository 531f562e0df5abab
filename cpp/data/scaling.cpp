#include "data/scaling.hpp"

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "linalg/tile.hpp"

namespace elm {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Index kSummaryChunkRows = 256;
constexpr Index kMostSummaryChunks = 64;

// Sums are taken about each column's first value, which keeps a large offset from swamping the
// variance and makes that of a constant column exactly zero.
void add_row(const double* __restrict values, double weight, Index count, double* __restrict origin,
             double* __restrict total, double* __restrict sum, double* __restrict squares,
             double* __restrict low, double* __restrict high) {
  for (Index column = 0; column < count; ++column) {
    const double value = values[column];
    const bool present = value == value;
    const double about = total[column] == 0 ? value : origin[column];
    const double deviation = present ? value - about : 0.0;
    origin[column] = about;
    total[column] += present ? weight : 0.0;
    sum[column] += weight * deviation;
    squares[column] += weight * deviation * deviation;
    low[column] = value < low[column] ? value : low[column];
    high[column] = value > high[column] ? value : high[column];
  }
}

RowMatrix<double> summarise_chunk(const RawRows& rows, const double* weights, Span chunk) {
  RowMatrix<double> part = RowMatrix<double>::Zero(kSummaryRows, rows.columns);
  part.row(kMinimum).setConstant(kInfinity);
  part.row(kMaximum).setConstant(-kInfinity);
  Vector<double> values(rows.columns), origin = Vector<double>::Zero(rows.columns);
  for (Index row = chunk.start; row < chunk.stop(); ++row) {
    const double weight = weights ? weights[row] : 1.0;
    if (weight == 0) continue;
    rows.read(row, values.data());
    add_row(values.data(), weight, rows.columns, origin.data(), &part(kWeight, 0), &part(kMean, 0),
            &part(kSquaredDeviations, 0), &part(kMinimum, 0), &part(kMaximum, 0));
  }
  for (Index column = 0; column < rows.columns; ++column) {
    if (part(kWeight, column) == 0) continue;
    const double offset = part(kMean, column) / part(kWeight, column);
    part(kSquaredDeviations, column) -= offset * part(kMean, column);
    part(kMean, column) = origin[column] + offset;
  }
  return part;
}

void merge_summary(const RowMatrix<double>& part, MatrixView<double> summary) {
  for (Index column = 0; column < part.cols(); ++column) {
    const double before = summary(kWeight, column), added = part(kWeight, column);
    if (added == 0) continue;
    const double share = added / (before + added);
    const double step = part(kMean, column) - summary(kMean, column);
    summary(kWeight, column) += added;
    summary(kMean, column) += share * step;
    summary(kSquaredDeviations, column) +=
        part(kSquaredDeviations, column) + before * share * step * step;
    summary(kMinimum, column) = std::min(summary(kMinimum, column), part(kMinimum, column));
    summary(kMaximum, column) = std::max(summary(kMaximum, column), part(kMaximum, column));
  }
}

// An exponent of all ones, and no other, carries into the sign bit when one is added to it.
template <typename Scalar>
bool are_finite(const Scalar* values, Index count) {
  using Bits = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;
  constexpr Bits one = Bits(1) << (std::numeric_limits<Scalar>::digits - 1);
  constexpr Bits sign = Bits(1) << (8 * sizeof(Bits) - 1);
  Bits carries = 0;
  for (Index index = 0; index < count; ++index) {
    carries |= (Eigen::numext::bit_cast<Bits>(values[index]) & (sign - one)) + one;
  }
  return !(carries & sign);
}

void shift_and_stretch(const double* __restrict shift, const double* __restrict factor,
                       const double* __restrict fill, Index count, double* __restrict values) {
  for (Index column = 0; column < count; ++column) {
    const double value = values[column], filler = fill[column];
    values[column] = ((value == value ? value : filler) - shift[column]) * factor[column];
  }
}

// Applies the second half of a scaling table to the columns that have one.
class Warp {
 public:
  explicit Warp(StridedView<double> table) : table_(table) {
    for (Index column = 0; column < table.cols(); ++column) {
      if (table(kWarpFactor, column) != 0) columns_.push_back(column);
    }
  }

  void apply(double* values) const {
    using namespace Eigen::internal;
    using P = Packet<double>;
    constexpr Index lanes = kLanes<double>;
    const Index count = Index(columns_.size());
    for (Index first = 0; first < count; first += lanes) {
      const Index size = std::min(lanes, count - first);
      double sizes[lanes] = {};
      for (Index i = 0; i < size; ++i) sizes[i] = std::abs(values[columns_[first + i]]);
      // Where the square of z would overflow, the root is z itself.
      const P z = ploadu<P>(sizes), small = pmin(z, pset1<P>(1e150));
      pstoreu(sizes, plog(padd(z, pmax(z, psqrt(pmadd(small, small, pset1<P>(1.0)))))));
      for (Index i = 0; i < size; ++i) {
        const Index column = columns_[first + i];
        values[column] = (std::copysign(sizes[i], values[column]) - table_(kWarpShift, column)) *
                         table_(kWarpFactor, column);
      }
    }
  }

 private:
  StridedView<double> table_;
  std::vector<Index> columns_;
};

}  // namespace

void summarise_columns(const RawRows& rows, const double* weights, MatrixView<double> summary,
                       Team& team) {
  const Index step = std::max(kSummaryChunkRows, ceil_div(rows.rows, kMostSummaryChunks));
  std::vector<RowMatrix<double>> parts(ceil_div(rows.rows, step));
  team.run(Index(parts.size()), rows.work(), [&](Index task) {
    parts[task] = summarise_chunk(rows, weights, Span(task, step, rows.rows));
  });
  for (const auto& part : parts) merge_summary(part, summary);
}

template <typename Scalar>
bool scale_rows(const RawRows& rows, StridedView<double> table, MatrixView<Scalar> out,
                Team& team) {
  const Warp warp(table);
  std::atomic<bool> finite{true};
  for_each_row(rows, team, [&](Index row, double* values) {
    shift_and_stretch(table.row(kShift).data(), table.row(kFactor).data(), table.row(kFill).data(),
                      rows.columns, values);
    warp.apply(values);
    std::copy_n(values, rows.columns, &out(row, 0));
    if (!are_finite(&out(row, 0), rows.columns)) finite = false;
  });
  return finite;
}

template <typename Scalar>
bool all_finite(StridedView<Scalar> rows, Team& team) {
  constexpr Index kChunkRows = 256;
  std::atomic<bool> finite{true};
  team.run(ceil_div(rows.rows(), kChunkRows), 8.0 * double(rows.size()), [&](Index task) {
    const Span chunk(task, kChunkRows, rows.rows());
    const Index step = rows.rowStride() == rows.cols() ? chunk.size : 1;
    for (Index row = chunk.start; row < chunk.stop(); row += step) {
      if (!are_finite(rows.row(row).data(), step * rows.cols())) finite = false;
    }
  });
  return finite;
}

template bool all_finite(StridedView<float>, Team&);
template bool all_finite(StridedView<double>, Team&);
template bool scale_rows(const RawRows&, StridedView<double>, MatrixView<float>, Team&);
template bool scale_rows(const RawRows&, StridedView<double>, MatrixView<double>, Team&);

}  // namespace elm
