// Layers of neurons.
#pragma once

#include "activation.hpp"
#include "product.hpp"

namespace elm {

// out = g(inputs * weights + bias). Each piece is activated while it is still in cache.
// A readout is the case of float64 weights and the identity.
template <typename Input, typename Scalar>
void dense_layer(StridedView<Input> inputs, Panels<Scalar> weights, const Scalar* bias,
                 Activation activation, MatrixView<Scalar> out, Team& team);

}  // namespace elm
