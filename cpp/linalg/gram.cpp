#include "linalg/gram.hpp"

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "linalg/packed_block.hpp"

namespace elm {
namespace {

// So many panels of a run stay in the second-level cache while the strips of a task pass by.
constexpr Index kTaskPanels = 4, kTaskRows = 384;
constexpr Index kTasksPerThread = 8;
// A layer this narrow has too few tiles for many threads, so its runs are shared out as well.
constexpr Index kNarrowWidth = 384, kRowsAShare = 1024;

// Rows of H'H or of H'T, and columns as the packed block numbers them.
struct Rectangle {
  Index top, bottom, left, right;
};

template <typename Products, typename Word>
using Sum = std::conditional_t<std::is_same_v<Products, FloatProducts>, Word, std::int32_t>;

template <typename Products, typename Word, int Packets>
EIGEN_DONT_INLINE void add_tile(const Word* strip, const Word* panel, Index depth, Ahead ahead,
                                const double* row_units, const double* column_units,
                                MatrixView<double> out) {
  constexpr Index width = Packets * kLanes<Word>;
  for (Index row = 0; row < out.rows(); ++row) {
    for (Index column = 0; column < width; column += 8)
      fetch(out.data() + row * out.rowStride() + column);
  }
  alignas(kCacheLine) Sum<Products, Word> sums[kTileRows][width];
  streamed_tile<Products, Packets, kTileRows, kPanelWidth<Word>>(
      strip, panel, depth, ahead, [&](int row, int p, Packet<Word> packet) {
        std::memcpy(&sums[row][p * kLanes<Word>], &packet, sizeof packet);
      });
  for (Index row = 0; row < out.rows(); ++row) {
    double* __restrict to = &out(row, 0);
    const auto add = [&](Index count) {
      for (Index column = 0; column < count; ++column) {
        to[column] += sums[row][column] * (row_units[row] * column_units[column]);
      }
    };
    out.cols() == width ? add(width) : add(out.cols());
  }
}

// Adds the products of two panels, of which one is listed. That is the panel of out's rows, or with
// Transposed that of its columns.
template <typename Products, bool Transposed, typename Word>
void add_listed(const ListedPanel<Word>& listed, const Word* panel, const double* row_units,
                const double* column_units, MatrixView<double> out) {
  constexpr Index width = kPanelWidth<Word>;
  for (Index row = 0; row < out.rows(); ++row) {
    for (Index column = 0; column < width; column += 8) fetch(&out(row, 0) + column);
  }
  alignas(kCacheLine) Sum<Products, Word> sums[width][width];
  listed.template multiply<Products>(panel, sums);
  for (Index row = 0; row < out.rows(); ++row) {
    double* __restrict to = &out(row, 0);
    for (Index column = 0; column < out.cols(); ++column) {
      const double sum = Transposed ? sums[column][row] : sums[row][column];
      to[column] += sum * (row_units[row] * column_units[column]);
    }
  }
}

template <typename Products, typename Word, bool Integers>
class GramProduct {
 public:
  using Block = PackedBlock<Word, Integers>;
  static constexpr Index kWidth = Block::kWidth, kStep = kLanes<Word>;

  GramProduct(const Block& block, GramSums sums) : block_(block), sums_(sums) {}

  // Tiles below the diagonal are skipped. `next` is the rectangle's first panel in the run to come.
  void add_run(Rectangle part, Index run, const Word* next) const {
    const Index depth = block_.depth(run), fetched = depth * kCacheLine / kStreamStep;
    const double* units = block_.units(run);
    const char* next_panels = reinterpret_cast<const char*>(next);
    const char* const last = next_panels + (part.right - part.left) * depth * sizeof(Word);
    for (Index i = part.top; i < part.bottom; i += kTileRows) {
      if (block_.listed(run, i)) continue;
      const Word* strip = block_.strip(run, i);
      const char* next_strip = reinterpret_cast<const char*>(strip + depth * kTileRows);
      // The next panels are fetched as late as will do, so that they do not push these out.
      const Index calls_left =
          (part.bottom - i) / kTileRows * ceil_div(part.right - part.left, kWidth);
      for (Index j = std::max(part.left, i / kWidth * kWidth); j < part.right; j += kWidth) {
        if (block_.listed(run, j)) continue;
        const Index first = std::max(j, i / kStep * kStep),
                    count = std::min(j + kWidth, part.right) - first;
        const Ahead ahead{next_strip, next_panels};
        with_packets(ceil_div(count, kStep), [&](auto packets) {
          add_tile<Products, Word, packets()>(
              strip, block_.panel(run, j) + (first - j), depth, ahead, units + i, units + first,
              view(i, std::min(kTileRows, part.bottom - i), first, count));
        });
        next_strip += fetched;
        if (calls_left * fetched <= last - next_panels + 4 * fetched && next_panels < last)
          next_panels += fetched;
      }
    }
  }

