#include "linalg/thin_product.hpp"

#include <vector>

namespace elm {
namespace {

constexpr Index kTaskRows = 128;

// The sum of first[j] * second[j], in an order that depends on the count alone.
template <typename Scalar>
double dot(const Scalar* first, const double* second, Index count) {
  constexpr Index kChains = 32;
  Eigen::Array<double, kChains, 1> sums = decltype(sums)::Zero();
  const Index whole = count / kChains * kChains;
  for (Index at = 0; at < whole; at += kChains) {
    for (Index lane = 0; lane < kChains; ++lane) sums[lane] += first[at + lane] * second[at + lane];
  }
  for (Index at = whole; at < count; ++at) sums[at - whole] += first[at] * second[at];
  return sums.sum();
}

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
    // Four rows at a time, which saves most loads and stores of the sums.
    for (Index row = rows.start; row < rows.stop(); row += 4) {
      const Scalar* from[4];
      for (Index k = 0; k < 4; ++k) from[k] = hidden.row(std::min(row + k, rows.stop() - 1)).data();
      const Scalar* __restrict a = from[0], * __restrict b = from[1], * __restrict c = from[2], * __restrict d = from[3];
      for (Index at = 0; at < count; ++at) {
        double* __restrict to = &parts[task](at, 0), v[4];
        for (Index k = 0; k < 4; ++k) v[k] = row + k < rows.stop() ? values(row + k, at) : 0;
        const auto add = [&](auto of) {
          for (Index j = 0; j < width; ++j)
            to[j] += (v[0] * of(a[j]) + v[1] * of(b[j])) + (v[2] * of(c[j]) + v[3] * of(d[j]));
        };
        if (squares && at + 1 == count) {
          add([](double x) { return x * x; });
        } else {
          add([](double x) { return x; });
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
