#include "local/cells.hpp"

#include "neurons/activation.hpp"

namespace elm {
namespace {

constexpr Index kTaskRows = 64, kRowsAhead = 2;

template <typename Value>
void fetch(const Value* values, Index count) {
  for (Index at = 0; at < count; at += kCacheLine / sizeof(Value))
    Eigen::internal::prefetch(values + at);
}

// Adds the (count,) outputs times (count, Outputs) weights to out.
template <int Outputs, typename Scalar>
void add_weighted(const Scalar* outputs, const double* weights, Index count, double* out) {
  constexpr Index kStep = 8;
  double sums[kStep * Outputs] = {};
  for (Index j = 0; j < count; j += kStep, weights += kStep * Outputs) {
    for (Index at = 0; at < kStep * Outputs; ++at)
      sums[at] += outputs[j + at / Outputs] * weights[at];
  }
  for (Index at = 0; at < kStep * Outputs; ++at) out[at % Outputs] += sums[at];
}

template <typename Scalar>
void write_outputs(const Scalar* point, Cells cells, Index slot, Vector<Scalar>& moved,
                   const Scalar* zeros, Scalar* out) {
  const Index size = cells.size(), count = cells.neurons();
  const float* frame = cells.frames.row(slot).data();
  const std::int8_t* centres = cells.centres.row(slot).data();
  for (Index k = 0; k < size; ++k) moved[k] = (point[k] - frame[k]) * frame[size];
  const Scalar factor = Scalar(frame[size + 1]) * frame[size + 1];
  for (Index first = 0; first < count; first += kNeuronStep) {
    using Run = Eigen::Array<Scalar, kNeuronStep, 1>;
    Run squares = Run::Zero();
    for (Index k = 0; k < size; ++k) {
      Run centre;
      for (Index j = 0; j < kNeuronStep; ++j)
        centre[j] = Scalar(std::int32_t(centres[k * count + first + j]));
      squares += (centre - moved[k]).square();
    }
    Eigen::Map<Run>(out + first) = factor * squares;
  }
  activate<Scalar>(Activation::kRadialLaplacian, zeros, nullptr,
                   {out, 1, count, Eigen::OuterStride<>(count)});
}

// Calls visit(row, first neuron, outputs) for each cell with neurons that a point lies in. The
// cells lie all over memory, so each is fetched ahead, with its part of (neurons, n_outputs)
// weights.
template <typename Scalar, typename Visit>
void for_each_cell(StridedView<Scalar> points, const LocalLayer& layer, const double* weights,
                   Index n_outputs, Team& team, const Visit& visit) {
  const Index n_cells = layer.slots.cols(), count = layer.cells.neurons();
  const double work = 16.0 * double(points.size() * layer.slots.rows() * count);
  team.run(ceil_div(points.rows(), kTaskRows), work, [&](Index task) {
    const Span rows(task, kTaskRows, points.rows());
    Vector<Scalar> moved(points.cols()), outputs(count), zeros = Vector<Scalar>::Zero(count);
    for (Index round = 0; round < layer.slots.rows(); ++round) {
      const auto planes = strided(layer.planes.middleRows(round * n_cells, n_cells));
      std::int32_t slots[kTaskRows];
      find_cells(strided(points.middleRows(rows.start, rows.size)), planes, slots);
      for (Index r = 0; r < rows.size; ++r) slots[r] = std::int32_t(layer.slots(round, slots[r]));
      for (Index r = 0; r < rows.size; ++r) {
        if (const Index next = r + kRowsAhead; next < rows.size && slots[next] >= 0) {
          fetch(layer.cells.frames.row(slots[next]).data(), layer.cells.frames.cols());
          fetch(layer.cells.centres.row(slots[next]).data(), layer.cells.centres.cols());
          fetch(weights + slots[next] * count * n_outputs, count * n_outputs);
        }
        if (slots[r] < 0) continue;
        const Scalar* point = points.row(rows.start + r).data();
        write_outputs(point, layer.cells, slots[r], moved, zeros.data(), outputs.data());
        visit(rows.start + r, slots[r] * count, outputs);
      }
    }
  });
}

}  // namespace

template <typename Scalar>
void local_layer(StridedView<Scalar> points, const LocalLayer& layer, MatrixView<Scalar> out,
                 Team& team) {
  out.setZero();
  for_each_cell(
      points, layer, nullptr, 0, team, [&](Index row, Index first, const Vector<Scalar>& outputs) {
        std::copy_n(outputs.data(), std::min(outputs.size(), out.cols() - first), &out(row, first));
      });
}

template <typename Scalar>
void add_local_scores(StridedView<Scalar> points, const LocalLayer& layer, StridedView<double> coef,
                      MatrixView<double> out, Team& team) {
  const Index n_outputs = out.cols();
  for_each_cell(
      points, layer, coef.data(), n_outputs, team,
      [&](Index row, Index first, const Vector<Scalar>& outputs) {
        const Index count = std::min(outputs.size(), coef.rows() - first);
        const double* weights = coef.row(first).data();
        double* __restrict to = &out(row, 0);
        if (count == outputs.size() && n_outputs <= 2) {
          const auto add = n_outputs == 1 ? add_weighted<1, Scalar> : add_weighted<2, Scalar>;
          return add(outputs.data(), weights, count, to);
        }
        for (Index at = 0; at < n_outputs; ++at) {
          // Four sums, so that no addition waits for the one before.
          double sums[4] = {};
          for (Index j = 0; j < count; j += 4) {
            for (Index k = 0; k < 4; ++k)
              sums[k] += j + k < count ? outputs[j + k] * weights[(j + k) * n_outputs + at] : 0;
          }
          to[at] += sums[0] + sums[1] + sums[2] + sums[3];
        }
      });
}

template void local_layer(StridedView<float>, const LocalLayer&, MatrixView<float>, Team&);
template void local_layer(StridedView<double>, const LocalLayer&, MatrixView<double>, Team&);
template void add_local_scores(StridedView<float>, const LocalLayer&, StridedView<double>,
                               MatrixView<double>, Team&);
template void add_local_scores(StridedView<double>, const LocalLayer&, StridedView<double>,
                               MatrixView<double>, Team&);

}  // namespace elm
