#include "gram.hpp"

#include <cstring>
#include <vector>

#include "product.hpp"

namespace elm {
namespace {

constexpr Index kPackRows = 64;
// A tile stays in the second-level cache, which is a megabyte or more on CPUs with AVX-512.
template <typename Scalar>
constexpr Index kLargestTile = kLanes<Scalar> >= 16 ? 384 : 192;
// So many rows of a panel stay in the first-level cache while the strips pass by.
constexpr Index kCachedRows = 128;
constexpr Index kCacheLine = 64;
constexpr Index kTasksPerThread = 8;
// A layer this narrow has too few tiles for many threads, so its rows are split as well.
constexpr Index kNarrowWidth = 512;
constexpr Index kNarrowSplitRows = 1024;

double power_of_two_near(double value) {
  return value > 0 && std::isfinite(value) ? std::ldexp(1.0, std::ilogb(value)) : 1.0;
}

// Powers of two taken out of the weights and targets, so that float32 squares stay in range.
struct Units {
  template <typename Input>
  explicit Units(const CentredBlock<Input>& block) : column(Vector<double>::Ones(block.width())) {
    if (block.weights) {
      row = power_of_two_near(
          std::sqrt(*std::max_element(block.weights, block.weights + block.rows())));
    }
    for (Index target = 0; target < block.targets.cols(); ++target) {
      column[block.hidden.cols() + target] =
          power_of_two_near(block.targets.col(target).cwiseAbs().maxCoeff());
    }
  }
  double row = 1;
  Vector<double> column;
};

template <typename Scalar, typename Input>
Panels<Scalar> pack_block(const CentredBlock<Input>& block, const Units& units, Scalar* storage,
                          Team& team) {
  constexpr Index width = kPanelWidth<Scalar>;
  const Index rows = block.rows();
  const double* target_unit = units.column.data() + block.hidden.cols();
  team.run(ceil_div(rows, kPackRows), 16.0 * double(rows * block.width()), [&](Index task) {
    const Span chunk(task, kPackRows, rows);
    Vector<Scalar> values(round_up(block.width(), width));
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      block.load(row, 0, values.size(), block.root_weight(row) / units.row, target_unit,
                 values.data());
      for (Index column = 0; column < block.width(); column += width) {
        std::memcpy(storage + column * rows + row * width, &values[column], width * sizeof(Scalar));
      }
    }
  });
  return {storage, rows, block.width()};
}

// Copies some rows and columns as strips of kTileRows columns, one after another.
template <typename Scalar>
void pack_strips(Panels<Scalar> panels, Index first_row, Index depth, Span columns, Scalar* out) {
  constexpr Index width = kPanelWidth<Scalar>;
  static_assert(width % kTileRows == 0);
  for (Index i = 0; i < columns.size; i += kTileRows) {
    const Scalar* strip = panels.at(first_row, columns.start + i / width * width).data + i % width;
    ELM_UNROLL for (Index k = 0; k < depth; ++k, out += kTileRows) {
      std::memcpy(out, strip + k * width, kTileRows * sizeof(Scalar));
    }
  }
}

// Starts one of several parts of a panel's cached rows on its way into the cache.
template <typename Scalar>
void fetch_part(const Scalar* panel, Span part) {
  for (Index at = part.start; at < part.stop(); at += kCacheLine / sizeof(Scalar)) {
    Eigen::internal::prefetch(panel + at);
  }
}

// The product of two ranges of columns over some rows. Packets below the diagonal are skipped.
template <typename Scalar>
RowMatrix<Scalar> tile_product(Panels<Scalar> panels, Span rows, Span left, Span right) {
  constexpr Index width = kPanelWidth<Scalar>, lanes = kLanes<Scalar>;
  RowMatrix<Scalar> tile(round_up(left.size, kTileRows), round_up(right.size, lanes));
  Vector<Scalar> strips(tile.rows() * kCachedRows);
  const Index part_size = ceil_div(kCachedRows * width, tile.rows() / kTileRows);
  for (Index k = rows.start; k < rows.stop(); k += kCachedRows) {
    const Index depth = std::min(kCachedRows, rows.stop() - k);
    const Index next_k = k + 2 * kCachedRows <= rows.stop() ? k + kCachedRows : k;
    const Update update = k == rows.start ? Update::kAssign : Update::kAdd;
    pack_strips(panels, k, depth, left, strips.data());
    for (Index j = 0; j < tile.cols(); j += width) {
      const Index columns = std::min(width, tile.cols() - j);
      const Scalar* panel = panels.at(k, right.start + j).data;
      const auto next = j + width < tile.cols() ? panels.at(k, right.start + j + width)
                                                : panels.at(next_k, right.start);
      for (Index i = 0; i < left.size; i += kTileRows) {
        const Span part(i / kTileRows, part_size, depth * width);
        fetch_part(next.data, part);
        if (j < left.size) fetch_part(panels.at(next_k, left.start + j).data, part);
        const Index skip = std::max<Index>(left.start + i - right.start - j, 0) / lanes * lanes;
        if (skip >= columns) break;
        const Scalar* strip = &strips[i * depth];
        if (columns - skip == width) {
          multiply_packed_tile(strip, panel, depth, update, &tile(i, j), tile.cols());
        } else {
          multiply_tiles<Scalar>({strip, 1, kTileRows}, {panel + skip, width}, depth, update,
                                 writable(tile.block(i, j + skip, kTileRows, columns - skip)));
        }
      }
    }
  }
  return tile;
}

template <typename Scalar>
void add_tile(const RowMatrix<Scalar>& tile, Span left, Span right, const Units& units,
              const double* extra_row, MatrixView<double> gram) {
  for (Index i = left.start; i < left.stop(); ++i) {
    const Scalar* sums = &tile(i - left.start, 0);
    const double unit = units.row * units.row * units.column[i];
    double* __restrict out = &gram(i, 0);
    const Index first = std::max(i, right.start);
    for (Index j = first; j < right.stop(); ++j) {
      out[j] += sums[j - right.start] * (unit * units.column[j]);
    }
    for (Index j = first; extra_row && j < right.stop(); ++j) out[j] += extra_row[i] * extra_row[j];
  }
}

template <typename Scalar>
Index tile_size(Index width, Index wanted_tiles) {
  constexpr Index panel_width = kPanelWidth<Scalar>;
  Index size = round_up(kLargestTile<Scalar>, panel_width);
  const auto tiles = [&] { return ceil_div(width, size) * (ceil_div(width, size) + 1) / 2; };
  while (size > panel_width && tiles() < wanted_tiles) size -= panel_width;
  return size;
}

}  // namespace

