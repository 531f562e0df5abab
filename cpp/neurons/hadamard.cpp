#include "neurons/hadamard.hpp"

#include "linalg/tile.hpp"

// GCC remarks on every SIMD type that is a template's argument, as in Eigen's PacketBlock.
#if defined(__GNUC__)
#pragma GCC diagnostic ignored "-Wignored-attributes"
#endif

// A packet holds one value of each of several rows, so no butterfly needs a shuffle.
namespace elm {
namespace {

using namespace Eigen::internal;

// A transform of this many packets stays in the first-level cache.
constexpr Index kCachedPackets = 256;

// The butterflies that join runs of `step` packets in fours, after scaling if factors are given.
template <typename Scalar, bool Scaled>
void join_fours(Scalar* values, Index count, Index step, const Scalar* factors) {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>;
  for (Index start = 0; start < count; start += 4 * step) {
    for (Index at = start; at < start + step; ++at) {
      P v[4];
      ELM_UNROLL for (int i = 0; i < 4; ++i) {
        v[i] = ploadu<P>(values + (at + i * step) * lanes);
        if constexpr (Scaled) v[i] = pmul(v[i], pset1<P>(factors[at + i * step]));
      }
      const P a = padd(v[0], v[1]), b = psub(v[0], v[1]), c = padd(v[2], v[3]),
              d = psub(v[2], v[3]);
      const P joined[4] = {padd(a, c), padd(b, d), psub(a, c), psub(b, d)};
      ELM_UNROLL for (int i = 0; i < 4; ++i) pstoreu(values + (at + i * step) * lanes, joined[i]);
    }
  }
}

// count is a power of two, and at least 4.
template <typename Scalar>
void scale_and_transform(Scalar* values, Index count, const Scalar* factors) {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>;
  Index step = 4;
  if (count > kCachedPackets) {
    step = count / 4;
    for (Index start = 0; start < count; start += step) {
      scale_and_transform(values + start * lanes, step, factors + start);
    }
  } else {
    join_fours<Scalar, true>(values, count, 1, factors);
  }
  for (; 4 * step <= count; step *= 4) join_fours<Scalar, false>(values, count, step, nullptr);
  for (Index at = 0; step < count && at < step * lanes; at += lanes) {
    const P first = ploadu<P>(values + at), second = ploadu<P>(values + at + step * lanes);
    pstoreu(values + at, padd(first, second));
    pstoreu(values + at + step * lanes, psub(first, second));
  }
}

// Copies a square of kLanes packets, transposed. from(i) and to(i) are their addresses.
template <typename Scalar, typename From, typename To>
void transpose_square(const From& from, const To& to) {
  constexpr int lanes = kLanes<Scalar>;
  PacketBlock<Packet<Scalar>, lanes> square;
  for (int i = 0; i < lanes; ++i) square.packet[i] = ploadu<Packet<Scalar>>(from(i));
  ptranspose(square);
  for (int i = 0; i < lanes; ++i) pstoreu(to(i), square.packet[i]);
}

template <typename Scalar>
void load_rows(StridedView<Scalar> rows, RowMatrix<Scalar>& values) {
  constexpr Index lanes = kLanes<Scalar>;
  Index column = 0;
  for (; rows.rows() == lanes && rows.colStride() == 1 && column + lanes <= rows.cols();
       column += lanes) {
    transpose_square<Scalar>([&](Index i) { return rows.row(i).data() + column; },
                             [&](Index i) { return &values(column + i, 0); });
  }
  const Index rest = rows.cols() - column;
  values.bottomRows(values.rows() - column).setZero();
  values.block(column, 0, rest, rows.rows()) = rows.rightCols(rest).transpose();
}

template <typename Scalar>
void store_picks(const RowMatrix<Scalar>& values, const std::int64_t* picks,
                 MatrixView<Scalar> out) {
  constexpr Index lanes = kLanes<Scalar>;
  const Index mask = values.rows() - 1;
  Index column = 0;
  for (; out.rows() == lanes && column + lanes <= out.cols(); column += lanes) {
    transpose_square<Scalar>([&](Index i) { return &values(picks[column + i] & mask, 0); },
                             [&](Index i) { return &out(i, column); });
  }
  for (; column < out.cols(); ++column) {
    out.col(column) = values.row(picks[column] & mask).head(out.rows()).transpose();
  }
}

}  // namespace

template <typename Scalar>
void hadamard_layer(StridedView<Scalar> inputs, StridedView<Scalar> diagonals, Index rounds,
                    const std::int64_t* picks, const Scalar* bias, Activation activation,
                    MatrixView<Scalar> out, Team& team) {
  constexpr Index lanes = kLanes<Scalar>;
  const Index length = diagonals.cols();
  const double work = 30.0 * double(out.rows()) * double(diagonals.size());
  team.run(ceil_div(out.rows(), lanes), work, [&](Index task) {
    const Span rows(task, lanes, out.rows());
    RowMatrix<Scalar> values(length, lanes);
    for (Index first = 0, stop; first < out.cols(); first = stop) {
      const Index block = picks[first] / length;
      stop = std::lower_bound(picks + first, picks + out.cols(), (block + 1) * length) - picks;
      load_rows(strided(inputs.middleRows(rows.start, rows.size)), values);
      for (Index round = 0; round < rounds; ++round) {
        scale_and_transform(values.data(), length, diagonals.row(block * rounds + round).data());
      }
      const auto piece = writable(out.block(rows.start, first, rows.size, stop - first));
      store_picks(values, picks + first, piece);
      activate<Scalar>(activation, bias + first, nullptr, piece);
    }
  });
}

template void hadamard_layer(StridedView<float>, StridedView<float>, Index, const std::int64_t*,
                             const float*, Activation, MatrixView<float>, Team&);
template void hadamard_layer(StridedView<double>, StridedView<double>, Index, const std::int64_t*,
                             const double*, Activation, MatrixView<double>, Team&);

}  // namespace elm
