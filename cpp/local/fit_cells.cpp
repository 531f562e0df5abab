#include "local/fit_cells.hpp"

#include <Eigen/Cholesky>
#include <numeric>
#include <utility>
#include <vector>

#include "neurons/activation.hpp"
#include "runtime/random.hpp"

namespace elm {
namespace {

using Floats = RowMatrix<float>;
constexpr float kLargestCoordinate = 127;
constexpr Index kMostNeighbours = 384, kChunkRows = 256;
// Added to the diagonals of the kernel matrix, and of H'H as a share, to outweigh rounding.
constexpr float kJitter = 1e-3f, kFloor = 2e-6f;

Floats gathered(StridedView<float> from, const std::int64_t* rows, Index count) {
  Floats values(count, from.cols());
  for (Index at = 0; at < count; ++at) {
    if (at + 8 < count) Eigen::internal::prefetch(from.row(rows[at + 8]).data());
    std::copy_n(from.row(rows[at]).data(), from.cols(), &values(at, 0));
  }
  return values;
}

// left * right, where right has a multiple of kNeuronStep columns.
Floats product(const Floats& left, const Floats& right) {
  Floats out(left.rows(), right.cols());
  multiply_tiles<float>({left.data(), left.cols(), 1}, {right.data(), right.cols()}, left.cols(),
                        Update::kAssign, writable(out));
  return out;
}

// The rows that the centres start from, drawn without replacement while they last.
std::vector<Index> draw_starts(const std::vector<std::int64_t>& rows, const float* weights,
                               StridedView<float> residuals, Index count, std::uint64_t seed) {
  const Index size = Index(rows.size());
  Eigen::ArrayXf odds(size), draws(size);
  for (Index at = 0; at < size; ++at) {
    odds[at] = weights[rows[at]] * residuals.row(rows[at]).array().square().sum();
    draws[at] = uniform(seed, at);
  }
  const Eigen::ArrayXf keys = -draws.log() / (odds + 0.25f * odds.mean() + 1e-30f);
  std::vector<Index> starts(size);
  std::iota(starts.begin(), starts.end(), 0);
  std::nth_element(starts.begin(), starts.begin() + std::min(count, size - 1), starts.end(),
                   [&](Index a, Index b) { return std::pair(keys[a], a) < std::pair(keys[b], b); });
  starts.resize(count);
  for (Index at = size; at < count; ++at) starts[at] = starts[at % size];
  return starts;
}

// For each of the coordinates x count `starts`, its nearest and second nearest distinct points.
// Points at the very same distance may be copies, so only the first of them counts.
Eigen::Array2Xi two_nearest(const Floats& starts, const Floats& points) {
  constexpr float kSame = 0.25f;  // In squared steps. Rounding makes nearer points one.
  const Index count = starts.cols(), size = std::min(points.rows(), kMostNeighbours);
  Floats some(size, points.cols());
  for (Index at = 0; at < size; ++at) some.row(at) = points.row(at * points.rows() / size);
  const Floats products = product(some, starts);
  const Eigen::ArrayXf lengths = starts.colwise().squaredNorm().transpose();
  Eigen::ArrayXf first = Eigen::ArrayXf::Constant(count, INFINITY), second = first;
  Eigen::ArrayXi nearest = Eigen::ArrayXi::Constant(count, -1), next = nearest;
  for (Index at = 0; at < size; ++at) {
    const float length = some.row(at).array().square().sum(), *__restrict dots = &products(at, 0);
    const int row = int(at * points.rows() / size);
    float* __restrict a = first.data(), * __restrict b = second.data();
    int* __restrict i = nearest.data(), * __restrict k = next.data();
    for (Index j = 0; j < count; ++j) {
      const float square = lengths[j] + length - 2 * dots[j];
      const float far = square > kSame ? square : INFINITY, best = a[j], other = b[j];
      const int best_row = i[j], other_row = k[j];
      const bool is_first = far < best, is_second = (far < other) & (far != best);
      const int runner_up = is_second ? row : other_row;
      b[j] = is_second ? std::max(best, far) : other, k[j] = is_first ? best_row : runner_up;
      a[j] = std::min(best, far), i[j] = is_first ? row : best_row;
    }
  }
  Eigen::Array2Xi both(2, count);
  both << nearest.transpose(), next.transpose();
  return both;
}

void place_in_cell(CellRows all, Index cell, StridedView<float> residuals, float width,
                   std::uint64_t seed, WritableCells cells) {
  const Index size = cells.size(), count = cells.neurons();
  cells.frames.row(cell).setZero(), cells.centres.row(cell).setZero();
  std::vector<std::int64_t> rows;
  std::copy_if(all.order + all.starts[cell], all.order + all.starts[cell + 1],
               std::back_inserter(rows), [&](auto row) { return all.weights[row] > 0; });
  if (rows.size() < 3) return;
  Floats points = gathered(all.points, rows.data(), Index(rows.size()));
  const Eigen::RowVectorXf origin = points.colwise().mean();
  points.rowwise() -= origin;
  // A few far rows must not make the steps too coarse for the others.
  const float spread = std::sqrt(2 * points.squaredNorm() / float(points.rows()));
  const float factor = kLargestCoordinate / std::min(points.cwiseAbs().maxCoeff(), 3 * spread);
  if (!std::isnormal(factor)) return;
  points *= factor;
  const auto chosen = draw_starts(rows, all.weights, residuals, count, seed);
  Floats starts(size, count);
  for (Index j = 0; j < count; ++j) starts.col(j) = points.row(chosen[j]).transpose();
  const auto neighbours = two_nearest(starts, points);
  if ((neighbours < 0).any()) return;
  for (Index j = 0; j < count; ++j) {
    const float own = 1 + uniform(~seed, 3 * j), a = 1 + uniform(~seed, 3 * j + 1),
                b = 1 + uniform(~seed, 3 * j + 2);
    for (Index k = 0; k < size; ++k) {
      const float sum =
          own * starts(k, j) + a * points(neighbours(0, j), k) + b * points(neighbours(1, j), k);
      const float mean = std::clamp(sum / (own + a + b), -kLargestCoordinate, kLargestCoordinate);
      cells.centres(cell, k * count + j) = std::int8_t(std::nearbyint(mean));
    }
  }
  cells.frames.row(cell) << origin, factor, 1 / (width * spread * factor);
}

// The neurons of one cell, in float32.
class CellNeurons {
 public:
  CellNeurons(Cells cells, Index cell)
      : origin_(cells.frames.row(cell).head(cells.size())),
        factor_(cells.frames(cell, cells.size()) * cells.frames(cell, cells.size() + 1)),
        centres_(Eigen::Map<const RowMatrix<std::int8_t>>(cells.centres.row(cell).data(),
                                                          cells.size(), cells.neurons())
                     .cast<float>() *
                 cells.frames(cell, cells.size() + 1)),
        pulls_(-2 * centres_),
        lengths_(centres_.colwise().squaredNorm().transpose()) {}

