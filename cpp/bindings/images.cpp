#include <tuple>

#include "bindings/arrays.hpp"
#include "data/warp.hpp"
#include "neurons/convolution.hpp"

namespace elm::bindings {
namespace {

using LayoutFields = std::tuple<Index, Index, Index, bool>;

ImageLayout image_layout(const LayoutFields& fields, Index columns) {
  const auto [height, width, channels, planar] = fields;
  require(height > 0 && width > 0 && channels > 0 &&
              double(height) * double(width) * double(channels) == double(columns),
          "the rows are not images of this shape");
  return {height, width, channels, planar};
}

}  // namespace

void bind_images(py::module_& module) {
  module.def(
      "convolve",
      [](const Array& array, const LayoutFields& fields, const Array& panels, Index count,
         Index size, Index stride, Index grid, double floor, double threshold, Array result,
         int threads) {
        with_precision_of(array, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto images = input_matrix<Scalar>(array);
          const ImageLayout layout = image_layout(fields, images.cols());
          const Index side = std::min(layout.height, layout.width);
          require(images.colStride() == 1 || images.cols() == 1, "the images are not contiguous");
          require(size > 0 && size <= side && stride > 0 && stride <= side && grid > 0 &&
                      grid <= (side - size) / stride + 1,
                  "the filters or windows do not fit in the image");
          const auto filters = input_panels<Scalar>(panels, size * size * layout.channels, count);
          const auto out = output_matrix<Scalar>(result, images.rows(), 2 * count * grid * grid);
          const Convolution convolution{size, stride, grid, floor, threshold};
          run(threads,
              [&](Team& team) { convolve(images, layout, filters, convolution, out, team); });
        });
      },
      "images"_a, "layout"_a, "panels"_a, "count"_a, "size"_a, "stride"_a, "grid"_a, "floor"_a,
      "threshold"_a, "out"_a, "threads"_a);

  module.def(
      "warp_images",
      [](const Array& array, const LayoutFields& fields, const Array& field, Index knots,
         Array result, int threads) {
        with_precision_of(array, [&](auto scalar) {
          using Scalar = decltype(scalar);
          const auto images = input_matrix<Scalar>(array);
          const auto moves = input_matrix<double>(field);
          const ImageLayout layout = image_layout(fields, images.cols());
          require(knots > 0 && moves.cols() == 2 * knots * knots, "the moves do not fit the knots");
          require(images.rows() > 0 && moves.rows() % images.rows() == 0,
                  "each image needs the same number of moves");
          const auto out = output_matrix<Scalar>(result, moves.rows(), images.cols());
          run(threads, [&](Team& team) { warp_images(images, layout, moves, knots, out, team); });
        });
      },
      "images"_a, "layout"_a, "moves"_a, "knots"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
