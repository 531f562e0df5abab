// Random numbers that depend on a seed and a position alone, so that tasks need no shared state.
#pragma once

#include <cstdint>

namespace elm {

// SplitMix64's finaliser (Steele, Lea and Flood, 2014).
inline std::uint64_t mixed(std::uint64_t seed, std::uint64_t number) {
  std::uint64_t z = seed + (number + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// Between 0 and 1, and never either.
inline float uniform(std::uint64_t seed, std::uint64_t number) {
  return (float(mixed(seed, number) >> 41) + 0.5f) * 0x1p-23f;
}

}  // namespace elm
