// Pooled responses of dilated convolutions along series.
#pragma once

#include <cstdint>

#include "runtime/team.hpp"

namespace elm {

constexpr Index kTaps = 9, kBankFilters = 16, kPoolings = 6;
constexpr Index kBankOutputs = kPoolings * kBankFilters;

// The columns of FilterBanks::forms.
enum BankField { kDilation, kPadding, kIsDifferenced, kBankFields };

// The filters of a bank all slide along one series. That is the signed sum of a few channels, or
// its first differences, with `padding` zeros at either end. Each array has a row for each bank.
struct FilterBanks {
  StridedView<std::int64_t> forms;
  StridedView<std::int64_t> channels, signs;  // A sign of 0 leaves a channel out.
  StridedView<float> weights;                 // taps x filters, contiguous.
  StridedView<double> thresholds;             // filters, contiguous.
};

// A row of `series` holds one channel after another, each of `length` values. Values are multiplied
// by `gain` and rounded to whole numbers. With whole weights a response is then exact in float32,
// up to 2^24, so its side of the threshold is the same on every CPU. Float64 series with larger
// responses are worked in float64.
//
// If `is_ragged`, the steps at the end of a row that all equal its last one are padding, and no
// part of its series. A series that is too short for a filter is lengthened with zeros.
//
// Of a filter's L responses less its threshold, C are above zero. A bank has these outputs, each
// for all its filters in turn: C / L; the sum of those C over C + 1; the sum of their places,
// counted from the middle, over (C + 1) L; their longest run over L; the number of runs over L; and
// the largest of all L. Output j is multiplied by factors[j], and `out` may end inside a bank.
template <typename Scalar>
void temporal_layer(StridedView<Scalar> series, Index length, bool is_ragged, double gain,
                    const FilterBanks& banks, const double* factors, MatrixView<Scalar> out,
                    Team& team);

}  // namespace elm
