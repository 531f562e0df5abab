// Altered copies of images.
#pragma once

#include "data/image.hpp"
#include "runtime/team.hpp"

namespace elm {

// Makes out.rows() / images.rows() copies of each image, one after another.
//
// A row of moves is knots x knots pairs (down, right), evenly spaced from corner to corner of a
// copy: how far away in the image the copy's pixel is taken from. Moves between knots and values
// between pixels are interpolated linearly, and the edges of the image are repeated outwards.
template <typename Scalar>
void warp_images(StridedView<Scalar> images, ImageLayout layout, StridedView<double> moves,
                 Index knots, MatrixView<Scalar> out, Team& team);

}  // namespace elm
