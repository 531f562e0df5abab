#include "runtime/pool.hpp"

#ifdef _OPENMP
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif

namespace elm {
namespace {

// Long enough to span the Python between two kernels, which a sleeping thread would be late for.
constexpr auto kPatience = std::chrono::microseconds(300);
// libgomp counts an open region's threads as busy, and slows other libraries' regions to make room
// for them. So a pool that is unused for this long ends.
constexpr auto kIdleLife = std::chrono::milliseconds(20);

// Lets threads wait for a condition on atomics: first by yielding, then asleep.
class Signal {
 public:
  template <typename Condition>
  void wait_until(const Condition& holds) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!holds()) {
      std::this_thread::yield();
      if (std::chrono::steady_clock::now() < deadline) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      changed_.wait(lock, holds);
      --sleepers_;
      return;
    }
  }
  void notify() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_{0};
};

class Pool {
 public:
  explicit Pool(int helpers) : helpers_(helpers), host_([this] { open_region(); }) {}
  ~Pool() {
    close();
    host_.join();
  }
  // False if the pool has ended. Otherwise it lasts until run() has returned.
  bool claim() {
    const std::lock_guard lock(life_);
    is_claimed_ = was_used_ = true;
    return !closing_;
  }
  int helpers() const { return helpers_; }
  bool is_from_before_a_fork() const { return process_ != getpid(); }

  void run(int helpers, const std::function<void()>& work) {
    work_ = &work;
    finished_ = 0;
    seats_ = helpers;
    offered_.notify();
    work();
    const int taken = helpers - seats_.exchange(0);
    done_.wait_until([&] { return finished_ == taken; });
    is_claimed_ = false;
  }

 private:
  // The first member stands idle for the caller, whose place it has if OpenMP binds threads.
  void open_region() {
#pragma omp parallel num_threads(helpers_ + 1)
    omp_get_thread_num() == 0 ? watch() : serve();
  }

  void watch() {
    std::unique_lock lock(life_);
    do {
      was_used_ = is_claimed_;
    } while (!closed_.wait_for(lock, kIdleLife, [&] { return closing_.load(); }) && was_used_);
    closing_ = true;
    offered_.notify();
  }

  void close() {
    const std::lock_guard lock(life_);
    closing_ = true;
    closed_.notify_all();
  }

  void serve() {
    while (!closing_) {
      offered_.wait_until([&] { return seats_ > 0 || closing_; });
      int seats = seats_;
      if (seats == 0 || !seats_.compare_exchange_strong(seats, seats - 1)) continue;
      (*work_)();
      ++finished_;
      done_.notify();
    }
  }

  const int helpers_;
  const int process_ = getpid();
  const std::function<void()>* work_ = nullptr;
  std::atomic<int> seats_{0}, finished_{0};
  std::atomic<bool> closing_{false}, is_claimed_{true};  // By the thread that makes it.
  bool was_used_ = false;
  std::mutex life_;
  std::condition_variable closed_;
  Signal offered_, done_;
  std::thread host_;
};

// A fork leaves the threads behind, so the child must not wait for them to end.
struct CloseUnlessForked {
  void operator()(Pool* pool) const {
    if (!pool->is_from_before_a_fork()) delete pool;
  }
};

// libgomp ends the process if it cannot start a thread. So this starts them first, and counts.
int threads_allowed(int wanted) {
  std::mutex gate;
  std::vector<std::thread> started;
  started.reserve(wanted);
  std::unique_lock lock(gate);
  try {
    while (int(started.size()) < wanted)
      started.emplace_back([&] { const std::lock_guard pass(gate); });
  } catch (const std::system_error&) {
  }
  lock.unlock();
  for (std::thread& thread : started) thread.join();
  return int(started.size());
}

// A pool also needs its host, and where threads are scarce it leaves half of them to others.
int affordable_helpers(int wanted) {
  thread_local int most = std::max(2 * omp_get_num_procs(), 8), proven = 0;
  wanted = std::min(wanted, most);
  if (wanted <= proven) return wanted;
  const int allowed = threads_allowed(wanted + 2);
  if (allowed < wanted + 2) wanted = most = std::max(allowed / 2 - 1, proven);
  return proven = wanted;
}

}  // namespace

void run_with_helpers(int helpers, const std::function<void()>& work) {
  thread_local std::unique_ptr<Pool, CloseUnlessForked> pool;
  // A signal handler that runs inside work() may call a kernel too.
  thread_local bool is_busy = false;
  if (is_busy || (helpers = affordable_helpers(helpers)) == 0) return work();
  if (!pool || pool->helpers() < helpers || pool->is_from_before_a_fork() || !pool->claim()) {
    pool.reset(new Pool(helpers));
  }
  is_busy = true;
  pool->run(helpers, work);
  is_busy = false;
}

bool has_openmp() { return true; }
int openmp_thread_limit() { return omp_get_max_threads(); }

}  // namespace elm
#else
namespace elm {

void run_with_helpers(int, const std::function<void()>& work) { work(); }
bool has_openmp() { return false; }
int openmp_thread_limit() { return 1; }

}  // namespace elm
#endif
