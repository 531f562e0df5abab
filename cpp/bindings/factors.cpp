#include "bindings/arrays.hpp"
#include "linalg/cholesky.hpp"

namespace elm::bindings {

void bind_factors(py::module_& module) {
  module.attr("block_side") = kSide;

  module.def(
      "cholesky",
      [](const Array& matrix, const Array& shifts, const OptionalArray& extra_row,
         const OptionalArray& corner, Index corner_size, double corner_weight, double scale,
         Index known, const Array& result, int threads) {
        const Index size = shifts.size();
        require(corner_size <= size, "the corner is larger than the matrix");
        const Shifted shifted{triangle_of<const double>(matrix, size),
                              input_vector<double>(shifts, size),
                              optional_vector<double>(extra_row, size),
                              corner ? triangle_of<const double>(*corner, corner_size)
                                     : Triangle<const double>{nullptr, 0},
                              corner_weight};
        require(known >= 0 && known <= size && known % kSide == 0,
                "the known columns are not whole blocks");
        return with_precision_of(result, [&](auto scalar) {
          const auto factor = triangle_of<decltype(scalar)>(result, size);
          return run(threads,
                     [&](Team& team) { return cholesky(shifted, scale, known, factor, team); });
        });
      },
      "matrix"_a, "shifts"_a, "extra_row"_a, "corner"_a, "corner_size"_a, "corner_weight"_a,
      "scale"_a, "n_known"_a, "factor"_a, "threads"_a);

  module.def(
      "solve_triangular",
      [](const Array& blocks, bool forward, Array rhs, int threads) {
        const auto shape = input_matrix<double>(rhs);
        const auto out = output_matrix<double>(rhs, shape.rows(), shape.cols());
        if (out.size() == 0) return;
        with_precision_of(blocks, [&](auto scalar) {
          const auto factor = triangle_of<const decltype(scalar)>(blocks, out.rows());
          run(threads, [&](Team& team) { solve_triangular(factor, forward, out, team); });
        });
      },
      "factor"_a, "forward"_a, "rhs"_a, "threads"_a);

  module.def(
      "inverse_forms",
      [](const Array& blocks, const Array& rows, Array result, int threads) {
        with_precision_of(rows, [&](auto input) {
          const auto vectors = input_matrix<decltype(input)>(rows);
          double* out = output_vector<double>(result, vectors.rows()).data();
          if (vectors.rows() == 0) return;
          with_precision_of(blocks, [&](auto scalar) {
            const auto factor = triangle_of<const decltype(scalar)>(blocks, vectors.cols());
            run(threads, [&](Team& team) { inverse_forms(factor, vectors, out, team); });
          });
        });
      },
      "factor"_a, "vectors"_a, "out"_a, "threads"_a);

  module.def(
      "multiply_symmetric",
      [](const Array& blocks, const Array& operand, Array result, int threads) {
        const auto right = input_matrix<double>(operand);
        const auto matrix = triangle_of<const double>(blocks, right.rows());
        const auto out = output_matrix<double>(result, right.rows(), right.cols());
        run(threads, [&](Team& team) { multiply_symmetric(matrix, right, out, team); });
      },
      "matrix"_a, "right"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
