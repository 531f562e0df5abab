#include "bindings/inputs.hpp"

#include "data/row_hash.hpp"
#include "data/search.hpp"
#include "neurons/endpoints.hpp"

namespace elm::bindings {
namespace {

RawRows::Reader reader_for(const py::dtype& type) {
  require(type.byteorder() != '>', "an array is not in native byte order");
  const char kind = type.kind();
  const bool is_signed = kind == 'i', is_unsigned = kind == 'u' || kind == 'b';
  switch (type.itemsize()) {
    case 1:
      if (is_signed) return read_elements<std::int8_t>;
      if (is_unsigned) return read_elements<std::uint8_t>;
      break;
    case 2:
      if (is_signed) return read_elements<std::int16_t>;
      if (is_unsigned) return read_elements<std::uint16_t>;
      break;
    case 4:
      if (is_signed) return read_elements<std::int32_t>;
      if (is_unsigned) return read_elements<std::uint32_t>;
      if (kind == 'f') return read_elements<float>;
      break;
    case 8:
      if (is_signed) return read_elements<std::int64_t>;
      if (is_unsigned) return read_elements<std::uint64_t>;
      if (kind == 'f') return read_elements<double>;
      break;
  }
  throw std::invalid_argument("an array has an unsupported dtype");
}

}  // namespace

RawRows raw_rows(const Array& array) {
  require(array.ndim() == 2, "rows must be 2-D");
  return {static_cast<const char*>(array.data()),
          array.shape(0),
          array.shape(1),
          array.strides(0),
          array.strides(1),
          reader_for(array.dtype())};
}

StridedView<double> scaling_table(const Array& array, Index columns) {
  const auto table = input_matrix<double>(array);
  require(
      table.rows() == kScalingRows && table.cols() == columns && (array.flags() & Array::c_style),
      "the scaling table does not fit");
  return table;
}

void bind_inputs(py::module_& module) {
  module.def(
      "all_finite",
      [](const Array& array, int threads) {
        return with_precision_of(array, [&](auto scalar) {
          const auto rows = input_matrix<decltype(scalar)>(array);
          require(rows.colStride() == 1 || rows.cols() == 1, "the rows are not contiguous");
          return run(threads, [&](Team& team) { return all_finite(rows, team); });
        });
      },
      "rows"_a, "threads"_a);

  module.def(
      "summarise_columns",
      [](const Array& array, const OptionalArray& weights, Array summary, int threads) {
        const RawRows rows = raw_rows(array);
        const double* row_weights = optional_vector<double>(weights, rows.rows);
        const auto out = output_matrix<double>(summary, kSummaryRows, rows.columns);
        run(threads, [&](Team& team) { summarise_columns(rows, row_weights, out, team); });
      },
      "rows"_a, "weights"_a, "summary"_a, "threads"_a);

  module.def(
      "scale_rows",
      [](const Array& array, const Array& scaling, Array result, int threads) {
        const RawRows rows = raw_rows(array);
        const auto table = scaling_table(scaling, rows.columns);
        return with_precision_of(result, [&](auto scalar) {
          const auto out = output_matrix<decltype(scalar)>(result, rows.rows, rows.columns);
          return run(threads, [&](Team& team) { return scale_rows(rows, table, out, team); });
        });
      },
      "rows"_a, "table"_a, "out"_a, "threads"_a);

  module.def(
      "any_outside",
      [](const Array& array, const Array& lows, const Array& highs, int threads) {
        const RawRows rows = raw_rows(array);
        const double *low = input_vector<double>(lows, rows.columns),
                     *high = input_vector<double>(highs, rows.columns);
        return run(threads, [&](Team& team) { return any_outside(rows, low, high, team); });
      },
      "rows"_a, "low"_a, "high"_a, "threads"_a);

  module.def(
      "largest_in_rows",
      [](const Array& array, Array result, int threads) {
        const auto values = input_matrix<float>(array);
        const Index count = input_matrix<std::int64_t>(result).cols();
        require(count > 0 && count <= values.cols(), "a row has too few values");
        const auto out = output_matrix<std::int64_t>(result, values.rows(), count);
        run(threads, [&](Team& team) { largest_in_rows(values, out, team); });
      },
      "values"_a, "out"_a, "threads"_a);

  module.def(
      "count_endpoints",
      [](const Array& array, Index width, Index grid, Array result, int threads) {
        const RawRows images = raw_rows(array);
        require(grid > 0 && grid <= width && images.columns > 0 && images.columns % width == 0,
                "the image size does not fit");
        const auto counts = output_matrix<double>(result, images.rows, grid * grid);
        run(threads, [&](Team& team) { count_endpoints(images, width, grid, counts, team); });
      },
      "images"_a, "width"_a, "grid"_a, "counts"_a, "threads"_a);

  module.def(
      "hash_rows",
      [](const Array& array, Array result, int threads) {
        const RawRows rows = raw_rows(array);
        auto out = output_vector<std::uint64_t>(result, rows.rows);
        run(threads, [&](Team& team) { hash_rows(rows, out.data(), team); });
      },
      "rows"_a, "out"_a, "threads"_a);
}

}  // namespace elm::bindings
