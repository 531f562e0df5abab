// One extension module is built for each CPU level; ELM_LEVEL names it.
#include <string>

#include "arrays.hpp"

PYBIND11_MODULE(ELM_LEVEL, module) {
  module.attr("compiler") = ELM_COMPILER;
  module.attr("eigen_version") = std::to_string(EIGEN_MAJOR_VERSION) + "." +
                                 std::to_string(EIGEN_MINOR_VERSION) + "." +
                                 std::to_string(EIGEN_PATCH_VERSION);
  module.attr("instruction_sets") = Eigen::SimdInstructionSetsInUse();
  module.attr("has_openmp") = elm::has_openmp();
  module.def("openmp_thread_limit", elm::openmp_thread_limit);
  elm::bindings::bind_images(module);
  elm::bindings::bind_inputs(module);
  elm::bindings::bind_layers(module);
  elm::bindings::bind_solvers(module);
}
