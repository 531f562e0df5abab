#include "bindings/arrays.hpp"
#include "neurons/temporal.hpp"
#include "stream/drift.hpp"

namespace elm::bindings {
namespace {

// Longer series would overflow the sums of counts.
constexpr Index kLongestSeries = Index(1) << 23;

void check_banks(const FilterBanks& banks, Index n_channels, Index length) {
  const Index count = banks.forms.rows();
  const auto is_shaped = [&](const auto& array, Index columns) {
    return array.rows() == count && array.cols() == columns && columns > 0;
  };
  require(count > 0 && is_shaped(banks.forms, kBankFields) &&
              is_shaped(banks.channels, banks.signs.cols()) &&
              is_shaped(banks.signs, banks.channels.cols()) &&
              is_shaped(banks.weights, kTaps * kBankFilters) && banks.weights.colStride() == 1 &&
              is_shaped(banks.thresholds, kBankFilters) && banks.thresholds.colStride() == 1,
          "the banks' arrays have the wrong shape");
  require(banks.channels.minCoeff() >= 0 && banks.channels.maxCoeff() < n_channels,
          "a channel is out of range");
  require(banks.forms.minCoeff() >= 0 && banks.forms.maxCoeff() <= length,
          "the filters do not fit in the series");
  for (Index bank = 0; bank < count; ++bank) {
    const auto form = banks.forms.row(bank);
    require(form[kIsDifferenced] <= 1 &&
                (kTaps - 1) * form[kDilation] < length - form[kIsDifferenced] + 2 * form[kPadding],
            "the filters do not fit in the series");
  }
}

}  // namespace

void bind_series(py::module_& module) {
  module.attr("bank_shape") = py::make_tuple(kTaps, kBankFilters, kPoolings);
  module.attr("longest_series") = kLongestSeries;

  module.def(
      "temporal_layer",
      [](const Array& rows, Index length, double gain, const Array& forms, const Array& channels,
         const Array& signs, const Array& weights, const Array& thresholds, const Array& scales,
         Array result, int threads, bool is_ragged) {
        with_precision_of(rows, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto series = input_matrix<Scalar>(rows);
          require(length > 0 && length <= kLongestSeries && series.cols() % length == 0,
                  "the rows are not series of this length");
          const FilterBanks banks{input_matrix<std::int64_t>(forms),
                                  input_matrix<std::int64_t>(channels),
                                  input_matrix<std::int64_t>(signs), input_matrix<float>(weights),
                                  input_matrix<double>(thresholds)};
          check_banks(banks, series.cols() / length, length);
          require(ceil_div(scales.size(), kBankOutputs) == banks.forms.rows(),
                  "the factors do not fit the banks");
          const double* factors = input_vector<double>(scales, scales.size());
          const auto out = output_matrix<Scalar>(result, series.rows(), scales.size());
          run(threads, [&](Team& team) {
            temporal_layer(series, length, is_ragged, gain, banks, factors, out, team);
          });
        });
      },
      "series"_a, "length"_a, "gain"_a, "forms"_a, "channels"_a, "signs"_a, "weights"_a,
      "thresholds"_a, "factors"_a, "out"_a, "threads"_a, "is_ragged"_a = false);

  module.def(
      "follow_drift",
      [](const Array& rows, const Array& misses, const Array& row_weights, double discount,
         double sharpness, double preference, const Array& table, Array covariances, Array coef,
         Array losses, Array shares, Array result) {
        const auto inputs = input_matrix<double>(rows), residuals = input_matrix<double>(misses);
        const auto settings = input_matrix<double>(table);
        const Index count = settings.rows(), size = inputs.cols();
        const Index readouts = input_matrix<double>(losses).cols();
        require(count > 0 && size > 0 && readouts > 0 && settings.cols() == 2 &&
                    residuals.rows() == inputs.rows() && residuals.cols() % readouts == 0,
                "the filters do not fit the rows");
        const Filters filters{settings, output_matrix<double>(covariances, count, size * size),
                              output_matrix<double>(coef, count, residuals.cols() * size),
                              output_matrix<double>(losses, count, readouts),
                              output_matrix<double>(shares, count, readouts)};
        const double* weights = input_vector<double>(row_weights, inputs.rows());
        const auto errors =
            output_matrix<double>(result, inputs.rows(), residuals.cols() / readouts);
        run(1, [&](Team&) {
          follow_drift(inputs, residuals, weights, {discount, sharpness, preference}, filters,
                       errors);
        });
      },
      "inputs"_a, "residuals"_a, "weights"_a, "discount"_a, "sharpness"_a, "preference"_a,
      "settings"_a, "covariances"_a, "coef"_a, "losses"_a, "shares"_a, "errors"_a);
}

}  // namespace elm::bindings
