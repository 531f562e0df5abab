#include "runtime/team.hpp"

#include <cstdint>
#include <exception>
#include <thread>

#include "runtime/pool.hpp"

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
#elif defined(__aarch64__) && defined(__GNUC__)
 public:
  FlushSubnormals() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    set(saved_ | kFlushToZero);
  }
  ~FlushSubnormals() { set(saved_); }

 private:
  static void set(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
  static constexpr std::uint64_t kFlushToZero = 1 << 24;
  std::uint64_t saved_;
#endif
};

thread_local std::vector<Phase>* recorded = nullptr;

void record(Phase::Kind kind, Index counter = 0, Index steps = 0) {
  if (!recorded) return;
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  recorded->back().events.push_back({double(kind), now.count(), double(counter), double(steps)});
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

void Team::run_tasks(Index count, double work, const std::function<void(Index)>& task,
                     Progress* progress, const char* name) {
  const int threads = int(std::min({double(threads_), double(count), work / kWorkPerThread}));
  const auto caller = std::this_thread::get_id();
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto take_tasks = [&] {
    const bool polls = work > kWorkPerThread && std::this_thread::get_id() == caller;
    try {
      while (!failed) {
        if (polls) poll();
        const Index index = next++;
        if (index >= count) break;
        [[maybe_unused]] const FlushSubnormals flush;
        record(Phase::kStart);
        task(index);
        record(Phase::kEnd);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
      if (progress) progress->abandon();
    }
  };
  if (recorded) recorded->push_back({name, std::max(threads, 1), {}});
  threads > 1 && !recorded ? run_with_helpers(threads - 1, std::cref(take_tasks)) : take_tasks();
  if (failure) std::rethrow_exception(failure);
}

void Progress::advance(Index counter, Index steps) {
  record(Phase::kAdvance, counter, steps);
  counters_[counter].steps.store(steps, std::memory_order_release);
}

bool Progress::wait_for(Index counter, Index steps) const {
  record(Phase::kWait, counter, steps);
  while (!abandoned_ && counters_[counter].steps.load(std::memory_order_acquire) < steps) {
    std::this_thread::yield();
  }
  return !abandoned_;
}

void record_phases(std::vector<Phase>* phases) { recorded = phases; }

}  // namespace elm
