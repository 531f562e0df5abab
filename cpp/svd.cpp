#include "svd.hpp"

#include <Eigen/QR>
#include <Eigen/SVD>

namespace elm {

bool thin_svd(StridedView<double> matrix, MatrixView<double> left, VectorView<double> values,
              MatrixView<double> right) {
  const Eigen::MatrixXd copy = matrix;
  const Eigen::BDCSVD<Eigen::MatrixXd, Eigen::ComputeThinU | Eigen::ComputeThinV> svd(copy);
  if (svd.info() != Eigen::Success) return false;
  left = svd.matrixU();
  values = svd.singularValues();
  right = svd.matrixV();
  return values.allFinite();
}

void orthogonalise_rows(MatrixView<double> vectors, Team& team) {
  const Index length = vectors.cols();
  const double work = 4.0 * double(vectors.size()) * double(length);
  team.run(ceil_div(vectors.rows(), length), work, [&](Index task) {
    const Span group(task, length, vectors.rows());
    const Eigen::MatrixXd columns = vectors.middleRows(group.start, group.size).transpose();
    const Eigen::HouseholderQR<Eigen::MatrixXd> qr(columns);
    Eigen::MatrixXd basis = Eigen::MatrixXd::Identity(length, group.size);
    basis.applyOnTheLeft(qr.householderQ());
    for (Index j = 0; j < group.size; ++j) {
      const double scale = std::copysign(columns.col(j).norm(), qr.matrixQR()(j, j));
      vectors.row(group.start + j) = scale * basis.col(j).transpose();
    }
  });
}

}  // namespace elm
