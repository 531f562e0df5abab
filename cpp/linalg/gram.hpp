// The rank update behind the ridge solver.
#pragma once

#include "linalg/centred_block.hpp"
#include "linalg/triangle.hpp"

namespace elm {

// How the products of a block are worked. They are always added up in float64.
enum class Precision { kInt16, kFloat32, kFloat64 };

// The instruction that multiplies 16-bit integers on this CPU, or "" if there is none.
const char* integer_instruction();

struct GramSums {
  Triangle<double> square;   // H'H
  MatrixView<double> cross;  // H'T
  double* rounding;          // As in PackedBlock::fill. Only kInt16 uses it.
};

Index gram_workspace_bytes(Index rows, Index neurons, Index outputs, Precision precision);

// Adds the products of the block, and in float64 those of extra_row, which is one more row of
// [H | T]. The first `known` columns of H'H, a multiple of kSide, are left as they are.
// A float64 H needs kFloat64. The workspace starts on a cache line.
template <typename Input>
void accumulate_gram(const CentredBlock<Input>& block, const double* extra_row, Precision precision,
                     Index known, void* workspace, GramSums sums, Team& team);

}  // namespace elm
