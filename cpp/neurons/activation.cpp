#include "neurons/activation.hpp"

#include <stdexcept>
#include <string>

#include "linalg/tile.hpp"

namespace elm {
namespace {

using namespace Eigen::internal;

// Every value goes through a whole packet, so that it never depends on its position. The last
// packet of a row overlaps the one before it, or is padded if the row is shorter than a packet.
template <typename Scalar, typename Function>
EIGEN_DONT_INLINE void map_packets(const Scalar* bias, const Scalar* row_terms,
                                   MatrixView<Scalar> block, Function function) {
  using P = Packet<Scalar>;
  constexpr Index lanes = kLanes<Scalar>;
  const Index count = block.cols();
  for (Index row = 0; row < block.rows(); ++row) {
    Scalar* values = &block(row, 0);
    const P term = pset1<P>(row_terms ? row_terms[row] : Scalar(0));
    const auto mapped = [&](Index column) {
      return function(padd(padd(ploadu<P>(values + column), ploadu<P>(bias + column)), term));
    };
    if (count >= lanes) {
      const P last = mapped(count - lanes);
      for (Index column = 0; column + lanes < count; column += lanes) {
        pstoreu(values + column, mapped(column));
      }
      pstoreu(values + count - lanes, last);
      continue;
    }
    Scalar padded[lanes] = {};
    for (Index lane = 0; lane < count; ++lane) {
      padded[lane] = values[lane] + bias[lane];
    }
    pstoreu(padded, function(padd(ploadu<P>(padded), term)));
    std::copy_n(padded, count, values);
  }
}

}  // namespace

Activation activation_named(std::string_view name) {
  static constexpr std::pair<std::string_view, Activation> kNames[] = {
      {"identity", Activation::kIdentity},
      {"sigmoid", Activation::kSigmoid},
      {"tanh", Activation::kTanh},
      {"relu", Activation::kRelu},
      {"sin", Activation::kSin},
      {"hardlim", Activation::kHardlim},
      {"tribas", Activation::kTribas},
      {"gaussian", Activation::kGaussian},
      {"softplus", Activation::kSoftplus},
      {"radial gaussian", Activation::kRadialGaussian},
      {"radial laplacian", Activation::kRadialLaplacian},
      {"radial matern", Activation::kRadialMatern}};
  for (const auto& [known, activation] : kNames) {
    if (known == name) return activation;
  }
  throw std::invalid_argument("unknown activation " + std::string(name));
}

template <typename Scalar>
void activate(Activation activation, const Scalar* bias, const Scalar* row_terms,
              MatrixView<Scalar> block) {
  using P = Packet<Scalar>;
  const P zero = pset1<P>(Scalar(0)), one = pset1<P>(Scalar(1));
  // Written as a selection so that NaN passes through.
  const auto rectify = [=](P z) { return pselect(pcmp_lt(z, zero), zero, z); };
  const auto apply = [&](auto function) { map_packets(bias, row_terms, block, function); };
  switch (activation) {
    case Activation::kIdentity:
      return apply([](P z) { return z; });
    case Activation::kSigmoid:
      return apply([=](P z) { return pdiv(one, padd(one, pexp(pnegate(z)))); });
    case Activation::kTanh:
      return apply([](P z) { return ptanh(z); });
    case Activation::kRelu:
      return apply(rectify);
    case Activation::kSin:
      return apply([](P z) { return psin(z); });
    case Activation::kHardlim:
      return apply([=](P z) { return pselect(pcmp_le(zero, z), one, zero); });
    case Activation::kTribas:
      return apply([=](P z) { return rectify(psub(one, pabs(z))); });
    case Activation::kGaussian:
      return apply([](P z) { return pexp(pnegate(pmul(z, z))); });
    case Activation::kSoftplus:
      return apply([=](P z) { return padd(rectify(z), generic_log1p(pexp(pnegate(pabs(z))))); });
    case Activation::kRadialGaussian:
      return apply([=](P z) { return pexp(pnegate(rectify(z))); });
    case Activation::kRadialLaplacian:
      return apply([=](P z) { return pexp(pnegate(psqrt(rectify(z)))); });
    case Activation::kRadialMatern:
      return apply([=](P z) {
        // Bounded, so that a far row gives zero and not infinity times zero.
        const P far = pset1<P>(Scalar(1e6)), squares = pmul(pset1<P>(Scalar(3)), rectify(z));
        const P r = psqrt(pselect(pcmp_lt(far, squares), far, squares));
        return pmul(padd(one, r), pexp(pnegate(r)));
      });
  }
}

template void activate(Activation, const float*, const float*, MatrixView<float>);
template void activate(Activation, const double*, const double*, MatrixView<double>);

}  // namespace elm
