#include "bindings/arrays.hpp"
#include "local/fit_cells.hpp"

namespace elm::bindings {
namespace {

template <typename Scalar>
StridedView<Scalar> contiguous_rows(const Array& array) {
  const auto rows = input_matrix<Scalar>(array);
  require(rows.colStride() == 1 || rows.cols() == 1 || rows.rows() == 0, "rows are not contiguous");
  return rows;
}

template <typename Scalar>
StridedView<Scalar> points_of(const Array& array) {
  const auto points = contiguous_rows<Scalar>(array);
  require(points.cols() > 0 && points.cols() % kPointStep == 0, "the points are not padded");
  return points;
}

StridedView<float> planes_of(const Array& array, Index size) {
  const auto planes = contiguous_rows<float>(array);
  require(planes.rows() > 0 && planes.cols() == size + 1, "the planes do not fit the points");
  return planes;
}

Cells cells_of(const Array& frames, const Array& centres, Index size) {
  const Cells cells{contiguous_rows<float>(frames), contiguous_rows<std::int8_t>(centres)};
  require(cells.size() == size && cells.centres.rows() == cells.frames.rows() &&
              cells.centres.cols() > 0 && cells.centres.cols() % (size * kNeuronStep) == 0,
          "the cells do not fit the points");
  return cells;
}

LocalLayer layer_of(const Array& planes, const Array& slots, const Array& frames,
                    const Array& centres, Index size, Index width) {
  const LocalLayer layer{planes_of(planes, size), input_matrix<std::int64_t>(slots),
                         cells_of(frames, centres, size)};
  const Index n_slots = layer.cells.frames.rows();
  require(layer.slots.size() == layer.planes.rows() && layer.slots.maxCoeff() < n_slots &&
              ceil_div(width, layer.cells.neurons()) == n_slots,
          "the slots do not fit the cells");
  return layer;
}

CellRows rows_of(const Array& array, const Array& weights, const Array& order, const Array& starts,
                 Index n_cells) {
  const auto points = points_of<float>(array);
  const CellRows rows{points, input_vector<float>(weights, points.rows()),
                      input_vector<std::int64_t>(order, order.size()),
                      input_vector<std::int64_t>(starts, n_cells + 1)};
  require(rows.starts[0] >= 0 && std::is_sorted(rows.starts, rows.starts + n_cells + 1) &&
              rows.starts[n_cells] <= order.size() &&
              std::all_of(rows.order, rows.order + order.size(),
                          [&](auto row) { return row >= 0 && row < points.rows(); }),
          "a row is out of range");
  return rows;
}

}  // namespace

void bind_local(py::module_& module) {
  module.attr("point_step") = kPointStep;
  module.attr("neuron_step") = kNeuronStep;

  module.def(
      "grow_partition",
      [](const Array& array, std::uint64_t seed, Array result, int threads) {
        const auto points = points_of<float>(array);
        const auto planes = output_matrix<float>(result, planes_of(result, points.cols()).rows(),
                                                 points.cols() + 1);
        run(threads, [&](Team& team) { grow_partition(points, seed, planes, team); });
      },
      "points"_a, "seed"_a, "planes"_a, "threads"_a);

  module.def(
      "sort_into_cells",
      [](const Array& array, const Array& given, Array rows, Array firsts, int threads) {
        const auto points = points_of<float>(array), planes = planes_of(given, points.cols());
        auto order = output_vector<std::int64_t>(rows, points.rows()),
             starts = output_vector<std::int64_t>(firsts, planes.rows() + 1);
        run(threads, [&](Team& team) {
          sort_into_cells(points, planes, order.data(), starts.data(), team);
        });
      },
      "points"_a, "planes"_a, "order"_a, "starts"_a, "threads"_a);

  module.def(
      "place_neurons",
      [](const Array& points, const Array& weights, const Array& order, const Array& starts,
         const Array& targets, float width, std::uint64_t seed, Array frames, Array centres,
         int threads) {
        const Cells shapes = cells_of(frames, centres, points_of<float>(points).cols());
        const Index n_cells = shapes.frames.rows();
        const CellRows rows = rows_of(points, weights, order, starts, n_cells);
        const auto residuals = input_matrix<float>(targets);
        require(residuals.rows() == rows.points.rows(), "the residuals do not fit the points");
        const WritableCells cells{
            output_matrix<float>(frames, n_cells, shapes.frames.cols()),
            output_matrix<std::int8_t>(centres, n_cells, shapes.centres.cols())};
        run(threads, [&](Team& team) { place_neurons(rows, residuals, width, seed, cells, team); });
      },
      "points"_a, "weights"_a, "order"_a, "starts"_a, "residuals"_a, "width"_a, "seed"_a,
      "frames"_a, "centres"_a, "threads"_a);

  module.def(
      "fit_cells",
      [](const Array& points, const Array& weights, const Array& order, const Array& starts,
         const Array& frames, const Array& centres, double alpha, float rate, double least_gain,
         Array targets, Array result, int threads) {
        const Cells cells = cells_of(frames, centres, points_of<float>(points).cols());
        const Index n_cells = cells.frames.rows(), n_outputs = input_matrix<float>(targets).cols();
        require(n_outputs <= kNeuronStep, "there are too many outputs");
        const CellRows rows = rows_of(points, weights, order, starts, n_cells);
        const auto residuals = output_matrix<float>(targets, rows.points.rows(), n_outputs);
        const auto coef = output_matrix<double>(result, n_cells * cells.neurons(), n_outputs);
        run(threads, [&](Team& team) {
          fit_cells(rows, cells, {alpha, rate, least_gain}, residuals, coef, team);
        });
      },
      "points"_a, "weights"_a, "order"_a, "starts"_a, "frames"_a, "centres"_a, "alpha"_a, "rate"_a,
      "least_gain"_a, "residuals"_a, "coef"_a, "threads"_a);

  module.def(
      "local_layer",
      [](const Array& array, const Array& planes, const Array& slots, const Array& frames,
         const Array& centres, Array result, int threads) {
        with_precision_of(array, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto points = points_of<Scalar>(array);
          const auto out =
              output_matrix<Scalar>(result, points.rows(), input_matrix<Scalar>(result).cols());
          const auto layer = layer_of(planes, slots, frames, centres, points.cols(), out.cols());
          run(threads, [&](Team& team) { local_layer(points, layer, out, team); });
        });
      },
      "points"_a, "planes"_a, "slots"_a, "frames"_a, "centres"_a, "out"_a, "threads"_a);

  module.def(
      "add_local_scores",
      [](const Array& array, const Array& planes, const Array& slots, const Array& frames,
         const Array& centres, const Array& weights, Array result, int threads) {
        with_precision_of(array, [&](auto scalar) {
          const auto points = points_of<decltype(scalar)>(array);
          const auto coef = input_matrix<double>(weights);
          require(weights.flags() & Array::c_style, "the readout is not contiguous");
          const auto layer = layer_of(planes, slots, frames, centres, points.cols(), coef.rows());
          const auto out = output_matrix<double>(result, points.rows(), coef.cols());
          run(threads, [&](Team& team) { add_local_scores(points, layer, coef, out, team); });
        });
      },
      "points"_a, "planes"_a, "slots"_a, "frames"_a, "centres"_a, "coef"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