template <typename Scalar, typename Input>
void accumulate_gram(const CentredBlock<Input>& block, const double* extra_row,
                     MatrixView<double> gram, Index known, Team& team) {
  const Index width = block.width(), rows = block.rows();
  const Units units(block);
  Vector<Scalar> storage(Panels<Scalar>::storage(rows, width));
  const Panels<Scalar> panels = pack_block(block, units, storage.data(), team);

  const Index split_rows = width <= kNarrowWidth ? kNarrowSplitRows : rows;
  const Index splits = ceil_div(rows, split_rows);
  const Index size = tile_size<Scalar>(width, ceil_div(kTasksPerThread * team.size(), splits));
  std::vector<std::pair<Span, Span>> tiles;
  // Diagonal tiles are half the work: last, they even out the finish.
  for (Index offset = ceil_div(width, size) - 1; offset >= 0; --offset) {
    for (Index i = 0; (i + offset) * size < width; ++i) {
      const Span right(i + offset, size, width);
      if (right.stop() > known) tiles.emplace_back(Span(i, size, width), right);
    }
  }

  const Index count = Index(tiles.size());
  const double work = 0.5 * double(rows) * double(width) * double(width);
  std::vector<RowMatrix<Scalar>> products(splits == 1 ? 0 : count * splits);
  team.run(count * splits, work, [&](Index task) {
    const auto [left, right] = tiles[task % count];
    auto product = tile_product(panels, Span(task / count, split_rows, rows), left, right);
    if (splits == 1) return add_tile(product, left, right, units, extra_row, gram);
    products[task] = std::move(product);
  });
  if (splits == 1) return;
  team.run(count, 8.0 * double(splits * width * width), [&](Index tile) {
    const auto [left, right] = tiles[tile];
    for (Index split = 0; split < splits; ++split) {
      add_tile(products[split * count + tile], left, right, units, split ? nullptr : extra_row,
               gram);
    }
  });
}

template void accumulate_gram<float>(const CentredBlock<float>&, const double*, MatrixView<double>,
                                     Index, Team&);
template void accumulate_gram<double>(const CentredBlock<float>&, const double*, MatrixView<double>,
                                      Index, Team&);
template void accumulate_gram<double>(const CentredBlock<double>&, const double*,
                                      MatrixView<double>, Index, Team&);

}  // namespace elm
