#include "neurons/edited_scores.hpp"

#include "linalg/tile.hpp"

namespace elm {
namespace {

constexpr Index kEditsATask = 128;

}  // namespace

template <typename Scalar>
void edited_scores(StridedView<Scalar> sums, const std::int64_t* origins, StridedView<Scalar> steps,
                   StridedView<Scalar> weights, const Scalar* row_terms, Activation activation,
                   StridedView<Scalar> coef, MatrixView<double> out, Team& team) {
  using Row = Eigen::Map<const Vector<Scalar>>;
  const Index width = sums.cols(), padded = round_up(width, kLanes<Scalar>);
  // Whole packets, so that the activation has no remainder to handle.
  const Vector<Scalar> no_bias = Vector<Scalar>::Zero(padded);
  const auto score = [&](Index task) {
    const Span span(task, kEditsATask, out.rows());
    Vector<Scalar> hidden = no_bias;
    auto neurons = hidden.head(width);
    for (Index edit = span.start; edit < span.stop(); ++edit) {
      neurons =
          Row(sums.row(origins[edit]).data(), width) + steps(edit, 0) * Row(weights.data(), width);
      for (Index input = 1; input < steps.cols(); ++input) {
        const Scalar step = steps(edit, input);
        if (step != 0) neurons += step * Row(weights.row(input).data(), width);
      }
      hidden.tail(padded - width).setZero();
      activate(activation, no_bias.data(), row_terms + edit,
               MatrixView<Scalar>(hidden.data(), 1, padded, Eigen::OuterStride<>(padded)));
      for (Index output = 0; output < out.cols(); ++output) {
        out(edit, output) = neurons.dot(Row(coef.row(output).data(), width));
      }
    }
  };
  const double depth = double(steps.cols() + out.cols()) + kActivationWork;
  team.run(ceil_div(out.rows(), kEditsATask), double(out.rows() * padded) * depth, score);
}

template void edited_scores(StridedView<float>, const std::int64_t*, StridedView<float>,
                            StridedView<float>, const float*, Activation, StridedView<float>,
                            MatrixView<double>, Team&);
template void edited_scores(StridedView<double>, const std::int64_t*, StridedView<double>,
                            StridedView<double>, const double*, Activation, StridedView<double>,
                            MatrixView<double>, Team&);

}  // namespace elm
