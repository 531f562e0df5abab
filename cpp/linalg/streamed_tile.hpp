// A register tile for operands that stream from the caches, in floats or in pairs of integers.
#pragma once

#include <utility>

#include "linalg/tile.hpp"

#if defined(__GNUC__)
#define ELM_INLINE __attribute__((always_inline))
#else
#define ELM_INLINE
#endif

namespace elm {

struct FloatProducts {
  template <typename P>
  static P added(P sum, P factor, P column) {
#if defined(EIGEN_VECTORIZE_FMA) && defined(__x86_64__) && defined(__GNUC__)
    // Left to itself, GCC moves the sums from register to register.
    if constexpr (sizeof(typename Eigen::internal::unpacket_traits<P>::type) == sizeof(float)) {
      asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(factor), "v"(column));
    } else {
      asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(factor), "v"(column));
    }
#else
    sum = Eigen::internal::pmadd(factor, column, sum);
#endif
    return sum;
  }
};

// Here a float's 32 bits hold two 16-bit integers in an operand, and one 32-bit integer in a sum.
// These are in assembly because GCC spills the sums to memory when they are intrinsics.
#if defined(__x86_64__) && defined(__GNUC__)
#define ELM_HAS_INTEGER_PRODUCTS
struct IntegerProducts {
  using P = Packet<float>;
  static constexpr const char* kInstruction = "pmaddwd";
  static P added(P sum, P factor, P column) {
    P products;
#if defined(EIGEN_VECTORIZE_AVX512)
    asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(products)
        : "v"(factor), "v"(column));
#elif defined(EIGEN_VECTORIZE_AVX2)
    asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(products)
        : "x"(factor), "xm"(column));
#else
    asm("movaps %2, %1\n pmaddwd %3, %1\n paddd %1, %0"
        : "+x"(sum), "=&x"(products)
        : "x"(factor), "x"(column));
#endif
    return sum;
  }
};
#ifdef EIGEN_VECTORIZE_AVX512
#define ELM_HAS_VNNI_PRODUCTS
// The same sums in half the instructions. The caller checks that the CPU has VNNI.
struct VnniProducts {
  using P = Packet<float>;
  static P added(P sum, P factor, P column) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(factor), "v"(column));
    return sum;
  }
};
#endif
#elif defined(__aarch64__) && defined(EIGEN_VECTORIZE_NEON)
#define ELM_HAS_INTEGER_PRODUCTS
// NEON multiplies the low and the high halves in turn. A tile splits each operand only once.
struct IntegerProducts {
  using P = Packet<float>;
  static constexpr const char* kInstruction = "smlal";
  static P added(P sum, P factor, P column) {
    const int32x4_t left = vreinterpretq_s32_f32(factor), right = vreinterpretq_s32_f32(column);
    const int32x4_t low = vmlal_s16(vreinterpretq_s32_f32(sum), vmovn_s32(left), vmovn_s32(right));
    return vreinterpretq_f32_s32(vmlal_s16(low, vshrn_n_s32(left, 16), vshrn_n_s32(right, 16)));
  }
};
#endif

// A tile's depth is a multiple of this. It fetches a cache line from each `ahead` as often.
constexpr Index kStreamStep = 4;

// Memory that a later tile will read. It need not be valid.
struct Ahead {
  const char *first, *second;
};

EIGEN_ALWAYS_INLINE void fetch(const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address, 0, 2);
#else
  Eigen::internal::prefetch(static_cast<const float*>(address));
#endif
}

// Calls function(0) .. function(Count - 1) with constants. An unrolled loop would not do: GCC
// unrolls nested loops too late to keep an array in registers.
template <typename Function, int... Indices>
EIGEN_ALWAYS_INLINE void call_each(const Function& function,
                                   std::integer_sequence<int, Indices...>) {
  (function(std::integral_constant<int, Indices>{}), ...);
}
template <int Count, typename Function>
EIGEN_ALWAYS_INLINE void unrolled(const Function& function) {
  call_each(function, std::make_integer_sequence<int, Count>{});
}

// Sums left[k * LeftStep + row] * right[k * RightStep + column] over k, for kTileRows rows and
// Packets packets of columns, and calls finish(row, packet number, sums) for each packet.
template <typename Products, int Packets, Index LeftStep, Index RightStep, typename Scalar,
          typename Finish>
EIGEN_ALWAYS_INLINE void streamed_tile(const Scalar* left, const Scalar* right, Index depth,
                                       Ahead ahead, const Finish& finish) {
  using namespace Eigen::internal;
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>;
  P sums[kTileRows * Packets];
  unrolled<kTileRows * Packets>([&](auto at) ELM_INLINE { sums[at] = pset1<P>(Scalar(0)); });
  for (Index k = 0; k < depth; k += kStreamStep) {
    fetch(ahead.first + k * (kCacheLine / kStreamStep));
    fetch(ahead.second + k * (kCacheLine / kStreamStep));
    unrolled<kStreamStep>([&](auto) ELM_INLINE {
      P columns[Packets];
      unrolled<Packets>([&](auto p) ELM_INLINE {
        columns[p] = ploadu<P>(right + p * lanes);
        if (sizeof(P) == kCacheLine) prefetch(right + kStepsAhead * RightStep + p * lanes);
      });
      unrolled<kTileRows>([&](auto row) ELM_INLINE {
        const P factor = pset1<P>(left[row]);
        unrolled<Packets>([&](auto p) ELM_INLINE {
          sums[row * Packets + p] = Products::added(sums[row * Packets + p], factor, columns[p]);
        });
      });
      left += LeftStep;
      right += RightStep;
    });
  }
  unrolled<kTileRows * Packets>([&](auto at)
                                    ELM_INLINE { finish(at / Packets, at % Packets, sums[at]); });
}

// Calls function(std::integral_constant<int, packets>), for 1 to kTilePackets packets.
template <int Most = kTilePackets, typename Function>
void with_packets(Index packets, const Function& function) {
  if constexpr (Most > 1) {
    if (packets < Most) return with_packets<Most - 1>(packets, function);
  }
  function(std::integral_constant<int, Most>{});
}

}  // namespace elm
