#include "stream/drift.hpp"

#include <cmath>
#include <limits>

namespace elm {
namespace {

void share_out(Mixing mixing, Filters& filters) {
  const double tiny = std::numeric_limits<double>::min(), least = filters.losses.minCoeff() + tiny;
  for (Index k = 0; k < filters.shares.rows(); ++k) {
    for (Index b = 0; b < filters.shares.cols(); ++b)
      filters.shares(k, b) = std::pow(least / (filters.losses(k, b) + tiny), mixing.sharpness);
  }
  filters.shares(0, 0) *= mixing.preference;
  filters.shares /= filters.shares.sum();
}

}  // namespace

void follow_drift(StridedView<double> inputs, StridedView<double> residuals, const double* weights,
                  Mixing mixing, Filters filters, MatrixView<double> errors) {
  const Index size = inputs.cols(), outputs = errors.cols();
  Vector<double> x(size), gain(size);
  errors.setZero();
  const auto coef_of = [&](Index k, Index at) {
    return VectorView<double>(&filters.coef(k, at * size), size);
  };
  for (Index row = 0; row < inputs.rows(); ++row) {
    x = inputs.row(row);
    filters.losses *= mixing.discount;
    for (Index k = 0; k < filters.settings.rows(); ++k) {
      for (Index at = 0; at < residuals.cols(); ++at) {
        const double error = residuals(row, at) - coef_of(k, at).dot(x);
        errors(row, at % outputs) += filters.shares(k, at / outputs) * error;
        filters.losses(k, at / outputs) += weights[row] * error * error;
      }
    }
  }
  share_out(mixing, filters);
  for (Index k = 0; k < filters.settings.rows(); ++k) {
    const double keep = filters.settings(k, 0), variance = filters.settings(k, 1);
    const auto covariance = [&](Index i) {
      return VectorView<double>(&filters.covariances(k, i * size), size);
    };
    for (Index row = 0; row < inputs.rows(); ++row) {
      x = inputs.row(row);
      for (Index i = 0; i < size; ++i) gain[i] = covariance(i).dot(x);
      const double step = weights[row] / (1 + weights[row] * gain.dot(x));
      for (Index at = 0; at < residuals.cols(); ++at) {
        auto coef = coef_of(k, at);
        coef = keep * (coef + step * (residuals(row, at) - coef.dot(x)) * gain);
      }
      // The same factor on both sides keeps the matrix symmetric to the last bit.
      gain *= std::sqrt(step);
      for (Index i = 0; i < size; ++i) {
        covariance(i) = keep * keep * (covariance(i) - gain[i] * gain);
        covariance(i)[i] += (1 - keep * keep) * variance;
      }
    }
  }
}

}  // namespace elm
