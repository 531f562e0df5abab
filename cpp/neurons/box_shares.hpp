// The exact Shapley values of boxes.
#pragma once

#include "neurons/boxes.hpp"

namespace elm {

constexpr Index kMostBounds = 8;

// The players are the `owners` of the inputs. A coalition is worth the mean score of the background
// rows, once each has taken the coalition's inputs from the row that is explained. The value of
// player p for output k of row i is added to out(i, p * outputs + k).
template <typename Scalar>
void add_box_shares(StridedView<Scalar> inputs, StridedView<Scalar> background, Boxes<Scalar> boxes,
                    const std::int64_t* owners, StridedView<double> coef, MatrixView<double> out,
                    Team& team);

}  // namespace elm
