// How a row of numbers holds an image.
#pragma once

#include "runtime/views.hpp"

namespace elm {

// Pixels run along rows. Channels are innermost, or outermost if the image is planar.
struct ImageLayout {
  Index at(Index y, Index x, Index channel) const {
    return planar ? (channel * height + y) * width + x : (y * width + x) * channels + channel;
  }
  Index height, width, channels;
  bool planar;
};

}  // namespace elm
