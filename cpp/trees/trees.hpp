// Boosting of small trees, whose nodes become boxes.
#pragma once

#include "trees/binned.hpp"

namespace elm {

constexpr Index kMostTreeOutputs = 15;

struct Boosting {
  Index rounds;           // Each round grows two trees, on two random halves of the groups.
  Index splits;           // The most in a tree.
  Index depth;            // The most thresholds that bound a leaf.
  float rate;             // The share of the two trees' mean that a round takes off the residuals.
  float least_weight;     // Of a leaf.
  float penalty;          // Added to a leaf's weight, which shrinks its value.
  float share_of_inputs;  // That a node may choose from.
  // Boosting ends once the latest rounds' splits keep no more than this share of their gain on the
  // other half.
  float least_kept;
  std::uint64_t seed;
};

// The columns of the result, which has a row for each split, tree after tree. A split that was
// not made has an input of -1. Its parent is a row of the result, or -1 for a root. The gain is
// the fall in squared error on the tree's own half. The kept gain is the product of the effects on
// the two halves, which is as large for a real split, and zero on average for a chance one.
enum SplitField {
  kParent,
  kIsAboveParent,
  kInput,
  kThreshold,
  kWeightBelow,
  kWeightAbove,
  kGain,
  kKeptGain,
  kSplitFields
};

// Under a link other than the identity, each round is a Newton step on the deviance.
enum class Link { kIdentity, kSigmoid, kSoftmax, kExponential };

struct Reweighting {
  Link link;
  float dispersion;    // The variance of a target over the curvature of its loss.
  float longest_step;  // A row's curvature is raised until its own Newton step is no longer.
  // Rows x outputs. It holds the scores to start from, and gets those of the round after which the
  // rows that no tree is grown on had the least deviance.
  MatrixView<float> scores;
};

// Trees are grown on the first n_grown rows, whose weights have a mean of about 1. Those with the
// same number in `groups` stay in one half. `residuals` is rows x outputs, and holds the centred
// targets. The trees' values are taken off its other rows. Under another link than the identity it
// holds the targets themselves, and stays as it is.
void boost_trees(const Binned& binned, const float* weights, const std::int64_t* groups,
                 Index n_grown, Boosting options, Reweighting reweighting,
                 MatrixView<float> residuals, MatrixView<double> splits, Team& team);

}  // namespace elm