  // Adds what add_run leaves out. Each panel stays in the cache while the lists pass by.
  void add_lists(Rectangle part, Index run) const {
    const double* units = block_.units(run);
    const auto out = [&](Index i, Index j) {
      return view(i, std::min(kWidth, part.bottom - i), j, std::min(kWidth, part.right - j));
    };
    for (Index j = part.left; j < part.right; j += kWidth) {
      for (Index i = part.top; i < part.bottom && i <= j; i += kWidth) {
        if (const auto* listed = block_.listed(run, i))
          add_listed<Products, false>(*listed, block_.panel(run, j), units + i, units + j,
                                      out(i, j));
      }
    }
    for (Index i = part.top; i < part.bottom; i += kWidth) {
      for (Index j = std::max(part.left, i); j < part.right && !block_.listed(run, i);
           j += kWidth) {
        if (const auto* listed = block_.listed(run, j))
          add_listed<Products, true>(*listed, block_.panel(run, i), units + i, units + j,
                                     out(i, j));
      }
    }
  }

  // Calls visit(entries, row, first column of [H | T]) for pieces of the rectangle's rows.
  template <typename Visit>
  void for_each_row(Rectangle part, const Visit& visit) const {
    for (Index j = part.left; j < part.right; j += kWidth) {
      const Index count = std::min(kWidth, part.right - j);
      const Index first = is_target(j) ? j - block_.first_target() + sums_.square.size : j;
      for (Index i = part.top; i < std::min(part.bottom, j + kWidth); ++i)
        visit(i, j, first, count);
    }
  }

  MatrixView<double> view(Index row, Index rows, Index column, Index columns) const {
    if (!is_target(column))
      return {&sums_.square(row, column), rows, columns, Eigen::OuterStride<>(kSide)};
    MatrixView<double> cross = sums_.cross;
    return writable(cross.block(row, column - block_.first_target(), rows, columns));
  }

 private:
  bool is_target(Index column) const { return column >= block_.first_target(); }

