#ifndef REGRAFT_SERVING_HTTP_METADATA_JSON_H_
#define REGRAFT_SERVING_HTTP_METADATA_JSON_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "regraft/serving/protocol/metadata.h"
#include "regraft/serving/repository/repository.h"

namespace regraft::serving::http {

std::string ServerMetadataJson(std::string_view version);
std::string ModelMetadataJson(std::string_view name, std::string_view version,
                              const Metadata& metadata);
std::string ModelConfigJson(std::string_view name, const Metadata& metadata);
std::string IndexJson(absl::Span<const Repository::Entry> entries);

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_METADATA_JSON_H_
