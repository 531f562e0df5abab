// Products that skip the zeros of their left operand.
#pragma once

#include <vector>

#include "product.hpp"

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

  void add_entry(Index column, Scalar value) {
    entries_.push_back({value, column * kPanelWidth<Scalar>});
  }
  void end_row() { starts_.push_back(Index(entries_.size())); }

  // Updates out with these rows times right, from its row first_row and its column first_column on.
  void multiply(Panels<Scalar> right, Index first_row, Index first_column, Update update,
                MatrixView<Scalar> out) const;

 private:
  struct Entry {
    Entry() {}  // Leaves a new list unwritten.
    Entry(Scalar entry, Index place) : value(entry), offset(place) {}
    Scalar value;
    Index offset;  // Of the matching row within a panel.
  };

  template <int Count>
  void multiply_panels(const Scalar* panel, Index panel_stride, Update update,
                       MatrixView<Scalar> out) const;

  std::vector<Entry> entries_;
  std::vector<Index> starts_{0};
};

}  // namespace elm
