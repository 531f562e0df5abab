// Layers of neurons.
#pragma once

#include <cstdint>

#include "linalg/product.hpp"
#include "neurons/activation.hpp"

namespace elm {

// Compressed sparse rows. Row r has the entries starts[r] .. starts[r + 1] - 1.
struct SparseRows {
  const std::int64_t* starts;
  const std::int64_t* columns;
  const double* values;
};

// out = g(inputs * weights + bias). Each piece is activated while it is still in cache.
// A radial g also gets each row's squared length added, so weights of -2c and a bias of |c|^2
// give it the squared distance to c. A readout is the case of float64 weights and the identity.
template <typename Input, typename Scalar>
void dense_layer(StridedView<Input> inputs, Panels<Scalar> weights, const Scalar* bias,
                 Activation activation, MatrixView<Scalar> out, Team& team);

// The same for sparse inputs, with no column twice in a row.
template <typename Scalar>
void sparse_layer(SparseRows inputs, Panels<Scalar> weights, const Scalar* bias,
                  Activation activation, MatrixView<Scalar> out, Team& team);

}  // namespace elm
