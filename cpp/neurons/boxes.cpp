#include "neurons/boxes.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "linalg/tile.hpp"

namespace elm {
namespace {

// A chunk of rows is tested at once, with a bit for each row.
constexpr Index kWordRows = 64, kChunkWords = 4, kChunkRows = kWordRows * kChunkWords;
using Mask = std::array<std::uint64_t, kChunkWords>;
// Up to so many rows, listing the distinct thresholds costs more than it saves.
constexpr Index kFewRows = 8;
constexpr Index kFewOutputs = 2;
constexpr double kWorkABox = 4;

// Bit r is set where values[r] > threshold, for kWordRows values.
template <typename Scalar>
std::uint64_t above(const Scalar* values, Scalar threshold) {
  std::uint64_t bits = 0;
#if defined(EIGEN_VECTORIZE_AVX2)
  using namespace Eigen::internal;
  const auto bound = pset1<Packet<Scalar>>(threshold);
  for (Index r = 0; r < kWordRows; r += kLanes<Scalar>) {
    const auto x = ploadu<Packet<Scalar>>(values + r);
#if defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (sizeof(Scalar) == 4) {
      bits |= std::uint64_t(_mm512_cmp_ps_mask(bound, x, _CMP_LT_OQ)) << r;
    } else {
      bits |= std::uint64_t(_mm512_cmp_pd_mask(bound, x, _CMP_LT_OQ)) << r;
    }
#else
    if constexpr (sizeof(Scalar) == 4) {
      bits |= std::uint64_t(_mm256_movemask_ps(pcmp_lt(bound, x))) << r;
    } else {
      bits |= std::uint64_t(_mm256_movemask_pd(pcmp_lt(bound, x))) << r;
    }
#endif
  }
#elif defined(__aarch64__) && defined(EIGEN_VECTORIZE_NEON)
  // NEON has no mask of signs, so each lane keeps its own bit and the lanes are summed.
  for (Index r = 0; r < kWordRows; r += 4) {
    uint32x4_t is_above;
    if constexpr (sizeof(Scalar) == 4) {
      is_above = vcgtq_f32(vld1q_f32(values + r), vdupq_n_f32(threshold));
    } else {
      const float64x2_t bound = vdupq_n_f64(threshold);
      is_above = vcombine_u32(vmovn_u64(vcgtq_f64(vld1q_f64(values + r), bound)),
                              vmovn_u64(vcgtq_f64(vld1q_f64(values + r + 2), bound)));
    }
    bits |= std::uint64_t(vaddvq_u32(vandq_u32(is_above, uint32x4_t{1, 2, 4, 8}))) << r;
  }
#else
  for (Index r = 0; r < kWordRows; ++r) bits |= std::uint64_t(values[r] > threshold) << r;
#endif
  return bits;
}

// Boxes share most of their thresholds, so each distinct one is tested once.
template <typename Scalar>
class Finder {
 public:
  Finder(StridedView<Scalar> inputs, Boxes<Scalar> boxes)
      : inputs_(inputs), boxes_(boxes), width_(boxes.columns.rows()) {
    if (inputs.rows() <= kFewRows) return;
    std::vector<int> places(inputs.cols(), -1), table(std::size_t(1) << kTableBits, -1);
    // A cache of recent thresholds serves as well as a full table, since a miss only costs time.
    const auto test_for = [&](Index column, Scalar threshold) {
      if (places[column] < 0) places[column] = int(used_.size()), used_.push_back(column);
      const auto key = Eigen::numext::bit_cast<std::uint64_t>(double(threshold)) + 977 * column;
      int& known = table[(key * 0x9e3779b97f4a7c15) >> (64 - kTableBits)];
      const Test test{places[column], threshold};
      if (known < 0 || tests_[known].place != test.place || tests_[known].threshold != threshold)
        known = int(tests_.size()), tests_.push_back(test);
      return 2 * known;
    };
    for (Index j = 0; j < width_; ++j) {
      for (Index k = 0; k < boxes.columns.cols() && boxes.columns(j, k) >= 0; ++k) {
        const Scalar low = boxes.lows(j, k), high = boxes.highs(j, k);
        if (low != -INFINITY) sides_.push_back(test_for(boxes.columns(j, k), low));
        if (high != INFINITY) sides_.push_back(test_for(boxes.columns(j, k), high) + 1);
      }
      stops_.push_back(int(sides_.size()));
    }
  }

