// Vectorised activation functions.
#pragma once

#include <string_view>

#include "runtime/views.hpp"

namespace elm {

// The radial ones take a squared distance z, clamped at zero: exp(-z), exp(-sqrt(z)), and
// (1 + r) exp(-r) with r = sqrt(3 z).
enum class Activation {
  kIdentity,
  kSigmoid,
  kTanh,
  kRelu,
  kSin,
  kHardlim,
  kTribas,
  kGaussian,
  kSoftplus,
  kRadialGaussian,
  kRadialLaplacian,
  kRadialMatern
};

// An activation costs about this many multiply-adds.
constexpr double kActivationWork = 20;

constexpr bool is_radial(Activation activation) {
  return activation >= Activation::kRadialGaussian;
}

// Throws std::invalid_argument for an unknown name.
Activation activation_named(std::string_view name);

// Replaces each entry z of block by g(z + bias[column] + row_terms[row]), on one thread.
// row_terms may be null.
template <typename Scalar>
void activate(Activation activation, const Scalar* bias, const Scalar* row_terms,
              MatrixView<Scalar> block);

}  // namespace elm
