#include "bindings/arrays.hpp"
#include "linalg/thin_product.hpp"
#include "neurons/box_shares.hpp"
#include "neurons/boxes.hpp"
#include "neurons/ramps.hpp"
#include "trees/trees.hpp"

namespace elm::bindings {
namespace {

template <typename Scalar>
Boxes<Scalar> boxes_of(const Array& columns, const Array& lows, const Array& highs,
                       Index n_inputs) {
  const Boxes<Scalar> boxes{input_matrix<std::int64_t>(columns), input_matrix<Scalar>(lows),
                            input_matrix<Scalar>(highs)};
  require(columns.size() > 0 && boxes.columns.maxCoeff() < n_inputs, "a column is out of range");
  for (const auto& bounds : {boxes.lows, boxes.highs})
    require(bounds.rows() == boxes.columns.rows() && bounds.cols() == boxes.columns.cols(),
            "the bounds have the wrong shape");
  return boxes;
}

}  // namespace

void bind_tables(py::module_& module) {
  module.attr("most_tree_outputs") = kMostTreeOutputs;

  module.def(
      "boost_trees",
      [](const Array& rows, const Array& sample, const Array& row_weights, const Array& row_groups,
         Array targets, Index bins, Index rounds, Index splits, Index depth, float rate,
         float least_weight, float penalty, float share_of_inputs, float least_kept,
         std::uint64_t seed, const std::string& link, float dispersion, float longest_step,
         Array scores, Array result, int threads) {
        const auto inputs = input_matrix<float>(rows), sorted = input_matrix<float>(sample);
        const auto residuals =
            output_matrix<float>(targets, inputs.rows(), input_matrix<float>(targets).cols());
        const float* weights = input_vector<float>(row_weights, row_weights.size());
        require(row_weights.size() <= inputs.rows(), "there are more weights than rows");
        const Index n_grown = row_weights.size();
        const auto* groups = input_vector<std::int64_t>(row_groups, n_grown);
        require(inputs.size() > 0 && inputs.rows() < Index(1) << 32 && inputs.cols() < 1 << 24 &&
                    sorted.rows() == inputs.cols() && sorted.cols() > 0 &&
                    (sorted.colStride() == 1 || sorted.cols() == 1),
                "the sorted sample does not fit the inputs");
        require(residuals.cols() <= kMostTreeOutputs && bins > 0 && splits > 0 && splits < 256 &&
                    penalty > 0,
                "an option of the trees is out of range");
        const auto out = output_matrix<double>(result, 2 * rounds * splits, kSplitFields);
        const Boosting options{rounds,  splits,          depth,      rate, least_weight,
                               penalty, share_of_inputs, least_kept, seed};
        constexpr std::array kLinks{"identity", "sigmoid", "softmax", "exponential"};
        const auto found = std::find(kLinks.begin(), kLinks.end(), link);
        require(found != kLinks.end() && dispersion > 0 && longest_step > 0,
                "there is no such link");
        const Reweighting reweighting{
            Link(found - kLinks.begin()), dispersion, longest_step,
            output_matrix<float>(scores, residuals.rows(), residuals.cols())};
        run(threads, [&](Team& team) {
          boost_trees(Binned(inputs, sorted, bins, team), weights, groups, n_grown, options,
                      reweighting, residuals, out, team);
        });
      },
      "inputs"_a, "sorted"_a, "weights"_a, "groups"_a, "residuals"_a, "bins"_a, "rounds"_a,
      "splits"_a, "depth"_a, "rate"_a, "least_weight"_a, "penalty"_a, "share_of_inputs"_a,
      "least_kept"_a, "seed"_a, "link"_a, "dispersion"_a, "longest_step"_a, "scores"_a, "out"_a,
      "threads"_a);

  module.def(
      "ramp_layer",
      [](const Array& rows, const Array& chosen, const Array& knots, const Array& slopes,
         const Array& caps, Array result, int threads) {
        with_precision_of(rows, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto inputs = input_matrix<Scalar>(rows);
          const Index width = chosen.size();
          const auto* columns = input_vector<std::int64_t>(chosen, width);
          require(std::all_of(columns, columns + width,
                              [&](auto at) { return at >= 0 && at < inputs.cols(); }),
                  "a column is out of range");
          const Scalar *a = input_vector<Scalar>(knots, width),
                       *b = input_vector<Scalar>(slopes, width),
                       *c = input_vector<Scalar>(caps, width);
          const auto out = output_matrix<Scalar>(result, inputs.rows(), width);
          run(threads, [&](Team& team) { ramp_layer(inputs, columns, a, b, c, out, team); });
        });
      },
      "inputs"_a, "columns"_a, "knots"_a, "slopes"_a, "caps"_a, "out"_a, "threads"_a);

