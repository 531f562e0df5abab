// The threads that help a calling thread. The only code that touches OpenMP.
//
// They live in one OpenMP region that stays open while there is work, and wait in their own way.
// OpenMP's barriers spin, and wait for every thread, so two processes on the same cores would hold
// each other up.
#pragma once

#include <functional>

namespace elm {

// Calls work() on this thread, and on as many as `helpers` others as arrive before it returns.
// Then waits for those. work must not throw.
void run_with_helpers(int helpers, const std::function<void()>& work);

bool has_openmp();

// OpenMP's own limit, which follows OMP_NUM_THREADS and threadpoolctl.
int openmp_thread_limit();

}  // namespace elm
