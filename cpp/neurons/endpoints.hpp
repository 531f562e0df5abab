// Where the strokes of a drawing end.
#pragma once

#include "data/raw_rows.hpp"
#include "runtime/team.hpp"

namespace elm {

// Each row of images is one image, `width` pixels wide; pixels above half its maximum are ink.
// Thins the ink to lines (Zhang and Suen, 1984) and counts their ends in each cell of a
// grid x grid partition, into a row of counts.
void count_endpoints(const RawRows& images, Index width, Index grid, MatrixView<double> counts,
                     Team& team);

}  // namespace elm
