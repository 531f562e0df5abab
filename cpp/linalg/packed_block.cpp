#include "linalg/packed_block.hpp"

#include <cstdint>
#include <cstring>

#include "runtime/random.hpp"

namespace elm {
namespace {

// Rounding adds at most half the root of a run's rows to a norm, which leaves it below 46341.
constexpr float kLargestNorm = 46000, kLargestEntry = 32700;
// The squares of smaller entries may vanish in float32, and the inverses of far smaller overflow.
constexpr float kLeastSquared = 1e-15f, kLeastInverted = 1e-30f;
constexpr Index kRowsAhead = 12;
// Sparse columns are sought in so many rows, if the block has so many rows and columns.
constexpr Index kInspectedRows = 32, kFewestSparseRows = 128, kFewestSparseColumns = 192;

double power_of_two_near(double value) {
  return value > 0 && std::isfinite(value) ? std::ldexp(1.0, std::ilogb(value)) : 1.0;
}

// The centres of the columns that are mostly zeros, and zero for the other `columns`. It is empty
// if too few are. The zeros that were seen hold enough weight that centring later cannot cancel.
template <typename Input>
Vector<double> centres_of_sparse_columns(const CentredBlock<Input>& block, Index columns) {
  const Index rows = block.rows(), width = block.hidden.cols();
  if (rows < kFewestSparseRows || width < kFewestSparseColumns) return {};
  const double usual = block.weights ? ConstVectorView<double>(block.weights, rows).mean() : 1;
  Eigen::ArrayXd present = Eigen::ArrayXd::Zero(width);
  double seen = 0;
  for (Index at = 0; at < kInspectedRows; ++at) {
    const Index step = rows / kInspectedRows, row = at * step + Index(mixed(0, at) % step);
    const double weight = block.weights ? std::min(block.weights[row], usual) : 1;
    present += (block.hidden.row(row).array() != 0).transpose().template cast<double>() * weight;
    seen += weight;
  }
  if (seen < usual * kInspectedRows / 8 || (present < seen / 8).count() < kFewestSparseColumns)
    return {};
  Vector<double> centres = Vector<double>::Zero(columns);
  centres.head(width) =
      (present < seen / 2).select(ConstVectorView<double>(block.centre, width).array(), 0.0);
  return centres;
}

// Each column's sum of its packed values, times the roots of their rows' weights.
template <bool Integers, typename Word>
auto weighted_totals(const Word* panel, Index depth, const double* roots) {
  Eigen::Array<double, 1, kPanelWidth<Word>> totals = decltype(totals)::Zero();
  for (Index k = 0; k < depth; ++k, panel += kPanelWidth<Word>) {
    for (Index column = 0; column < kPanelWidth<Word>; ++column) {
      if constexpr (Integers) {
        const auto pair = Eigen::numext::bit_cast<std::int32_t>(panel[column]);
        const std::int32_t low = std::int16_t(pair), high = pair >> 16;
        totals[column] += low * roots[2 * k] + high * roots[2 * k + 1];
      } else {
        totals[column] += panel[column] * roots[k];
      }
    }
  }
  return totals;
}

template <typename Word>
using PanelRow = Eigen::Array<Word, 1, kPanelWidth<Word>>;

// Writes sqrt(weight) * (values - centre) / unit for some columns, padded with zeros to a panel.
// Returns the units, which keep float32 products in range.
template <typename Word, typename Input>
auto load_panel(StridedView<Input> values, const double* centre, const double* weights,
                bool rescale, Word* out) {
  constexpr Index width = kPanelWidth<Word>;
  using Wider = std::common_type_t<Word, Input>;
  const Index rows = values.rows(), count = values.cols();
  const double row_unit =
      weights ? power_of_two_near(std::sqrt(*std::max_element(weights, weights + rows))) : 1;
  Eigen::Array<double, 1, width> units = decltype(units)::Constant(row_unit);
  Wider shifts[width], gains[width], largest[width] = {};
  for (Index column = 0; column < count; ++column) shifts[column] = Wider(centre[column]);
  for (Index column = 0; rescale && column < count; ++column) {
    // Several maxima at once, so that no comparison waits for the one before.
    constexpr Index kChains = 4;
    Wider chains[kChains] = {};
    const auto size_of = [&](Index row) {
      // A row without weight may hold a code such as 1e36 for a missing target.
      return weights && weights[row] == 0 ? 0 : std::abs(values(row, column) - shifts[column]);
    };
    Index row = 0;
    for (; row + kChains <= rows; row += kChains) {
      for (Index at = 0; at < kChains; ++at) chains[at] = std::max(chains[at], size_of(row + at));
    }
    for (; row < rows; ++row) chains[0] = std::max(chains[0], size_of(row));
    largest[column] = *std::max_element(chains, chains + kChains);
  }
  for (Index column = 0; column < count; ++column) {
    // Not a power of two, so that the rounding is the same in any unit.
    gains[column] = std::isnormal(largest[column]) ? 1 / largest[column] : 1;
    units[column] /= gains[column];
  }
  const auto write = [&](Index columns, Index step) {
    for (Index row = 0; row < rows; ++row, out += width) {
      const Input* __restrict from = values.data() + row * values.rowStride();
      for (Index at = 0; step == 1 && at < columns; at += kCacheLine / sizeof(Input)) {
        Eigen::internal::prefetch(from + kRowsAhead * values.rowStride() + at);
      }
      const Wider root = weights ? Wider(std::sqrt(weights[row]) / row_unit) : 1;
      Word* __restrict to = out;
      if (root == 0) {
        std::fill_n(to, width, Word(0));
        continue;
      }
      for (Index column = 0; column < columns; ++column) {
        to[column] = Word((from[column * step] - shifts[column]) * gains[column] * root);
      }
    }
  };
  if (count < width) std::fill_n(out, rows * width, Word(0));
  // Constants let the compiler vectorise the usual cases.
  if (values.colStride() != 1) {
    write(count, values.colStride());
  } else {
    count == width ? write(width, 1) : write(count, 1);
  }
  return units;
}

// Rounds a panel of an even number of rows to pairs of integers. Returns each column's step, and
// writes its sum of squares.
[[maybe_unused]] PanelRow<float> round_panel(const float* values, Index rows, float* words,
                                             PanelRow<float>& squares) {
  constexpr Index width = kPanelWidth<float>;
  PanelRow<float> largest = PanelRow<float>::Zero();
  squares.setZero();
  for (Index row = 0; row < rows; ++row) {
    const Eigen::Map<const PanelRow<float>> entries(values + row * width);
    squares += entries.square();
    largest = largest.max(entries.abs());
  }
  const PanelRow<float> norms =
      (largest < kLeastSquared).select(largest * std::sqrt(float(rows)), squares.sqrt());
  const PanelRow<float> steps = (norms / kLargestNorm).max(largest / kLargestEntry);
  const PanelRow<float> gains = (largest < kLeastInverted).select(0.0f, 1 / steps);
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
  const auto bits = [&](float value, Index column) {
    return Eigen::numext::bit_cast<std::uint32_t>(value * gains[column] + 12582912.0f);
  };
  for (Index row = 0; row < rows; row += 2, values += 2 * width, words += width) {
    std::uint32_t pairs[width];
    for (Index column = 0; column < width; ++column) {
      pairs[column] = (bits(values[column], column) & 0xffff) | bits(values[width + column], column)
                                                                    << 16;
    }
    std::memcpy(words, pairs, sizeof pairs);
  }
  return steps;
}

template <typename Word>
void copy_as_strips(const Word* panel, Index depth, Index columns, Word* strips) {
  for (Index k = 0; k < depth; ++k) {
    for (Index column = 0; column < columns; column += kTileRows) {
      std::memcpy(strips + column * depth + k * kTileRows, panel + k * kPanelWidth<Word> + column,
                  kTileRows * sizeof(Word));
    }
  }
}

}  // namespace

template <typename Word, bool Integers>
template <typename Input>
void PackedBlock<Word, Integers>::fill(const CentredBlock<Input>& block, double* rounding,
                                       Team& team) {
  const Index panels = columns_ / kWidth;
  units_.resize(runs(), columns_);
  RowMatrix<double> squares(Integers ? runs() : 0, columns_);
  listed_.resize(runs() * panels);
  offsets_ = centres_of_sparse_columns(block, columns_);
  const bool has_sparse = offsets_.size() > 0;
  Vector<double> shifts = ConstVectorView<double>(block.centre, neurons_);
  Vector<double> roots = Vector<double>::Zero(has_sparse ? runs() * kRunRows : 0);
  RowMatrix<double> totals(has_sparse ? runs() : 0, columns_);
  if (has_sparse) shifts -= offsets_.head(neurons_);
  for (Index row = 0; has_sparse && row < rows_; ++row) roots[row] = block.root_weight(row);
  const auto pack = [&](Index task) {
    const Index run = task / panels, first = task % panels * kWidth,
                padded = depth(run) * kRowsAWord;
    const Span rows(run, kRunRows, rows_);
    Vector<Word> unrounded(Integers ? padded * kWidth : 0);
    Word* values = Integers ? unrounded.data() : panel(run, first);
    const auto load = [&](const auto& matrix, Index column, const double* centre, bool rescale) {
      const Index count = std::min(kWidth, matrix.cols() - column);
      return load_panel(strided(matrix.block(rows.start, column, rows.size, count)),
                        centre + column, block.weights ? block.weights + rows.start : nullptr,
                        rescale, values);
    };
    auto units = units_.row(run).template segment<kWidth>(first).array();
    units = first < first_target_ ? load(block.hidden, first, shifts.data(), false)
                                  : load(block.targets, first - first_target_,
                                         block.centre + neurons_, sizeof(Word) == 4);
    std::fill(values + rows.size * kWidth, values + padded * kWidth, Word(0));
    if constexpr (Integers) {
      PanelRow<float> sums;
      const PanelRow<float> steps = round_panel(values, padded, panel(run, first), sums);
      squares.row(run).segment<kWidth>(first) = sums.cast<double>() * units.square();
      units *= steps.cast<double>();
    }
    if (has_sparse) {
      totals.row(run).segment<kWidth>(first) =
          units * weighted_totals<Integers>(panel(run, first), depth(run), &roots[rows.start]);
    }
    if (first < first_target_ && !(has_sparse && listed_[task].list(panel(run, first), depth(run))))
      copy_as_strips(panel(run, first), depth(run), std::min(kWidth, neurons_ - first),
                     strip(run, first));
  };
  team.run(runs() * panels, 16.0 * double(rows_ * columns_), pack, nullptr, "pack_block");
  if (has_sparse) {
    pulls_ = roots.squaredNorm() / 2 * offsets_ - totals.colwise().sum().transpose();
    if (Integers) squares.row(0) += 2 * offsets_.cwiseProduct(pulls_).transpose();
  }
  for (Index run = 0; run < squares.rows(); ++run) {
    const double share = double(Span(run, kRunRows, rows_).size) / 12;
    for (Index column = 0; column < neurons_ + outputs_; ++column) {
      const Index at = column < neurons_ ? column : column - neurons_ + first_target_;
      rounding[column] += share * units_(run, at) * units_(run, at);
      rounding[neurons_ + outputs_ + column] += squares(run, at);
    }
  }
}

template void PackedBlock<float, true>::fill(const CentredBlock<float>&, double*, Team&);
template void PackedBlock<float, false>::fill(const CentredBlock<float>&, double*, Team&);
template void PackedBlock<double, false>::fill(const CentredBlock<float>&, double*, Team&);
template void PackedBlock<double, false>::fill(const CentredBlock<double>&, double*, Team&);

}  // namespace elm
