// One extension module is built for each CPU level; ELM_LEVEL names it.
#include <string>
#include <vector>

#include "arrays.hpp"

namespace {

// Asked of the baseline module alone, before any other is loaded.
std::vector<std::string> supported_levels() {
  std::vector<std::string> levels{"baseline"};
#if ELM_EXTRA_LEVELS > 0
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return levels;
  levels.emplace_back("avx2");
  if (ELM_EXTRA_LEVELS > 1 && __builtin_cpu_supports("avx512f") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    levels.emplace_back("avx512");
  }
#endif
  return levels;
}

}  // namespace

PYBIND11_MODULE(ELM_LEVEL, module) {
  module.attr("compiler") = ELM_COMPILER;
  module.attr("eigen_version") = std::to_string(EIGEN_MAJOR_VERSION) + "." +
                                 std::to_string(EIGEN_MINOR_VERSION) + "." +
                                 std::to_string(EIGEN_PATCH_VERSION);
  module.attr("instruction_sets") = Eigen::SimdInstructionSetsInUse();
  module.attr("has_openmp") = elm::has_openmp();
  module.def("openmp_thread_limit", elm::openmp_thread_limit);
  module.def("supported_levels", supported_levels);
  elm::bindings::bind_images(module);
  elm::bindings::bind_inputs(module);
  elm::bindings::bind_layers(module);
  elm::bindings::bind_solvers(module);
}
