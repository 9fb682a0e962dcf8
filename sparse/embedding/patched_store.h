#ifndef REGRAFT_SPARSE_EMBEDDING_PATCHED_STORE_H_
#define REGRAFT_SPARSE_EMBEDDING_PATCHED_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "regraft/sparse/embedding/row_overlay.h"
#include "regraft/sparse/embedding/row_store.h"

namespace regraft {

// Where those rows of a published table are that have changed since. The rows under a key never
// change, so each set of new ones is a small table of its own in the store.
struct Patches {
  struct Part {
    std::string key;
    int64_t rows = 0;
  };

  // These, and then `rows`, by rising id, as a part under `key`. Parts that nothing is read from
  // any more are left out.
  absl::StatusOr<Patches> With(absl::Span<const RowOverlay::Row> rows, std::string key) const;

  std::vector<Part> parts;
  // Contiguous int64 [2, n], unless there are no parts: rising ids, and where each one's row is
  // when the parts are laid end to end.
  at::Tensor places;
};

// By the key of the table that they patch.
using PatchesByKey = std::map<std::string, Patches, std::less<>>;

// `store`, except that a patched row is read from its part. It is `store` itself if that is null or
// there are no patches.
std::shared_ptr<RowStore> Patched(std::shared_ptr<RowStore> store, PatchesByKey patches);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_PATCHED_STORE_H_
