// Convolution, rectification and pooling in one pass, with no feature map in memory.
#pragma once

#include "data/image.hpp"
#include "linalg/product.hpp"

namespace elm {

struct Convolution {
  Index size, stride, grid;
  double floor, threshold;
};

// Each filter has size x size x channels weights, in that order, which sum to zero. Its response r
// to a patch is their product over sqrt(variance of the patch + floor). The patches along each
// axis are cut into grid + 1 bands, and two adjacent bands make a window.
//
// A row of out is filters x 2 x grid x grid: the square roots of the means over each window of
// max(r - threshold, 0) and of max(-r - threshold, 0). Rows of images are contiguous.
template <typename Scalar>
void convolve(StridedView<Scalar> images, ImageLayout layout, Panels<Scalar> filters,
              Convolution convolution, MatrixView<Scalar> out, Team& team);

}  // namespace elm
