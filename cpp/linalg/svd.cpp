#include "linalg/svd.hpp"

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

void orthogonalise(MatrixView<double> vectors) {
  const Eigen::MatrixXd columns = vectors.transpose();
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr(columns);
  Eigen::MatrixXd basis = Eigen::MatrixXd::Identity(columns.rows(), columns.cols());
  basis.applyOnTheLeft(qr.householderQ());
  for (Index j = 0; j < columns.cols(); ++j) {
    const double scale = std::copysign(columns.col(j).norm(), qr.matrixQR()(j, j));
    vectors.row(j) = scale * basis.col(j).transpose();
  }
}

}  // namespace elm
