#include "trees/binned.hpp"

#include <limits>
#include <numeric>
#include <utility>

namespace elm {
namespace {

constexpr Index kChunkRows = 256;

// Thresholds lie midway between values. A value that fills more than a bin counts as one bin, so
// the rest of a mostly-zero input is still cut finely.
Binned::Input cut_at_quantiles(const float* sorted, Index count, Index most_bins) {
  std::vector<Index> stops;
  for (Index at = 1; at <= count; ++at) {
    if (at == count || sorted[at] != sorted[at - 1]) stops.push_back(at);
  }
  Index size = ceil_div(count, most_bins);
  for (int round = 0; round < 3; ++round) {
    Index total = 0, start = 0;
    for (const Index stop : stops) total += std::min(stop - std::exchange(start, stop), size);
    size = ceil_div(total, most_bins);
  }
  Binned::Input input;
  Index start = 0, largest = 0;
  for (const Index stop : stops) {
    if (stop - start < size && stop < count) continue;
    if (stop - start > largest) largest = stop - start, input.commonest = input.bins() - 1;
    if (stop == count || input.bins() == 256) break;
    const float middle = sorted[stop - 1] / 2 + sorted[stop] / 2;
    input.thresholds.push_back(middle < sorted[stop] ? middle : sorted[stop - 1]);
    start = stop;
  }
  return input;
}

// A binary search for all values at once, which the compiler can vectorise.
void find_bins(const float* values, Index count, const std::vector<float>& thresholds,
               std::uint8_t* out) {
  int step = 1, found[kChunkRows] = {};
  while (2 * step <= int(thresholds.size())) step *= 2;
  float padded[256];
  std::fill(std::copy(thresholds.begin(), thresholds.end(), padded), padded + 2 * step,
            std::numeric_limits<float>::infinity());
  for (Index row = 0; row < count; ++row) found[row] = values[row] > padded[step - 1] ? step : 0;
  while (step /= 2) {
    for (Index row = 0; row < count; ++row)
      found[row] += step * (values[row] > padded[found[row] + step - 1]);
  }
  std::copy_n(found, count, out);
}

}  // namespace

Binned::Binned(StridedView<float> values, StridedView<float> sorted, Index most_bins, Team& team)
    : inputs(values.cols()), bins_(values.cols(), values.rows()), starts_(values.rows() + 1) {
  const Index width = values.cols(), chunks = ceil_div(rows(), kChunkRows);
  team.run(width, 64.0 * double(sorted.size()), [&](Index input) {
    inputs[input] = cut_at_quantiles(sorted.row(input).data(), sorted.cols(), most_bins);
  });
  for (Index input = 1; input < width; ++input)
    inputs[input].first = inputs[input - 1].first + inputs[input - 1].bins();
  team.run(chunks, 128.0 * double(values.size()), [&](Index task) {
    const Span chunk(task, kChunkRows, rows());
    float column[kChunkRows];
    int counts[kChunkRows] = {};
    for (Index input = 0; input < width; ++input) {
      for (Index row = 0; row < chunk.size; ++row) column[row] = values(chunk.start + row, input);
      std::uint8_t* bins = &bins_(input, chunk.start);
      find_bins(column, chunk.size, inputs[input].thresholds, bins);
      const auto commonest = std::uint8_t(inputs[input].commonest);
      for (Index row = 0; row < chunk.size; ++row) counts[row] += bins[row] != commonest;
    }
    std::copy_n(counts, chunk.size, &starts_[chunk.start + 1]);
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  listed_.resize(starts_.back());
  team.run(chunks, 64.0 * double(values.size()), [&](Index task) {
    const Span chunk(task, kChunkRows, rows());
    Index next[kChunkRows];
    std::copy_n(&starts_[chunk.start], chunk.size, next);
    for (Index input = 0; input < width; ++input) {
      const std::uint8_t* bins = &bins_(input, chunk.start);
      const Index first = inputs[input].first, commonest = inputs[input].commonest;
      for (Index row = 0; row < chunk.size; ++row) {
        if (bins[row] != commonest) listed_[next[row]++] = std::uint32_t(first + bins[row]);
      }
    }
  });
}

}  // namespace elm
