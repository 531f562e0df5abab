#include "bindings/inputs.hpp"
#include "linalg/qr.hpp"
#include "neurons/edited_scores.hpp"
#include "neurons/hadamard.hpp"
#include "neurons/layer.hpp"

namespace elm::bindings {
namespace {

// A slice of a larger array that starts on a cache line, so no packet load straddles two.
template <typename Scalar>
py::array_t<Scalar> aligned_vector(Index size) {
  constexpr Index line = 64;
  py::array_t<Scalar> owner(size + line / Index(sizeof(Scalar)));
  const Index misalignment = Index(reinterpret_cast<std::uintptr_t>(owner.data()) % line);
  const Index skip = (line - misalignment) / Index(sizeof(Scalar));
  return py::array_t<Scalar>(size, owner.data() + skip, owner);
}

template <typename Input, typename Scalar>
void call_dense_layer(const Array& inputs, const Array& panels, const Array& bias,
                      Activation activation, Array& result, int threads) {
  const auto rows = input_matrix<Input>(inputs);
  const auto weights = input_panels<Scalar>(panels, rows.cols(), bias.size());
  const Scalar* biases = input_vector<Scalar>(bias, weights.width);
  const auto out = output_matrix<Scalar>(result, rows.rows(), weights.width);
  run(threads, [&](Team& team) { dense_layer(rows, weights, biases, activation, out, team); });
}

// Scaling and one dense layer, for so few rows that calls are the cost.
template <typename Scalar>
struct FewRows {
  FewRows(const Array& array, const Array& scaling, const Array& panels, const Array& bias,
          std::string_view name)
      : rows(raw_rows(array)),
        table(scaling_table(scaling, rows.columns)),
        weights(input_panels<Scalar>(panels, rows.columns, bias.size())),
        biases(input_vector<Scalar>(bias, weights.width)),
        activation(activation_named(name)) {}

  bool write_hidden(MatrixView<Scalar> hidden, Team& team) const {
    RowMatrix<Scalar> scaled(rows.rows, rows.columns);
    if (!scale_rows(rows, table, writable(scaled), team)) return false;
    dense_layer(strided(scaled), weights, biases, activation, hidden, team);
    return true;
  }

  RawRows rows;
  StridedView<double> table;
  Panels<Scalar> weights;
  const Scalar* biases;
  Activation activation;
};

SparseRows sparse_rows(const Array& starts, const Array& columns, const Array& values,
                       Index depth) {
  const SparseRows rows{input_vector<std::int64_t>(starts, starts.size()),
                        input_vector<std::int64_t>(columns, values.size()),
                        input_vector<double>(values, values.size())};
  require(depth < Index(1) << 32 && starts.size() > 0 && rows.starts[0] == 0 &&
              rows.starts[starts.size() - 1] == values.size() &&
              std::is_sorted(rows.starts, rows.starts + starts.size()) &&
              std::all_of(rows.columns, rows.columns + values.size(),
                          [&](std::int64_t column) { return column >= 0 && column < depth; }),
          "the indices of a sparse matrix are out of range");
  return rows;
}

}  // namespace

void bind_layers(py::module_& module) {
  module.def(
      "pack_panels",
      [](const Array& array, int threads) {
        return with_precision_of(array, [&](auto scalar) -> Array {
          using Scalar = decltype(scalar);
          const auto matrix = input_matrix<Scalar>(array);
          auto panels =
              aligned_vector<Scalar>(Panels<Scalar>::storage(matrix.rows(), matrix.cols()));
          Scalar* storage = panels.mutable_data();
          run(threads, [&](Team& team) { pack_panels(matrix, storage, team); });
          return panels;
        });
      },
      "matrix"_a, "threads"_a);

  module.def(
      "dense_layer",
      [](const Array& inputs, const Array& panels, const Array& bias, std::string_view activation,
         Array result, int threads) {
        const auto call = !holds<float>(inputs)  ? call_dense_layer<double, double>
                          : holds<float>(panels) ? call_dense_layer<float, float>
                                                 : call_dense_layer<float, double>;
        call(inputs, panels, bias, activation_named(activation), result, threads);
      },
      "inputs"_a, "panels"_a, "bias"_a, "activation"_a, "out"_a, "threads"_a);

  module.def(
      "hidden_rows",
      [](const Array& rows, const Array& table, const Array& panels, const Array& bias,
         std::string_view activation, Array result) {
        return with_precision_of(panels, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const FewRows<Scalar> few(rows, table, panels, bias, activation);
          const auto out = output_matrix<Scalar>(result, few.rows.rows, few.weights.width);
          return run(1, [&](Team& team) { return few.write_hidden(out, team); });
        });
      },
      "rows"_a, "table"_a, "panels"_a, "bias"_a, "activation"_a, "out"_a);

