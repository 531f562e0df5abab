// Column summaries, and the scaling of raw inputs.
#pragma once

#include "raw_rows.hpp"
#include "team.hpp"

namespace elm {

// The rows of a summary, which has one column for each input column.
enum SummaryRow { kWeight, kMean, kSquaredDeviations, kMinimum, kMaximum, kSummaryRows };

// Folds rows into summary, skipping NaN entries and rows of weight zero. weights may be null.
// An empty summary is zeros, with a minimum of +inf and a maximum of -inf.
void summarise_columns(const RawRows& rows, const double* weights, MatrixView<double> summary,
                       Team& team);

// out = (rows - shift) * factor, worked in float64. Returns whether every result is finite.
template <typename Scalar>
bool scale_rows(const RawRows& rows, const double* shift, const double* factor,
                MatrixView<Scalar> out, Team& team);

}  // namespace elm
