// Neurons that rise with a single input between two thresholds.
#pragma once

#include <cstdint>

#include "runtime/team.hpp"

namespace elm {

// Neuron j is min(max((x - knots[j]) * slopes[j], 0), caps[j]), where x is input columns[j].
template <typename Scalar>
void ramp_layer(StridedView<Scalar> inputs, const std::int64_t* columns, const Scalar* knots,
                const Scalar* slopes, const Scalar* caps, MatrixView<Scalar> out, Team& team);

}  // namespace elm
