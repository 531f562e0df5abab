#include "neurons/thresholds.hpp"

#include <vector>

#include "linalg/tile.hpp"

namespace elm {
namespace {

constexpr Index kRampRows = 64;
// Up to so many rows, listing the bounds of boxes costs more than it saves.
constexpr Index kFewRows = 4;

// Bit r is set where low < values[r] <= high, for as many values as Bits has bits.
template <typename Bits, typename Scalar>
Bits inside(const Scalar* values, Scalar low, Scalar high) {
  Bits bits = 0;
  for (Bits r = 0; r < 8 * sizeof(Bits); r += kLanes<Scalar>) {
#if defined(EIGEN_VECTORIZE_AVX2)
    using namespace Eigen::internal;
    using P = Packet<Scalar>;
    const P x = ploadu<P>(values + r), lows = pset1<P>(low), highs = pset1<P>(high);
#if defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (sizeof(Scalar) == 4) {
      bits |= Bits(_mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(lows, x, _CMP_LT_OQ), x, highs,
                                           _CMP_LE_OQ))
              << r;
    } else {
      bits |= Bits(_mm512_mask_cmp_pd_mask(_mm512_cmp_pd_mask(lows, x, _CMP_LT_OQ), x, highs,
                                           _CMP_LE_OQ))
              << r;
    }
#else
    const P both = pand(pcmp_lt(lows, x), pcmp_le(x, highs));
    if constexpr (sizeof(Scalar) == 4) {
      bits |= Bits(_mm256_movemask_ps(both)) << r;
    } else {
      bits |= Bits(_mm256_movemask_pd(both)) << r;
    }
#endif
#else
    for (Bits at = r; at < r + kLanes<Scalar>; ++at)
      bits |= Bits((low < values[at]) & (values[at] <= high)) << at;
#endif
  }
  return bits;
}

// A bit for each row of a chunk. Words as wide as the outputs unpack in the same lanes.
template <typename Scalar>
using Bits = std::conditional_t<sizeof(Scalar) == 4, std::uint32_t, std::uint64_t>;

// Calls visit(first row, rows, words), with a word for each box that says which rows are in it.
template <typename Scalar, typename Visit>
void for_each_chunk(StridedView<Scalar> inputs, Boxes<Scalar> boxes, Team& team,
                    const Visit& visit) {
  constexpr Index rows = 8 * sizeof(Scalar), rows_a_task = 2 * rows;
  struct Bound {
    Index place;  // Among the inputs that are used.
    Scalar low, high;
  };
  const Index width = boxes.columns.rows();
  std::vector<Index> used, places(inputs.cols(), -1), stops;
  std::vector<Bound> bounds;
  for (Index j = 0; j < width; ++j) {
    for (Index k = 0; k < boxes.columns.cols() && boxes.columns(j, k) >= 0; ++k) {
      Index& place = places[boxes.columns(j, k)];
      if (place < 0) place = Index(used.size()), used.push_back(boxes.columns(j, k));
      bounds.push_back({place, boxes.lows(j, k), boxes.highs(j, k)});
    }
    stops.push_back(Index(bounds.size()));
  }
  const auto find_boxes = [&](Index task) {
    const Span span(task, rows_a_task, inputs.rows());
    RowMatrix<Scalar> by_input = RowMatrix<Scalar>::Zero(Index(used.size()), rows);
    std::vector<Bits<Scalar>> words(width);
    for (Index first = span.start; first < span.stop(); first += rows) {
      const Index count = std::min(rows, span.stop() - first);
      for (Index at = 0; at < by_input.rows(); ++at) {
        for (Index r = 0; r < count; ++r) by_input(at, r) = inputs(first + r, used[at]);
      }
      for (Index j = 0, at = 0; j < width; ++j) {
        auto bits = ~Bits<Scalar>(0);
        for (; at < stops[j]; ++at)
          bits &=
              inside<Bits<Scalar>>(&by_input(bounds[at].place, 0), bounds[at].low, bounds[at].high);
        words[j] = bits;
      }
      visit(first, count, words.data());
    }
  };
  team.run(ceil_div(inputs.rows(), rows_a_task), 32.0 * double(inputs.rows() * width), find_boxes);
}

}  // namespace

