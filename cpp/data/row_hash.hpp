// Recognising equal rows.
#pragma once

#include <cstdint>

#include "data/raw_rows.hpp"

namespace elm {

// Writes a hash of each row. Equal rows have equal hashes, whatever their number type.
// Saved files rely on these values, so they never change.
void hash_rows(const RawRows& rows, std::uint64_t* out, Team& team);

}  // namespace elm
