#ifndef REGRAFT_SWAP_FILE_SAVE_H_
#define REGRAFT_SWAP_FILE_SAVE_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/regraft.h"
#include "regraft/swap/save_options.h"

namespace regraft::swap {

// Model::Save, with `serializer` in place of the options' own. May throw what libtorch throws.
absl::StatusOr<SaveReport> SaveModelFile(const Regrafted& model, const std::string& path,
                                         const Serializer& serializer, const SaveOptions& options);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_SAVE_H_
