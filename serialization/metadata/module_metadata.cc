#include "regraft/serialization/metadata/module_metadata.h"

#include <cstddef>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

namespace regraft::metadata {
namespace {

using Kinds = std::map<std::string, Module, std::less<>>;

template <size_t... kIndex>
Kinds ListKinds(std::index_sequence<kIndex...>) {
  Kinds kinds;
  for (Module kind : {Module(std::in_place_index<kIndex>)...}) {
    const PythonClass type = TypeOf(kind);
    kinds.emplace(type.name, kind);
    kinds.emplace(type.Qualified(), kind);
    if (TablesOf(kind)) {
      kinds.emplace(PythonClass{"torchrec.quant.embedding_modules", type.name}.Qualified(), kind);
    }
  }
  return kinds;
}

}  // namespace

PythonClass TypeOf(const Module& module) {
  return std::visit([]<typename Kind>(const Kind&) { return Kind::kType; }, module);
}

std::vector<Table>* TablesOf(Module& module) {
  if (auto* pooled = std::get_if<EmbeddingBagCollection>(&module)) return &pooled->tables;
  if (auto* unpooled = std::get_if<EmbeddingCollection>(&module)) return &unpooled->tables;
  return nullptr;
}

std::string WeightName(std::string_view table, bool pooled) {
  return absl::StrCat(pooled ? "embedding_bags." : "embeddings.", table, ".weight");
}

const Kinds& KindsByTypeName() {
  static const absl::NoDestructor<Kinds> kinds(
      ListKinds(std::make_index_sequence<std::variant_size_v<Module>>()));
  return *kinds;
}

}  // namespace regraft::metadata
