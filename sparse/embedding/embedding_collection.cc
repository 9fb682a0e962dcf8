#include "regraft/sparse/embedding/embedding_collection.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/prepared_lookup.h"

namespace regraft {

absl::StatusOr<EmbeddingCollection> EmbeddingCollection::Create(std::vector<TableConfig> tables,
                                                                LookupOptions options) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const PreparedLookup> lookup,
                        PreparedLookup::Create(std::move(tables), options));
  return EmbeddingCollection(std::move(lookup));
}

absl::StatusOr<JaggedTensorDict> EmbeddingCollection::Forward(
    const KeyedJaggedTensor& features) const {
  ABSL_ASSIGN_OR_RETURN(std::vector<JaggedTensor> rows, lookup_->Gather(features));
  return JaggedTensorDict::Create(lookup_->output_keys(), std::move(rows));
}

const std::vector<TableConfig>& EmbeddingCollection::tables() const { return lookup_->tables(); }

const LookupOptions& EmbeddingCollection::options() const { return lookup_->options(); }

const std::vector<std::string>& EmbeddingCollection::output_keys() const {
  return lookup_->output_keys().names();
}

const std::vector<int64_t>& EmbeddingCollection::output_widths() const {
  return lookup_->output_widths();
}

}  // namespace regraft
