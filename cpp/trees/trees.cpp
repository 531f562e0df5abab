#include "trees/trees.hpp"

#include <array>
#include <numeric>
#include <optional>

#include "runtime/random.hpp"

namespace elm {
namespace {

constexpr Index kJudgedRounds = 5;

// A row's weight, then its weighted residuals, padded with zeros.
template <int Size>
using Sums = Eigen::Array<float, Size, 1>;

// Grows one tree after another, best split first, in memory that it keeps.
template <int Size>
class Grower {
 public:
  using S = Sums<Size>;

  Grower(const Binned& binned, const std::vector<S>& rows, const std::int64_t* groups,
         Index n_grown, const Boosting& options)
      : binned_(binned),
        rows_(rows),
        groups_(groups),
        n_grown_(n_grown),
        options_(options),
        histograms_(options.splits + 1),
        order_(rows.size()),
        spare_(rows.size()),
        leaf_of_(rows.size()) {}

  void grow(std::uint64_t seed, Index half, Index first_split, MatrixView<double> splits) {
    seed_ = mixed(seed, ~std::uint64_t(half));
    Index own = 0, other = binned_.rows();
    std::uint64_t bits = 0;
    for (Index row = 0, drawn = 1; row < binned_.rows(); ++row) {
      // One draw serves 64 groups.
      const std::int64_t group = row < n_grown_ ? groups_[row] : 0, first = group & ~63;
      if (first != drawn) bits = mixed(seed, drawn = first);
      const bool is_own = (Index(bits >> (group & 63) & 1) == half) & (row < n_grown_);
      order_[is_own ? own : other - 1] = std::uint32_t(row);
      own += is_own, other -= !is_own;
    }
    Leaf root{{0, own}, {own, binned_.rows()}};
    root.sums = total(root.own), root.other_sums = total(root.other);
    leaves_.assign(1, root);
    fill(root, histograms_[0]);
    find_split(0);
    for (Index made = 0; made < options_.splits; ++made) {
      const auto best = std::max_element(leaves_.begin(), leaves_.end(),
                                         [](auto& a, auto& b) { return a.gain < b.gain; });
      if (best->gain <= 0) break;
      split(best - leaves_.begin(), first_split + made, splits, made + 1 < options_.splits);
    }
    values_.clear();
    for (const Leaf& leaf : leaves_) {
      for (const Range range : {leaf.own, leaf.other}) {
        for (Index at = range.start; at < range.stop; ++at)
          leaf_of_[order_[at]] = std::uint8_t(values_.size());
      }
      values_.push_back(value_of(leaf.sums + leaf.other_sums));
    }
  }

  const S& value_at(Index row) const { return values_[leaf_of_[row]]; }

 private:
  struct Range {
    Index start, stop;
    Index size() const { return stop - start; }
  };
  struct Leaf {
    Range own, other;  // Of order_: the rows that the tree is grown on, and the other half.
    S sums = S::Zero(), other_sums = S::Zero(), below = S::Zero();
    Index parent = -1, is_above = 0, depth = 0, input = 0, bin = 0;
    float gain = 0;
  };

  S value_of(const S& sums) const {
    S value = sums / (sums[0] + options_.penalty);
    value[0] = 0;
    return value;
  }

  S total(Range range) const {
    Eigen::Array<double, Size, 1> sums = decltype(sums)::Zero();
    for (Index at = range.start; at < range.stop; ++at)
      sums += rows_[order_[at]].template cast<double>();
    return sums.template cast<float>();
  }

  void fill(const Leaf& leaf, std::vector<S>& histogram) const {
    histogram.assign(binned_.all_bins(), S::Zero());
    S* __restrict bins = histogram.data();
    for (Index at = leaf.own.start; at < leaf.own.stop; ++at) {
      const Index row = order_[at];
      const S sums = rows_[row];
      const std::uint32_t* const stop = binned_.listed(row + 1);
      for (const std::uint32_t* place = binned_.listed(row); place < stop; ++place)
        bins[*place] += sums;
    }
  }

