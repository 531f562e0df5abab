// Checked views of NumPy arrays. Nothing here copies or converts: a mismatch is an error.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "linalg/product.hpp"
#include "linalg/triangle.hpp"

namespace elm::bindings {

namespace py = pybind11;
using namespace pybind11::literals;
using Array = py::array;
using OptionalArray = std::optional<py::array>;

void bind_factors(py::module_& module);
void bind_images(py::module_& module);
void bind_inputs(py::module_& module);
void bind_layers(py::module_& module);
void bind_local(py::module_& module);
void bind_series(py::module_& module);
void bind_solvers(py::module_& module);
void bind_sparse(py::module_& module);
void bind_tables(py::module_& module);

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <typename Scalar>
bool holds(const Array& array) {
  const py::dtype type = array.dtype();
  return type.normalized_num() == py::dtype::num_of<Scalar>() && type.byteorder() != '>';
}

template <typename Scalar>
void require_layout(const Array& array, int dimensions) {
  require(holds<Scalar>(array), "an array has the wrong dtype");
  require(array.ndim() == dimensions, "an array has the wrong number of dimensions");
  require(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_, "an array is not aligned");
}

template <typename Scalar>
StridedView<Scalar> input_matrix(const Array& array) {
  require_layout<Scalar>(array, 2);
  constexpr Index size = sizeof(Scalar);
  return {static_cast<const Scalar*>(array.data()), array.shape(0), array.shape(1),
          AnyStride(array.strides(0) / size, array.strides(1) / size)};
}

template <typename Scalar>
MatrixView<Scalar> output_matrix(Array& array, Index rows, Index columns) {
  const StridedView<Scalar> view = input_matrix<Scalar>(array);
  require(view.rows() == rows && view.cols() == columns, "an output has the wrong shape");
  require(view.colStride() == 1 || columns <= 1 || rows == 0, "an output is not row-major");
  return {static_cast<Scalar*>(array.mutable_data()), rows, columns,
          Eigen::OuterStride<>(view.rowStride())};
}

template <typename Scalar>
const Scalar* input_vector(const Array& array, Index size) {
  require_layout<Scalar>(array, 1);
  require(array.shape(0) == size, "a vector has the wrong length");
  require(array.flags() & Array::c_style, "a vector is not contiguous");
  return static_cast<const Scalar*>(array.data());
}

template <typename Scalar>
const Scalar* optional_vector(const OptionalArray& array, Index size) {
  return array ? input_vector<Scalar>(*array, size) : nullptr;
}

template <typename Scalar>
VectorView<Scalar> output_vector(Array& array, Index size) {
  input_vector<Scalar>(array, size);
  return {static_cast<Scalar*>(array.mutable_data()), size};
}

template <typename Scalar>
Panels<Scalar> input_panels(const Array& array, Index depth, Index width) {
  return {input_vector<Scalar>(array, Panels<Scalar>::storage(depth, width)), depth, width};
}

// The first blocks of an array hold a triangle of this size. Scalar is const for an input.
template <typename Scalar>
Triangle<Scalar> triangle_of(const Array& blocks, Index size) {
  require(size > 0 && size < Index(1) << 30 && blocks.size() >= Triangle<Scalar>::storage(size),
          "the blocks do not hold the triangle");
  require(std::is_const_v<Scalar> || blocks.writeable(), "an output is read-only");
  return {const_cast<Scalar*>(input_vector<std::remove_const_t<Scalar>>(blocks, blocks.size())),
          size};
}

// Calls function(float{}) or function(double{}), whichever the array holds.
template <typename Function>
auto with_precision_of(const Array& array, const Function& function) {
  return holds<float>(array) ? function(float{}) : function(double{});
}

// Calls work(team) with the GIL released. Ctrl-C stops it between two tasks.
void run_without_gil(int threads, const std::function<void(Team&)>& work);

template <typename Kernel>
auto run(int threads, const Kernel& kernel) {
  if constexpr (std::is_void_v<std::invoke_result_t<Kernel, Team&>>) {
    run_without_gil(threads, std::cref(kernel));
  } else {
    bool result = false;
    run_without_gil(threads, [&](Team& team) { result = kernel(team); });
    return result;
  }
}

}  // namespace elm::bindings
