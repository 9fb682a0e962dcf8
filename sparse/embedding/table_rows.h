#ifndef REGRAFT_SPARSE_EMBEDDING_TABLE_ROWS_H_
#define REGRAFT_SPARSE_EMBEDDING_TABLE_ROWS_H_

#include "regraft/sparse/embedding/embedding_table.h"
#include "regraft/sparse/embedding/table_view.h"

namespace regraft {

// A table as the kernels of any device take it. Valid while the table or a copy of it lives.
inline TableView RowsOf(const EmbeddingTable& table) {
  TableView rows = ViewRows(table.data(), {table.format(), table.layout(), table.dim()});
  rows.pruned_ids = table.takes_pruned_ids();
  rows.forgiven_ids = table.forgiven_ids_.get();
  return rows;
}

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_TABLE_ROWS_H_
