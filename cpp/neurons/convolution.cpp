#include "neurons/convolution.hpp"

#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace elm {
namespace {

using namespace Eigen::internal;

constexpr Index kTaskPanels = 16;
// A patch whose variance is below this share of the floor has no response, and is skipped.
constexpr double kFlatShare = 1e-8;

// The patches along one axis, and their bands.
struct Axis {
  Axis(Index pixels, const Convolution& convolution)
      : count((pixels - convolution.size) / convolution.stride + 1), bands(convolution.grid + 1) {}
  Index edge(Index band) const { return band * count / bands; }
  Index window(Index first_band) const { return edge(first_band + 2) - edge(first_band); }
  Index count, bands;
};

template <typename Scalar>
struct Patch {
  const Scalar* corner;
  Scalar gain;
  int cell;  // The crossing of its two bands.
};

// Running sums of the pixels and their squares, from which any patch's variance follows.
class PatchVariances {
 public:
  template <typename Scalar>
  PatchVariances(const Scalar* image, ImageLayout layout, Index size)
      : size_(size),
        step_(layout.width + 1),
        share_(1.0 / double(size * size * layout.channels)),
        sums_((layout.height + 1) * step_, Eigen::Array2d::Zero()) {
    const Index next_pixel = layout.at(0, 1, 0), next_channel = layout.at(0, 0, 1);
    for (Index y = 0; y < layout.height; ++y) {
      Eigen::Array2d run = Eigen::Array2d::Zero();
      const Scalar* pixel = image + layout.at(y, 0, 0);
      for (Index x = 0; x < layout.width; ++x, pixel += next_pixel) {
        for (Index channel = 0; channel < layout.channels; ++channel) {
          const double value = double(pixel[channel * next_channel]) - double(image[0]);
          run += Eigen::Array2d(value, value * value);
        }
        sums_[(y + 1) * step_ + x + 1] = sums_[y * step_ + x + 1] + run;
      }
    }
  }

  double at(Index y, Index x) const {
    const Eigen::Array2d *top = &sums_[y * step_ + x], *bottom = top + size_ * step_;
    const Eigen::Array2d means = ((bottom[size_] - bottom[0]) - (top[size_] - top[0])) * share_;
    return means[1] - means[0] * means[0];
  }