  module.def(
      "box_layer",
      [](const Array& rows, const Array& columns, const Array& lows, const Array& highs,
         Array result, int threads) {
        with_precision_of(rows, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto inputs = input_matrix<Scalar>(rows);
          const auto boxes = boxes_of<Scalar>(columns, lows, highs, inputs.cols());
          const auto out = output_matrix<Scalar>(result, inputs.rows(), boxes.columns.rows());
          run(threads, [&](Team& team) { box_layer(inputs, boxes, out, team); });
        });
      },
      "inputs"_a, "columns"_a, "lows"_a, "highs"_a, "out"_a, "threads"_a);

  module.def(
      "add_box_scores",
      [](const Array& rows, const Array& columns, const Array& lows, const Array& highs,
         const Array& weights, Array result, int threads) {
        with_precision_of(rows, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto inputs = input_matrix<Scalar>(rows);
          const auto boxes = boxes_of<Scalar>(columns, lows, highs, inputs.cols());
          const auto coef = input_matrix<double>(weights);
          require(coef.rows() == boxes.columns.rows(), "the readout does not fit the boxes");
          const auto out = output_matrix<double>(result, inputs.rows(), coef.cols());
          run(threads, [&](Team& team) { add_box_scores(inputs, boxes, coef, out, team); });
        });
      },
      "inputs"_a, "columns"_a, "lows"_a, "highs"_a, "coef"_a, "out"_a, "threads"_a);

  module.def(
      "add_box_shares",
      [](const Array& rows, const Array& others, const Array& columns, const Array& lows,
         const Array& highs, const Array& players, const Array& weights, Array result,
         int threads) {
        with_precision_of(rows, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto inputs = input_matrix<Scalar>(rows), background = input_matrix<Scalar>(others);
          const auto boxes = boxes_of<Scalar>(columns, lows, highs, inputs.cols());
          const auto coef = input_matrix<double>(weights);
          const auto* owners = input_vector<std::int64_t>(players, inputs.cols());
          const auto out =
              output_matrix<double>(result, inputs.rows(), input_matrix<double>(result).cols());
          const ConstVectorView<std::int64_t> every(owners, inputs.cols());
          require(background.rows() > 0 && background.cols() == inputs.cols() &&
                      boxes.columns.cols() <= kMostBounds && coef.rows() == boxes.columns.rows() &&
                      every.minCoeff() >= 0 && (every.maxCoeff() + 1) * coef.cols() <= out.cols(),
                  "the background, the owners or the readout do not fit the boxes");
          run(threads, [&](Team& team) {
            add_box_shares(inputs, background, boxes, owners, coef, out, team);
          });
        });
      },
      "inputs"_a, "background"_a, "columns"_a, "lows"_a, "highs"_a, "owners"_a, "coef"_a, "out"_a,
      "threads"_a);

  module.def(
      "add_box_sums",
      [](const Array& rows, const Array& columns, const Array& lows, const Array& highs,
         const Array& terms, Array result, int threads) {
        with_precision_of(rows, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto inputs = input_matrix<Scalar>(rows);
          const auto boxes = boxes_of<Scalar>(columns, lows, highs, inputs.cols());
          const auto values = input_matrix<double>(terms);
          require(values.rows() == inputs.rows(), "the values do not fit the rows");
          const auto out = output_matrix<double>(result, boxes.columns.rows(), values.cols());
          run(threads, [&](Team& team) { add_box_sums(inputs, boxes, values, out, team); });
        });
      },
      "inputs"_a, "columns"_a, "lows"_a, "highs"_a, "values"_a, "out"_a, "threads"_a);

  module.def(
      "add_scores",
      [](const Array& rows, const Array& weights, Array result, int threads) {
        with_precision_of(rows, [&](auto scalar) {
          const auto hidden = input_matrix<decltype(scalar)>(rows);
          const auto coef = input_matrix<double>(weights);
          require(coef.rows() == hidden.cols() && (hidden.colStride() == 1 || hidden.cols() == 1),
                  "the readout does not fit the rows");
          const auto out = output_matrix<double>(result, hidden.rows(), coef.cols());
          run(threads, [&](Team& team) { add_scores(hidden, coef, out, team); });
        });
      },
      "hidden"_a, "coef"_a, "out"_a, "threads"_a);

  module.def(
      "add_sums",
      [](const Array& rows, const Array& terms, bool squares, Array result, int threads) {
        with_precision_of(rows, [&](auto scalar) {
          const auto hidden = input_matrix<decltype(scalar)>(rows);
          const auto values = input_matrix<double>(terms);
          require(values.rows() == hidden.rows() && (hidden.colStride() == 1 || hidden.cols() == 1),
                  "the values do not fit the rows");
          const auto out = output_matrix<double>(result, hidden.cols(), values.cols());
          run(threads, [&](Team& team) { add_sums(hidden, values, squares, out, team); });
        });
      },
      "hidden"_a, "values"_a, "squares"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
