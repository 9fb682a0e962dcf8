#ifndef REGRAFT_SWAP_MODEL_INTERNALS_H_
#define REGRAFT_SWAP_MODEL_INTERNALS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft {

class Model;
struct LoadOptions;

namespace swap {

struct Lineage;

using OpenFile = absl::FunctionRef<absl::StatusOr<SharedBytes>(const std::string& path)>;

// What the front ends need of a Model, and other repositories are not promised.
struct ModelInternals {
  // Model::Load and Model::WithDelta, for a caller that chooses where the files' bytes come from.
  // The first leaves the options' deltas to the caller. Given `missing`, it lists the weights that
  // have no data there and takes them for zeros, so the model can be looked at but must not be run.
  static absl::StatusOr<Model> Load(const std::string& path, const LoadOptions& options,
                                    OpenFile open, std::vector<std::string>* missing = nullptr);
  static absl::StatusOr<Model> WithDelta(const Model& model, const std::string& path,
                                         OpenFile open);

  static const Lineage& LineageOf(const Model& model);

  // Whether requests are padded before the graph sees them.
  static bool Pads(const Model& model);
};

}  // namespace swap
}  // namespace regraft

#endif  // REGRAFT_SWAP_MODEL_INTERNALS_H_
