#include "regraft/serving/repository/model_config.h"

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serving/repository/private_copy.h"

namespace regraft::serving {
namespace {

constexpr uintmax_t kMaxBytes = 1 << 20;

using Setter = std::function<void(const Json&)>;

Setter Flag(bool& field) {
  return [&](const Json& json) { field = json.Bool(); };
}

Setter Text(auto& field) {
  return [&](const Json& json) { field = json.String(); };
}

// One name may be given bare.
Setter Names(std::vector<std::string>& field) {
  return [&](const Json& json) {
    field = json.is_string() ? std::vector{std::string(json.String())} : json.Strings();
  };
}

Setter Count(auto& field, int64_t least, int64_t most = INT64_MAX) {
  return [&field, least, most](const Json& json) {
    field = json.Int();
    if (json.Int() < least) json.Fail(absl::StrCat("must be at least ", least));
    if (json.Int() > most) json.Fail(absl::StrCat("must be at most ", most));
  };
}

Setter Share(std::optional<double>& field) {
  return [&](const Json& json) {
    field = json.Double();
    if (*field < 0) json.Fail("must not be negative");
  };
}

std::map<std::string_view, Setter> SettersOf(ModelConfig& config) {
  swap::LoadSettings& load = config.load;
  return {{"allow_reordered_keys", Flag(config.allow_reordered_keys)},
          {"bad_ids", Text(load.bad_ids)},
          {"dense", Text(load.dense)},
          {"device", Text(load.device)},
          {"disabled_passes", Names(load.disabled_passes)},
          {"keep_fp32", Names(load.fp32_modules)},
          {"max_batch", Count(load.max_batch, 1)},
          {"max_ids", Count(load.max_ids, 0)},
          {"max_inline_us", Count(config.max_inline_us, 0)},
          {"max_joined_samples", Count(config.max_joined_samples, 1)},
          {"max_overlay", Count(load.max_overlay_bytes, 0)},
          {"max_request_memory", Count(load.max_request_memory, 0)},
          {"max_small_request", Count(config.max_small_request, 1)},
          {"max_waiting", Count(config.max_waiting, 1)},
          {"min_overlap", Share(config.verify.min_overlap)},
          {"pad", Flag(load.pad)},
          {"retrained", Flag(load.retrained)},
          {"shared", Names(load.shared)},
          {"store", Text(load.store)},
          {"store_cache", Count(load.store_cache_bytes, 0)},
          {"store_deadline", Count(load.store_deadline_ms, 1, 3'600'000)},
          {"tables", Text(load.tables)},
          {"tolerance", Share(config.verify.tolerance)},
          {"weights", Text(load.weights)}};
}

}  // namespace

absl::StatusOr<ModelConfig> ParseModelConfig(std::string_view json) {
  const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(json);
  if (!document.ok() || !document->root().is_object()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the file is ", document.ok() ? "no JSON object" : document.status().message(),
        "; write one object in UTF-8, with no comments and no comma after the last field"));
  }
  ModelConfig config;
  const std::map<std::string_view, Setter> setters = SettersOf(config);
  std::set<std::string_view> seen;
  for (const auto& [name, value] : document->root().Fields()) {
    const auto setter = setters.find(name);
    if (setter == setters.end()) {
      const auto name_of = [](std::string* out, const auto& entry) { *out += entry.first; };
      return absl::InvalidArgumentError(absl::StrCat("unknown field '", name, "'; the fields are ",
                                                     absl::StrJoin(setters, ", ", name_of)));
    }
    if (!seen.insert(name).second) value.Fail("is given twice");
    if (!value.is_null()) setter->second(value);
  }
  ABSL_RETURN_IF_ERROR(document->status());
  return config;
}

absl::StatusOr<std::string> ReadModelConfig(const std::filesystem::path& path) {
  if (path.empty()) return "{}";
  std::error_code unknown;
  if (std::filesystem::file_size(path, unknown) > kMaxBytes && !unknown) {
    return absl::InvalidArgumentError(
        absl::StrCat("the file is longer than ", kMaxBytes >> 20, " MiB"));
  }
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, ReadPrivateCopy(path));
  return std::string(file.bytes);
}

std::string WithFieldNames(std::string_view message) {
  return absl::StrReplaceAll(message,
                             {{"BatcherOptions::", "the config's "},
                              {"DenseOptions::fp32_modules", "the config's keep_fp32"},
                              {"LoadOptions::", "the config's "},
                              {"LoadOptions::max_overlay_bytes", "the config's max_overlay"},
                              {"LoadOptions::weights_path", "the config's weights"},
                              {"PadOptions::", "the config's "},
                              {"ValkeyOptions::cache_bytes", "the config's store_cache"},
                              {"ValkeyOptions::deadline", "the config's store_deadline"},
                              {"VerifyOptions::", "the config's "}});
}

}  // namespace regraft::serving
