#include "regraft/swap/model.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serialization/pt2/reader.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/weights.h"

namespace regraft {
namespace {

absl::StatusOr<Regrafted> LoadExport(const std::string& path, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(ExportedProgram exported, ReadPt2(path));
  if (!options.weights_path.empty()) {
    ABSL_RETURN_IF_ERROR(swap::SupplyWeights(options.weights_path, exported)).SetPrepend()
        << options.weights_path << ": ";
  }
  if (options.tables == TableStorage::kResident) {
    ABSL_RETURN_IF_ERROR(swap::MakeResident(exported.weights));
  }
  const LookupOptions lookup{.bad_ids = options.bad_ids};
  return Regraft(std::move(exported), SparseSerializers(lookup),
                 {options.replacements, lookup, options.disabled_passes});
}

}  // namespace

absl::StatusOr<Model> Model::Load(const std::string& path, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Regrafted regrafted,
                        CatchExceptions([&] { return LoadExport(path, options); }),
                        _.SetPrepend() << path << ": ");
  return Model(std::move(regrafted));
}

Model::Model(Regrafted regrafted)
    : regrafted_(std::make_shared<const Regrafted>(std::move(regrafted))) {}

}  // namespace regraft
