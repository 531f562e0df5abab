#include "linalg/sparse_rows.hpp"

namespace elm {
namespace {

constexpr Index kEntriesATask = 8192;
// A gathered entry takes about as long as so many multiply-adds of a dense product.
constexpr double kWorkOfAnEntry = 60;

// The first row of each task, and then the number of rows. Tasks have about equally many entries.
std::vector<Index> task_bounds(const Csr& matrix) {
  std::vector<Index> bounds{0};
  for (Index row = 1; row <= matrix.rows; ++row) {
    const Index size = matrix.starts[row] - matrix.starts[bounds.back()] + row - bounds.back();
    if (size >= kEntriesATask || row == matrix.rows) bounds.push_back(row);
  }
  return bounds;
}

// The products of one sparse matrix with a vector for each of several fits.
template <int Fits>
class Pass {
 public:
  using Lanes = Eigen::Array<float, Fits, 1>;
  using Vectors = std::vector<Lanes>;

  Pass(const Csr& matrix, Team& team) : matrix_(matrix), team_(team) {}

  Lanes times(Index row, const Vectors& vectors) const {
    // Two sums, so that one addition need not wait for the last.
    Lanes even = Lanes::Zero(), odd = even;
    Index at = matrix_.starts[row];
    const Index stop = matrix_.starts[row + 1];
    for (; at + 1 < stop; at += 2) {
      even += matrix_.values[at] * vectors[matrix_.columns[at]];
      odd += matrix_.values[at + 1] * vectors[matrix_.columns[at + 1]];
    }
    if (at < stop) even += matrix_.values[at] * vectors[matrix_.columns[at]];
    return even + odd;
  }

  Lanes squares_times(Index row, const Vectors& vectors) const {
    Lanes sum = Lanes::Zero();
    for (Index at = matrix_.starts[row]; at < matrix_.starts[row + 1]; ++at)
      sum += matrix_.values[at] * matrix_.values[at] * vectors[matrix_.columns[at]];
    return sum;
  }

  template <typename Work>
  void for_rows(const Work& work) {
    sum_over_rows([&](Index row) { return work(row), Lanes::Zero(); });
  }

  // The order of the sum does not depend on the threads.
  template <typename Work>
  Lanes sum_over_rows(const Work& work) {
    Vectors sums(bounds_.size() - 1);
    const double size = kWorkOfAnEntry * double(matrix_.starts[matrix_.rows]) * Fits / kFewFits;
    team_.run(Index(sums.size()), size, [&](Index task) {
      Lanes sum = Lanes::Zero();
      for (Index row = bounds_[task]; row < bounds_[task + 1]; ++row) sum += work(row);
      sums[task] = sum;
    });
    Lanes total = Lanes::Zero();
    for (const Lanes& sum : sums) total += sum;
    return total;
  }

 private:
  const Csr& matrix_;
  Team& team_;
  const std::vector<Index> bounds_ = task_bounds(matrix_);
};

template <int Fits>
void fit_ridges(const SparseFactors& x, StridedView<float> row_weights, StridedView<float> targets,
                const float* alphas, int steps, float tolerance, MatrixView<float> out,
                Team& team) {
  using Lanes = typename Pass<Fits>::Lanes;
  Pass<Fits> left(x.left, team), left_back(x.left_transposed, team), right(x.right, team),
      right_back(x.right_transposed, team);
  const Lanes penalties = Eigen::Map<const Lanes>(alphas);
  const auto ratio = [](const Lanes& above, const Lanes& below) -> Lanes {
    return (below > 0).select(above / below, 0);
  };
  const Index width = out.rows();
  std::vector<Lanes> weights(x.left.rows), pulls(x.left.rows), inner(x.right.rows), coef(width),
      gap(width), inverse(width), direction(width), product(width);
  left.for_rows([&](Index row) {
    weights[row] = row_weights.row(row).transpose();
    pulls[row] = weights[row] * targets.row(row).transpose().array();
  });
  left_back.for_rows([&](Index at) { inner[at] = left_back.squares_times(at, weights); });
  right_back.for_rows(
      [&](Index j) { inverse[j] = (right_back.squares_times(j, inner) + penalties).inverse(); });
  const auto pull_back = [&] {
    left_back.for_rows([&](Index at) { inner[at] = left_back.times(at, pulls); });
  };
  pull_back();
  Lanes promise = right_back.sum_over_rows([&](Index j) -> Lanes {
    coef[j].setZero(), gap[j] = right_back.times(j, inner), direction[j] = inverse[j] * gap[j];
    return direction[j] * gap[j];
  });
  const Lanes enough = tolerance * tolerance * promise;
  for (int step = 0; step < steps && (promise > enough).any(); ++step) {
    right.for_rows([&](Index at) { inner[at] = right.times(at, direction); });
    left.for_rows([&](Index row) { pulls[row] = weights[row] * left.times(row, inner); });
    pull_back();
    const Lanes curvature = right_back.sum_over_rows([&](Index j) -> Lanes {
      product[j] = right_back.times(j, inner) + penalties * direction[j];
      return product[j] * direction[j];
    });
    const Lanes length = ratio(promise, curvature), earlier = promise;
    promise = right_back.sum_over_rows([&](Index j) -> Lanes {
      coef[j] += length * direction[j], gap[j] -= length * product[j];
      return inverse[j] * gap[j].square();
    });
    const Lanes kept = ratio(promise, earlier);
    right_back.for_rows([&](Index j) { direction[j] = inverse[j] * gap[j] + kept * direction[j]; });
  }
  right_back.for_rows([&](Index j) { out.row(j) = coef[j].transpose(); });
}

}  // namespace

OwnedCsr transposed(const Csr& matrix, Index columns) {
  const Index total = matrix.starts[matrix.rows];
  OwnedCsr out{std::vector<std::int64_t>(columns + 1), std::vector<std::uint32_t>(total),
               std::vector<float>(total)};
  for (Index at = 0; at < total; ++at) ++out.starts[matrix.columns[at] + 1];
  for (Index j = 0; j < columns; ++j) out.starts[j + 1] += out.starts[j];
  std::vector<std::int64_t> next = out.starts;
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
      const Index place = next[matrix.columns[at]]++;
      out.columns[place] = std::uint32_t(row), out.values[place] = matrix.values[at];
    }
  }
  return out;
}

void sparse_times(const Csr& matrix, StridedView<float> dense, MatrixView<float> out, Team& team) {
  const std::vector<Index> bounds = task_bounds(matrix);
  const double work =
      double(matrix.starts[matrix.rows]) * (kWorkOfAnEntry + 8.0 * double(out.cols()));
  team.run(Index(bounds.size()) - 1, work, [&](Index task) {
    std::vector<double> sums(out.cols());
    for (Index row = bounds[task]; row < bounds[task + 1]; ++row) {
      std::fill(sums.begin(), sums.end(), 0);
      for (Index at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
        const float* from = dense.data() + matrix.columns[at] * dense.rowStride();
        const double value = matrix.values[at];
        for (Index j = 0; j < out.cols(); ++j) sums[j] += value * from[j];
      }
      for (Index j = 0; j < out.cols(); ++j) out(row, j) = float(sums[j]);
    }
  });
}

void fit_sparse_ridges(const SparseFactors& x, StridedView<float> weights,
                       StridedView<float> targets, const float* penalties, int steps,
                       float tolerance, MatrixView<float> coef, Team& team) {
  const auto fit = coef.cols() == kFewFits ? fit_ridges<kFewFits> : fit_ridges<kManyFits>;
  fit(x, weights, targets, penalties, steps, tolerance, coef, team);
}

}  // namespace elm
