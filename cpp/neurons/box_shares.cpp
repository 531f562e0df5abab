#include "neurons/box_shares.hpp"

#include <array>
#include <bitset>
#include <vector>

namespace elm {
namespace {

constexpr Index kRowsATask = 256;
constexpr unsigned kPatterns = 1u << kMostBounds;
constexpr double kFactorials[kMostBounds + 1] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320};
using Shares = std::array<double, kMostBounds>;

// A row's pattern has a bit for each player of a box, which is set if that player's inputs fail.
template <typename Scalar>
class Box {
 public:
  Box(Boxes<Scalar> boxes, Index box, const std::int64_t* owners) : boxes_(boxes), box_(box) {
    for (; n_bounds_ < boxes.columns.cols() && boxes.columns(box, n_bounds_) >= 0; ++n_bounds_) {
      const Index owner = owners[boxes.columns(box, n_bounds_)];
      const Index place = std::find(players, players + n_players, owner) - players;
      if (place == n_players) players[n_players++] = owner;
      bits_[n_bounds_] = 1u << place;
    }
  }

  unsigned pattern(StridedView<Scalar> rows, Index row) const {
    unsigned failing = 0;
    for (Index k = 0; k < n_bounds_; ++k) {
      const Scalar x = rows(row, boxes_.columns(box_, k));
      const bool is_above = boxes_.lows(box_, k) < x, is_below = x <= boxes_.highs(box_, k);
      failing |= bits_[k] * !(is_above & is_below);
    }
    return failing;
  }

  Index players[kMostBounds], n_players = 0;

 private:
  Boxes<Scalar> boxes_;
  Index box_, n_bounds_ = 0;
  unsigned bits_[kMostBounds];
};

// Against one background row, the box is 1 only if a coalition has every player that fails there,
// and none that fails in the explained row. `chances` has the share of each background pattern.
Shares shares_of(unsigned own, const std::vector<double>& chances, Index n_players) {
  Shares shares{};
  const auto n_harming = std::bitset<kMostBounds>(own).count();
  for (unsigned other = 0; other < chances.size(); ++other) {
    if (chances[other] == 0 || (own & other)) continue;
    const auto n_needed = std::bitset<kMostBounds>(other).count();
    const double total = chances[other] * kFactorials[n_needed] * kFactorials[n_harming] /
                         kFactorials[n_needed + n_harming];
    for (Index at = 0; at < n_players; ++at) {
      if (other >> at & 1) shares[at] += total / double(n_needed);
      if (own >> at & 1) shares[at] -= total / double(n_harming);
    }
  }
  return shares;
}

}  // namespace

template <typename Scalar>
void add_box_shares(StridedView<Scalar> inputs, StridedView<Scalar> background, Boxes<Scalar> boxes,
                    const std::int64_t* owners, StridedView<double> coef, MatrixView<double> out,
                    Team& team) {
  const double work = 200.0 * double(inputs.rows()) * double(coef.size());
  team.run(ceil_div(inputs.rows(), kRowsATask), work, [&](Index task) {
    const Span rows(task, kRowsATask, inputs.rows());
    std::vector<Shares> known(kPatterns);
    std::vector<double> chances;
    for (Index j = 0; j < coef.rows(); ++j) {
      const Box<Scalar> box(boxes, j, owners);
      chances.assign(std::size_t(1) << box.n_players, 0);
      for (Index row = 0; row < background.rows(); ++row)
        chances[box.pattern(background, row)] += 1 / double(background.rows());
      std::bitset<kPatterns> is_known;
      for (Index row = rows.start; row < rows.stop(); ++row) {
        const unsigned own = box.pattern(inputs, row);
        if (!is_known[own]) known[own] = shares_of(own, chances, box.n_players), is_known.set(own);
        for (Index at = 0; at < box.n_players; ++at)
          for (Index k = 0; k < coef.cols(); ++k)
            out(row, box.players[at] * coef.cols() + k) += known[own][at] * coef(j, k);
      }
    }
  });
}

template void add_box_shares(StridedView<float>, StridedView<float>, Boxes<float>,
                             const std::int64_t*, StridedView<double>, MatrixView<double>, Team&);
template void add_box_shares(StridedView<double>, StridedView<double>, Boxes<double>,
                             const std::int64_t*, StridedView<double>, MatrixView<double>, Team&);

}  // namespace elm
