#include "regraft/cuda/lookup_backend.h"

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "ATen/Context.h"
#include "ATen/core/Tensor.h"
#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "c10/core/impl/VirtualGuardImpl.h"
#include "regraft/cuda/gpu.h"
#include "regraft/cuda/lookup.h"
#include "regraft/cuda/torch_stream.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft::cuda {
namespace {

// Requests have been validated, so what libtorch throws here is the device's fault.
template <typename Body>
auto CatchDeviceErrors(Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const c10::OutOfMemoryError& error) {
    return absl::ResourceExhaustedError(error.what_without_backtrace());
  } catch (const c10::Error& error) {
    return absl::InternalError(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

// Valid while `input` or a copy of it lives.
HostFeatures ViewFeatures(const KeyedJaggedTensor& input, absl::Span<const int64_t> keys) {
  HostFeatures view{.shares_bags = input.has_inverse_indices()};
  VisitIndices(input.values(), [&](auto ids) { view.ids = ids.data(); });
  view.features.reserve(keys.size());
  for (const int64_t key : keys) {
    HostFeatures::Feature& feature = view.features.emplace_back();
    feature.offsets =
        Elements<int64_t>(input.offsets()).subspan(input.first_bag(key), input.stride(key) + 1);
    if (!view.shares_bags) continue;
    feature.bag_of_sample = Elements<int64_t>(input.inverse_indices())
                                .subspan(key * input.batch_size(), input.batch_size());
  }
  return view;
}

class TorchLookup final : public DeviceLookup {
 public:
  TorchLookup(Lookup lookup, at::Device device, Launcher launcher)
      : lookup_(std::move(lookup)), device_(device), launcher_(launcher) {}

  // libtorch would reuse the tables' memory while streams other than the one that allocated it may
  // still be reading them.
  ~TorchLookup() override {
    if (!device_.is_cuda()) return;
    CatchDeviceErrors([&] {
      c10::impl::VirtualGuardImpl(device_.type()).synchronizeDevice(device_.index());
      return absl::OkStatus();
    }).IgnoreError();
  }

  absl::StatusOr<Result> Pool(const KeyedJaggedTensor& input, absl::Span<const int64_t> keys,
                              int64_t batch, bool weighted) const override {
    return CatchDeviceErrors([&]() -> absl::StatusOr<Result> {
      TorchStream stream(device_, launcher_);
      HostFeatures features = ViewFeatures(input, keys);
      if (weighted) features.weights = Elements<float>(input.weights()).data();
      const at::Tensor out = stream.NewTensor({batch, lookup_.total_width()}, at::kFloat);
      ABSL_ASSIGN_OR_RETURN(PendingLookup pending,
                            lookup_.Pool(features, batch, out.data_ptr<float>(), stream));
      return MakeResult({out}, std::move(pending), input, std::move(features), stream);
    });
  }

  absl::StatusOr<Result> Gather(const KeyedJaggedTensor& input,
                                absl::Span<const int64_t> keys) const override {
    return CatchDeviceErrors([&]() -> absl::StatusOr<Result> {
      TorchStream stream(device_, launcher_);
      HostFeatures features = ViewFeatures(input, keys);
      std::vector<at::Tensor> tensors;
      std::vector<float*> out;
      for (int64_t i = 0; i < lookup_.num_outputs(); ++i) {
        const int64_t ids = features.features.at(i).num_ids();
        tensors.push_back(stream.NewTensor({ids, lookup_.width(i)}, at::kFloat));
        out.push_back(tensors.back().data_ptr<float>());
      }
      ABSL_ASSIGN_OR_RETURN(PendingLookup pending, lookup_.Gather(features, out, stream));
      return MakeResult(std::move(tensors), std::move(pending), input, std::move(features), stream);
    });
  }

 private:
  static Result MakeResult(std::vector<at::Tensor> tensors, PendingLookup pending,
                           const KeyedJaggedTensor& input, HostFeatures features,
                           const TorchStream& stream) {
    // `input` is kept for `features`, which points into it.
    auto find_bad_id = [pending = std::move(pending), input, features = std::move(features),
                        stream = stream]() mutable {
      return CatchDeviceErrors([&] { return pending.FindBadId(features, stream); });
    };
    return {std::move(tensors), std::move(find_bad_id)};
  }

  Lookup lookup_;
  at::Device device_;
  Launcher launcher_;
};

[[maybe_unused]] const bool kRegistered = [] {
  static const absl::NoDestructor<LookupBackend> kBackend(LaunchOnGpu);
  DeviceBackend::Register(c10::kCUDA, kBackend.get());
  return true;
}();

}  // namespace

absl::Status LookupBackend::CheckAvailable(at::Device device) const {
  std::vector<std::string> missing;
  if (!c10::impl::hasDeviceGuardImpl(c10::kCUDA)) {
    missing.emplace_back(
        "this program's libtorch has no CUDA (build it with REGRAFT_LIBTORCH set to one that has)");
  }
  if (const absl::Status gpu = CheckGpu(device.index()); !gpu.ok()) {
    missing.emplace_back(gpu.message());
  }
  if (missing.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("cannot use the device ", device.str(), ": ", absl::StrJoin(missing, ", and ")));
}

// cuDNN rounds convolutions and recurrent layers to TF32 by default, and has no switch but the
// process's. It is written just once, since other models may be reading it later.
void LookupBackend::UseFullPrecision() const {
  static std::once_flag once;
  std::call_once(once, [] { at::globalContext().setAllowTF32CuDNN(false); });
}

absl::StatusOr<std::unique_ptr<const DeviceLookup>> LookupBackend::Prepare(
    absl::Span<const TableConfig> tables, BadIdPolicy bad_ids, at::Device device) const {
  std::vector<Lookup::Output> outputs;
  for (const TableConfig& config : tables) {
    outputs.insert(outputs.end(), config.features.size(), {RowsOf(config.table), config.pooling});
  }
  return CatchDeviceErrors([&]() -> absl::StatusOr<std::unique_ptr<const DeviceLookup>> {
    TorchStream stream(device, launcher_);
    ABSL_ASSIGN_OR_RETURN(Lookup lookup, Lookup::Create(outputs, bad_ids, stream));
    return std::make_unique<TorchLookup>(std::move(lookup), stream.device(), launcher_);
  });
}

}  // namespace regraft::cuda