  void find_split(Index number) {
    Leaf& leaf = leaves_[number];
    const float least = options_.least_weight, penalty = options_.penalty, weight = leaf.sums[0];
    if (leaf.depth >= options_.depth || weight < 2 * least) return;
    const S mean = leaf.sums / weight;
    const auto cut = std::uint32_t(double(options_.share_of_inputs) * 0xffffffff);
    const std::uint64_t seed = mixed(seed_, 2 * leaf.parent + leaf.is_above);
    std::array<S, 256> below;
    alignas(64) float gains[256];
    for (Index j = 0; j < Index(binned_.inputs.size()); ++j) {
      const auto& input = binned_.inputs[j];
      const Index count = input.bins() - 1;
      if (count == 0 || std::uint32_t(mixed(seed, j)) > cut) continue;
      // From both ends towards the commonest bin, whose own sums are never formed.
      const S* bins = histograms_[number].data() + input.first;
      S sums = S::Zero();
      for (Index b = 0; b < input.commonest; ++b) below[b] = sums += bins[b];
      sums = leaf.sums;
      for (Index b = count; b > input.commonest; --b) below[b - 1] = sums -= bins[b];
      // As integers, floats that are not negative keep their order, and the search is vectorised.
      std::int32_t largest = 0;
      for (Index b = 0; b < count; ++b) {
        const float left = below[b][0], right = weight - left;
        float squares;
        if constexpr (Size == 2) {
          squares = (below[b][1] - left * mean[1]) * (below[b][1] - left * mean[1]);
        } else {
          squares = (below[b] - left * mean).square().sum();
        }
        const float gain =
            squares * (weight + 2 * penalty) / ((left + penalty) * (right + penalty));
        gains[b] = std::min(left, right) >= least ? gain : 0;
        largest = std::max(largest, Eigen::numext::bit_cast<std::int32_t>(gains[b]));
      }
      const float best = Eigen::numext::bit_cast<float>(largest);
      if (!(best > leaf.gain)) continue;
      // Empty bins tie. The middle one leaves the widest margin.
      Index first = std::find(gains, gains + count, best) - gains, last = first;
      while (last + 1 < count && std::abs(below[last + 1][0] - below[first][0]) < 1e-3f) ++last;
      leaf.gain = best, leaf.input = j, leaf.bin = (first + last) / 2, leaf.below = below[first];
    }
  }

  // Keeps the order of the rows, and returns those below the threshold and those above.
  std::pair<Range, Range> partition(Range range, const Leaf& leaf) {
    const std::uint8_t* bins = binned_.bins_of(leaf.input);
    std::uint32_t *below = order_.data() + range.start, *above = spare_.data();
    const Index bin = leaf.bin;
    for (Index at = range.start; at < range.stop; ++at) {
      const std::uint32_t row = order_[at];
      const bool is_above = bins[row] > bin;
      *below = *above = row;
      below += !is_above, above += is_above;
    }
    std::copy(spare_.data(), above, below);
    const Index middle = below - order_.data();
    return {{range.start, middle}, {middle, range.stop}};
  }

  float kept_gain(const Leaf& leaf) const { return (value_of(leaf.sums) * leaf.other_sums).sum(); }

  void split(Index number, Index place, MatrixView<double> splits, bool goes_on) {
    const Leaf whole = leaves_[number];
    const auto own = partition(whole.own, whole), other = partition(whole.other, whole);
    Leaf below{own.first, other.first, whole.below},
        above{own.second, other.second, whole.sums - whole.below};
    below.parent = above.parent = place, above.is_above = 1;
    below.depth = above.depth = whole.depth + 1;
    const bool fewer_below = below.own.size() < above.own.size();
    Leaf &small = fewer_below ? below : above, &large = fewer_below ? above : below;
    small.other_sums = total(small.other), large.other_sums = whole.other_sums - small.other_sums;
    splits.row(place) << double(whole.parent), double(whole.is_above), double(whole.input),
        binned_.inputs[whole.input].thresholds[whole.bin], below.sums[0] + below.other_sums[0],
        above.sums[0] + above.other_sums[0], whole.gain,
        kept_gain(below) + kept_gain(above) - kept_gain(whole);
    const Index added = Index(leaves_.size());
    leaves_[number] = large;
    leaves_.push_back(small);
    if (!goes_on || small.depth >= options_.depth) return;
    // The larger child's histogram is its parent's less the smaller child's.
    fill(small, histograms_[added]);
    const Index size = Size * binned_.all_bins();
    VectorView<float>(histograms_[number][0].data(), size) -=
        VectorView<float>(histograms_[added][0].data(), size);
    find_split(number);
    find_split(added);
  }

  const Binned& binned_;
  const std::vector<S>& rows_;
  const std::int64_t* groups_;
  Index n_grown_;
  Boosting options_;
  std::uint64_t seed_ = 0;
  std::vector<Leaf> leaves_;
  std::vector<S> values_;
  std::vector<std::vector<S>> histograms_;  // One for each leaf.
  std::vector<std::uint32_t> order_, spare_;
  std::vector<std::uint8_t> leaf_of_;
};

// The scores of every row under a link, from which each round's weights and residuals follow.
template <int Size>
class Scores {
 public:
  Scores(Reweighting options, MatrixView<float> targets, const float* weights, Index n_grown)
      : options_(options),
        targets_(targets.transpose()),
        scores_(options.scores.transpose()),
        weights_(weights),
        n_grown_(n_grown) {}

