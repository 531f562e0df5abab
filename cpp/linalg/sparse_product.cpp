#include "linalg/sparse_product.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;

constexpr Index kFewestColumns = 64;
constexpr Index kGlancedRows = 4, kGlanceStep = 11;
// A listed entry costs about twice a dense one, because no load is shared between rows.
constexpr double kLargestShareListed = 0.35;
// Enough sums to hide the latency of an addition, on as few weights as will do.
constexpr int kPanelsAtOnce = int(ceil_div(6, kTilePackets));
template <typename Scalar>
constexpr Index kBandColumns = 21504 / (kPanelsAtOnce * kPanelWidth<Scalar> * sizeof(Scalar));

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
ListedRows<Scalar>::ListedRows(StridedView<Input> left)
    : entries_(left.size()), bands_(ceil_div(left.cols(), kBandColumns<Scalar>)) {
  Entry* next = entries_.data();
  const Index step = left.colStride();
  for (Index row = 0; row < left.rows(); ++row) {
    const Input* values = left.row(row).data();
    for (Index band = 0; band < bands_; ++band) {
      const Span columns(band, kBandColumns<Scalar>, left.cols());
      const Index stop = columns.stop();
      ELM_UNROLL for (Index k = columns.start; k < stop; ++k) {
        const Scalar value = values[k * step];
        *next = {value, k};
        next += value != 0;
      }
      starts_.push_back(next - entries_.data());
    }
  }
}

template <typename Scalar>
template <int Count>
void ListedRows<Scalar>::multiply_panels(const Scalar* panel, Index panel_stride, Update update,
                                         MatrixView<Scalar> out) const {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>, packets = Count * kTilePackets;
  // A row's sums are carried from band to band, so their order is that of the dense product.
  Eigen::Matrix<Scalar, Eigen::Dynamic, packets * lanes, Eigen::RowMajor> carried(out.rows(),
                                                                                  packets * lanes);
  for (Index band = 0; band < bands_; ++band) {
    for (Index row = 0; row < out.rows(); ++row) {
      const Entry* entry = entries_.data() + starts_[row * bands_ + band];
      const Entry* stop = entries_.data() + starts_[row * bands_ + band + 1];
      if (band > 0 && entry == stop) continue;
      P sums[packets];
      ELM_UNROLL for (int p = 0; p < packets; ++p) {
        sums[p] = band == 0 ? pset1<P>(Scalar(0)) : ploadu<P>(&carried(row, p * lanes));
      }
      for (; entry < stop; ++entry) {
        const P factor = pset1<P>(entry->value);
        ELM_UNROLL for (int p = 0; p < packets; ++p) {
          const Scalar* weights =
              panel + p / kTilePackets * panel_stride + entry->offset * kPanelWidth<Scalar>;
          sums[p] = pmadd(factor, ploadu<P>(weights + p % kTilePackets * lanes), sums[p]);
        }
      }
      ELM_UNROLL for (int p = 0; p < packets; ++p) pstoreu(&carried(row, p * lanes), sums[p]);
    }
  }
  if (update == Update::kAssign) out = carried.leftCols(out.cols());
  if (update == Update::kAdd) out += carried.leftCols(out.cols());
  if (update == Update::kSubtract) out -= carried.leftCols(out.cols());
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
