#include "bindings/arrays.hpp"
#include "text/terms.hpp"

namespace elm::bindings {
namespace {

// The starts, the columns and the values.
using SparseArrays = std::tuple<Array, Array, Array>;
constexpr Index kAnyWidth = Index(1) << 32;

const std::int64_t* rising_starts(const Array& array, Index total) {
  const Index size = array.size();
  const auto* starts = input_vector<std::int64_t>(array, size);
  require(size > 0 && starts[0] == 0 && starts[size - 1] == total &&
              std::is_sorted(starts, starts + size),
          "the starts do not fit the entries");
  return starts;
}

Csr sparse_rows(const SparseArrays& arrays, Index width) {
  const auto& [starts, columns, values] = arrays;
  const Index total = values.size();
  const Csr rows{rising_starts(starts, total), input_vector<std::uint32_t>(columns, total),
                 input_vector<float>(values, total), starts.size() - 1};
  require(rows.rows < kAnyWidth, "a sparse matrix has too many rows");
  require(total == 0 || ConstVectorView<std::uint32_t>(rows.columns, total).maxCoeff() < width,
          "a column is out of range");
  return rows;
}

// Calls kernel(team), and hands the matrix that it returns to NumPy without a copy.
template <typename Kernel>
py::tuple made_rows(int threads, const Kernel& kernel) {
  auto* made = new OwnedCsr;
  const py::capsule owner(made, [](void* rows) { delete static_cast<OwnedCsr*>(rows); });
  run(threads, [&](Team& team) { *made = kernel(team); });
  const auto viewed = [&](const auto& items) {
    return Array(Index(items.size()), items.data(), owner);
  };
  return py::make_tuple(viewed(made->starts), viewed(made->columns), viewed(made->values));
}

}  // namespace

void bind_sparse(py::module_& module) {
  module.attr("ridge_lanes") = py::make_tuple(kFewFits, kManyFits);

  module.def(
      "hash_terms",
      [](const Array& characters, const Array& starts, bool has_letters, int threads) {
        const Texts texts{input_vector<std::uint32_t>(characters, characters.size()),
                          rising_starts(starts, characters.size()), starts.size() - 1};
        return made_rows(threads, [&](Team& team) { return hash_terms(texts, has_letters, team); });
      },
      "characters"_a, "starts"_a, "has_letters"_a, "threads"_a);

  module.def(
      "weigh_terms",
      [](const SparseArrays& arrays, const Array& hashes, const Array& factors, int threads) {
        const Csr terms = sparse_rows(arrays, kAnyWidth);
        const Index size = hashes.size();
        require(size < Index(1) << 30, "the vocabulary is too large");
        const auto* vocabulary = input_vector<std::uint32_t>(hashes, size);
        const float* weights = input_vector<float>(factors, size);
        return made_rows(threads, [&](Team& team) {
          return weigh_terms(terms, vocabulary, weights, size, team);
        });
      },
      "terms"_a, "vocabulary"_a, "weights"_a, "threads"_a);

  module.def(
      "transposed_rows",
      [](const SparseArrays& arrays, Index width) {
        require(width >= 0, "the width is negative");
        const Csr matrix = sparse_rows(arrays, width);
        return made_rows(1, [&](Team&) { return transposed(matrix, width); });
      },
      "matrix"_a, "width"_a);

  module.def(
      "sparse_times",
      [](const SparseArrays& arrays, const Array& coef, Array result, int threads) {
        const auto dense = input_matrix<float>(coef);
        require(dense.colStride() == 1 || dense.cols() <= 1 || dense.rows() == 0,
                "the rows are not contiguous");
        const Csr matrix = sparse_rows(arrays, dense.rows());
        const auto out = output_matrix<float>(result, matrix.rows, dense.cols());
        run(threads, [&](Team& team) { sparse_times(matrix, dense, out, team); });
      },
      "matrix"_a, "dense"_a, "out"_a, "threads"_a);

  module.def(
      "fit_sparse_ridges",
      [](const std::array<SparseArrays, 4>& factors, const Array& row_weights, const Array& aims,
         const Array& alphas, int steps, float tolerance, Array result, int threads) {
        const auto weights = input_matrix<float>(row_weights), targets = input_matrix<float>(aims);
        const Index rows = weights.rows(), fits = weights.cols();
        const Index inner = std::get<0>(factors[1]).size() - 1;
        const Index width = std::get<0>(factors[3]).size() - 1;
        const SparseFactors x{sparse_rows(factors[0], inner), sparse_rows(factors[1], rows),
                              sparse_rows(factors[2], width), sparse_rows(factors[3], inner)};
        require((fits == kFewFits || fits == kManyFits) && targets.cols() == fits &&
                    x.left.rows == rows && targets.rows() == rows && x.right.rows == inner,
                "the weights, the targets and the factors do not fit");
        const float* penalties = input_vector<float>(alphas, fits);
        const auto coef = output_matrix<float>(result, width, fits);
        run(threads, [&](Team& team) {
          fit_sparse_ridges(x, weights, targets, penalties, steps, tolerance, coef, team);
        });
      },
      "factors"_a, "weights"_a, "targets"_a, "penalties"_a, "steps"_a, "tolerance"_a, "coef"_a,
      "threads"_a);
}

}  // namespace elm::bindings