  // Adds step(row) to the scores, writes the sums of the rows that trees are grown on, and keeps
  // the scores if they are the best so far.
  template <typename Step>
  void advance(const Step& step, std::vector<Sums<Size>>& rows, Team& team) {
    const Index count = scores_.cols(), outputs = scores_.rows();
    std::vector<double> losses(ceil_div(count, kTaskRows));
    team.run(Index(losses.size()), 512.0 * double(scores_.size()), [&](Index task) {
      const Span span(task, kTaskRows, count);
      auto scores = scores_.middleCols(span.start, span.size);
      for (Index r = 0; r < span.size; ++r) {
        const Sums<Size> values = step(span.start + r);
        for (Index at = 0; at < outputs; ++at) scores(at, r) += values[at + 1];
      }
      const auto targets = targets_.middleCols(span.start, span.size);
      const Table means = expected(scores), left = targets - means;
      const Table curvatures = curvatures_of(means).max(left.abs() / options_.longest_step);
      const Index n_own = std::clamp<Index>(n_grown_ - span.start, 0, span.size);
      for (Index r = 0; r < n_own; ++r) {
        const float weight = weights_[span.start + r] / options_.dispersion;
        rows[span.start + r][0] = weight * curvatures.col(r).maxCoeff();
        for (Index at = 0; at < outputs; ++at) rows[span.start + r][at + 1] = weight * left(at, r);
      }
      losses[task] = loss(targets.rightCols(span.size - n_own), means.rightCols(span.size - n_own));
    });
    const double total = std::accumulate(losses.begin(), losses.end(), 0.0);
    if (total <= least_) least_ = total, options_.scores = scores_.matrix().transpose();
  }

 private:
  static constexpr Index kTaskRows = 2048;
  static constexpr float kLargestScore = 30, kTiny = 1e-12f;
  using Table = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Table expected(const Table& scores) const {
    const Table odds = scores.min(kLargestScore).max(-kLargestScore).exp();
    if (options_.link == Link::kExponential) return odds;
    if (options_.link == Link::kSigmoid) return odds / (1 + odds);
    return odds.rowwise() / odds.colwise().sum();
  }
  Table curvatures_of(const Table& means) const {
    if (options_.link == Link::kExponential) return means;
    const float count = float(means.rows());
    return means * (1 - means) * (options_.link == Link::kSoftmax ? count / (count - 1) : 1);
  }
  // Half the deviance, but for a constant.
  double loss(const Table& targets, const Table& means) const {
    const double total = -(targets * (means + kTiny).log()).sum();
    if (options_.link == Link::kSoftmax) return total;
    if (options_.link == Link::kExponential) return total + means.sum();
    return total - ((1 - targets) * (1 - means + kTiny).log()).sum();
  }

  Reweighting options_;
  Table targets_, scores_;  // outputs x rows
  const float* weights_;
  Index n_grown_;
  double least_ = INFINITY;
};

template <int Size>
void boost(const Binned& binned, const float* weights, const std::int64_t* groups, Index n_grown,
           Boosting options, Reweighting reweighting, MatrixView<float> residuals,
           MatrixView<double> splits, Team& team) {
  const Index outputs = residuals.cols();
  std::vector<Sums<Size>> rows(binned.rows(), Sums<Size>::Zero());
  std::optional<Scores<Size>> scores;
  if (reweighting.link == Link::kIdentity) {
    for (Index row = 0; row < n_grown; ++row) {
      rows[row][0] = weights[row];
      rows[row].segment(1, outputs) = weights[row] * residuals.row(row).transpose().array();
    }
  } else {
    scores.emplace(reweighting, residuals, weights, n_grown);
    scores->advance([](Index) -> Sums<Size> { return Sums<Size>::Zero(); }, rows, team);
  }
  std::array growers{Grower<Size>(binned, rows, groups, n_grown, options),
                     Grower<Size>(binned, rows, groups, n_grown, options)};
  splits.setZero();
  splits.col(kInput).setConstant(-1);
  const double work = 256.0 * double(binned.listed(binned.rows()) - binned.listed(0) +
                                     options.splits * binned.all_bins());
  for (Index round = 0; round < options.rounds; ++round) {
    team.run(2, work, [&](Index half) {
      growers[half].grow(mixed(options.seed, round), half, (2 * round + half) * options.splits,
                         splits);
    });
    const auto step = [&](Index row) -> Sums<Size> {
      return options.rate / 2 * (growers[0].value_at(row) + growers[1].value_at(row));
    };
    if (scores) {
      scores->advance(step, rows, team);
    } else {
      for (Index row = 0; row < n_grown; ++row) rows[row] -= weights[row] * step(row);
      for (Index row = n_grown; row < binned.rows(); ++row) {
        const Sums<Size> values = step(row);
        for (Index at = 0; at < outputs; ++at) residuals(row, at) -= values[at + 1];
      }
    }
    if (round + 1 < kJudgedRounds) continue;
    const Index count = 2 * kJudgedRounds * options.splits;
    const auto latest = splits.middleRows(2 * (round + 1) * options.splits - count, count);
    if (latest.col(kKeptGain).sum() <= options.least_kept * latest.col(kGain).sum()) break;
  }
}

}  // namespace

void boost_trees(const Binned& binned, const float* weights, const std::int64_t* groups,
                 Index n_grown, Boosting options, Reweighting reweighting,
                 MatrixView<float> residuals, MatrixView<double> splits, Team& team) {
  const Index outputs = residuals.cols();
  const auto kernel = outputs < 2   ? boost<2>
                      : outputs < 4 ? boost<4>
                      : outputs < 8 ? boost<8>
                                    : boost<16>;
  kernel(binned, weights, groups, n_grown, options, reweighting, residuals, splits, team);
}

}  // namespace elm
