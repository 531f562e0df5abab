#include "neurons/ramps.hpp"

#include <vector>

namespace elm {
namespace {

constexpr Index kRampRows = 64;

}  // namespace

template <typename Scalar>
void ramp_layer(StridedView<Scalar> inputs, const std::int64_t* columns, const Scalar* knots,
                const Scalar* slopes, const Scalar* caps, MatrixView<Scalar> out, Team& team) {
  const Index width = out.cols();
  std::vector<Index> offsets(width);
  for (Index j = 0; j < width; ++j) offsets[j] = columns[j] * inputs.colStride();
  team.run(ceil_div(out.rows(), kRampRows), 32.0 * double(out.size()), [&](Index task) {
    const Span chunk(task, kRampRows, out.rows());
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      const Scalar* x = inputs.row(row).data();
      Scalar* __restrict to = &out(row, 0);
      for (Index j = 0; j < width; ++j) to[j] = x[offsets[j]];
      for (Index j = 0; j < width; ++j) {
        const Scalar rise = (to[j] - knots[j]) * slopes[j], above = rise < 0 ? 0 : rise;
        to[j] = above > caps[j] ? caps[j] : above;
      }
    }
  });
}

template void ramp_layer(StridedView<float>, const std::int64_t*, const float*, const float*,
                         const float*, MatrixView<float>, Team&);
template void ramp_layer(StridedView<double>, const std::int64_t*, const double*, const double*,
                         const double*, MatrixView<double>, Team&);

}  // namespace elm
