#include "team.hpp"

#include <exception>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif
#if defined(__SSE2__) || defined(_M_X64)
#include <xmmintrin.h>
#define ELM_HAS_MXCSR
#endif

namespace elm {
namespace {

// Below this many multiply-adds, waking a thread costs more than it saves.
constexpr double kWorkPerThread = 4e5;
constexpr auto kPollInterval = std::chrono::milliseconds(100);

class FlushSubnormals {
#ifdef ELM_HAS_MXCSR
 public:
  FlushSubnormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | kFlushAndReadAsZero); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushAndReadAsZero = 0x8040;
  unsigned saved_;
#endif
};

void run_flushed(const std::function<void(Index)>& task, Index index) {
  [[maybe_unused]] const FlushSubnormals flush;
  task(index);
}

}  // namespace

Team::Team(int threads, std::function<void()> check_interrupt)
    : threads_(has_openmp() ? std::max(threads, 1) : 1),
      check_interrupt_(std::move(check_interrupt)) {}

void Team::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (last_poll_ == decltype(last_poll_){}) last_poll_ = now;
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  check_interrupt_();
}

void Team::run_tasks(Index count, double work, const std::function<void(Index)>& task) {
  const int threads = int(std::min({double(threads_), double(count), work / kWorkPerThread}));
  if (threads <= 1) {
    for (Index index = 0; index < count; ++index) {
      if (work > kWorkPerThread) poll();
      run_flushed(task, index);
    }
    return;
  }
#ifdef _OPENMP
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  // Always the whole team: libgomp ends and restarts threads whenever the team's size changes.
#pragma omp parallel num_threads(threads_)
  try {
    const int member = omp_get_thread_num();
    while (member < threads && !failed) {
      if (member == 0) poll();
      const Index index = next++;
      if (index >= count) break;
      run_flushed(task, index);
    }
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
#endif
}

void Progress::wait_for(Index task, Index steps) const {
  while (counters_[task].steps.load(std::memory_order_acquire) < steps) std::this_thread::yield();
}

#ifdef _OPENMP
bool has_openmp() { return true; }
int openmp_thread_limit() { return omp_get_max_threads(); }
#else
bool has_openmp() { return false; }
int openmp_thread_limit() { return 1; }
#endif

}  // namespace elm
