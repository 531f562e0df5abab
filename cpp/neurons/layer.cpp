#include "neurons/layer.hpp"

#include "linalg/sparse_product.hpp"

namespace elm {
namespace {

// Runs multiply_piece(rows, first_column, piece) and the activation on each piece of out.
template <typename Scalar, typename Multiply, typename SquaredLength>
void run_layer(const Multiply& multiply_piece, const SquaredLength& squared_length, double depth,
               const Scalar* bias, Activation activation, MatrixView<Scalar> out, Team& team) {
  const Grid grid(out.rows(), out.cols(), kPanelWidth<Scalar>, Index(depth * sizeof(Scalar)), team);
  const double work =
      double(out.rows()) * double(round_up(out.cols(), kLanes<Scalar>)) * (depth + kActivationWork);
  team.run(grid.count(), work, [&](Index task) {
    const Span rows = grid.rows(task), columns = grid.columns(task);
    const auto piece = writable(out.block(rows.start, columns.start, rows.size, columns.size));
    multiply_piece(rows, columns.start, piece);
    Vector<Scalar> lengths(is_radial(activation) ? rows.size : 0);
    for (Index row = 0; row < lengths.size(); ++row) {
      lengths[row] = Scalar(squared_length(rows.start + row));
    }
    activate(activation, bias + columns.start, lengths.size() ? lengths.data() : nullptr, piece);
  });
}

// Eigen's own reduction would start where the address happens to be aligned.
template <typename Input>
double sum_of_squares(const Input* values, Index count, Index stride) {
  constexpr Index kPartialSums = 16;
  Eigen::Array<double, kPartialSums, 1> sums = decltype(sums)::Zero();
  const auto add = [&](Index first, Index size, Index step) {
    for (Index lane = 0; lane < size; ++lane) {
      const double value = values[(first + lane) * step];
      sums[lane] += value * value;
    }
  };
  const Index whole = count / kPartialSums * kPartialSums;
  for (Index first = 0; first < whole; first += kPartialSums) {
    stride == 1 ? add(first, kPartialSums, 1) : add(first, kPartialSums, stride);
  }
  add(whole, count - whole, stride);
  return sums.sum();
}

}  // namespace

template <typename Input, typename Scalar>
void dense_layer(StridedView<Input> inputs, Panels<Scalar> weights, const Scalar* bias,
                 Activation activation, MatrixView<Scalar> out, Team& team) {
  const auto multiply_piece = [&](Span rows, Index first_column, MatrixView<Scalar> piece) {
    multiply_panels(strided(inputs.middleRows(rows.start, rows.size)), weights, first_column,
                    Update::kAssign, piece);
  };
  const auto squared_length = [&](Index row) {
    return sum_of_squares(inputs.row(row).data(), inputs.cols(), inputs.colStride());
  };
  run_layer(multiply_piece, squared_length, double(weights.depth), bias, activation, out, team);
}

template <typename Scalar>
void sparse_layer(SparseRows inputs, Panels<Scalar> weights, const Scalar* bias,
                  Activation activation, MatrixView<Scalar> out, Team& team) {
  const auto multiply_piece = [&](Span rows, Index first_column, MatrixView<Scalar> piece) {
    ListedRows<Scalar> listed;
    for (Index row = rows.start; row < rows.stop(); ++row) {
      for (Index entry = inputs.starts[row]; entry < inputs.starts[row + 1]; ++entry) {
        listed.add_entry(inputs.columns[entry], Scalar(inputs.values[entry]));
      }
      listed.end_row();
    }
    listed.multiply(weights, 0, first_column, Update::kAssign, piece);
  };
  const auto squared_length = [&](Index row) {
    const Index first = inputs.starts[row];
    return sum_of_squares(inputs.values + first, inputs.starts[row + 1] - first, 1);
  };
  const double depth = double(inputs.starts[out.rows()]) / double(std::max<Index>(out.rows(), 1));
  run_layer(multiply_piece, squared_length, 4 * depth, bias, activation, out, team);
}

template void sparse_layer(SparseRows, Panels<float>, const float*, Activation, MatrixView<float>,
                           Team&);
template void sparse_layer(SparseRows, Panels<double>, const double*, Activation,
                           MatrixView<double>, Team&);
template void dense_layer(StridedView<float>, Panels<float>, const float*, Activation,
                          MatrixView<float>, Team&);
template void dense_layer(StridedView<float>, Panels<double>, const double*, Activation,
                          MatrixView<double>, Team&);
template void dense_layer(StridedView<double>, Panels<double>, const double*, Activation,
                          MatrixView<double>, Team&);

}  // namespace elm
