// Matrix products whose result is the same for any number of threads.
#pragma once

#include "linalg/tile.hpp"
#include "runtime/team.hpp"

namespace elm {

// A depth x width matrix as panels of kPanelWidth columns, one after another. Each panel is
// row-major, and the last is padded with zeros.
template <typename Scalar>
struct Panels {
  static Index storage(Index depth, Index width) {
    return depth * round_up(width, kPanelWidth<Scalar>);
  }
  // column is the first of a panel.
  RightOperand<Scalar> at(Index k, Index column) const {
    return {data + column * depth + k * kPanelWidth<Scalar>, kPanelWidth<Scalar>};
  }
  const Scalar* data;
  Index depth;
  Index width;
};

// storage holds Panels::storage(matrix.rows(), matrix.cols()) numbers.
template <typename Scalar>
Panels<Scalar> pack_panels(StridedView<Scalar> matrix, Scalar* storage, Team& team);

// A rows x columns result cut into rectangles: as large as the cache allows, but several a thread.
class Grid {
 public:
  // column_bytes is the size of a column of the right operand.
  Grid(Index rows, Index columns, Index column_multiple, Index column_bytes, const Team& team);
  Index count() const { return ceil_div(rows_, row_step_) * across_; }
  Span rows(Index task) const { return {task / across_, row_step_, rows_}; }
  Span columns(Index task) const { return {task % across_, column_step_, columns_}; }

 private:
  Index rows_, columns_, row_step_, column_step_, across_;
};

// Updates out with left times the columns of right from first_column on, on one thread.
// left is converted to Scalar on the way.
template <typename Input, typename Scalar>
void multiply_panels(StridedView<Input> left, Panels<Scalar> right, Index first_column,
                     Update update, MatrixView<Scalar> out);

// out = left * right, worked in float64. out overlaps neither.
template <typename Input>
void multiply(StridedView<Input> left, StridedView<double> right, MatrixView<double> out,
              Team& team);

}  // namespace elm
