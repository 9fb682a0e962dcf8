#include "regraft/swap/passes/raised_lookup.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft::swap {
namespace {

bool SameRows(const EmbeddingTable& a, const EmbeddingTable& b) {
  return a.data().const_data_ptr() == b.data().const_data_ptr() && a.format() == b.format() &&
         a.rows() == b.rows() && a.dim() == b.dim() && a.data().strides() == b.data().strides();
}

}  // namespace

std::string AddLookup(Module& root, const std::string& owner, LookupCounts& counts,
                      ModulePtr lookup) {
  std::string path;
  do {
    const int number = counts[owner]++;
    path = JoinPath(owner, number == 0 ? "_lookup" : absl::StrCat("_lookup_", number));
  } while (root.Find(path));
  root.SetChild(path, std::move(lookup));
  return path;
}

void RaisedLookup::AddColumn(std::string_view name, const EmbeddingTable& table, Pooling pooling,
                             std::string feature) {
  if (tables_.empty() || !SameRows(tables_.back().table, table) ||
      tables_.back().pooling != pooling || last_features_.contains(feature)) {
    std::string unique(name);
    while (const int uses = name_uses_[unique]++) absl::StrAppend(&unique, "_", uses);
    tables_.push_back({std::move(unique), {}, pooling, table});
    last_features_.clear();
  }
  last_features_.insert(feature);
  tables_.back().features.push_back(std::move(feature));
}

absl::Status RaisedLookup::Insert(Program& program, const std::string& owner, LookupCounts& counts,
                                  Structure features, std::vector<ir::Value*> traced,
                                  const LookupOptions& options) && {
  const bool weighted = LeafOf(features.spec, JaggedField::kWeights).has_value();
  ABSL_ASSIGN_OR_RETURN(EmbeddingBagCollection lookup,
                        EmbeddingBagCollection::Create(std::move(tables_), weighted, options),
                        _.SetPrepend() << "a lookup in module '" << owner << "': ");
  Binding binding{.operands = {{"", std::move(features)}},
                  .result_spec = KeyedTensorSpec(lookup.output_keys(), lookup.output_widths())};
  (traced.size() == 1 ? binding.results : binding.columns) = std::move(traced);

  const ModulePtr module = AsModule(std::move(lookup));
  const std::string path = AddLookup(*program.root, owner, counts, module);
  InsertModuleCall(program.graph, {path, module->type_name()}, binding);
  return absl::OkStatus();
}

std::vector<std::string> NumberedKeys(size_t count) {
  std::vector<std::string> keys(count);
  for (size_t i = 0; i < count; ++i) keys[i] = absl::StrCat(i);
  return keys;
}

}  // namespace regraft::swap
