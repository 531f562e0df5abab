// Views of the user's rows and of their scaling table.
#pragma once

#include "bindings/arrays.hpp"
#include "data/scaling.hpp"

namespace elm::bindings {

RawRows raw_rows(const Array& array);
StridedView<double> scaling_table(const Array& array, Index columns);

}  // namespace elm::bindings
