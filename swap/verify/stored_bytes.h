#ifndef REGRAFT_SWAP_VERIFY_STORED_BYTES_H_
#define REGRAFT_SWAP_VERIFY_STORED_BYTES_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/swap/model.h"

// Finds damage in a model's file and in its published rows, by reading all of them.
namespace regraft::swap {

using ReadProgress = absl::FunctionRef<void(const SaveProgress&)>;

// Checks the checksums of a `.regraft` file or an archive, and says what was checked.
absl::StatusOr<std::string> CheckBytes(const std::string& path, ReadProgress progress);
absl::StatusOr<std::string> CheckBytes(const SharedBytes& file, ReadProgress progress);

// Reads every row of the published tables, which `store` checks. Gives their number.
absl::StatusOr<int64_t> ReadRowsBack(const Model& model, std::shared_ptr<RowStore> store,
                                     ReadProgress progress);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_VERIFY_STORED_BYTES_H_
