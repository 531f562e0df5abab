#include "sparse_product.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;

constexpr Index kFewestColumns = 64;
constexpr Index kGlancedRows = 4, kGlanceStep = 11;
// A listed entry costs about twice a dense one, because no load is shared between rows.
constexpr double kLargestShareListed = 0.35;
// Enough sums to hide the latency of an addition, on as few weights as will do.
constexpr int kPanelsAtOnce = int(ceil_div(6, kTilePackets));

}  // namespace

template <typename Input>
bool is_mostly_zero(StridedView<Input> left) {
  if (left.colStride() != 1 || left.cols() < kFewestColumns) return false;
  Index glanced = 0, listed = 0;
  for (Index row = 0; row < left.rows(); row += ceil_div(left.rows(), kGlancedRows)) {
    for (Index k = row % kGlanceStep; k < left.cols(); k += kGlanceStep, ++glanced) {
      listed += left(row, k) != 0;
    }
  }
  return double(listed) <= kLargestShareListed * double(glanced);
}

template <typename Scalar>
template <typename Input>
ListedRows<Scalar>::ListedRows(StridedView<Input> left) : entries_(left.size()) {
  Entry* next = entries_.data();
  const Index depth = left.cols(), step = left.colStride();
  for (Index row = 0; row < left.rows(); ++row) {
    const Input* values = left.row(row).data();
    ELM_UNROLL for (Index k = 0; k < depth; ++k) {
      const Scalar value = values[k * step];
      *next = {value, k * kPanelWidth<Scalar>};
      next += value != 0;
    }
    starts_.push_back(next - entries_.data());
  }
}

template <typename Scalar>
template <int Count>
void ListedRows<Scalar>::multiply_panels(const Scalar* panel, Index panel_stride, Update update,
                                         MatrixView<Scalar> out) const {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>, packets = Count * kTilePackets;
  const P sign = pset1<P>(Scalar(update == Update::kSubtract ? -1 : 1));
  // Where the last packets would overrun out, a row goes through this.
  const bool whole = out.cols() == packets * lanes;
  Scalar padded[packets * lanes] = {};
  for (Index row = 0; row < out.rows(); ++row) {
    Scalar* target = whole ? &out(row, 0) : padded;
    if (!whole && update != Update::kAssign) std::copy_n(&out(row, 0), out.cols(), padded);
    P sums[packets];
    ELM_UNROLL for (int p = 0; p < packets; ++p) {
      sums[p] = pset1<P>(Scalar(0));
      prefetch(target + p * lanes);
    }
    const Entry* stop = entries_.data() + starts_[row + 1];
    for (const Entry* entry = entries_.data() + starts_[row]; entry < stop; ++entry) {
      const P factor = pset1<P>(entry->value);
      ELM_UNROLL for (int p = 0; p < packets; ++p) {
        const Scalar* weights = panel + p / kTilePackets * panel_stride + entry->offset;
        sums[p] = pmadd(factor, ploadu<P>(weights + p % kTilePackets * lanes), sums[p]);
      }
    }
    ELM_UNROLL for (int p = 0; p < packets; ++p) {
      Scalar* at = target + p * lanes;
      pstoreu(at, update == Update::kAssign ? sums[p] : pmadd(sign, sums[p], ploadu<P>(at)));
    }
    if (!whole) std::copy_n(padded, out.cols(), &out(row, 0));
  }
}

template <typename Scalar>
void ListedRows<Scalar>::multiply(Panels<Scalar> right, Index first_row, Index first_column,
                                  Update update, MatrixView<Scalar> out) const {
  constexpr Index width = kPanelWidth<Scalar>;
  for (Index column = 0, size; column < out.cols(); column += size) {
    const bool several = ceil_div(out.cols() - column, width) >= kPanelsAtOnce;
    size = std::min((several ? kPanelsAtOnce : 1) * width, out.cols() - column);
    const auto kernel =
        several ? &ListedRows::multiply_panels<kPanelsAtOnce> : &ListedRows::multiply_panels<1>;
    (this->*kernel)(right.at(first_row, first_column + column).data, right.depth * width, update,
                    writable(out.middleCols(column, size)));
  }
}

template bool is_mostly_zero(StridedView<float>);
template bool is_mostly_zero(StridedView<double>);
template class ListedRows<float>;
template class ListedRows<double>;
template ListedRows<float>::ListedRows(StridedView<float>);
template ListedRows<double>::ListedRows(StridedView<float>);
template ListedRows<double>::ListedRows(StridedView<double>);

}  // namespace elm
