#include <exception>
#include <thread>

#include "bindings/arrays.hpp"

namespace elm::bindings {
namespace {

// Once the interpreter is shutting down, asking for the GIL ends a daemon thread by unwinding its
// stack, and the process would abort. Such a thread sleeps here until the process exits.
void take_gil(PyThreadState* state) {
  struct SleepIfUnwinding {
    ~SleepIfUnwinding() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
    bool unwinding = true;
  } guard;
  PyEval_RestoreThread(state);
  guard.unwinding = false;
}

}  // namespace

void run_without_gil(int threads, const std::function<void(Team&)>& work) {
  PyThreadState* const state = PyEval_SaveThread();
  std::exception_ptr failure;
  try {
    Team team(threads, [state] {
      take_gil(state);
      std::exception_ptr raised;
      if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(py::error_already_set());
      PyEval_SaveThread();
      if (raised) std::rethrow_exception(raised);
    });
    work(team);
  } catch (...) {
    failure = std::current_exception();
  }
  take_gil(state);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace elm::bindings
