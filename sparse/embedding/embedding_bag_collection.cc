#include "regraft/sparse/embedding/embedding_bag_collection.h"

#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/prepared_lookup.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft {

struct EmbeddingBagCollection::State {
  std::shared_ptr<const PreparedLookup> lookup;
  bool weighted;
  KeyedTensor empty_result;  // Lends its keys and widths to every result.
};

absl::StatusOr<EmbeddingBagCollection> EmbeddingBagCollection::Create(
    std::vector<TableConfig> tables, bool weighted, LookupOptions options) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const PreparedLookup> lookup,
                        PreparedLookup::Create(std::move(tables), options));
  const std::vector<int64_t>& widths = lookup->output_widths();
  const int64_t total_width = std::reduce(widths.begin(), widths.end());
  ABSL_ASSIGN_OR_RETURN(KeyedTensor empty_result,
                        KeyedTensor::Create(lookup->output_keys(), widths,
                                            NewHostTensor({0, total_width}, at::kFloat)));
  return EmbeddingBagCollection(
      std::make_shared<const State>(State{std::move(lookup), weighted, std::move(empty_result)}));
}

absl::StatusOr<KeyedTensor> EmbeddingBagCollection::Forward(
    const KeyedJaggedTensor& features) const {
  ABSL_ASSIGN_OR_RETURN(at::Tensor pooled, state_->lookup->Pool(features, state_->weighted));
  return state_->empty_result.WithValues(std::move(pooled));
}

const std::vector<TableConfig>& EmbeddingBagCollection::tables() const {
  return state_->lookup->tables();
}

bool EmbeddingBagCollection::weighted() const { return state_->weighted; }

const LookupOptions& EmbeddingBagCollection::options() const { return state_->lookup->options(); }

const std::vector<std::string>& EmbeddingBagCollection::output_keys() const {
  return state_->lookup->output_keys().names();
}

const std::vector<int64_t>& EmbeddingBagCollection::output_widths() const {
  return state_->lookup->output_widths();
}

}  // namespace regraft
