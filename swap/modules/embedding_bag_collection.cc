#include "absl/strings/ascii.h"
#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

std::string WeightName(std::string_view table) {
  return absl::StrCat("embedding_bags.", table, ".weight");
}

metadata::EmbeddingBagCollection Describe(const EmbeddingBagCollection& module) {
  metadata::EmbeddingBagCollection description{.is_weighted = module.weighted(), .device = "cpu"};
  for (const auto& [name, features, pooling, table] : module.tables()) {
    description.tables.push_back({.name = name,
                                  .num_embeddings = table.rows(),
                                  .embedding_dim = table.dim(),
                                  .data_type = absl::AsciiStrToUpper(RowFormatName(table.format())),
                                  .feature_names = features,
                                  .pooling = pooling == Pooling::kSum ? "SUM" : "MEAN"});
  }
  return description;
}

absl::StatusOr<TableConfig> RebuildTable(const metadata::Table& table, const Module& stand_in) {
  if (table.pooling != "SUM" && table.pooling != "MEAN") {
    return absl::InvalidArgumentError(absl::StrCat("table '", table.name, "' has the pooling ",
                                                   table.pooling, ", not SUM or MEAN"));
  }
  // The weight's own dtype decides: TorchRec stores every data type but FP32 as fp16.
  ABSL_ASSIGN_OR_RETURN(
      at::Tensor weight,
      TrainedWeight(stand_in, WeightName(table.name), {table.num_embeddings, table.embedding_dim}));
  ABSL_ASSIGN_OR_RETURN(EmbeddingTable rows, EmbeddingTable::FromWeights(std::move(weight)));
  return TableConfig{table.name, table.feature_names,
                     table.pooling == "SUM" ? Pooling::kSum : Pooling::kMean, std::move(rows)};
}

absl::StatusOr<EmbeddingBagCollection> Rebuild(const metadata::EmbeddingBagCollection& description,
                                               const Module& stand_in,
                                               const LookupOptions& options) {
  std::vector<TableConfig> tables;
  for (const metadata::Table& table : description.tables) {
    ABSL_ASSIGN_OR_RETURN(TableConfig config, RebuildTable(table, stand_in));
    tables.push_back(std::move(config));
  }
  return EmbeddingBagCollection::Create(std::move(tables), description.is_weighted, options);
}

}  // namespace

ModulePtr AsModule(EmbeddingBagCollection module) {
  const auto adapter = std::make_shared<Adapter<EmbeddingBagCollection>>(
      metadata::EmbeddingBagCollection::kType.name, std::move(module),
      ForwardFeatures<EmbeddingBagCollection, KeyedJaggedTensor>);
  for (const TableConfig& config : adapter->get().tables()) {
    adapter->SetBuffer(WeightName(config.name), config.table.data());
  }
  return adapter;
}

void RegisterEmbeddingBagCollection(const Registrar& registrar) {
  registrar.Add(Describe, Rebuild);
}

}  // namespace regraft
