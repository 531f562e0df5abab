// Kalman filters that follow how the residuals of some readouts drift.
#pragma once

#include "runtime/views.hpp"

namespace elm {

// A readout's residual is taken for inputs . coef plus noise. At each row, coef is multiplied by
// the filter's `keep`, and gets enough new variance to stay at its `variance` times that of the
// noise. A candidate is a readout as corrected by one filter. Each array has a row for each filter.
struct Filters {
  StridedView<double> settings;    // keep, variance
  MatrixView<double> covariances;  // inputs x inputs
  MatrixView<double> coef;         // readouts x outputs x inputs
  MatrixView<double> losses;       // readouts: the discounted sums of squared errors.
  MatrixView<double> shares;       // readouts: each candidate's share of the prediction.
};

// Earlier losses are multiplied by `discount` at each row. A share is in proportion to the loss to
// the power -sharpness, times `preference` for the first candidate.
struct Mixing {
  double discount, sharpness, preference;
};

// Predicts all the rows and then learns each, so that a candidate is judged as far ahead as it is
// used. `residuals` is rows x (readouts x outputs), and `errors` gets
// the rows x outputs residuals of the mixed predictions.
void follow_drift(StridedView<double> inputs, StridedView<double> residuals, const double* weights,
                  Mixing mixing, Filters filters, MatrixView<double> errors);

}  // namespace elm
