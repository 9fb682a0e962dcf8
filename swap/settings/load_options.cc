#include "regraft/swap/settings/load_options.h"

#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/sparse/valkey/valkey.h"

namespace regraft::swap {
namespace {

template <typename Choice>
absl::StatusOr<Choice> Choose(std::string_view option, std::string_view word,
                              std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  std::string words;
  for (const auto& [name, choice] : choices) {
    if (name == word) return choice;
    absl::StrAppend(&words, words.empty() ? "" : ", ", name);
  }
  return absl::InvalidArgumentError(absl::StrCat(option, " is '", word, "'; choose from ", words));
}

absl::StatusOr<at::Device> ParseDevice(const std::string& name) {
  absl::StatusOr<at::Device> device =
      CatchExceptions([&]() -> absl::StatusOr<at::Device> { return at::Device(name); });
  if (device.ok()) return device;
  return absl::InvalidArgumentError("'" + name + "' is not a device; use cpu, cuda or cuda:N");
}

}  // namespace

absl::StatusOr<std::shared_ptr<RowStore>> Connect(const LoadSettings& settings) {
  if (!settings.store) return nullptr;
  ValkeyOptions options;
  if (settings.store_cache_bytes) options.cache_bytes = *settings.store_cache_bytes;
  if (settings.store_deadline_ms) {
    options.deadline = std::chrono::milliseconds(*settings.store_deadline_ms);
  }
  return ConnectValkey(*settings.store, options);
}

absl::StatusOr<LoadOptions> ToLoadOptions(const LoadSettings& settings,
                                          std::shared_ptr<RowStore> store) {
  if (!settings.pad && (settings.max_batch || settings.max_ids)) {
    return absl::InvalidArgumentError(
        "PadOptions::max_batch and PadOptions::max_ids need LoadOptions::pad");
  }
  LoadOptions options{.weights_path = settings.weights,
                      .disabled_passes = settings.disabled_passes,
                      .store = std::move(store),
                      .retrained = settings.retrained,
                      .shared = settings.shared,
                      .dense = {.fp32_modules = settings.fp32_modules},
                      .deltas = settings.deltas};
  ABSL_ASSIGN_OR_RETURN(options.tables,
                        Choose<TableStorage>("LoadOptions::tables", settings.tables,
                                             {{"mapped", TableStorage::kMapped},
                                              {"resident", TableStorage::kResident}}));
  ABSL_ASSIGN_OR_RETURN(options.bad_ids,
                        Choose<BadIdPolicy>("LoadOptions::bad_ids", settings.bad_ids,
                                            {{"error", BadIdPolicy::kError},
                                             {"skip", BadIdPolicy::kSkip},
                                             {"row0", BadIdPolicy::kRowZero}}));
  ABSL_ASSIGN_OR_RETURN(options.dense.precision,
                        Choose<Precision>("LoadOptions::dense", settings.dense,
                                          {{"fp32", Precision::kFloat32},
                                           {"bf16", Precision::kBFloat16},
                                           {"int8", Precision::kInt8}}));
  ABSL_ASSIGN_OR_RETURN(options.device, ParseDevice(settings.device));
  if (settings.max_request_memory) options.max_request_memory = *settings.max_request_memory;
  if (settings.max_overlay_bytes) options.max_overlay_bytes = *settings.max_overlay_bytes;
  if (settings.pad) options.pad = PadOptions{settings.max_batch, settings.max_ids};
  if (!options.store) {
    ABSL_ASSIGN_OR_RETURN(options.store, Connect(settings));
  }
  return options;
}

}  // namespace regraft::swap
