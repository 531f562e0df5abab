// Ranking neurons by what they add to a ridge fit.
#pragma once

#include <cstdint>

#include "runtime/team.hpp"

namespace elm {

// Greedy forward selection: writes `count` columns of H, each the one that most lowers the ridge
// objective given those before it. gram is the upper triangle of H^T H, and cross is H^T T.
void select_forward(StridedView<double> gram, StridedView<double> cross, double alpha, Index count,
                    std::int64_t* order, Team& team);

}  // namespace elm
