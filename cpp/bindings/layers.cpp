#include "../layer.hpp"
#include "../svd.hpp"
#include "arrays.hpp"

namespace elm::bindings {
namespace {

// A slice of a larger array that starts on a cache line, so no packet load straddles two.
template <typename Scalar>
py::array_t<Scalar> aligned_vector(Index size) {
  constexpr Index line = 64;
  py::array_t<Scalar> owner(size + line / Index(sizeof(Scalar)));
  const Index misalignment = Index(reinterpret_cast<std::uintptr_t>(owner.data()) % line);
  const Index skip = (line - misalignment) / Index(sizeof(Scalar));
  return py::array_t<Scalar>(size, owner.data() + skip, owner);
}

template <typename Scalar>
Panels<Scalar> input_panels(const Array& array, Index depth, Index width) {
  return {input_vector<Scalar>(array, Panels<Scalar>::storage(depth, width)), depth, width};
}

template <typename Input, typename Scalar>
void call_dense_layer(const Array& inputs, const Array& panels, const Array& bias,
                      Activation activation, Array& result, int threads) {
  const auto rows = input_matrix<Input>(inputs);
  const auto weights = input_panels<Scalar>(panels, rows.cols(), bias.size());
  const Scalar* biases = input_vector<Scalar>(bias, weights.width);
  const auto out = output_matrix<Scalar>(result, rows.rows(), weights.width);
  run(threads, [&](Team& team) { dense_layer(rows, weights, biases, activation, out, team); });
}

}  // namespace

void bind_layers(py::module_& module) {
  module.def("pack_panels", [](const Array& array, int threads) {
    return with_precision_of(array, [&](auto scalar) -> Array {
      using Scalar = decltype(scalar);
      const auto matrix = input_matrix<Scalar>(array);
      auto panels = aligned_vector<Scalar>(Panels<Scalar>::storage(matrix.rows(), matrix.cols()));
      Scalar* storage = panels.mutable_data();
      run(threads, [&](Team& team) { pack_panels(matrix, storage, team); });
      return panels;
    });
  });

  module.def("dense_layer", [](const Array& inputs, const Array& panels, const Array& bias,
                               std::string_view activation, Array result, int threads) {
    const auto call = !holds<float>(inputs)  ? call_dense_layer<double, double>
                      : holds<float>(panels) ? call_dense_layer<float, float>
                                             : call_dense_layer<float, double>;
    call(inputs, panels, bias, activation_named(activation), result, threads);
  });

  module.def("orthogonalise_rows", [](Array array, int threads) {
    const auto shape = input_matrix<double>(array);
    require(shape.cols() > 0, "the vectors are empty");
    const auto vectors = output_matrix<double>(array, shape.rows(), shape.cols());
    run(threads, [&](Team& team) { orthogonalise_rows(vectors, team); });
  });
}

}  // namespace elm::bindings
