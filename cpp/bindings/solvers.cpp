#include "bindings/arrays.hpp"
#include "linalg/gram.hpp"
#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "linalg/selection.hpp"
#include "linalg/svd.hpp"
#include "stream/online.hpp"

namespace elm::bindings {
namespace {

// Calls function(CentredBlock), in the precision of hidden.
template <typename Function>
void with_block(const Array& hidden, const Array& targets, const Array& centre,
                const OptionalArray& weights, const Function& function) {
  with_precision_of(hidden, [&](auto scalar) {
    using Input = decltype(scalar);
    const auto left = input_matrix<Input>(hidden);
    const auto right = input_matrix<double>(targets);
    require(left.size() > 0 && left.rows() == right.rows(), "the block is empty or ragged");
    function(CentredBlock<Input>{left, right,
                                 input_vector<double>(centre, left.cols() + right.cols()),
                                 optional_vector<double>(weights, left.rows())});
  });
}

StridedView<double> square_matrix(const Array& array) {
  const auto matrix = input_matrix<double>(array);
  require(matrix.rows() == matrix.cols(), "a matrix is not square");
  return matrix;
}

Precision precision_named(std::string_view name) {
  require(name == "int16" || name == "float32" || name == "float64", "unknown precision");
  return name == "int16"     ? Precision::kInt16
         : name == "float32" ? Precision::kFloat32
                             : Precision::kFloat64;
}

void bind_statistics(py::module_& module) {
  module.def(
      "copy_rows",
      [](const Array& array, const Array& sources, const Array& places, Array result, int threads) {
        with_precision_of(array, [&](auto scalar) {
          const auto rows = input_matrix<decltype(scalar)>(array);
          const auto out = output_matrix<decltype(scalar)>(result, result.shape(0), rows.cols());
          const Index count = sources.size();
          const auto *from = input_vector<std::int64_t>(sources, count),
                     *to = input_vector<std::int64_t>(places, count);
          require(rows.colStride() == 1 || rows.cols() == 1, "the rows are not contiguous");
          for (Index i = 0; i < count; ++i) {
            require(from[i] >= 0 && from[i] < rows.rows() && to[i] >= 0 && to[i] < out.rows(),
                    "a row number is out of range");
          }
          run(threads, [&](Team& team) { copy_rows(rows, from, to, count, out, team); });
        });
      },
      "rows"_a, "sources"_a, "places"_a, "out"_a, "threads"_a);

  module.def(
      "column_means",
      [](const Array& array, const OptionalArray& weights, Array result, int threads) {
        with_precision_of(array, [&](auto scalar) {
          const auto matrix = input_matrix<decltype(scalar)>(array);
          require(matrix.rows() > 0, "there are no rows");
          const double* row_weights = optional_vector<double>(weights, matrix.rows());
          const auto means = output_vector<double>(result, matrix.cols());
          run(threads, [&](Team& team) { column_means(matrix, row_weights, means, team); });
        });
      },
      "matrix"_a, "weights"_a, "out"_a, "threads"_a);

  module.def(
      "write_centred",
      [](const Array& hidden, const Array& targets, const Array& centre,
         const OptionalArray& weights, Array result, int threads) {
        with_block(hidden, targets, centre, weights, [&](const auto& block) {
          const auto write = [&](auto scalar) {
            const auto out = output_matrix<decltype(scalar)>(result, block.rows(), block.width());
            run(threads, [&](Team& team) { write_centred(block, out, team); });
          };
          holds<float>(result) ? write(typename decltype(block.hidden)::Scalar{}) : write(double{});
        });
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "out"_a, "threads"_a);

  module.attr("integer_instruction") = integer_instruction();
  module.def(
      "gram_workspace_bytes",
      [](Index rows, Index neurons, Index outputs, std::string_view precision) {
        return gram_workspace_bytes(rows, neurons, outputs, precision_named(precision));
      },
      "n_rows"_a, "n_hidden"_a, "n_outputs"_a, "precision"_a);

  module.def(
      "accumulate_gram",
      [](const Array& hidden, const Array& targets, const Array& centre,
         const OptionalArray& weights, const Array& extra_row, std::string_view name, Index known,
         Array workspace, const Array& square, Array cross, Array rounding, int threads) {
        with_block(hidden, targets, centre, weights, [&](const auto& block) {
          const Index neurons = block.hidden.cols(), outputs = block.targets.cols();
          const Precision precision = precision_named(name);
          const double* extra = input_vector<double>(extra_row, block.width());
          const GramSums sums{triangle_of<double>(square, neurons),
                              output_matrix<double>(cross, neurons, outputs),
                              output_vector<double>(rounding, 2 * block.width()).data()};
          auto bytes = output_vector<std::uint8_t>(workspace, workspace.size());
          require(bytes.size() >= gram_workspace_bytes(block.rows(), neurons, outputs, precision) &&
                      reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(double) == 0,
                  "the workspace is too small, or not aligned");
          require(known >= 0 && known <= neurons && known % kSide == 0,
                  "the known columns are not whole blocks");
          run(threads, [&](Team& team) {
            accumulate_gram(block, extra, precision, known, bytes.data(), sums, team);
          });
        });
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "extra_row"_a, "precision"_a, "n_known"_a,
      "workspace"_a, "square"_a, "cross"_a, "rounding"_a, "threads"_a);

  module.def(
      "accumulate_qr",
      [](const Array& hidden, const Array& targets, const Array& centre,
         const OptionalArray& weights, const Array& extra_row, Array result, int threads) {
        with_block(hidden, targets, centre, weights, [&](const auto& block) {
          const double* extra = input_vector<double>(extra_row, block.width());
          const auto factor = output_matrix<double>(result, block.hidden.cols(), block.width());
          run(threads, [&](Team& team) { accumulate_qr(block, extra, factor, team); });
        });
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "extra_row"_a, "factor"_a, "threads"_a);
}

void bind_decompositions(py::module_& module) {
  module.def(
      "factor_wide",
      [](Array array, Array result, int threads) {
        const auto shape = input_matrix<double>(array);
        require(shape.size() > 0, "the matrix is empty");
        const auto wide = output_matrix<double>(array, shape.rows(), shape.cols());
        const auto factor = output_matrix<double>(result, shape.rows(), shape.rows());
        run(threads, [&](Team& team) { factor_wide(wide, factor, team); });
      },
      "wide"_a, "factor"_a, "threads"_a);

  module.def(
      "apply_wide_q",
      [](const Array& array, Array operand, Array result, int threads) {
        const auto reflectors = input_matrix<double>(array);
        const Index columns = input_matrix<double>(operand).cols();
        const auto small = output_matrix<double>(operand, reflectors.rows(), columns);
        const auto out = output_matrix<double>(result, reflectors.cols(), columns);
        run(threads, [&](Team& team) { apply_wide_q(reflectors, small, out, team); });
      },
      "reflectors"_a, "small"_a, "out"_a, "threads"_a);

  module.def(
      "thin_svd",
      [](const Array& array, Array left, Array values, Array right) {
        const auto matrix = input_matrix<double>(array);
        require(matrix.size() > 0, "the matrix is empty");
        const Index count = std::min(matrix.rows(), matrix.cols());
        const auto u = output_matrix<double>(left, matrix.rows(), count);
        const auto s = output_vector<double>(values, count);
        const auto v = output_matrix<double>(right, matrix.cols(), count);
        return run(1, [&](Team&) { return thin_svd(matrix, u, s, v); });
      },
      "matrix"_a, "left"_a, "values"_a, "right"_a);
}

void bind_online(py::module_& module) {
  module.attr("root_padding") = kRootPadding;
  module.def(
      "follow_rows",
      [](const Array& hidden, const Array& targets, const Array& centre,
         const OptionalArray& weights, double one, double forgetting, bool remove, Array roots,
         Array scales, Array coef) {
        bool done = false;
        with_block(hidden, targets, centre, weights, [&](const auto& block) {
          const Index size = block.hidden.cols() + 1;
          const Recursion recursion{output_vector<double>(roots, root_start(size)),
                                    output_vector<double>(scales, size),
                                    output_matrix<double>(coef, block.targets.cols(), size)};
          done =
              run(1, [&](Team&) { return follow_rows(block, one, forgetting, remove, recursion); });
        });
        return done;
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "one"_a, "forgetting"_a, "remove"_a,
      "roots"_a, "scales"_a, "coef"_a);

  module.def(
      "score_followed",
      [](const Array& hidden, const Array& centre, const Array& weights, Array result) {
        with_precision_of(hidden, [&](auto scalar) {
          const auto rows = input_matrix<decltype(scalar)>(hidden);
          const auto coef = input_matrix<double>(weights);
          require(coef.cols() == rows.cols() + 1 && coef.colStride() == 1, "coef does not fit");
          score_followed(rows, input_vector<double>(centre, rows.cols() + coef.rows()), coef,
                         output_matrix<double>(result, rows.rows(), coef.rows()));
        });
      },
      "hidden"_a, "centre"_a, "coef"_a, "out"_a);

  module.def(
      "squares_in_range",
      [](const Array& hidden, const Array& targets, const OptionalArray& weights) {
        return with_precision_of(hidden, [&](auto scalar) {
          const auto rows = input_matrix<decltype(scalar)>(hidden);
          return squares_in_range(rows, input_matrix<double>(targets),
                                  optional_vector<double>(weights, rows.rows()));
        });
      },
      "hidden"_a, "targets"_a, "weights"_a);
}

}  // namespace

void bind_solvers(py::module_& module) {
  bind_online(module);
  bind_statistics(module);
  bind_decompositions(module);
  module.def(
      "select_forward",
      [](const Array& square, const Array& products, double alpha, Array result, int threads) {
        const auto gram = square_matrix(square), cross = input_matrix<double>(products);
        require(cross.rows() == gram.rows() && result.size() <= gram.rows(),
                "the sizes do not fit");
        auto order = output_vector<std::int64_t>(result, result.size());
        run(threads, [&](Team& team) {
          select_forward(gram, cross, alpha, order.size(), order.data(), team);
        });
      },
      "gram"_a, "cross"_a, "alpha"_a, "order"_a, "threads"_a);

  module.def(
      "multiply",
      [](const Array& first, const Array& second, Array result, int threads) {
        with_precision_of(first, [&](auto scalar) {
          const auto left = input_matrix<decltype(scalar)>(first);
          const auto right = input_matrix<double>(second);
          require(left.cols() == right.rows(), "the inner sizes differ");
          const auto out = output_matrix<double>(result, left.rows(), right.cols());
          run(threads, [&](Team& team) { multiply(left, right, out, team); });
        });
      },
      "left"_a, "right"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
