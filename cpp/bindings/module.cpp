// One extension module is built for each CPU level; ELM_LEVEL names it.
#include <string>

#include "bindings/arrays.hpp"
#include "runtime/pool.hpp"

namespace elm::bindings {
namespace {

// Calls job() with every task on this thread. Returns each phase's name, threads and events.
py::list phases_of(const py::function& job) {
  std::vector<Phase> phases;
  record_phases(&phases);
  try {
    job();
  } catch (...) {
    record_phases(nullptr);
    throw;
  }
  record_phases(nullptr);
  py::list result;
  for (const Phase& phase : phases) {
    const auto* first = reinterpret_cast<const double*>(phase.events.data());
    result.append(
        py::make_tuple(phase.name, phase.threads,
                       py::array_t<double>({Index(phase.events.size()), Index(4)}, first)));
  }
  return result;
}

}  // namespace
}  // namespace elm::bindings

PYBIND11_MODULE(ELM_LEVEL, module) {
  module.attr("compiler") = ELM_COMPILER;
  module.attr("eigen_version") = std::to_string(EIGEN_MAJOR_VERSION) + "." +
                                 std::to_string(EIGEN_MINOR_VERSION) + "." +
                                 std::to_string(EIGEN_PATCH_VERSION);
  module.attr("instruction_sets") = Eigen::SimdInstructionSetsInUse();
  module.attr("has_openmp") = elm::has_openmp();
  module.def("openmp_thread_limit", elm::openmp_thread_limit);
  module.def("phases_of", elm::bindings::phases_of, pybind11::arg("job"));
  elm::bindings::bind_factors(module);
  elm::bindings::bind_images(module);
  elm::bindings::bind_inputs(module);
  elm::bindings::bind_layers(module);
  elm::bindings::bind_local(module);
  elm::bindings::bind_series(module);
  elm::bindings::bind_solvers(module);
  elm::bindings::bind_sparse(module);
  elm::bindings::bind_tables(module);
}
