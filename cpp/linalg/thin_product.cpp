#include "linalg/thin_product.hpp"

#include <vector>

namespace elm {
namespace {

constexpr Index kTaskRows = 128;

}  // namespace

template <typename Scalar>
void add_scores(StridedView<Scalar> hidden, StridedView<double> coef, MatrixView<double> out,
                Team& team) {
  const RowMatrix<double> by_output = coef.transpose();
  const double work = 8.0 * double(hidden.size() * coef.cols());
  team.run(ceil_div(hidden.rows(), kTaskRows), work, [&](Index task) {
    const Span rows(task, kTaskRows, hidden.rows());
    for (Index row = rows.start; row < rows.stop(); ++row) {
      for (Index at = 0; at < out.cols(); ++at)
        out(row, at) += dot(hidden.row(row).data(), &by_output(at, 0), hidden.cols());
    }
  });
}

template <typename Scalar>
void add_sums(StridedView<Scalar> hidden, StridedView<double> values, bool squares,
              MatrixView<double> out, Team& team) {
  const Index width = hidden.cols(), count = values.cols();
  std::vector<RowMatrix<double>> parts(ceil_div(hidden.rows(), kTaskRows));
  team.run(Index(parts.size()), 8.0 * double(hidden.size() * count), [&](Index task) {
    const Span rows(task, kTaskRows, hidden.rows());
    parts[task].setZero(count, width);
    for (Index row = rows.start; row < rows.stop(); ++row) {
      const Scalar* __restrict from = hidden.row(row).data();
      for (Index at = 0; at < count; ++at) {
        double* __restrict to = &parts[task](at, 0);
        const double value = values(row, at);
        if (squares && at + 1 == count) {
          for (Index j = 0; j < width; ++j) to[j] += value * from[j] * from[j];
        } else {
          for (Index j = 0; j < width; ++j) to[j] += value * from[j];
        }
      }
    }
  });
  for (std::size_t at = 1; at < parts.size(); ++at) parts[0] += parts[at];
  if (!parts.empty()) out += parts[0].transpose();
}

template void add_scores(StridedView<float>, StridedView<double>, MatrixView<double>, Team&);
template void add_scores(StridedView<double>, StridedView<double>, MatrixView<double>, Team&);
template void add_sums(StridedView<float>, StridedView<double>, bool, MatrixView<double>, Team&);
template void add_sums(StridedView<double>, StridedView<double>, bool, MatrixView<double>, Team&);

}  // namespace elm
