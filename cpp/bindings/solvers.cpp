#include "../cholesky.hpp"
#include "../gram.hpp"
#include "../online.hpp"
#include "../product.hpp"
#include "../qr.hpp"
#include "../selection.hpp"
#include "../svd.hpp"
#include "arrays.hpp"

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

template <auto Solve>
void call_solve(const Array& array, Array rhs, int threads) {
  const auto factor = square_matrix(array);
  const auto out = output_matrix<double>(rhs, factor.rows(), input_matrix<double>(rhs).cols());
  if (out.size() > 0) run(threads, [&](Team& team) { Solve(factor, out, team); });
}

void bind_statistics(py::module_& module) {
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
          const auto out = output_matrix<double>(result, block.rows(), block.width());
          run(threads, [&](Team& team) { write_centred(block, out, team); });
        });
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "out"_a, "threads"_a);

  module.def(
      "accumulate_gram",
      [](const Array& hidden, const Array& targets, const Array& centre,
         const OptionalArray& weights, const Array& extra_row, bool in_float64, Array result,
         int threads, Index known) {
        with_block(hidden, targets, centre, weights, [&](const auto& block) {
          using Input = typename decltype(block.hidden)::Scalar;
          const double* extra = input_vector<double>(extra_row, block.width());
          const auto gram = output_matrix<double>(result, block.width(), block.width());
          const auto kernel =
              in_float64 ? accumulate_gram<double, Input> : accumulate_gram<Input, Input>;
          run(threads, [&](Team& team) { kernel(block, extra, gram, known, team); });
        });
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "extra_row"_a, "in_float64"_a, "gram"_a,
      "threads"_a, "n_known"_a);

  module.def(
      "accumulate_qr",
      [](const Array& hidden, const Array& targets, const Array& centre,
         const OptionalArray& weights, const Array& extra_row, Array result, int threads) {
        with_block(hidden, targets, centre, weights, [&](const auto& block) {
          const double* extra = input_vector<double>(extra_row, block.width());
          const auto factor = output_matrix<double>(result, block.width(), block.width());
          run(threads, [&](Team& team) { accumulate_qr(block, extra, factor, team); });
        });
      },
      "hidden"_a, "targets"_a, "centre"_a, "weights"_a, "extra_row"_a, "factor"_a, "threads"_a);
}

void bind_decompositions(py::module_& module) {
  module.def(
      "cholesky",
      [](const Array& array, double shift, Array result, int threads) {
        const auto matrix = square_matrix(array);
        const auto factor = output_matrix<double>(result, matrix.rows(), matrix.rows());
        return run(threads, [&](Team& team) { return cholesky(matrix, shift, factor, team); });
      },
      "matrix"_a, "shift"_a, "factor"_a, "threads"_a);
  module.def("solve_forward", call_solve<solve_forward>, "factor"_a, "rhs"_a, "threads"_a);
  module.def("solve_backward", call_solve<solve_backward>, "factor"_a, "rhs"_a, "threads"_a);

  module.def(
      "inverse_forms",
      [](const Array& array, const Array& rows, Array result, int threads) {
        const auto factor = square_matrix(array), vectors = input_matrix<double>(rows);
        require(vectors.cols() == factor.rows(), "the vectors do not fit the factor");
        auto out = output_vector<double>(result, vectors.rows());
        run(threads, [&](Team& team) { inverse_forms(factor, vectors, out.data(), team); });
      },
      "factor"_a, "vectors"_a, "out"_a, "threads"_a);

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
        const auto left = input_matrix<double>(first), right = input_matrix<double>(second);
        require(left.cols() == right.rows(), "the inner sizes differ");
        const auto out = output_matrix<double>(result, left.rows(), right.cols());
        run(threads,
            [&](Team& team) { multiply(left, right, Update::kAssign, Part::kWhole, out, team); });
      },
      "left"_a, "right"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