  Floats outputs(Floats points) const {
    points = (points.rowwise() - origin_) * factor_;
    return at(points);
  }
  Floats kernel_matrix() const { return at(centres_.transpose()); }

 private:
  Floats at(const Floats& moved) const {
    Floats out = product(moved, pulls_);
    const Vector<float> lengths = moved.rowwise().squaredNorm();
    activate(Activation::kRadialLaplacian, lengths_.data(), lengths.data(), writable(out));
    return out;
  }

  Eigen::RowVectorXf origin_;
  float factor_;
  Floats centres_, pulls_;
  Vector<float> lengths_;
};

// The normal equations of one cell, with H'H in its lower triangle.
struct Equations {
  Eigen::MatrixXd square, cross;
};

Equations equations_of(const Floats& hidden, const Floats& targets, const Vector<float>& weights) {
  const Index count = hidden.cols(), n_outputs = targets.cols();
  const double weight = weights.cast<double>().sum();
  // Neurons this wide are much alike, so their products are summed about their mean.
  const Eigen::RowVectorXf mean = weights.transpose() * hidden / float(weight);
  Floats sums = Floats::Zero(count + n_outputs, count), block(kChunkRows, count + kNeuronStep);
  for (Index chunk = 0; chunk < ceil_div(hidden.rows(), kChunkRows); ++chunk) {
    const Span rows(chunk, kChunkRows, hidden.rows());
    for (Index r = 0; r < rows.size; ++r) {
      const float root = std::sqrt(weights[rows.start + r]);
      block.row(r).head(count) = root * (hidden.row(rows.start + r) - mean);
      block.row(r).segment(count, n_outputs) = root * targets.row(rows.start + r);
    }
    for (Index first = 0; first < count; first += kPanelWidth<float>) {
      const Index columns = std::min(kPanelWidth<float>, count - first);
      multiply_tiles<float>({block.data() + first, 1, block.cols()},
                            {block.data() + first, block.cols()}, rows.size, Update::kAdd,
                            writable(sums.block(first, first, sums.rows() - first, columns)));
    }
  }
  const Eigen::VectorXd centre = mean.cast<double>().transpose();
  Equations equations{sums.topRows(count).cast<double>(),
                      sums.bottomRows(n_outputs).transpose().cast<double>()};
  equations.square.diagonal() *= 1 + kFloor;
  equations.square.noalias() += weight * centre * centre.transpose();
  equations.cross.noalias() += centre * (weights.transpose() * targets).cast<double>();
  return equations;
}

}  // namespace

void place_neurons(CellRows rows, StridedView<float> residuals, float width, std::uint64_t seed,
                   WritableCells cells, Team& team) {
  const Index n_cells = cells.frames.rows();
  team.run(n_cells, 4096.0 * double(rows.starts[n_cells]), [&](Index cell) {
    place_in_cell(rows, cell, residuals, width, mixed(seed, cell), cells);
  });
}

void fit_cells(CellRows rows, Cells cells, CellFit options, MatrixView<float> residuals,
               MatrixView<double> coef, Team& team) {
  const Index n_cells = cells.frames.rows(), count = cells.neurons();
  team.run(n_cells, double(count * count * rows.starts[n_cells]), [&](Index cell) {
    const std::int64_t* order = rows.order + rows.starts[cell];
    const Index size = rows.starts[cell + 1] - rows.starts[cell];
    coef.middleRows(cell * count, count).setZero();
    if (size == 0 || cells.frames(cell, cells.size() + 1) == 0) return;
    Vector<float> weights(size);
    for (Index at = 0; at < size; ++at) weights[at] = rows.weights[order[at]];
    const Floats targets = gathered(strided(residuals), order, size);
    if (!(weights.dot(targets.rowwise().squaredNorm()) > options.least_gain)) return;
    const CellNeurons neurons(cells, cell);
    const Floats hidden = neurons.outputs(gathered(rows.points, order, size));
    Equations equations = equations_of(hidden, targets, weights);
    Floats kernel = neurons.kernel_matrix();
    kernel.diagonal().setConstant(1 + kJitter);
    equations.square += options.alpha * kernel.cast<double>();
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> factor(equations.square);
    if (factor.info() != Eigen::Success) return;
    const Eigen::MatrixXd solution = factor.solve(equations.cross);
    if (!(solution.cwiseProduct(equations.cross).sum() > options.least_gain)) return;
    coef.middleRows(cell * count, count) = double(options.rate) * solution;
    for (Index output = 0; output < residuals.cols(); ++output) {
      const Vector<float> fitted =
          hidden * (options.rate * solution.col(output).cast<float>()).eval();
      for (Index at = 0; at < size; ++at) residuals(order[at], output) -= fitted[at];
    }
  });
}

}  // namespace elm
