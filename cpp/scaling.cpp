#include "scaling.hpp"

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace elm {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Index kSummaryChunkRows = 256;
constexpr Index kMostSummaryChunks = 64;
constexpr Index kScaleChunkRows = 32;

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
bool all_finite(const Scalar* values, Index count) {
  using Bits = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;
  constexpr Bits one = Bits(1) << (std::numeric_limits<Scalar>::digits - 1);
  constexpr Bits sign = Bits(1) << (8 * sizeof(Bits) - 1);
  Bits carries = 0;
  for (Index index = 0; index < count; ++index) {
    carries |= (Eigen::numext::bit_cast<Bits>(values[index]) & (sign - one)) + one;
  }
  return !(carries & sign);
}

template <typename Scalar>
bool scale_row(const double* __restrict values, const double* __restrict shift,
               const double* __restrict factor, Index count, Scalar* __restrict out) {
  for (Index column = 0; column < count; ++column) {
    out[column] = Scalar((values[column] - shift[column]) * factor[column]);
  }
  return all_finite(out, count);
}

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
bool scale_rows(const RawRows& rows, const double* shift, const double* factor,
                MatrixView<Scalar> out, Team& team) {
  std::atomic<bool> finite{true};
  team.run(ceil_div(rows.rows, kScaleChunkRows), rows.work(), [&](Index task) {
    const Span chunk(task, kScaleChunkRows, rows.rows);
    Vector<double> values(rows.columns);
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      rows.read(row, values.data());
      if (!scale_row(values.data(), shift, factor, rows.columns, &out(row, 0))) finite = false;
    }
  });
  return finite;
}

template bool scale_rows(const RawRows&, const double*, const double*, MatrixView<float>, Team&);
template bool scale_rows(const RawRows&, const double*, const double*, MatrixView<double>, Team&);

}  // namespace elm
