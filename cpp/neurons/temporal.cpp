#include "neurons/temporal.hpp"

#include <cmath>
#include <vector>

#include "linalg/tile.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;
using Floats = Packet<float>;
using Counts = Packet<int>;
constexpr Index kStep = kLanes<float>;
static_assert(kLanes<int> == kStep && kBankFilters % kStep == 0);
// Responses are made and pooled so many at a time, which keeps the two loops within the registers,
// and the sums of counts within 32 bits.
constexpr Index kChunk = 128;
constexpr Index kBanksATask = 32, kValuesATask = 1024;
// No sum of larger values could be trusted to stay finite.
constexpr double kLargestValue = 1e24;

// Writes the poolings of kStep filters, a lane each, kBankFilters apart.
void pool_filters(const float* series, Index count, Index dilation, const float* weights,
                  const double* thresholds, float* pooled) {
  const Floats zero = pset1<Floats>(0), one = pset1<Floats>(1);
  Floats excess = zero, ages = zero, largest = pset1<Floats>(-INFINITY);
  Counts above = pset1<Counts>(0), run = above, longest = above, n_runs = above, before = above;
  alignas(64) float responses[kChunk * kStep], rounded[kStep];
  std::copy_n(thresholds, kStep, rounded);
  for (Index first = 0; first < count; first += kChunk) {
    const Index size = std::min(kChunk, count - first);
    Floats taps[kTaps];
    for (Index k = 0; k < kTaps; ++k) taps[k] = ploadu<Floats>(weights + k * kBankFilters);
    const Floats start = pnegate(pload<Floats>(rounded));
    for (Index t = 0; t < size; ++t) {
      const float* x = series + first + t;
      Floats even = pmadd(taps[0], pset1<Floats>(x[0]), start), odd = zero;
      ELM_UNROLL for (Index k = 1; k < kTaps; k += 2) {
        const Floats value = pset1<Floats>(x[k * dilation]);
        odd = k == 1 ? pmul(taps[k], value) : pmadd(taps[k], value, odd);
        even = pmadd(taps[k + 1], pset1<Floats>(x[(k + 1) * dilation]), even);
      }
      pstore(responses + t * kStep, padd(even, odd));
    }
    // Summing the count so far adds, for each response above zero, how long ago it came.
    Counts waited = pset1<Counts>(0);
    Floats sum = zero;
    ELM_UNROLL for (Index t = 0; t < size; ++t) {
      const Floats response = pload<Floats>(responses + t * kStep), mask = pcmp_lt(zero, response);
      const Counts minus_one = preinterpret<Counts>(mask);
      sum = padd(sum, pand(mask, response));
      largest = pmax(largest, response);
      above = psub(above, minus_one);
      waited = padd(waited, above);
      run = pand(psub(run, minus_one), minus_one);
      longest = pmax(longest, run);
      n_runs = psub(n_runs, pandnot(minus_one, before));
      before = minus_one;
    }
    excess = padd(excess, sum);
    ages = padd(ages, pcast<Counts, Floats>(waited));
  }
  const Floats n_above = pcast<Counts, Floats>(above), share = pset1<Floats>(1 / float(count));
  const Floats each = pdiv(one, padd(n_above, one));
  const Floats places = psub(pmul(n_above, pset1<Floats>(float(count + 1) / 2)), ages);
  const Floats results[kPoolings] = {pmul(n_above, share),
                                     pmul(excess, each),
                                     pmul(pmul(places, each), share),
                                     pmul(pcast<Counts, Floats>(longest), share),
                                     pmul(pcast<Counts, Floats>(n_runs), share),
                                     largest};
  for (Index at = 0; at < kPoolings; ++at) pstoreu(pooled + at * kBankFilters, results[at]);
}

// As pool_filters, for one filter in float64.
void pool_exactly(const double* series, Index count, Index dilation, const float* weights,
                  double threshold, float* pooled) {
  double n_above = 0, excess = 0, places = 0, run = 0, longest = 0, n_runs = 0, largest = -INFINITY;
  for (Index t = 0; t < count; ++t) {
    double response = -threshold;
    for (Index k = 0; k < kTaps; ++k)
      response += weights[k * kBankFilters] * series[t + k * dilation];
    largest = std::max(largest, response);
    run = response > 0 ? run + 1 : 0;
    if (run == 0) continue;
    n_above += 1, excess += response, places += double(t) - double(count - 1) / 2;
    longest = std::max(longest, run), n_runs += run == 1;
  }
  const double share = 1 / double(count), each = 1 / (n_above + 1);
  const double results[kPoolings] = {n_above * share, excess * each,  places * each * share,
                                     longest * share, n_runs * share, largest};
  for (Index at = 0; at < kPoolings; ++at) pooled[at * kBankFilters] = float(results[at]);
}

