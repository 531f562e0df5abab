#include "data/warp.hpp"

#include <vector>

namespace elm {
namespace {

// A place on an axis of `count` points: the point before it, the one after, and how far along.
struct Between {
  Between(double place, Index count) {
    place = place > 0 ? std::min(place, double(count - 1)) : 0;
    before = Index(place);
    share = place - double(before);
    after = before + (share > 0);
  }
  template <typename Value>
  auto of(const Value& value) const {
    const auto first = value(before);
    return decltype(first)(first + share * (value(after) - first));
  }
  Index before, after;
  double share;
};

std::vector<Between> among_knots(Index pixels, Index knots) {
  std::vector<Between> places;
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    places.emplace_back(double(pixel * (knots - 1)) / double(std::max<Index>(pixels - 1, 1)),
                        knots);
  }
  return places;
}

}  // namespace

template <typename Scalar>
void warp_images(StridedView<Scalar> images, ImageLayout layout, StridedView<double> moves,
                 Index knots, MatrixView<Scalar> out, Team& team) {
  const auto down = among_knots(layout.height, knots), across = among_knots(layout.width, knots);
  team.run(out.rows(), 200.0 * double(out.size()), [&](Index copy) {
    const Index image = copy / (out.rows() / images.rows());
    if (moves.row(copy).isZero(0)) {
      out.row(copy) = images.row(image);
      return;
    }
    std::vector<Eigen::Array2d> line(knots);
    for (Index y = 0; y < layout.height; ++y) {
      for (Index knot = 0; knot < knots; ++knot) {
        line[knot] = down[y].of([&](Index level) {
          const Index at = 2 * (level * knots + knot);
          return Eigen::Array2d(moves(copy, at), moves(copy, at + 1));
        });
      }
      for (Index x = 0; x < layout.width; ++x) {
        const Eigen::Array2d move = across[x].of([&](Index knot) { return line[knot]; });
        const Between row(double(y) + move[0], layout.height);
        const Between column(double(x) + move[1], layout.width);
        for (Index channel = 0; channel < layout.channels; ++channel) {
          out(copy, layout.at(y, x, channel)) = Scalar(row.of([&](Index v) {
            return column.of(
                [&](Index u) { return double(images(image, layout.at(v, u, channel))); });
          }));
        }
      }
    }
  });
}

template void warp_images(StridedView<float>, ImageLayout, StridedView<double>, Index,
                          MatrixView<float>, Team&);
template void warp_images(StridedView<double>, ImageLayout, StridedView<double>, Index,
                          MatrixView<double>, Team&);

}  // namespace elm
