#include "regraft/tools/cli/random_requests.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "ATen/ops/rand_like.h"
#include "ATen/ops/tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/shared_inputs.h"
#include "regraft/swap/signature/example_request.h"
#include "regraft/tools/cli/id_sampler.h"

namespace regraft::cli {
namespace {

// For a measurement of a second or more. A shorter one gets a share, down to a quarter.
constexpr double kMaxRequests = 1 << 15;
constexpr double kMaxElements = 1 << 23;

Arguments AsArguments(const Value& by_name) {
  Arguments arguments;
  arguments.named = *by_name.As<Value::Dict>();
  return arguments;
}

class Randomizer {
 public:
  Randomizer(const Module& root, const BenchFlags& flags) : flags_(flags) {
    for (const TableRef& table : ListTables(root)) {
      for (const std::string& feature : table.config.features) {
        int64_t& rows = rows_.try_emplace(feature, INT64_MAX).first->second;
        rows = std::min(rows, table.config.table.rows());
      }
      plain_ids_ = std::min(plain_ids_.value_or(INT64_MAX), table.config.table.rows());
    }
  }

  // Nothing says what a tensor of integers holds, and rows that were all equal would be computed
  // just once. So they get the widest ids that the model takes: any of its smallest table's, or 0
  // and 1. Failing both, they stay as they are in `example`.
  void FitPlainIds(const Model& model, const Value& example) {
    for (const int64_t rows : {plain_ids_.value_or(2), int64_t{2}}) {
      plain_ids_ = rows;
      const absl::StatusOr<Value> request = CatchExceptions([&] { return Like(example); });
      if (request.ok() && model.Run(AsArguments(*request)).ok()) return;
    }
    plain_ids_.reset();
  }

  // A value with the shapes of `example`, but for the number of ids.
  absl::StatusOr<Value> Like(const Value& example) {
    if (const auto* features = example.As<KeyedJaggedTensor>()) return Like(*features);
    if (const auto* tensor = example.As<at::Tensor>(); tensor && tensor->is_floating_point()) {
      elements_ += tensor->numel();
      return Value(at::rand_like(*tensor));
    }
    if (const auto* tensor = example.As<at::Tensor>();
        tensor && plain_ids_ && c10::isIntegralType(tensor->scalar_type(), /*includeBool=*/false)) {
      elements_ += tensor->numel();
      std::vector<int64_t> ids(tensor->numel());
      const IdSampler sampler(*plain_ids_, flags_.zipf);
      for (int64_t& id : ids) id = sampler(random_);
      return Value(at::tensor(ids).to(tensor->scalar_type()).view(tensor->sizes()));
    }
    if (const auto* given = example.As<Value::List>()) {
      Value::List items = *given;
      for (Value& item : items) {
        ABSL_ASSIGN_OR_RETURN(item, Like(item));
      }
      return Value(std::move(items));
    }
    if (const auto* given = example.As<Value::Dict>()) {
      Value::Dict entries = *given;
      for (auto& [key, item] : entries) {
        ABSL_ASSIGN_OR_RETURN(item, Like(item));
      }
      return Value(std::move(entries));
    }
    return example;
  }

  int64_t elements() const { return elements_; }
  const std::set<std::string>& unknown_features() const { return unknown_; }

 private:
  absl::StatusOr<Value> Like(const KeyedJaggedTensor& example) {
    std::uniform_int_distribution<int64_t> bag_size(flags_.bag_sizes.first,
                                                    flags_.bag_sizes.second);
    std::vector<int64_t> lengths;
    std::vector<int64_t> ids;
    for (const std::string& feature : example.keys()) {
      const auto rows = rows_.find(feature);
      if (rows == rows_.end()) unknown_.insert(feature);
      const IdSampler sampler(rows == rows_.end() ? 1 : rows->second, flags_.zipf);
      for (int64_t sample = 0; sample < example.batch_size(); ++sample) {
        for (int64_t left = lengths.emplace_back(bag_size(random_)); left > 0; --left) {
          ids.push_back(sampler(random_));
        }
      }
    }
    elements_ += std::ssize(ids) + std::ssize(lengths);
    const at::Tensor values = at::tensor(ids).to(example.values().scalar_type());
    return KeyedJaggedTensor::FromLengths(
        example.keys(), values, at::tensor(lengths).to(example.lengths().scalar_type()),
        example.has_weights() ? at::rand_like(values, at::kFloat) : at::Tensor());
  }

  const BenchFlags& flags_;
  std::map<std::string, int64_t> rows_;  // For a feature, those of its smallest table.
  std::optional<int64_t> plain_ids_;  // Tensors of integers stay below this, if they change at all.
  std::set<std::string> unknown_;
  std::mt19937_64 random_;
  int64_t elements_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Arguments>> RandomRequests(const Model& model,
                                                      std::optional<int64_t> batch,
                                                      absl::Span<const std::string> shared,
                                                      const BenchFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Value example, swap::ExampleRequest(model.signature(), batch));
  Randomizer randomizer(model.module(), flags);
  randomizer.FitPlainIds(model, example);
  ABSL_ASSIGN_OR_RETURN(const auto once, swap::SharedInputs::Create(model.signature(), shared));
  std::vector<Arguments> requests;
  const double share = std::clamp(flags.seconds, 0.25, 1.0);
  while (static_cast<double>(requests.size()) < share * kMaxRequests &&
         static_cast<double>(randomizer.elements()) < share * kMaxElements) {
    ABSL_ASSIGN_OR_RETURN(const Value request,
                          CatchExceptions([&] { return randomizer.Like(example); }));
    ABSL_ASSIGN_OR_RETURN(requests.emplace_back(),
                          CatchExceptions([&] { return once.KeepOnce(AsArguments(request)); }));
  }
  if (!randomizer.unknown_features().empty()) {
    std::cerr << "regraft: warning: the range of ids is not known for "
              << absl::StrJoin(randomizer.unknown_features(), ", ")
              << ", so they are all 0; give real requests with --input\n";
  }
  return requests;
}

}  // namespace regraft::cli
