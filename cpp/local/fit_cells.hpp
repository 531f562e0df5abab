// Places the neurons of each cell, and fits them to residuals. The cells are independent tasks.
#pragma once

#include "local/cells.hpp"

namespace elm {

using WritableCells = CellsOf<MatrixView<float>, MatrixView<std::int8_t>>;

// The rows of cell c are order[starts[c]] .. order[starts[c + 1] - 1]. A row without weight is
// only predicted.
struct CellRows {
  StridedView<float> points;
  const float* weights;
  const std::int64_t *order, *starts;
};

// Each centre is a random mean of a row and its two nearest distinct neighbours, so none is a row.
// Rows with large residuals are the likeliest. `width` is the neurons' length scale, over the usual
// distance between the cell's rows. A cell with under three distinct rows gets a scale of zero.
void place_neurons(CellRows rows, StridedView<float> residuals, float width, std::uint64_t seed,
                   WritableCells cells, Team& team);

struct CellFit {
  double alpha;
  float rate;
  double least_gain;
};

// Minimises the weighted squared residuals plus alpha times the norm under the cell's own kernel,
// and takes `rate` times that fit off the residuals of all its rows. It writes the coefficients,
// times `rate`, as (cells x neurons) x outputs. They are zero in a cell whose fit would not lower
// that sum by `least_gain`.
void fit_cells(CellRows rows, Cells cells, CellFit options, MatrixView<float> residuals,
               MatrixView<double> coef, Team& team);

}  // namespace elm
