// The user's array as it lies in memory: any number type, strides and alignment.
#pragma once

#include <cstring>

#include "runtime/team.hpp"

namespace elm {

struct RawRows {
  using Reader = void (*)(const char* from, Index stride, Index count, double* to);

  void read(Index row, double* out) const {
    reader(data + row * row_bytes, column_bytes, columns, out);
  }
  // Reading an entry costs about as much as this many multiply-adds in a product.
  double work() const { return 16.0 * double(rows) * double(columns); }

  const char* data;
  Index rows, columns;
  Index row_bytes, column_bytes;
  Reader reader;
};

template <typename Element>
void read_elements(const char* from, Index stride, Index count, double* to) {
  const auto read = [=](Index step) {
    for (Index index = 0; index < count; ++index) {
      Element element;
      std::memcpy(&element, from + index * step, sizeof element);
      to[index] = static_cast<double>(element);
    }
  };
  // A constant step lets the compiler vectorise the usual case.
  stride == Index(sizeof(Element)) ? read(sizeof(Element)) : read(stride);
}

// Calls visit(row, values) with each row in float64; values may be overwritten.
template <typename Visit>
void for_each_row(const RawRows& rows, Team& team, const Visit& visit) {
  // Short rows come in longer chunks. They may lie far apart, so they are fetched ahead.
  constexpr Index kFewestRows = 32, kChunkEntries = 2048, kRowsAhead = 16;
  const Index chunk_rows = std::max(kFewestRows, kChunkEntries / std::max<Index>(rows.columns, 1));
  team.run(ceil_div(rows.rows, chunk_rows), rows.work(), [&](Index task) {
    const Span chunk(task, chunk_rows, rows.rows);
    Vector<double> values(rows.columns);
    if (std::abs(rows.row_bytes) < std::abs(rows.column_bytes) && chunk.size >= kFewestRows) {
      // The entries of a row lie far apart, and often compete for one cache set.
      RowMatrix<double> by_column(rows.columns, chunk.size | 1);
      for (Index column = 0; column < rows.columns; ++column) {
        const char* first = rows.data + chunk.start * rows.row_bytes + column * rows.column_bytes;
        rows.reader(first, rows.row_bytes, chunk.size, &by_column(column, 0));
      }
      for (Index r = 0; r < chunk.size; ++r) {
        values = by_column.col(r);
        visit(chunk.start + r, values.data());
      }
      return;
    }
    for (Index row = chunk.start; row < chunk.stop(); ++row) {
      if (row + kRowsAhead < rows.rows) {
        Eigen::internal::prefetch(rows.data + (row + kRowsAhead) * rows.row_bytes);
      }
      rows.read(row, values.data());
      visit(row, values.data());
    }
  });
}

}  // namespace elm