template <typename Scalar>
void ramp_layer(StridedView<Scalar> inputs, const std::int64_t* columns, const Scalar* knots,
                const Scalar* slopes, const Scalar* caps, MatrixView<Scalar> out, Team& team) {
  const Index width = out.cols();
  std::vector<Index> offsets(width);
  for (Index j = 0; j < width; ++j) offsets[j] = columns[j] * inputs.colStride();
  team.run(ceil_div(out.rows(), kRampRows), 32.0 * double(out.size()), [&](Index task) {
    const Span chunk(task, kRampRows, out.rows());
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      const Scalar* x = inputs.row(row).data();
      Scalar* __restrict to = &out(row, 0);
      for (Index j = 0; j < width; ++j) to[j] = x[offsets[j]];
      for (Index j = 0; j < width; ++j) {
        const Scalar rise = (to[j] - knots[j]) * slopes[j], above = rise < 0 ? 0 : rise;
        to[j] = above > caps[j] ? caps[j] : above;
      }
    }
  });
}

template <typename Scalar>
void box_layer(StridedView<Scalar> inputs, Boxes<Scalar> boxes, MatrixView<Scalar> out,
               Team& team) {
  if (inputs.rows() <= kFewRows) {
    for (Index row = 0; row < inputs.rows(); ++row) {
      for (Index j = 0; j < out.cols(); ++j) {
        bool is_inside = true;
        for (Index k = 0; is_inside && k < boxes.columns.cols() && boxes.columns(j, k) >= 0; ++k) {
          const Scalar x = inputs(row, boxes.columns(j, k));
          is_inside = (boxes.lows(j, k) < x) & (x <= boxes.highs(j, k));
        }
        out(row, j) = is_inside;
      }
    }
    return;
  }
  const auto unpack = [&](Index first, Index count, const Bits<Scalar>* words) {
    for (Index r = 0; r < count; ++r) {
      Scalar* __restrict to = &out(first + r, 0);
      const Bits<Scalar> bit = Bits<Scalar>(1) << r;
      for (Index j = 0, width = out.cols(); j < width; ++j) to[j] = words[j] & bit ? 1 : 0;
    }
  };
  for_each_chunk(inputs, boxes, team, unpack);
}

template <typename Scalar>
void add_box_scores(StridedView<Scalar> inputs, Boxes<Scalar> boxes, StridedView<double> coef,
                    MatrixView<double> out, Team& team) {
  constexpr Index rows = 8 * sizeof(Scalar);
  std::uint64_t bits[rows];
  for (Index r = 0; r < rows; ++r) bits[r] = std::uint64_t(1) << r;
  const auto add = [&](Index first, Index count, const Bits<Scalar>* words) {
    for (Index output = 0; output < out.cols(); ++output) {
      double sums[rows] = {};
      for (Index j = 0; j < coef.rows(); ++j) {
        const std::uint64_t word = words[j];
        const double weight = coef(j, output);
        for (Index r = 0; r < rows; ++r) sums[r] += word & bits[r] ? weight : 0.0;
      }
      for (Index r = 0; r < count; ++r) out(first + r, output) += sums[r];
    }
  };
  for_each_chunk(inputs, boxes, team, add);
}

template void ramp_layer(StridedView<float>, const std::int64_t*, const float*, const float*,
                         const float*, MatrixView<float>, Team&);
template void ramp_layer(StridedView<double>, const std::int64_t*, const double*, const double*,
                         const double*, MatrixView<double>, Team&);
template void box_layer(StridedView<float>, Boxes<float>, MatrixView<float>, Team&);
template void add_box_scores(StridedView<float>, Boxes<float>, StridedView<double>,
                             MatrixView<double>, Team&);
template void box_layer(StridedView<double>, Boxes<double>, MatrixView<double>, Team&);
template void add_box_scores(StridedView<double>, Boxes<double>, StridedView<double>,
                             MatrixView<double>, Team&);

}  // namespace elm