  module.def(
      "score_rows",
      [](const Array& rows, const Array& table, const Array& panels, const Array& bias,
         std::string_view activation, const Array& readout, const Array& intercept, Array result) {
        return with_precision_of(panels, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const FewRows<Scalar> few(rows, table, panels, bias, activation);
          const auto coef = input_panels<double>(readout, few.weights.width, intercept.size());
          const double* intercepts = input_vector<double>(intercept, coef.width);
          const auto out = output_matrix<double>(result, few.rows.rows, coef.width);
          return run(1, [&](Team& team) {
            RowMatrix<Scalar> hidden(few.rows.rows, few.weights.width);
            if (!few.write_hidden(writable(hidden), team)) return false;
            dense_layer(strided(hidden), coef, intercepts, Activation::kIdentity, out, team);
            return true;
          });
        });
      },
      "rows"_a, "table"_a, "panels"_a, "bias"_a, "activation"_a, "readout"_a, "intercept"_a,
      "out"_a);

  module.def(
      "sparse_layer",
      [](const Array& starts, const Array& columns, const Array& values, Index depth,
         const Array& panels, const Array& bias, std::string_view name, Array result, int threads) {
        const SparseRows rows = sparse_rows(starts, columns, values, depth);
        const Activation activation = activation_named(name);
        with_precision_of(panels, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto weights = input_panels<Scalar>(panels, depth, bias.size());
          const Scalar* biases = input_vector<Scalar>(bias, weights.width);
          const auto out = output_matrix<Scalar>(result, starts.size() - 1, weights.width);
          run(threads,
              [&](Team& team) { sparse_layer(rows, weights, biases, activation, out, team); });
        });
      },
      "starts"_a, "columns"_a, "values"_a, "depth"_a, "panels"_a, "bias"_a, "activation"_a, "out"_a,
      "threads"_a);

  module.def(
      "edited_scores",
      [](const Array& starts, const Array& rows, const Array& changes, const Array& moves,
         const Array& terms, std::string_view name, const Array& readout, Array result,
         int threads) {
        const Activation activation = activation_named(name);
        with_precision_of(starts, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto sums = input_matrix<Scalar>(starts), steps = input_matrix<Scalar>(changes),
                     weights = input_matrix<Scalar>(moves), coef = input_matrix<Scalar>(readout);
          const auto* origins = input_vector<std::int64_t>(rows, steps.rows());
          const Scalar* row_terms = input_vector<Scalar>(terms, steps.rows());
          for (const auto& each : {sums, weights, coef}) {
            require(each.cols() == sums.cols() && (each.colStride() == 1 || each.cols() == 1),
                    "an array lacks a contiguous entry for each neuron");
          }
          require(steps.cols() > 0 && steps.cols() == weights.rows(),
                  "the steps do not fit the weights");
          require(std::all_of(origins, origins + steps.rows(),
                              [&](auto at) { return at >= 0 && at < sums.rows(); }),
                  "a row is out of range");
          const auto out = output_matrix<double>(result, steps.rows(), coef.rows());
          run(threads, [&](Team& team) {
            edited_scores(sums, origins, steps, weights, row_terms, activation, coef, out, team);
          });
        });
      },
      "sums"_a, "origins"_a, "steps"_a, "weights"_a, "row_terms"_a, "activation"_a, "coef"_a,
      "out"_a, "threads"_a);

  module.def(
      "hadamard_layer",
      [](const Array& array, const Array& factors, Index rounds, const Array& chosen,
         const Array& bias, std::string_view name, Array result, int threads) {
        const Activation activation = activation_named(name);
        with_precision_of(array, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto inputs = input_matrix<Scalar>(array),
                     diagonals = input_matrix<Scalar>(factors);
          const Index length = diagonals.cols(), count = bias.size();
          const auto* picks = input_vector<std::int64_t>(chosen, count);
          require(length >= std::max<Index>(inputs.cols(), 4) && (length & (length - 1)) == 0 &&
                      diagonals.colStride() == 1,
                  "the diagonals do not fit the inputs");
          require(rounds > 0 && count > 0 && picks[0] >= 0 &&
                      std::is_sorted(picks, picks + count) &&
                      picks[count - 1] / length < diagonals.rows() / rounds,
                  "the picks are out of range");
          const Scalar* biases = input_vector<Scalar>(bias, count);
          const auto out = output_matrix<Scalar>(result, inputs.rows(), count);
          run(threads, [&](Team& team) {
            hadamard_layer(inputs, diagonals, rounds, picks, biases, activation, out, team);
          });
        });
      },
      "inputs"_a, "diagonals"_a, "rounds"_a, "picks"_a, "bias"_a, "activation"_a, "out"_a,
      "threads"_a);

  module.def(
      "orthogonalise_rows",
      [](Array array, int threads) {
        const auto shape = input_matrix<double>(array);
        require(shape.cols() > 0, "the vectors are empty");
        const auto vectors = output_matrix<double>(array, shape.rows(), shape.cols());
        run(threads, [&](Team& team) { orthogonalise_rows(vectors, team); });
      },
      "vectors"_a, "threads"_a);
}

}  // namespace elm::bindings
