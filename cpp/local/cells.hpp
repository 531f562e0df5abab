// Radial neurons that each act inside one cell of a partition.
#pragma once

#include "local/partition.hpp"

namespace elm {

// A cell has a multiple of this many neurons.
constexpr Index kNeuronStep = 32;

// Neuron j of a cell is exp(-scale * |(point - origin) / step - centre j|). Centres are whole
// numbers up to 127, which keeps a model small. A row of `frames` holds a cell's origin, then
// 1 / step, then its scale. A row of `centres` is coordinates x neurons.
template <typename Frames, typename Centres>
struct CellsOf {
  Index size() const { return frames.cols() - 2; }
  Index neurons() const { return centres.cols() / size(); }
  Frames frames;
  Centres centres;
};
using Cells = CellsOf<StridedView<float>, StridedView<std::int8_t>>;

// Several partitions of as many cells each. `planes` holds one partition after another, and
// `slots` has the place of each of their cells among `cells`, or -1 if it has no neurons.
struct LocalLayer {
  StridedView<float> planes;
  StridedView<std::int64_t> slots;  // partitions x cells
  Cells cells;
};

// Writes the outputs of all the neurons, cell after cell. `out` may end inside a cell.
template <typename Scalar>
void local_layer(StridedView<Scalar> points, const LocalLayer& layer, MatrixView<Scalar> out,
                 Team& team);

// Adds those outputs times coef to out, at a cost that does not depend on the number of cells.
template <typename Scalar>
void add_local_scores(StridedView<Scalar> points, const LocalLayer& layer, StridedView<double> coef,
                      MatrixView<double> out, Team& team);

}  // namespace elm
