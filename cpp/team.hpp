// The only code that touches OpenMP.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

#include "views.hpp"

namespace elm {

// The threads of one kernel call. A kernel cuts its work so that no sum depends on size().
class Team {
 public:
  // check_interrupt runs on the calling thread about ten times a second, and throws to stop.
  Team(int threads, std::function<void()> check_interrupt);

  int size() const { return threads_; }

  // Calls task(0) .. task(count - 1). Tasks start in order and a started task is never
  // cancelled, so one may wait for an earlier one. Little `work` (the total, in multiply-adds)
  // runs on fewer threads. Subnormal numbers count as zero inside a task: they are slow.
  template <typename Task>
  void run(Index count, double work, const Task& task) {
    run_tasks(count, work, std::cref(task));
  }

 private:
  void run_tasks(Index count, double work, const std::function<void(Index)>& task);
  void poll();

  int threads_;
  std::function<void()> check_interrupt_;
  std::chrono::steady_clock::time_point last_poll_;
};

// Step counters through which a task follows an earlier one.
class Progress {
 public:
  explicit Progress(Index tasks) : counters_(new Counter[tasks]) {}
  void advance(Index task, Index steps) {
    counters_[task].steps.store(steps, std::memory_order_release);
  }
  void wait_for(Index task, Index steps) const;

 private:
  struct alignas(64) Counter {
    std::atomic<Index> steps{0};
  };
  std::unique_ptr<Counter[]> counters_;
};

bool has_openmp();

// OpenMP's own limit, which follows OMP_NUM_THREADS and threadpoolctl.
int openmp_thread_limit();

}  // namespace elm