 private:
  Index size_, step_;
  double share_;
  std::vector<Eigen::Array2d> sums_;
};

// In whole tiles: the patches that fill up the last one have no gain.
template <typename Scalar>
std::vector<Patch<Scalar>> live_patches(const Scalar* image, ImageLayout layout, Axis down,
                                        Axis across, const Convolution& convolution) {
  const PatchVariances variances(image, layout, convolution.size);
  std::vector<Patch<Scalar>> patches;
  patches.reserve(down.count * across.count + kTileRows);
  for (Index cell = 0; cell < down.bands * across.bands; ++cell) {
    const Index band = cell / across.bands, column = cell % across.bands, step = convolution.stride;
    const Index left = across.edge(column) * step, right = across.edge(column + 1) * step;
    for (Index y = down.edge(band) * step, end = down.edge(band + 1) * step; y < end; y += step) {
      for (Index x = left; x < right; x += step) {
        const double variance = variances.at(y, x);
        if (variance <= kFlatShare * convolution.floor) continue;
        const Scalar gain = Scalar(1) / std::sqrt(Scalar(variance + convolution.floor));
        patches.push_back({image + layout.at(y, x, 0), gain, int(cell)});
      }
    }
  }
  patches.resize(round_up(Index(patches.size()), kTileRows), {image, 0, 0});
  return patches;
}

// Adds the rectified responses of one panel of filters to cells, which is cells x 2 x panel width.
template <typename Scalar, int Packets>
void pool_panel(const std::vector<Patch<Scalar>>& patches, const std::vector<Index>& offsets,
                const Scalar* panel, Scalar threshold, Scalar* cells) {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>, width = kPanelWidth<Scalar>;
  for (auto tile = patches.begin(); tile != patches.end(); tile += kTileRows) {
    P sums[kTileRows][Packets];
    const Scalar* corners[kTileRows];
    ELM_UNROLL for (int row = 0; row < kTileRows; ++row) {
      corners[row] = tile[row].corner;
      ELM_UNROLL for (int p = 0; p < Packets; ++p) sums[row][p] = pset1<P>(Scalar(0));
    }
    const Scalar* weights = panel;
    for (const Index offset : offsets) {
      P filters[Packets];
      ELM_UNROLL for (int p = 0; p < Packets; ++p) filters[p] = ploadu<P>(weights + p * lanes);
      ELM_UNROLL for (int row = 0; row < kTileRows; ++row) {
        const P pixel = pset1<P>(corners[row][offset]);
        ELM_UNROLL for (int p = 0; p < Packets; ++p) {
          sums[row][p] = pmadd(pixel, filters[p], sums[row][p]);
        }
      }
      weights += width;
    }
    const P zero = pset1<P>(Scalar(0)), less = pset1<P>(-threshold);
    ELM_UNROLL for (int row = 0; row < kTileRows; ++row) {
      const P gain = pset1<P>(tile[row].gain);
      Scalar* cell = cells + tile[row].cell * 2 * width;
      ELM_UNROLL for (int p = 0; p < Packets; ++p) {
        Scalar *rising = cell + p * lanes, *falling = rising + width;
        pstoreu(rising, padd(ploadu<P>(rising), pmax(pmadd(sums[row][p], gain, less), zero)));
        pstoreu(falling, padd(ploadu<P>(falling), pmax(pnmadd(sums[row][p], gain, less), zero)));
      }
    }
  }
}

template <typename Scalar, int... Less>
constexpr auto panel_table(std::integer_sequence<int, Less...>) {
  return std::array{&pool_panel<Scalar, Less + 1>...};
}

template <typename Scalar>
using Cells = Eigen::Array<Scalar, Eigen::Dynamic, 2 * kPanelWidth<Scalar>, Eigen::RowMajor>;

template <typename Scalar>
void write_windows(const Cells<Scalar>& cells, Axis down, Axis across, Index filters, Scalar* out) {
  const Index grid = down.bands - 1, windows = grid * grid;
  for (Index window = 0; window < windows; ++window) {
    const Index y = window / grid, x = window % grid, top = y * across.bands + x;
    const Index bottom = top + across.bands;
    const Scalar share = Scalar(1) / Scalar(down.window(y) * across.window(x));
    const auto sums =
        cells.row(top) + cells.row(top + 1) + cells.row(bottom) + cells.row(bottom + 1);
    const auto roots = (sums * share).sqrt().eval();
    for (Index filter = 0; filter < filters; ++filter) {
      out[2 * filter * windows + window] = roots[filter];
      out[(2 * filter + 1) * windows + window] = roots[kPanelWidth<Scalar> + filter];
    }
  }
}

}  // namespace

template <typename Scalar>
void convolve(StridedView<Scalar> images, ImageLayout layout, Panels<Scalar> filters,
              Convolution convolution, MatrixView<Scalar> out, Team& team) {
  constexpr Index width = kPanelWidth<Scalar>;
  static constexpr auto pool = panel_table<Scalar>(std::make_integer_sequence<int, kTilePackets>{});
  const Axis down(layout.height, convolution), across(layout.width, convolution);
  std::vector<Index> offsets;
  for (Index k = 0; k < filters.depth; ++k) {
    const Index pixel = k / layout.channels;
    offsets.push_back(
        layout.at(pixel / convolution.size, pixel % convolution.size, k % layout.channels));
  }
  const Index groups = ceil_div(filters.width, kTaskPanels * width);
  const double work = double(images.rows() * down.count * across.count) *
                      double(filters.depth * round_up(filters.width, width));
  team.run(images.rows() * groups, work, [&](Index task) {
    const Index image = task / groups;
    const Span group(task % groups, kTaskPanels * width, filters.width);
    const auto patches = live_patches(images.row(image).data(), layout, down, across, convolution);
    Cells<Scalar> cells(down.bands * across.bands, 2 * width);
    for (Index first = group.start; first < group.stop(); first += width) {
      const Index count = std::min(width, group.stop() - first);
      cells.setZero();
      pool[ceil_div(count, kLanes<Scalar>) - 1](patches, offsets, filters.at(0, first).data,
                                                Scalar(convolution.threshold), cells.data());
      write_windows<Scalar>(cells, down, across, count,
                            &out(image, first * 2 * convolution.grid * convolution.grid));
    }
  });
}

template void convolve(StridedView<float>, ImageLayout, Panels<float>, Convolution,
                       MatrixView<float>, Team&);
template void convolve(StridedView<double>, ImageLayout, Panels<double>, Convolution,
                       MatrixView<double>, Team&);

}  // namespace elm
