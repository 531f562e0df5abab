// Vectorised activation functions.
#pragma once

#include <string_view>

#include "views.hpp"

namespace elm {

// The last two take a squared distance: exp(-z) and exp(-sqrt(z)), with z clamped at zero.
enum class Activation {
  kIdentity,
  kSigmoid,
  kTanh,
  kRelu,
  kSin,
  kHardlim,
  kGaussian,
  kSoftplus,
  kRadialGaussian,
  kRadialLaplacian
};

constexpr bool is_radial(Activation activation) {
  return activation == Activation::kRadialGaussian || activation == Activation::kRadialLaplacian;
}

// Throws std::invalid_argument for an unknown name.
Activation activation_named(std::string_view name);

// Replaces each entry z of block by g(z + bias[column] + row_terms[row]), on one thread.
// row_terms may be null.
template <typename Scalar>
void activate(Activation activation, const Scalar* bias, const Scalar* row_terms,
              MatrixView<Scalar> block);

}  // namespace elm
