// Tasks, and the threads that share them.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/views.hpp"

namespace elm {

// Step counters through which a task follows earlier ones.
class Progress {
 public:
  explicit Progress(Index counters) : counters_(new Counter[counters]) {}
  void advance(Index counter, Index steps);
  // False if the work was abandoned, and the task should return.
  [[nodiscard]] bool wait_for(Index counter, Index steps) const;
  void abandon() { abandoned_ = true; }
  bool is_abandoned() const { return abandoned_; }

 private:
  struct alignas(64) Counter {
    std::atomic<Index> steps{0};
  };
  std::unique_ptr<Counter[]> counters_;
  std::atomic<bool> abandoned_{false};
};

// The threads of one kernel call. A kernel cuts its work so that no sum depends on size().
class Team {
 public:
  // check_interrupt runs on the calling thread about ten times a second, and throws to stop.
  Team(int threads, std::function<void()> check_interrupt);

  int size() const { return threads_; }

  // Calls task(0) .. task(count - 1). Tasks start in order and a started task is never
  // cancelled, so one may wait for an earlier one through `progress`. Little `work` (the total, in
  // multiply-adds) runs on fewer threads. Subnormal numbers count as zero in a task: they are slow.
  template <typename Task>
  void run(Index count, double work, const Task& task, Progress* progress = nullptr,
           const char* name = __builtin_FUNCTION()) {
    run_tasks(count, work, std::cref(task), progress, name);
  }

 private:
  void run_tasks(Index count, double work, const std::function<void(Index)>& task,
                 Progress* progress, const char* name);
  void poll();

  int threads_;
  std::function<void()> check_interrupt_;
  std::chrono::steady_clock::time_point last_poll_;
};

// What one call of Team::run did, for bench/scaling.py.
struct Phase {
  enum Kind { kStart, kWait, kAdvance, kEnd };
  struct Event {
    double kind, seconds, counter, steps;
  };
  const char* name;
  int threads;  // That it would have used.
  std::vector<Event> events;
};

// Until this is called with null, this thread runs every task itself and records it in phases.
void record_phases(std::vector<Phase>* phases);

}  // namespace elm
