#include "data/search.hpp"

namespace elm {

bool any_outside(const RawRows& rows, const double* low, const double* high, Team& team) {
  std::atomic<bool> found{false};
  for_each_row(rows, team, [&, count = rows.columns](Index, const double* values) {
    Index n_outside = 0;
    for (Index at = 0; at < count; ++at)
      n_outside += (values[at] < low[at]) | (values[at] > high[at]);
    if (n_outside) found = true;
  });
  return found;
}

void largest_in_rows(StridedView<float> values, MatrixView<std::int64_t> out, Team& team) {
  constexpr Index kChunkRows = 16;
  const Index count = out.cols();
  team.run(ceil_div(values.rows(), kChunkRows), 32.0 * double(values.size()), [&](Index task) {
    const Span chunk(task, kChunkRows, values.rows());
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      std::int64_t* const best = &out(row, 0);
      float least = 0;
      for (Index column = 0; column < values.cols(); ++column) {
        const float value = values(row, column);
        if (column >= count && !(value > least)) continue;
        const Index last = std::min(column, count - 1);
        Index at = last;
        for (; at > 0 && value > values(row, best[at - 1]); --at) best[at] = best[at - 1];
        best[at] = column;
        least = values(row, best[last]);
      }
    }
  });
}

}  // namespace elm
