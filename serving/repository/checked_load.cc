#include "regraft/serving/repository/checked_load.h"

#include <sstream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "regraft/serving/repository/private_copy.h"
#include "regraft/swap/model_internals.h"
#include "regraft/swap/request_fault.h"
#include "regraft/swap/signature/example_request.h"
#include "regraft/swap/verify/replay.h"
#include "regraft/swap/verify/stored_bytes.h"

namespace regraft::serving {
namespace {

constexpr absl::Duration kLongestWarming = absl::Seconds(5);
constexpr absl::Duration kRetryAfter = absl::Seconds(10);

// A model may well refuse a made-up request, or loop on it. Any other failure would recur.
absl::Status Warm(const Model& model) {
  const absl::StatusOr<Value> example = swap::ExampleRequest(model.signature());
  if (!example.ok()) return absl::OkStatus();
  Arguments request;
  request.named = *example->As<Value::Dict>();
  const absl::Status status =
      model.Run(request, {.deadline = absl::Now() + kLongestWarming}).status();
  return swap::IsRequestsFault(status) || absl::IsDeadlineExceeded(status) ? absl::OkStatus()
                                                                           : status;
}

absl::Status Try(const Model& model, const std::string& path, const swap::VerifyOptions& verify) {
  std::ostringstream account;
  ABSL_RETURN_IF_ERROR(swap::Replay(model, verify, account).status()).SetPrepend() << path << ": ";
  ABSL_RETURN_IF_ERROR(Warm(model)).SetPrepend() << path << ": a trial request failed: ";
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckedModel> LoadAndCheck(const std::string& path, LoadOptions options,
                                          const swap::VerifyOptions& verify) {
  // The library's resident tables are copied from a mapping, which a truncation during the load
  // would turn into SIGBUS. So the whole file is copied, and the tables stay where they are in
  // that.
  const bool is_private =
      std::exchange(options.tables, TableStorage::kMapped) == TableStorage::kResident;
  std::string checksums;
  const auto open = [&](const std::string& file) -> absl::StatusOr<SharedBytes> {
    ABSL_ASSIGN_OR_RETURN(SharedBytes bytes, is_private ? ReadPrivateCopy(file) : MapFile(file));
    if (file == path) {
      ABSL_ASSIGN_OR_RETURN(checksums, swap::CheckBytes(bytes, [](const SaveProgress&) {}));
    }
    return bytes;
  };
  ABSL_ASSIGN_OR_RETURN(Model model, swap::ModelInternals::Load(path, options, open));
  ABSL_RETURN_IF_ERROR(Try(model, path, verify));
  return CheckedModel{std::move(model), std::move(checksums)};
}

absl::StatusOr<Model> UpdateAndCheck(const Model& model, const std::string& delta,
                                     const swap::VerifyOptions& verify) {
  ABSL_ASSIGN_OR_RETURN(Model next, swap::ModelInternals::WithDelta(model, delta, ReadPrivateCopy));
  ABSL_RETURN_IF_ERROR(Try(next, delta, verify));
  return next;
}

absl::Time NextTry(const absl::Status& cause) {
  const bool may_pass = absl::IsUnavailable(cause) || absl::IsDeadlineExceeded(cause) ||
                        absl::IsResourceExhausted(cause) || absl::IsNotFound(cause);
  return may_pass ? absl::Now() + kRetryAfter : absl::InfiniteFuture();
}

}  // namespace regraft::serving
