#ifndef REGRAFT_SPARSE_EMBEDDING_BAD_ID_TABLE_H_
#define REGRAFT_SPARSE_EMBEDDING_BAD_ID_TABLE_H_

#include <string_view>

namespace regraft {

// The error for an id out of range has this payload, which is the table's name.
inline constexpr std::string_view kBadIdTable = "regraft/bad-id-table";

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_BAD_ID_TABLE_H_
