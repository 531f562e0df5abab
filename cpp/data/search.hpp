// Searches through the entries of rows.
#pragma once

#include <cstdint>

#include "data/raw_rows.hpp"

namespace elm {

// Whether any entry is below its column's `low` or above its `high`. NaN is neither.
bool any_outside(const RawRows& rows, const double* low, const double* high, Team& team);

// Each row of `out` gets the places of that row's largest values, the largest first. Of equal
// values, the earlier comes first. `out` has no more columns than `values`.
void largest_in_rows(StridedView<float> values, MatrixView<std::int64_t> out, Team& team);

}  // namespace elm