  const Block& block_;
  GramSums sums_;
};

// Large ones first, so that the small ones even out the finish. No sum depends on the cut.
std::vector<Rectangle> cut(Index neurons, Index outputs, Index first_target, Index known,
                           Index panel, Index wanted) {
  std::vector<Rectangle> parts;
  for (Index height = kTaskRows, width = kTaskPanels * panel;;) {
    parts.clear();
    const auto add_columns = [&](Index start, Index stop) {
      for (Index left = start; left < stop; left += width) {
        const Index right = std::min(left + width, stop), depth = std::min(right, neurons);
        for (Index top = 0; top < depth; top += height)
          parts.push_back({top, std::min(top + height, depth), left, right});
      }
    };
    add_columns(known, neurons);
    add_columns(first_target, first_target + outputs);
    if (Index(parts.size()) >= wanted || (width == panel && height <= kSide / 2)) break;
    if (height > std::max(width, kSide / 2))
      height /= 2;
    else
      width /= 2;
  }
  const auto area = [](Rectangle part) {
    const Index below = std::max<Index>(part.bottom - part.left, 0);
    return (part.bottom - part.top) * (part.right - part.left) - below * below / 2;
  };
  std::stable_sort(parts.begin(), parts.end(),
                   [&](Rectangle a, Rectangle b) { return area(a) > area(b); });
  return parts;
}

template <typename Products, typename Word, typename Input>
void accumulate(const CentredBlock<Input>& rows, const double* extra_row, Index known,
                void* workspace, GramSums sums, Team& team) {
  constexpr bool integers = !std::is_same_v<Products, FloatProducts>;
  using Product = GramProduct<Products, Word, integers>;
  const Index neurons = rows.hidden.cols(), outputs = rows.targets.cols();
  typename Product::Block block(rows.rows(), neurons, outputs, workspace);
  block.fill(rows, sums.rounding, team);

  const Index runs_a_share =
      neurons + outputs <= kNarrowWidth ? kRowsAShare / block.kRunRows : block.runs();
  const Index shares = ceil_div(block.runs(), runs_a_share),
              square_size = Triangle<double>::storage(neurons);
  const auto parts = cut(neurons, outputs, block.first_target(), known, block.kWidth,
                         team.size() == 1 ? 1 : ceil_div(kTasksPerThread * team.size(), shares));
  const Index count = Index(parts.size());
  // Each share but the first has sums of its own, which join the others in order.
  RowMatrix<double> own_sums(shares - 1, square_size + neurons * outputs);
  const auto product_of = [&](Index share) {
    if (share == 0) return Product(block, sums);
    double* own = &own_sums(share - 1, 0);
    return Product(block, {{own, neurons},
                           {own + square_size, neurons, outputs, Eigen::OuterStride<>(outputs)},
                           nullptr});
  };
  const double work = double(rows.rows()) * double(neurons) * double(neurons / 2 + outputs);
  const auto multiply = [&](Index task) {
    const Rectangle part = parts[task % count], following = parts[(task + team.size()) % count];
    const Span runs(task / count, runs_a_share, block.runs());
    const Product product = product_of(task / count);
    product.for_each_row(part, [&](Index i, Index j, Index first, Index size) {
      auto entries = product.view(i, 1, j, size);
      if (task >= count) return void(entries.setZero());
      for (Index at = 0; at < size; ++at) entries(0, at) += extra_row[i] * extra_row[first + at];
      if (const Vector<double>& offsets = block.offsets(); offsets.size()) {
        entries.row(0) += offsets[i] * block.pulls().segment(j, size).transpose() +
                          block.pulls()[i] * offsets.segment(j, size).transpose();
      }
    });
    for (Index run = runs.start; run < runs.stop(); ++run) {
      const bool is_last = run + 1 == runs.stop();
      product.add_run(
          part, run,
          is_last ? block.panel(runs.start, following.left) : block.panel(run + 1, part.left));
      product.add_lists(part, run);
    }
  };
  team.run(count * shares, work, multiply, nullptr, "gram");
  if (shares == 1) return;
  const auto join = [&](Index task) {
    const Product total = product_of(0);
    for (Index share = 1; share < shares; ++share) {
      const Product part = product_of(share);
      total.for_each_row(parts[task], [&](Index i, Index j, Index, Index size) {
        total.view(i, 1, j, size) += part.view(i, 1, j, size);
      });
    }
  };
  team.run(count, 16.0 * double(own_sums.size()), join, nullptr, "join_sums");
}

bool has_vnni() {
#ifdef ELM_HAS_VNNI_PRODUCTS
  return __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

}  // namespace

const char* integer_instruction() {
#ifdef ELM_HAS_INTEGER_PRODUCTS
  return has_vnni() ? "vpdpwssd" : IntegerProducts::kInstruction;
#else
  return "";
#endif
}

Index gram_workspace_bytes(Index rows, Index neurons, Index outputs, Precision precision) {
  if (precision == Precision::kInt16)
    return PackedBlock<float, true>(rows, neurons, outputs, nullptr).bytes();
  if (precision == Precision::kFloat32)
    return PackedBlock<float, false>(rows, neurons, outputs, nullptr).bytes();
  return PackedBlock<double, false>(rows, neurons, outputs, nullptr).bytes();
}

template <typename Input>
void accumulate_gram(const CentredBlock<Input>& block, const double* extra_row, Precision precision,
                     Index known, void* workspace, GramSums sums, Team& team) {
  auto kernel =
      precision == Precision::kFloat64 ? accumulate<FloatProducts, double, Input> : nullptr;
  if constexpr (std::is_same_v<Input, float>) {
    if (precision == Precision::kFloat32) kernel = accumulate<FloatProducts, float, float>;
#ifdef ELM_HAS_INTEGER_PRODUCTS
    if (precision == Precision::kInt16) kernel = accumulate<IntegerProducts, float, float>;
#endif
#ifdef ELM_HAS_VNNI_PRODUCTS
    if (precision == Precision::kInt16 && has_vnni())
      kernel = accumulate<VnniProducts, float, float>;
#endif
  }
  if (!kernel) throw std::invalid_argument("these rows cannot be worked in this precision here");
  kernel(block, extra_row, known, workspace, sums, team);
}

template void accumulate_gram(const CentredBlock<float>&, const double*, Precision, Index, void*,
                              GramSums, Team&);
template void accumulate_gram(const CentredBlock<double>&, const double*, Precision, Index, void*,
                              GramSums, Team&);

}  // namespace elm
