// The adapters of the two collections of tables.

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/jagged_dict_value.h"
#include "regraft/swap/modules/plain_lookups.h"
#include "regraft/swap/modules/raised_bags.h"
#include "regraft/swap/modules/rebuild.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

std::vector<metadata::Table> Describe(const std::vector<TableConfig>& configs) {
  std::vector<metadata::Table> tables;
  tables.reserve(configs.size());
  for (const auto& [name, features, pooling, table] : configs) {
    tables.push_back({.name = name,
                      .num_embeddings = table.rows(),
                      .embedding_dim = table.dim(),
                      .feature_names = features,
                      .pooling = pooling,
                      .format = table.format(),
                      .layout = table.layout(),
                      .store_key = table.store_key(),
                      .pruned_ids = table.takes_pruned_ids()});
  }
  return tables;
}

void SetWeights(bool pooled, const std::vector<TableConfig>& configs, Module& adapter) {
  for (const TableConfig& config : configs) {
    adapter.SetBuffer(metadata::WeightName(config.name, pooled), config.table.data());
  }
}

absl::StatusOr<EmbeddingTable> RebuildRows(const metadata::Table& table, std::string_view name,
                                           const Parts& parts) {
  if (!table.store_key.empty()) {
    return EmbeddingTable::Remote(table.store_key, table.num_embeddings, table.embedding_dim,
                                  table.format, table.layout);
  }
  if (!IsQuantized(table.format)) {
    ABSL_ASSIGN_OR_RETURN(at::Tensor weight,
                          parts.Weight(name, {table.num_embeddings, table.embedding_dim}));
    return EmbeddingTable::FromWeights(std::move(weight));
  }
  // Rows may be padded, so the metadata does not fix their width.
  ABSL_ASSIGN_OR_RETURN(at::Tensor bytes, parts.Weight(name));
  ABSL_ASSIGN_OR_RETURN(EmbeddingTable rows,
                        EmbeddingTable::FromQuantized(std::move(bytes), table.format,
                                                      table.embedding_dim, table.layout));
  if (rows.rows() == table.num_embeddings) return rows;
  return absl::InvalidArgumentError(absl::StrCat("the weight '", name, "' has ", rows.rows(),
                                                 " rows, but the metadata says ",
                                                 table.num_embeddings));
}

absl::StatusOr<std::vector<TableConfig>> RebuildTables(bool pooled,
                                                       const std::vector<metadata::Table>& tables,
                                                       const Parts& parts) {
  std::vector<TableConfig> configs;
  for (const metadata::Table& table : tables) {
    ABSL_ASSIGN_OR_RETURN(EmbeddingTable rows,
                          RebuildRows(table, metadata::WeightName(table.name, pooled), parts),
                          _.SetPrepend() << "table '" << table.name << "': ");
    // The exporter gives this layout to all of torchrec.quant's tables, the floating-point ones
    // too.
    if (table.pruned_ids || table.layout == RowLayout::kTableBatched) rows = rows.WithPrunedIds();
    configs.push_back({table.name, table.feature_names, table.pooling, std::move(rows)});
  }
  return configs;
}

absl::StatusOr<Value> ForwardPooled(const EmbeddingBagCollection& module,
                                    const Arguments& arguments) {
  const Value* features = arguments.Find(0, "features");
  const auto* raised = features ? features->As<BagsWithSurplus>() : nullptr;
  if (!raised) return ForwardFeatures<EmbeddingBagCollection, KeyedJaggedTensor>(module, arguments);
  ABSL_ASSIGN_OR_RETURN(KeyedTensor pooled, module.Forward(raised->bags));
  if (pooled.values().numel() > 0 && module.tables()[0].pooling == Pooling::kMean) {
    const auto length = raised->bags.lengths()[-1].item<double>();
    pooled.values()[-1].mul_(length / (length + static_cast<double>(raised->surplus)));
  }
  return pooled;
}

absl::StatusOr<Value> ForwardUnpooled(const EmbeddingCollection& module,
                                      const Arguments& arguments) {
  const Value::List& given = arguments.positional;
  if (!given.empty() && given[0].As<at::Tensor>()) return LookUpTensors(module, given);
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor* features,
                        arguments.Get<KeyedJaggedTensor>(0, "features"));
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict rows, module.Forward(*features));
  return AsDictValue(rows);
}

class UnpooledAdapter final : public Adapter<EmbeddingCollection>, public CollectionRows {
 public:
  UnpooledAdapter(metadata::EmbeddingCollection description, EmbeddingCollection module)
      : Adapter(std::move(description), std::move(module), ForwardUnpooled),
        CollectionRows(get()) {}
};

}  // namespace

ModulePtr AsModule(EmbeddingBagCollection module) {
  metadata::EmbeddingBagCollection description{Describe(module.tables()), module.weighted(),
                                               module.options().device.str()};
  const auto adapter = std::make_shared<Adapter<EmbeddingBagCollection>>(
      std::move(description), std::move(module), ForwardPooled);
  SetWeights(/*pooled=*/true, adapter->get().tables(), *adapter);
  return adapter;
}

Rebuilt Rebuild(const metadata::EmbeddingBagCollection& description, const Parts& parts) {
  ABSL_ASSIGN_OR_RETURN(std::vector<TableConfig> tables,
                        RebuildTables(/*pooled=*/true, description.tables, parts));
  return Adapt(
      EmbeddingBagCollection::Create(std::move(tables), description.is_weighted, parts.options));
}

ModulePtr AsModule(EmbeddingCollection module) {
  metadata::EmbeddingCollection description{Describe(module.tables()),
                                            module.options().device.str()};
  const auto adapter = std::make_shared<UnpooledAdapter>(std::move(description), std::move(module));
  SetWeights(/*pooled=*/false, adapter->get().tables(), *adapter);
  return adapter;
}

Rebuilt Rebuild(const metadata::EmbeddingCollection& description, const Parts& parts) {
  ABSL_ASSIGN_OR_RETURN(std::vector<TableConfig> tables,
                        RebuildTables(/*pooled=*/false, description.tables, parts));
  return Adapt(EmbeddingCollection::Create(std::move(tables), parts.options));
}

}  // namespace regraft
