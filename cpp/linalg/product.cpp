#include "linalg/product.hpp"

#include "linalg/sparse_product.hpp"

namespace elm {
namespace {

constexpr Index kTaskRows = 48;
// A larger right operand leaves the second-level cache, and so needs more rows to pay for reading
// it.
constexpr Index kCachedBytes = 1 << 19, kMostTaskRows = 256;
constexpr Index kTaskColumns = 1152;
constexpr Index kTasksPerThread = 8;
// Listing the entries of mostly-zero rows pays only over several panels.
constexpr Index kFewestSparsePanels = 4;

template <typename Input, typename Scalar>
void copy_converted(StridedView<Input> from, MatrixView<Scalar> to) {
  if (from.colStride() != 1) {
    to = from.template cast<Scalar>();
    return;
  }
  for (Index row = 0; row < from.rows(); ++row) {
    std::copy_n(from.data() + row * from.rowStride(), from.cols(), &to(row, 0));
  }
}

// Rows that are contiguous and of the right type are read in place, others through a copy.
template <typename Input, typename Scalar>
LeftOperand<Scalar> left_operand(StridedView<Input> block, RowMatrix<Scalar>& copy) {
  if constexpr (std::is_same_v<Input, Scalar>) {
    if (block.colStride() == 1) return {block.data(), block.rowStride(), 1};
  }
  if (block.rowStride() == 1 && block.colStride() != 1) {
    copy.resize(block.cols(), block.rows());
    copy_converted(strided(block.transpose()), writable(copy));
    return {copy.data(), 1, copy.cols()};
  }
  copy.resize(block.rows(), block.cols());
  copy_converted(block, writable(copy));
  return {copy.data(), copy.cols(), 1};
}

}  // namespace

template <typename Scalar>
Panels<Scalar> pack_panels(StridedView<Scalar> matrix, Scalar* storage, Team& team) {
  constexpr Index width = kPanelWidth<Scalar>;
  const Index depth = matrix.rows();
  team.run(ceil_div(matrix.cols(), width), 16.0 * double(matrix.size()), [&](Index task) {
    const Span columns(task, width, matrix.cols());
    MatrixView<Scalar> panel(storage + columns.start * depth, depth, width,
                             Eigen::OuterStride<>(width));
    if (columns.size < width) panel.setZero();
    copy_converted(strided(matrix.middleCols(columns.start, columns.size)),
                   writable(panel.leftCols(columns.size)));
  });
  return {storage, depth, matrix.cols()};
}

Grid::Grid(Index rows, Index columns, Index column_multiple, Index column_bytes, const Team& team)
    : rows_(rows), columns_(columns), row_step_(kTaskRows) {
  const Index wanted = team.size() == 1 ? 1 : kTasksPerThread * team.size();
  if (std::min(columns, kTaskColumns) * column_bytes > kCachedBytes) {
    row_step_ = std::clamp(round_up(2 * rows / wanted, kTileRows), kTaskRows, kMostTaskRows);
  }
  const Index down = std::max<Index>(ceil_div(rows, row_step_), 1);
  const Index pieces =
      std::max(ceil_div(columns, kTaskColumns), ceil_div(row_step_ > kTaskRows ? 1 : wanted, down));
  column_step_ = round_up(std::max<Index>(ceil_div(columns, pieces), 1), column_multiple);
  across_ = ceil_div(columns, column_step_);
}

template <typename Input, typename Scalar>
void multiply_panels(StridedView<Input> left, Panels<Scalar> right, Index first_column,
                     Update update, MatrixView<Scalar> out) {
  constexpr Index width = kPanelWidth<Scalar>;
  if (right.depth == 0 && update == Update::kAssign) out.setZero();
  RowMatrix<Scalar> copy;
  const Index steps = ceil_div(right.depth, kDepthStep);
  for (Index step = 0; step < steps; ++step) {
    const Span depth(step, ceil_div(right.depth, steps), right.depth);
    const auto block = strided(left.middleCols(depth.start, depth.size));
    if (out.cols() >= kFewestSparsePanels * width && is_mostly_zero(block)) {
      ListedRows<Scalar>(block).multiply(right, depth.start, first_column, update, out);
    } else {
      const auto operand = left_operand(block, copy);
      for (Index column = 0; column < out.cols(); column += width) {
        multiply_tiles(operand, right.at(depth.start, first_column + column), depth.size, update,
                       writable(out.middleCols(column, std::min(width, out.cols() - column))));
      }
    }
    if (update == Update::kAssign) update = Update::kAdd;
  }
}

template <typename Input>
void multiply(StridedView<Input> left, StridedView<double> right, MatrixView<double> out,
              Team& team) {
  Vector<double> storage(Panels<double>::storage(right.rows(), right.cols()));
  const Panels<double> panels = pack_panels(right, storage.data(), team);
  const Grid grid(out.rows(), out.cols(), kPanelWidth<double>, 8 * right.rows(), team);
  const double work = double(left.size()) * double(std::max<Index>(out.cols(), 16));
  team.run(grid.count(), work, [&](Index task) {
    const Span rows = grid.rows(task), columns = grid.columns(task);
    multiply_panels(strided(left.middleRows(rows.start, rows.size)), panels, columns.start,
                    Update::kAssign,
                    writable(out.block(rows.start, columns.start, rows.size, columns.size)));
  });
}

template void multiply(StridedView<float>, StridedView<double>, MatrixView<double>, Team&);
template void multiply(StridedView<double>, StridedView<double>, MatrixView<double>, Team&);
template Panels<float> pack_panels(StridedView<float>, float*, Team&);
template Panels<double> pack_panels(StridedView<double>, double*, Team&);
template void multiply_panels(StridedView<float>, Panels<float>, Index, Update, MatrixView<float>);
template void multiply_panels(StridedView<float>, Panels<double>, Index, Update,
                              MatrixView<double>);
template void multiply_panels(StridedView<double>, Panels<double>, Index, Update,
                              MatrixView<double>);

}  // namespace elm
