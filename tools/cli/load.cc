#include "regraft/tools/cli/load.h"

#include <iostream>
#include <utility>

#include "ATen/Parallel.h"
#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/tools/cli/flag_names.h"

namespace regraft::cli {
namespace {

class RefusingStore final : public RowStore {
 public:
  absl::Status Read(absl::Span<const Rows>) override { return Refusal(); }
  absl::Status Write(std::string_view, int64_t, int64_t, std::string_view) override {
    return Refusal();
  }
  absl::Status Erase(std::string_view, int64_t) override { return Refusal(); }

 private:
  static absl::Status Refusal() { return absl::FailedPreconditionError("no store is connected"); }
};

absl::StatusOr<at::Device> ParseDevice(const std::string& name) {
  absl::StatusOr<at::Device> device =
      CatchExceptions([&]() -> absl::StatusOr<at::Device> { return at::Device(name); });
  if (device.ok()) return device;
  return absl::InvalidArgumentError("'" + name + "' is not a device; use cpu, cuda or cuda:N");
}

}  // namespace

absl::StatusOr<std::shared_ptr<RowStore>> Connect(const LoadFlags& flags) {
  if (!flags.store) return nullptr;
  ValkeyOptions options;
  if (flags.store_cache_bytes) options.cache_bytes = *flags.store_cache_bytes;
  if (flags.store_deadline_ms) {
    options.deadline = std::chrono::milliseconds(*flags.store_deadline_ms);
  }
  return ConnectValkey(*flags.store, options);
}

std::shared_ptr<RowStore> NoStore() { return std::make_shared<RefusingStore>(); }

absl::StatusOr<Model> Load(const LoadFlags& flags, std::shared_ptr<RowStore> store) {
  if (flags.threads > 0) at::set_num_threads(flags.threads);
  LoadOptions options{
      .weights_path = flags.weights,
      .tables = flags.tables == "resident" ? TableStorage::kResident : TableStorage::kMapped,
      .bad_ids = flags.bad_ids == "skip"   ? BadIdPolicy::kSkip
                 : flags.bad_ids == "row0" ? BadIdPolicy::kRowZero
                                           : BadIdPolicy::kError,
      .disabled_passes = flags.disabled_passes,
      .store = std::move(store),
      .retrained = flags.retrained,
      .shared = flags.shared,
      .dense = {flags.dense == "int8"   ? Precision::kInt8
                : flags.dense == "bf16" ? Precision::kBFloat16
                                        : Precision::kFloat32,
                flags.fp32_modules}};
  if (flags.max_request_memory) options.max_request_memory = *flags.max_request_memory;
  if (flags.pad) options.pad = PadOptions{flags.max_batch, flags.max_ids};
  ABSL_ASSIGN_OR_RETURN(options.device, ParseDevice(flags.device));
  if (!options.store) {
    ABSL_ASSIGN_OR_RETURN(options.store, Connect(flags));
  }
  ABSL_ASSIGN_OR_RETURN(Model model, Model::Load(flags.model, options));
  for (const std::string& warning : model.report().warnings) {
    std::cerr << "regraft: warning: " << WithFlagNames(warning) << '\n';
  }
  return model;
}

}  // namespace regraft::cli
