#include "layer.hpp"

namespace elm {
namespace {

// An activation costs about this many multiply-adds.
constexpr double kActivationWork = 20;

}  // namespace

template <typename Input, typename Scalar>
void dense_layer(StridedView<Input> inputs, Panels<Scalar> weights, const Scalar* bias,
                 Activation activation, MatrixView<Scalar> out, Team& team) {
  const Grid grid(out.rows(), out.cols(), kPanelWidth<Scalar>, team);
  const double work = double(out.rows()) * double(round_up(out.cols(), kLanes<Scalar>)) *
                      (double(weights.depth) + kActivationWork);
  team.run(grid.count(), work, [&](Index task) {
    const Span rows = grid.rows(task), columns = grid.columns(task);
    const auto piece = writable(out.block(rows.start, columns.start, rows.size, columns.size));
    multiply_panels(strided(inputs.middleRows(rows.start, rows.size)), weights, columns.start,
                    Update::kAssign, piece);
    activate(activation, bias + columns.start, piece);
  });
}

template void dense_layer(StridedView<float>, Panels<float>, const float*, Activation,
                          MatrixView<float>, Team&);
template void dense_layer(StridedView<float>, Panels<double>, const double*, Activation,
                          MatrixView<double>, Team&);
template void dense_layer(StridedView<double>, Panels<double>, const double*, Activation,
                          MatrixView<double>, Team&);

}  // namespace elm
