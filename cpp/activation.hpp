// Vectorised activation functions.
#pragma once

#include <string_view>

#include "views.hpp"

namespace elm {

enum class Activation { kIdentity, kSigmoid, kTanh, kRelu, kSin, kHardlim, kGaussian, kSoftplus };

// Throws std::invalid_argument for an unknown name.
Activation activation_named(std::string_view name);

// Replaces each entry z of block by g(z + bias[column]), on one thread.
template <typename Scalar>
void activate(Activation activation, const Scalar* bias, MatrixView<Scalar> block);

}  // namespace elm
