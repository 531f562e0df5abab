#include "data/row_hash.hpp"

namespace elm {
namespace {

// The finishing steps of SplitMix64.
std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

void hash_rows(const RawRows& rows, std::uint64_t* out, Team& team) {
  for_each_row(rows, team, [&](Index row, const double* values) {
    std::uint64_t sum = 0;
    for (Index column = 0; column < rows.columns; ++column) {
      // Adding zero turns -0 into 0.
      const auto bits = Eigen::numext::bit_cast<std::uint64_t>(values[column] + 0.0);
      sum += mix_bits(bits + 0x9e3779b97f4a7c15 * std::uint64_t(column + 1));
    }
    out[row] = sum;
  });
}

}  // namespace elm
