// Tells which CPU levels can run here. It is compiled for any CPU, and loaded before the kernels.
#ifndef ELM_PROBE
#include <Python.h>
#endif

namespace {

long count_levels() {
#if defined(__x86_64__) && defined(__GNUC__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 1;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? 3 : 2;
#else
  return 1;
#endif
}

}  // namespace

#ifdef ELM_PROBE
// CMake runs this to learn the level of the machine that builds.
int main() { return int(count_levels()); }
#else
PyMODINIT_FUNC PyInit_cpu() {
  static PyModuleDef definition{
      PyModuleDef_HEAD_INIT, "cpu", nullptr, 0, nullptr, nullptr, nullptr, nullptr, nullptr};
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddIntConstant(module, "n_levels", count_levels()) < 0) Py_CLEAR(module);
  return module;
}
#endif