// For each bank, the largest whole value of a channel at which its responses are exact in float32.
Vector<double> exact_sizes(const FilterBanks& banks) {
  Vector<double> sizes(banks.forms.rows());
  for (Index bank = 0; bank < sizes.size(); ++bank) {
    const Eigen::Map<const RowMatrix<float>> taps(banks.weights.row(bank).data(), kTaps,
                                                  kBankFilters);
    const double reach = double(taps.cwiseAbs().colwise().sum().maxCoeff()) *
                         double(banks.signs.row(bank).cwiseAbs().sum());
    sizes[bank] =
        (0x1p23 - banks.thresholds.row(bank).cwiseAbs().maxCoeff()) / std::max(reach, 1.0);
  }
  return sizes;
}

// Makes the series that a bank's filters slide along, and returns their number of places on it.
template <typename Value>
Index prepare(const RowMatrix<Value>& whole, Index own_length, const FilterBanks& banks, Index bank,
              std::vector<Value>& series) {
  const Index padding = banks.forms(bank, kPadding), lag = banks.forms(bank, kIsDifferenced);
  const Index length = own_length - lag, reach = (kTaps - 1) * banks.forms(bank, kDilation);
  series.assign(std::max(length + 2 * padding, reach + 1), 0);
  Eigen::Map<Eigen::RowVectorX<Value>> middle(series.data() + padding, length);
  for (Index at = 0; at < banks.channels.cols(); ++at) {
    const auto sign = Value(banks.signs(bank, at));
    const auto channel = whole.row(banks.channels(bank, at)).head(own_length);
    if (sign != 0) middle += sign * (channel.tail(length) - Value(lag) * channel.head(length));
  }
  return Index(series.size()) - reach;
}

template <typename Scalar>
Index length_before_padding(StridedView<Scalar> series, Index row, Index length) {
  Index own = 1;
  for (Index first = 0; first < series.cols(); first += length) {
    Index stop = length - 1;
    while (stop > own && series(row, first + stop - 1) == series(row, first + length - 1)) --stop;
    own = std::max(own, stop);
  }
  return own;
}

}  // namespace

template <typename Scalar>
void temporal_layer(StridedView<Scalar> series, Index length, bool is_ragged, double gain,
                    const FilterBanks& banks, const double* factors, MatrixView<Scalar> out,
                    Team& team) {
  const Index n_banks = banks.forms.rows(), n_parts = ceil_div(n_banks, kBanksATask);
  const Index rows_a_task = ceil_div(kValuesATask, length);
  const Vector<double> limits = exact_sizes(banks);
  const auto transform = [&](Index task) {
    const Span rows(task / n_parts, rows_a_task, out.rows());
    const Span part(task % n_parts, kBanksATask, n_banks);
    RowMatrix<float> whole(series.cols() / length, length);
    RowMatrix<double> exact(whole.rows(), length);
    std::vector<float> prepared;
    std::vector<double> prepared_exactly;
    float pooled[kBankOutputs];
    for (Index row = rows.start; row < rows.stop(); ++row) {
      for (Index at = 0; at < whole.size(); ++at) {
        const double value = std::clamp(gain * series(row, at), -kLargestValue, kLargestValue);
        whole.data()[at] = float(exact.data()[at] = std::nearbyint(value));
      }
      const double size = std::is_same_v<Scalar, double> ? exact.cwiseAbs().maxCoeff() : -INFINITY;
      const Index own = is_ragged ? length_before_padding(series, row, length) : length;
      for (Index bank = part.start; bank < part.stop(); ++bank) {
        const Index dilation = banks.forms(bank, kDilation);
        const float* weights = banks.weights.row(bank).data();
        const double* thresholds = banks.thresholds.row(bank).data();
        if (size > limits[bank]) {
          const Index count = prepare(exact, own, banks, bank, prepared_exactly);
          for (Index at = 0; at < kBankFilters; ++at)
            pool_exactly(prepared_exactly.data(), count, dilation, weights + at, thresholds[at],
                         pooled + at);
        } else {
          const Index count = prepare(whole, own, banks, bank, prepared);
          for (Index at = 0; at < kBankFilters; at += kStep)
            pool_filters(prepared.data(), count, dilation, weights + at, thresholds + at,
                         pooled + at);
        }
        const Span outputs(bank, kBankOutputs, out.cols());
        Scalar* __restrict to = &out(row, outputs.start);
        for (Index j = 0; j < outputs.size; ++j)
          to[j] = Scalar(pooled[j] * factors[outputs.start + j]);
      }
    }
  };
  team.run(ceil_div(out.rows(), rows_a_task) * n_parts, 4.0 * double(out.size()) * double(length),
           transform);
}

template void temporal_layer(StridedView<float>, Index, bool, double, const FilterBanks&,
                             const double*, MatrixView<float>, Team&);
template void temporal_layer(StridedView<double>, Index, bool, double, const FilterBanks&,
                             const double*, MatrixView<double>, Team&);

}  // namespace elm
