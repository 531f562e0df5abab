#include "online.hpp"

#include <cmath>

#include "tile.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;
using P = Packet<double>;
constexpr Index kStep = kLanes<double>;
// A removal that leaves less of a pivot's square than this is not trusted.
constexpr double kLeastShareLeft = 1e-6;

// Sets pivots = a * pivots + b * row and row = c * pivots + d * row, from `first` on. Packets
// start at multiples of their size, so that each store is read back whole by the next rotation.
void mix(double a, double b, double c, double d, Index first, Index width, double* pivots,
         double* row) {
  const auto mix_one = [&](Index j) {
    const double upper = pivots[j], lower = row[j];
    pivots[j] = a * upper + b * lower;
    row[j] = c * upper + d * lower;
  };
  const P pa = pset1<P>(a), pb = pset1<P>(b), pc = pset1<P>(c), pd = pset1<P>(d);
  Index j = first / kStep * kStep;
  for (; j + kStep <= width; j += kStep) {
    const P upper = ploadu<P>(pivots + j), lower = ploadu<P>(row + j);
    pstoreu(pivots + j, pmadd(pa, upper, pmul(pb, lower)));
    pstoreu(row + j, pmadd(pc, upper, pmul(pd, lower)));
  }
  for (j = std::max(j, first); j < width; ++j) mix_one(j);
}

}  // namespace

template <typename Input>
bool rotate_rows(const CentredBlock<Input>& block, double one, double forgetting, bool remove,
                 MatrixView<double> factor) {
  const Index width = factor.cols();
  const double decay = std::sqrt(forgetting), sign = remove ? -1 : 1;
  Vector<double> row(width);
  for (Index index = 0; index < block.rows(); ++index) {
    const double root = block.root_weight(index);
    row[0] = one * root;
    block.load(index, 0, width - 1, root, nullptr, &row[1]);
    for (Index i = 0; i < factor.rows(); ++i) {
      const double pivot = decay * factor(i, i), entry = row[i];
      const double square = pivot * pivot + sign * entry * entry;
      if (!(square > kLeastShareLeft * pivot * pivot)) return false;
      const double inverse = 1 / std::sqrt(square), cosine = pivot * inverse,
                   sine = entry * inverse;
      mix(cosine * decay, sign * sine, -sine * decay, cosine, i, width, &factor(i, 0), row.data());
    }
  }
  return true;
}

void solve_rotated(StridedView<double> factor, MatrixView<double> solutions) {
  const Index size = factor.rows();
  solutions.setZero();
  for (Index i = size - 1; i >= 0; --i) {
    const double* pivots = factor.row(i).data();
    const double inverse = 1 / pivots[i];
    // The newest unknowns are summed singly: a packet would wait for their stores to finish.
    const Index near = std::min(size, i + 1 + kStep), whole = near + (size - near) / kStep * kStep;
    for (Index output = 0; output < solutions.rows(); ++output) {
      double* known = &solutions(output, 0);
      P even = pset1<P>(0.0), odd = even;
      for (Index j = whole - kStep; j >= near; j -= kStep) {
        std::swap(even, odd);
        even = pmadd(ploadu<P>(pivots + j), ploadu<P>(known + j), even);
      }
      double rest = pivots[size + output] - predux(padd(even, odd));
      for (Index j = whole; j < size; ++j) rest -= pivots[j] * known[j];
      for (Index j = near - 1; j > i; --j) rest -= pivots[j] * known[j];
      known[i] = rest * inverse;
    }
  }
}

template bool rotate_rows(const CentredBlock<float>&, double, double, bool, MatrixView<double>);
template bool rotate_rows(const CentredBlock<double>&, double, double, bool, MatrixView<double>);

}  // namespace elm
