#include "neurons/endpoints.hpp"

#include <bitset>
#include <vector>

namespace elm {
namespace {

constexpr Index kTaskImages = 16;

// The eight pixels around one, clockwise from north, as bits 0 to 7.
struct Ring {
  Ring(const char* pixel, Index stride) {
    const Index offsets[] = {-stride, 1 - stride, 1,  1 + stride,
                             stride,  stride - 1, -1, -1 - stride};
    for (int place = 0; place < 8; ++place) bits |= unsigned(pixel[offsets[place]]) << place;
  }
  std::size_t ink() const { return std::bitset<8>(bits).count(); }
  // Runs of ink around the ring.
  std::size_t branches() const { return std::bitset<8>(bits & ~(bits >> 1 | bits << 7)).count(); }
  bool has_all(unsigned places) const { return (bits & places) == places; }
  unsigned bits = 0;
};

constexpr unsigned kNorth = 1, kEast = 4, kSouth = 16, kWest = 64;

// Peels the south-east or the north-west edge off the ink. Returns whether any was removed.
bool peel(std::vector<char>& canvas, Index stride, std::vector<Index>& ink, bool south_east) {
  const unsigned corner = south_east ? kSouth | kEast : kNorth | kWest;
  const unsigned first = corner | (south_east ? kNorth : kSouth);
  const unsigned second = corner | (south_east ? kWest : kEast);
  const auto removed = std::partition(ink.begin(), ink.end(), [&](Index pixel) {
    const Ring ring(&canvas[pixel], stride);
    return ring.ink() < 2 || ring.ink() > 6 || ring.branches() != 1 || ring.has_all(first) ||
           ring.has_all(second);
  });
  const bool changed = removed != ink.end();
  std::for_each(removed, ink.end(), [&](Index pixel) { canvas[pixel] = 0; });
  ink.erase(removed, ink.end());
  return changed;
}

}  // namespace

void count_endpoints(const RawRows& images, Index width, Index grid, MatrixView<double> counts,
                     Team& team) {
  const Index height = images.columns / width, stride = width + 2;
  team.run(ceil_div(images.rows, kTaskImages), 30 * images.work(), [&](Index task) {
    const Span span(task, kTaskImages, images.rows);
    Vector<double> pixels(images.columns);
    for (Index image = span.start; image < span.stop(); ++image) {
      images.read(image, pixels.data());
      const double threshold = pixels.maxCoeff() / 2;
      std::vector<char> canvas((height + 2) * stride);  // With a blank border.
      std::vector<Index> ink;
      for (Index pixel = 0; pixel < images.columns; ++pixel) {
        if (!(pixels[pixel] > threshold)) continue;
        ink.push_back((pixel / width + 1) * stride + pixel % width + 1);
        canvas[ink.back()] = 1;
      }
      for (bool changed = true; changed;) {
        changed = peel(canvas, stride, ink, true);
        changed |= peel(canvas, stride, ink, false);
      }
      counts.row(image).setZero();
      for (const Index pixel : ink) {
        const Ring ring(&canvas[pixel], stride);
        const Index down = (pixel / stride - 1) * grid / height;
        const Index across = (pixel % stride - 1) * grid / width;
        counts(image, down * grid + across) += ring.branches() == 1 && ring.ink() <= 2;
      }
    }
  });
}

}  // namespace elm
