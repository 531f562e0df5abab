// Products that skip the zeros of their left operand.
#pragma once

#include <cstdint>
#include <vector>

#include "linalg/product.hpp"

namespace elm {

// Whether a glance at some entries finds so many zeros that listing the others pays.
template <typename Input>
bool is_mostly_zero(StridedView<Input> left);

// The entries of some rows that are not zero. Their product is the dense one, bit for bit.
template <typename Scalar>
class ListedRows {
 public:
  ListedRows() = default;
  template <typename Input>
  explicit ListedRows(StridedView<Input> left);

  void add_entry(Index column, Scalar value) { entries_.push_back({value, column}); }
  void end_row() { starts_.push_back(Index(entries_.size())); }

  // Updates out with these rows times right, from its row first_row and its column first_column on.
  void multiply(Panels<Scalar> right, Index first_row, Index first_column, Update update,
                MatrixView<Scalar> out) const;

 private:
  struct Entry {
    Entry() {}  // Leaves a new list unwritten.
    Entry(Scalar entry, Index place) : value(entry), offset(std::uint32_t(place)) {}
    Scalar value;
    std::uint32_t offset;  // The matching row of a panel.
  };

  template <int Count>
  void multiply_panels(const Scalar* panel, Index panel_stride, Update update,
                       MatrixView<Scalar> out) const;

  std::vector<Entry> entries_;
  // Rows are cut into bands, so that a band of the right operand stays in the first-level cache.
  Index bands_ = 1;
  std::vector<Index> starts_{0};  // Of each band of each row.
};

}  // namespace elm
