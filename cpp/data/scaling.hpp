// Column summaries, and the scaling of raw inputs.
#pragma once

#include "data/raw_rows.hpp"
#include "runtime/team.hpp"

namespace elm {

// The rows of a summary, which has one column for each input column.
enum SummaryRow { kWeight, kMean, kSquaredDeviations, kMinimum, kMaximum, kSummaryRows };

// Folds rows into summary, skipping NaN entries and rows of weight zero. weights may be null.
// An empty summary is zeros, with a minimum of +inf and a maximum of -inf.
void summarise_columns(const RawRows& rows, const double* weights, MatrixView<double> summary,
                       Team& team);

// The rows of a scaling table, which has one column for each input column. An entry x, or the
// fill if x is NaN, becomes z = (x - shift) * factor. Where the warp factor is not zero, it then
// becomes (asinh(z) - warp shift) * warp factor.
enum ScalingRow { kShift, kFactor, kWarpShift, kWarpFactor, kFill, kScalingRows };

// Scales rows by a row-major table, working in float64. Returns whether every result is finite.
template <typename Scalar>
bool scale_rows(const RawRows& rows, StridedView<double> table, MatrixView<Scalar> out, Team& team);

// Whether every entry is finite. Rows are contiguous.
template <typename Scalar>
bool all_finite(StridedView<Scalar> rows, Team& team);

}  // namespace elm
