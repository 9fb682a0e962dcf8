#ifndef REGRAFT_SPARSE_KERNELS_REFERENCE_LOOKUP_H_
#define REGRAFT_SPARSE_KERNELS_REFERENCE_LOOKUP_H_

// What the functions of lookup.h must do to a whole batch, written to be plainly right: an element
// at a time, in double precision, and sharing no decoding with the kernels.

#include <cstdint>
#include <optional>

#include "regraft/sparse/kernels/lookup_request.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

double ReferenceElement(const TableView& table, int64_t row, int64_t column);

std::optional<BadId> ReferencePoolBags(const LookupRequest& request);
std::optional<BadId> ReferenceGatherRows(const LookupRequest& request);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_REFERENCE_LOOKUP_H_
