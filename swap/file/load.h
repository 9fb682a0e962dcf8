#ifndef REGRAFT_SWAP_FILE_LOAD_H_
#define REGRAFT_SWAP_FILE_LOAD_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/regraft.h"

namespace regraft::swap {

using MakeSerializer = absl::FunctionRef<absl::StatusOr<SerializerRegistry>(const LookupOptions&)>;

// Rebuilds the model of a `.regraft` file. Its weights are views of `file`, or if `resident`,
// copies on huge pages. May throw what libtorch throws.
absl::StatusOr<Regrafted> LoadModelFile(const SharedBytes& file, MakeSerializer make_serializer,
                                        bool resident, RegraftOptions options);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_LOAD_H_
