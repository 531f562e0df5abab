#include "local/partition.hpp"

#include <numeric>
#include <utility>
#include <vector>

#include "runtime/random.hpp"

namespace elm {
namespace {

constexpr Index kDirectionPoints = 128, kPowerSteps = 2, kTaskPoints = 4096;

struct Node {
  Index low, high;    // Its cells.
  Index start, stop;  // Its points, in the order that the growth keeps.
};

Vector<float> leading_direction(const RowMatrix<float>& points, std::uint64_t seed) {
  const RowMatrix<float> centred = points.rowwise() - points.colwise().mean();
  Vector<float> direction(points.cols());
  for (Index at = 0; at < direction.size(); ++at) direction[at] = uniform(seed, at) - 0.5f;
  for (Index step = 0; step < kPowerSteps; ++step) {
    const Vector<float> next = centred.transpose() * (centred * direction);
    if (std::isnormal(next.norm())) direction = next.normalized();
  }
  return direction;
}

// Writes the node's plane, and moves its points that lie below the plane to the front.
Index halve(StridedView<float> points, Node node, std::uint64_t seed, std::vector<Index>& order,
            MatrixView<float> planes) {
  const Index middle = (node.low + node.high) / 2, count = node.stop - node.start;
  if (count == 0) return node.start;
  RowMatrix<float> some(std::min(count, kDirectionPoints), points.cols());
  for (Index at = 0; at < some.rows(); ++at)
    some.row(at) = points.row(order[node.start + at * count / some.rows()]);
  const Vector<float> direction = leading_direction(some, mixed(seed, middle));
  std::vector<std::pair<float, Index>> heights(count);
  for (Index at = 0; at < count; ++at) {
    const Index row = order[node.start + at];
    heights[at] = {(points.row(row).transpose().array() * direction.array()).sum(), row};
  }
  const Index rank = count * (middle - node.low) / (node.high - node.low);
  std::nth_element(heights.begin(), heights.begin() + rank, heights.end());
  // The plane passes between distinct heights, so that rounding cannot move a point across it.
  const float height = heights[rank].first, margin = 1e-4f * (1 + std::abs(height));
  float below = -INFINITY, beyond = INFINITY;
  for (const auto& [other, row] : heights) {
    if (other < height - margin) below = std::max(below, other);
    if (other > height + margin) beyond = std::min(beyond, other);
  }
  const float neighbour = below > -INFINITY ? below : beyond < INFINITY ? beyond : height + 1;
  const float threshold = (height + neighbour) / 2;
  planes.row(middle) << direction.transpose(), threshold;
  Index front = node.start, back = node.stop;
  for (const auto& [other, row] : heights) order[other > threshold ? --back : front++] = row;
  return front;
}

}  // namespace

void grow_partition(StridedView<float> points, std::uint64_t seed, MatrixView<float> planes,
                    Team& team) {
  planes.setZero();
  std::vector<Index> order(points.rows());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Node> level{{0, planes.rows(), 0, points.rows()}};
  while (planes.rows() > 1 && !level.empty()) {
    std::vector<Index> cuts(level.size());
    team.run(Index(level.size()), 256.0 * double(points.size()),
             [&](Index at) { cuts[at] = halve(points, level[at], seed, order, planes); });
    std::vector<Node> next;
    for (std::size_t at = 0; at < level.size(); ++at) {
      const auto [low, high, start, stop] = level[at];
      const Index middle = (low + high) / 2;
      if (middle - low > 1) next.push_back({low, middle, start, cuts[at]});
      if (high - middle > 1) next.push_back({middle, high, cuts[at], stop});
    }
    level = next;
  }
}

void sort_into_cells(StridedView<float> points, StridedView<float> planes, std::int64_t* order,
                     std::int64_t* starts, Team& team) {
  const Index count = points.rows(), n_cells = planes.rows();
  const Index step = std::max(kTaskPoints, ceil_div(count, 256)), tasks = ceil_div(count, step);
  std::vector<std::int32_t> cells(count);
  RowMatrix<Index> places = RowMatrix<Index>::Zero(tasks, n_cells);
  team.run(tasks, 1024.0 * double(count), [&](Index task) {
    const Span rows(task, step, count);
    find_cells(strided(points.middleRows(rows.start, rows.size)), planes, &cells[rows.start]);
    for (Index row = rows.start; row < rows.stop(); ++row) ++places(task, cells[row]);
  });
  for (Index cell = 0, next = 0; cell <= n_cells; ++cell) {
    starts[cell] = next;
    for (Index task = 0; cell < n_cells && task < tasks; ++task)
      next += std::exchange(places(task, cell), next);
  }
  team.run(tasks, 64.0 * double(count), [&](Index task) {
    const Span rows(task, step, count);
    for (Index row = rows.start; row < rows.stop(); ++row) order[places(task, cells[row])++] = row;
  });
}

}  // namespace elm