  // For each box, which rows of a chunk lie in it.
  std::vector<Mask> masks(Span rows) const {
    std::vector<Mask> masks(width_);
    if (inputs_.rows() <= kFewRows) {
      for (Index j = 0; j < width_; ++j) {
        for (Index row = 0; row < rows.size; ++row)
          masks[j][0] |= std::uint64_t(holds(j, row)) << row;
      }
      return masks;
    }
    RowMatrix<Scalar> by_input = RowMatrix<Scalar>::Zero(Index(used_.size()), kChunkRows);
    for (Index r = 0; r < rows.size; ++r) {
      for (Index at = 0; at < by_input.rows(); ++at)
        by_input(at, r) = inputs_(rows.start + r, used_[at]);
    }
    std::vector<Mask> sides(2 * tests_.size());
    Mask present{};
    const Index words = ceil_div(rows.size, kWordRows);
    for (Index r = 0; r < rows.size; ++r)
      present[r / kWordRows] |= std::uint64_t(1) << r % kWordRows;
    for (std::size_t at = 0; at < tests_.size(); ++at) {
      for (Index word = 0; word < words; ++word) {
        const auto bits =
            above(&by_input(tests_[at].place, word * kWordRows), tests_[at].threshold);
        sides[2 * at][word] = bits, sides[2 * at + 1][word] = ~bits;
      }
    }
    for (Index j = 0, at = 0; j < width_; ++j) {
      Mask mask = present;
      for (; at < stops_[j]; ++at) {
        for (Index word = 0; word < kChunkWords; ++word) mask[word] &= sides[sides_[at]][word];
      }
      masks[j] = mask;
    }
    return masks;
  }

 private:
  static constexpr int kTableBits = 13;
  struct Test {
    int place;  // Among the inputs that are used.
    Scalar threshold;
  };

  bool holds(Index box, Index row) const {
    for (Index k = 0; k < boxes_.columns.cols() && boxes_.columns(box, k) >= 0; ++k) {
      const Scalar x = inputs_(row, boxes_.columns(box, k));
      if (!(boxes_.lows(box, k) < x && x <= boxes_.highs(box, k))) return false;
    }
    return true;
  }

  StridedView<Scalar> inputs_;
  Boxes<Scalar> boxes_;
  Index width_;
  std::vector<Index> used_;
  std::vector<Test> tests_;
  std::vector<int> sides_, stops_;  // Twice a test's number, plus one for the side below it.
};

Index lowest_bit(std::uint64_t word) {
#if defined(__GNUC__)
  return __builtin_ctzll(word);
#else
  return std::ilogb(double(word & (0 - word)));
#endif
}

// A box holds few of the rows, so this visits only those.
template <typename Visit>
EIGEN_ALWAYS_INLINE void for_each_row_in(const Mask& mask, const Visit& visit) {
  for (Index word = 0; word < kChunkWords; ++word) {
    for (auto bits = mask[word]; bits; bits &= bits - 1) visit(word * kWordRows + lowest_bit(bits));
  }
}

// Adds a weight or else zero to every row, which for a few outputs is quicker, and gives the same.
void add_to_every_row(const std::vector<Mask>& masks, StridedView<double> coef,
                      MatrixView<double> out) {
  constexpr Index kRows = 32;
  std::uint64_t bits[kRows];
  for (Index r = 0; r < kRows; ++r) bits[r] = std::uint64_t(1) << r;
  for (Index output = 0; output < out.cols(); ++output) {
    const Vector<double> weights = coef.col(output);
    for (Index first = 0; first < out.rows(); first += kRows) {
      double sums[kRows] = {};
      for (Index j = 0; j < weights.size(); ++j) {
        const std::uint64_t word = masks[j][first / kWordRows] >> first % kWordRows;
        const double weight = weights[j];
        for (Index r = 0; r < kRows; ++r) sums[r] += word & bits[r] ? weight : 0.0;
      }
      for (Index r = 0; r < std::min(kRows, out.rows() - first); ++r)
        out(first + r, output) += sums[r];
    }
  }
}

// Calls kernel(zeros, first column) for runs of columns. `zeros` is an array of a run's length.
template <typename Kernel>
void in_runs(Index columns, const Kernel& kernel) {
  for (Index first = 0; first < columns; first += 8) {
    const Index count = columns - first;
    if (count == 1)
      kernel(Eigen::Array<double, 1, 1>::Zero().eval(), first);
    else if (count == 2)
      kernel(Eigen::Array<double, 1, 2>::Zero().eval(), first);
    else if (count <= 4)
      kernel(Eigen::Array<double, 1, 4>::Zero().eval(), first);
    else
      kernel(Eigen::Array<double, 1, 8>::Zero().eval(), first);
  }
}

}  // namespace

