#include "stream/online.hpp"

#include "linalg/tile.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;
using P = Packet<double>;
constexpr Index kStep = kLanes<double>;
// Roots updated together, so that the gain is loaded and stored once for all of them.
constexpr int kRun = 4;
static_assert(kRootPadding % kStep == 0 && kRootPadding % kRun == 0);
// A removal that leaves less than this of 1 - leverage is not trusted.
constexpr double kLeastShareLeft = 1e-6;

// Updates the roots from `first` on, and adds their part to the gain and to the total.
template <int Count>
void update_roots(Index first, const double* row, double growth, double& total, double* gain,
                  Recursion& recursion) {
  const Index length = round_up(first + Count, kStep);
  double* roots[Count];
  P sums[Count], steps[Count], shares[Count];
  ELM_UNROLL for (int i = 0; i < Count; ++i) {
    roots[i] = &recursion.roots[root_start(first + i)];
    sums[i] = pset1<P>(0.0);
  }
  for (Index j = 0; j < length; j += kStep) {
    const P values = ploadu<P>(row + j);
    ELM_UNROLL for (int i = 0; i < Count; ++i) sums[i] =
        pmadd(ploadu<P>(roots[i] + j), values, sums[i]);
  }
  ELM_UNROLL for (int i = 0; i < Count; ++i) {
    const double along = predux(sums[i]), share = recursion.scales[first + i] * along;
    const double before = total;
    total += along * share;
    recursion.scales[first + i] *= growth * before / total;
    steps[i] = pset1<P>(-along / before);
    shares[i] = pset1<P>(share);
  }
  for (Index j = 0; j < length; j += kStep) {
    P sum = ploadu<P>(gain + j);
    ELM_UNROLL for (int i = 0; i < Count; ++i) {
      const P root = ploadu<P>(roots[i] + j);
      pstoreu(roots[i] + j, pmadd(steps[i], sum, root));
      sum = pmadd(shares[i], root, sum);
    }
    pstoreu(gain + j, sum);
  }
}

}  // namespace

template <typename Input>
bool follow_rows(const CentredBlock<Input>& block, double one, double forgetting, bool remove,
                 Recursion recursion) {
  const Index size = recursion.scales.size(), outputs = block.targets.cols();
  Vector<double> row(round_up(size, kRootPadding)), gain(row.size()), targets(outputs);
  for (Index index = 0; index < block.rows(); ++index) {
    const double root = block.root_weight(index);
    row.setZero();
    gain.setZero();
    row[0] = one * root;
    block.load(index, 0, size - 1, root, row.data() + 1);
    block.load(index, size - 1, outputs, root, targets.data());
    double total = remove ? -1 : forgetting;
    Index first = 0;
    for (; first + kRun <= size; first += kRun) {
      update_roots<kRun>(first, row.data(), 1 / forgetting, total, gain.data(), recursion);
    }
    for (; first < size; ++first) {
      update_roots<1>(first, row.data(), 1 / forgetting, total, gain.data(), recursion);
    }
    if (!std::isfinite(total) || (remove && total > -kLeastShareLeft)) return false;
    for (Index output = 0; output < outputs; ++output) {
      auto coef = recursion.coef.row(output).transpose();
      coef += gain.head(size) * ((targets[output] - coef.dot(row.head(size))) / total);
    }
  }
  return true;
}

template <typename Input>
void score_followed(StridedView<Input> hidden, const double* centre, StridedView<double> coef,
                    MatrixView<double> out) {
  const Index width = hidden.cols();
  Vector<double> row(width);
  for (Index index = 0; index < hidden.rows(); ++index) {
    row = hidden.row(index).transpose().template cast<double>() -
          ConstVectorView<double>(centre, width);
    for (Index output = 0; output < coef.rows(); ++output) {
      const double* weights = coef.row(output).data();
      out(index, output) = centre[width + output] + weights[0] +
                           row.dot(ConstVectorView<double>(weights + 1, width));
    }
  }
}

template bool follow_rows(const CentredBlock<float>&, double, double, bool, Recursion);
template bool follow_rows(const CentredBlock<double>&, double, double, bool, Recursion);
template void score_followed(StridedView<float>, const double*, StridedView<double>,
                             MatrixView<double>);
template void score_followed(StridedView<double>, const double*, StridedView<double>,
                             MatrixView<double>);

}  // namespace elm
