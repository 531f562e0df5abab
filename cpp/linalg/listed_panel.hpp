// A panel of H that is mostly zeros, as that of boxes is, and its products with other panels.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "linalg/streamed_tile.hpp"

namespace elm {

// The words of each column that are not zero.
template <typename Word>
class ListedPanel {
 public:
  static constexpr Index kWidth = kPanelWidth<Word>;

  // Lists a panel of depth x kWidth words, unless so many are present that tiles are quicker.
  bool list(const Word* panel, Index depth) {
    Index count = 0;
    for (Index at = 0; at < depth * kWidth; ++at) count += bits_of(panel[at]) != 0;
    if (count * kCostOfAListedWord > depth * kWidth) return false;
    entries_.resize(count + 1);
    Entry* next = entries_.data();
    for (Index column = 0; column < kWidth; ++column) {
      for (Index at = 0; at < depth * kWidth; at += kWidth) {
        *next = {panel[at + column], std::int32_t(at)};
        next += bits_of(panel[at + column]) != 0;
      }
      stops_[column] = next - entries_.data();
    }
    return true;
  }

  bool is_listed() const { return !entries_.empty(); }

  // Writes kWidth x kWidth sums. Each row holds the products of one listed column with `panel`.
  template <typename Products>
  EIGEN_DONT_INLINE void multiply(const Word* panel, void* sums) const {
    using namespace Eigen::internal;
    using P = Packet<Word>;
    const Entry* entry = entries_.data();
    for (Index column = 0; column < kWidth; ++column) {
      P packets[kTilePackets];
      unrolled<kTilePackets>([&](auto p) ELM_INLINE { packets[p] = pset1<P>(Word(0)); });
      for (const Entry* stop = entries_.data() + stops_[column]; entry < stop; ++entry) {
        const P factor = pset1<P>(entry->word);
        const Word* row = panel + entry->place;
        unrolled<kTilePackets>([&](auto p) ELM_INLINE {
          packets[p] = Products::added(packets[p], factor, ploadu<P>(row + p * kLanes<Word>));
        });
      }
      unrolled<kTilePackets>([&](auto p) ELM_INLINE {
        pstoreu(static_cast<Word*>(sums) + column * kWidth + p * kLanes<Word>, packets[p]);
      });
    }
  }

 private:
  // In words of a tile, which reuses its operands from registers.
  static constexpr Index kCostOfAListedWord = 4;

  struct Entry {
    Word word;
    std::int32_t place;  // Of its row in a panel.
  };

  // A pair of integers may look like any float, and so it is tested by its bits.
  static auto bits_of(Word word) {
    using Bits = std::conditional_t<sizeof(Word) == 4, std::uint32_t, std::uint64_t>;
    return Eigen::numext::bit_cast<Bits>(word);
  }

  std::vector<Entry> entries_;
  std::array<Index, kWidth> stops_{};
};

}  // namespace elm
