#include "linalg/centred_block.hpp"

namespace elm {
namespace {

constexpr Index kChunkRows = 64, kMostChunks = 64;

}  // namespace

template <typename Input>
void column_means(StridedView<Input> matrix, const double* weights, VectorView<double> means,
                  Team& team) {
  const Index rows = matrix.rows(), width = matrix.cols();
  Index heaviest = 0;
  double total = weights ? 0.0 : double(rows);
  for (Index row = 0; weights && row < rows; ++row) {
    total += weights[row];
    if (weights[row] > weights[heaviest]) heaviest = row;
  }
  const Vector<double> origin = matrix.row(heaviest).transpose().template cast<double>();
  const Index chunk_rows = std::max(kChunkRows, ceil_div(rows, kMostChunks));
  RowMatrix<double> sums(ceil_div(rows, chunk_rows), width);
  team.run(sums.rows(), 16.0 * double(matrix.size()), [&](Index task) {
    const Span chunk(task, chunk_rows, rows);
    // Not in `sums`, where the short rows of two threads would share a cache line.
    Vector<double> own = Vector<double>::Zero(width);
    double* __restrict sum = own.data();
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      const double weight = weights ? weights[row] : 1.0;
      const Input* values = matrix.data() + row * matrix.rowStride();
      const auto add = [&](Index step) {
        for (Index column = 0; column < width; ++column) {
          sum[column] += weight * (values[column * step] - origin[column]);
        }
      };
      matrix.colStride() == 1 ? add(1) : add(matrix.colStride());
    }
    sums.row(task) = own;
  });
  for (Index chunk = 1; chunk < sums.rows(); ++chunk) sums.row(0) += sums.row(chunk);
  means = origin + sums.row(0).transpose() / total;
}

template <typename Input, typename Scalar>
void write_centred(const CentredBlock<Input>& block, MatrixView<Scalar> out, Team& team) {
  team.run(ceil_div(block.rows(), kChunkRows), 16.0 * double(out.size()), [&](Index task) {
    const Span chunk(task, kChunkRows, block.rows());
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      block.load(row, 0, block.width(), block.root_weight(row), &out(row, 0));
    }
  });
}

template <typename Scalar>
void copy_rows(StridedView<Scalar> rows, const std::int64_t* from, const std::int64_t* to,
               Index count, MatrixView<Scalar> out, Team& team) {
  team.run(ceil_div(count, 16), 32.0 * double(count * rows.cols()), [&](Index task) {
    const Span chunk(task, 16, count);
    for (Index i = chunk.start; i < chunk.stop(); ++i)
      std::copy_n(rows.row(from[i]).data(), rows.cols(), &out(to[i], 0));
  });
}

template void copy_rows(StridedView<float>, const std::int64_t*, const std::int64_t*, Index,
                        MatrixView<float>, Team&);
template void copy_rows(StridedView<double>, const std::int64_t*, const std::int64_t*, Index,
                        MatrixView<double>, Team&);
template void column_means(StridedView<float>, const double*, VectorView<double>, Team&);
template void column_means(StridedView<double>, const double*, VectorView<double>, Team&);
template void write_centred(const CentredBlock<float>&, MatrixView<float>, Team&);
template void write_centred(const CentredBlock<float>&, MatrixView<double>, Team&);
template void write_centred(const CentredBlock<double>&, MatrixView<double>, Team&);

}  // namespace elm