template <typename Scalar>
void box_layer(StridedView<Scalar> inputs, Boxes<Scalar> boxes, MatrixView<Scalar> out,
               Team& team) {
  // Words as wide as the outputs unpack in the same lanes.
  using Bits = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;
  constexpr Index step = 8 * sizeof(Bits), kTaskRows = kChunkRows / 2;
  const Finder<Scalar> finder(inputs, boxes);
  const Index width = out.cols();
  team.run(ceil_div(out.rows(), kTaskRows), 16.0 * double(out.size()), [&](Index task) {
    const Span rows(task, kTaskRows, out.rows());
    const auto masks = finder.masks(rows);
    std::vector<Bits> words(width);
    for (Index r = 0; r < rows.size; ++r) {
      for (Index j = 0; r % step == 0 && j < width; ++j)
        words[j] = Bits(masks[j][r / kWordRows] >> r % kWordRows);
      Scalar* __restrict to = &out(rows.start + r, 0);
      const Bits bit = Bits(1) << r % step, *from = words.data();
      for (Index j = 0; j < width; ++j) to[j] = from[j] & bit ? 1 : 0;
    }
  });
}

template <typename Scalar>
void add_box_scores(StridedView<Scalar> inputs, Boxes<Scalar> boxes, StridedView<double> coef,
                    MatrixView<double> out, Team& team) {
  const Finder<Scalar> finder(inputs, boxes);
  const double work = kWorkABox * double(out.rows() * coef.rows());
  team.run(ceil_div(out.rows(), kChunkRows), work, [&](Index task) {
    const Span rows(task, kChunkRows, out.rows());
    const auto masks = finder.masks(rows);
    if (out.cols() <= kFewOutputs && rows.size > kFewRows)
      return add_to_every_row(masks, coef, writable(out.middleRows(rows.start, rows.size)));
    in_runs(out.cols(), [&](auto zeros, Index first) {
      const Index count = std::min(zeros.size(), out.cols() - first);
      std::array<decltype(zeros), kChunkRows> sums;
      std::fill_n(sums.begin(), rows.size, zeros);
      for (Index j = 0; j < coef.rows(); ++j) {
        auto weights = zeros;
        for (Index at = 0; at < count; ++at) weights[at] = coef(j, first + at);
        for_each_row_in(masks[j], [&](Index r) { sums[r] += weights; });
      }
      for (Index r = 0; r < rows.size; ++r) {
        for (Index at = 0; at < count; ++at) out(rows.start + r, first + at) += sums[r][at];
      }
    });
  });
}

template <typename Scalar>
void add_box_sums(StridedView<Scalar> inputs, Boxes<Scalar> boxes, StridedView<double> values,
                  MatrixView<double> out, Team& team) {
  const Finder<Scalar> finder(inputs, boxes);
  std::vector<RowMatrix<double>> parts(ceil_div(inputs.rows(), kChunkRows));
  team.run(Index(parts.size()), kWorkABox * double(inputs.rows() * out.rows()), [&](Index task) {
    const Span rows(task, kChunkRows, inputs.rows());
    const auto masks = finder.masks(rows);
    parts[task].resize(out.rows(), out.cols());
    in_runs(out.cols(), [&](auto zeros, Index first) {
      const Index count = std::min(zeros.size(), out.cols() - first);
      using Run = decltype(zeros);
      // For each eight rows of a word, the sums of all their subsets. A box then costs a lookup.
      std::vector<Run> subsets(8 * 256, zeros), sums(out.rows(), zeros);
      for (Index word = 0; word < ceil_div(rows.size, kWordRows); ++word) {
        for (Index r = 0; r < kWordRows; ++r) {
          const Index row = word * kWordRows + r, half = Index(1) << r % 8;
          Run term = zeros, *table = &subsets[r / 8 * 256];
          for (Index at = 0; row < rows.size && at < count; ++at)
            term[at] = values(rows.start + row, first + at);
          for (Index at = 0; at < half; ++at) table[half + at] = table[at] + term;
        }
        for (Index j = 0; j < out.rows(); ++j) {
          const auto of = [&, bits = masks[j][word]](int byte) -> const Run& {
            return subsets[256 * byte + (bits >> 8 * byte & 255)];
          };
          sums[j] += ((of(0) + of(1)) + (of(2) + of(3))) + ((of(4) + of(5)) + (of(6) + of(7)));
        }
      }
      for (Index j = 0; j < out.rows(); ++j) {
        for (Index at = 0; at < count; ++at) parts[task](j, first + at) = sums[j][at];
      }
    });
  });
  for (const auto& part : parts) out += part;
}

#define ELM_INSTANTIATE(Scalar)                                                           \
  template void box_layer(StridedView<Scalar>, Boxes<Scalar>, MatrixView<Scalar>, Team&); \
  template void add_box_scores(StridedView<Scalar>, Boxes<Scalar>, StridedView<double>,   \
                               MatrixView<double>, Team&);                                \
  template void add_box_sums(StridedView<Scalar>, Boxes<Scalar>, StridedView<double>,     \
                             MatrixView<double>, Team&);
ELM_INSTANTIATE(float)
ELM_INSTANTIATE(double)

}  // namespace elm
