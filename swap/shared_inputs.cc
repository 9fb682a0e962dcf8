#include "regraft/swap/shared_inputs.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/swap/signature/samples.h"

namespace regraft::swap {
namespace {

using Port = Signature::Port;
using Keys = std::set<std::string, std::less<>>;

bool IsBatch(const Signature::Axis& axis) {
  return axis.kind == Signature::Axis::Kind::kBatch && axis.scale == 1 && axis.constant == 0;
}

int64_t BatchAxis(const Port& port) {
  return std::ranges::find_if(port.shape, IsBatch) - port.shape.begin();
}

bool CanBeShared(const Port& port) {
  if (port.kind == Port::Kind::kTensor) return std::ranges::count_if(port.shape, IsBatch) == 1;
  return (port.kind == Port::Kind::kJaggedTensor || port.kind == Port::Kind::kKeyedJaggedTensor) &&
         IsBatch(port.count);
}

void ListNames(const Port& port, std::vector<std::string>& names) {
  if (CanBeShared(port)) {
    names.push_back(port.keys.empty() ? port.name : port.name + " or any of its keys");
  }
  for (const Port& child : port.children) ListNames(child, names);
}

// The one bag of `bags`, `count` times.
absl::StatusOr<JaggedTensor> Repeat(const JaggedTensor& bags, int64_t count) {
  const auto repeat = [&](const at::Tensor& one) {
    if (!one.defined()) return one;
    at::DimVector times(one.dim(), 1);
    times[0] = count;
    return one.repeat(times);
  };
  return JaggedTensor::FromLengths(repeat(bags.values()), repeat(bags.lengths()),
                                   repeat(bags.weights()));
}

absl::StatusOr<JaggedTensor> FirstBag(const JaggedTensor& bags) {
  const auto first = [&](const at::Tensor& all) {
    return all.defined() ? all.narrow(0, 0, bags.lengths()[0].item<int64_t>()) : all;
  };
  return JaggedTensor::FromLengths(first(bags.values()), bags.lengths().narrow(0, 0, 1),
                                   first(bags.weights()));
}

absl::StatusOr<KeyedJaggedTensor> SpreadFeatures(const KeyedJaggedTensor& given, const Port& port,
                                                 const Keys& shared, int64_t samples) {
  if (given.has_inverse_indices() || (!given.variable_stride() && given.batch_size() == samples))
    return given;
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor kjt, given.Select(port.keys));
  ABSL_ASSIGN_OR_RETURN(at::Tensor inverse,
                        TryNewHostTensor({std::ssize(port.keys), samples}, at::kLong));
  int64_t* bags = MutableElements<int64_t>(inverse).data();
  for (int64_t key = 0; key < std::ssize(port.keys); ++key, bags += samples) {
    if (kjt.stride(key) == samples) {
      std::iota(bags, bags + samples, 0);
    } else if (kjt.stride(key) == 1 && shared.contains(port.keys[key])) {
      std::fill_n(bags, samples, 0);
    } else {
      return absl::InvalidArgumentError(absl::StrCat(
          "feature '", port.keys[key], "' has ", kjt.stride(key), " bags, but the request has ",
          samples, " samples; give a bag for each, or one if LoadOptions::shared names it"));
    }
  }
  return KeyedJaggedTensor::FromLengths(kjt.keys(), kjt.values(), kjt.lengths(), kjt.weights(),
                                        {kjt.StridePerKey(), inverse});
}

}  // namespace

absl::StatusOr<SharedInputs> SharedInputs::Create(Signature signature,
                                                  absl::Span<const std::string> names) {
  SharedInputs shared;
  for (const std::string& name : names) {
    bool is_known = false;
    for (const Port& input : signature.inputs) is_known |= shared.Add(input, name, false);
    if (is_known) continue;
    std::vector<std::string> choices;
    for (const Port& input : signature.inputs) ListNames(input, choices);
    return absl::InvalidArgumentError(absl::StrCat(
        "LoadOptions::shared names '", name,
        "', which is no input or feature with a row or a bag for each sample; ",
        choices.empty() ? "the model has none" : "choose from " + absl::StrJoin(choices, ", "),
        ", or export with one named Dim for the batch of all inputs"));
  }
  shared.signature_ = std::move(signature);
  return shared;
}

bool SharedInputs::Add(const Port& port, const std::string& name, bool is_inside) {
  is_inside |= port.name == name;
  bool is_known = false;
  for (const Port& child : port.children) is_known |= Add(child, name, is_inside);
  if (!CanBeShared(port)) return is_known;
  if (is_inside) shared_.try_emplace(port.name);
  for (const std::string& key : port.keys) {
    if (!is_inside && name != key && name != absl::StrCat(port.name, ".", key)) continue;
    shared_[port.name].insert(key);
    is_known = true;
  }
  return is_known || is_inside;
}

absl::StatusOr<Arguments> SharedInputs::Spread(Arguments request) const {
  const int64_t samples = CountSamples(signature_, request);
  const auto spread = [&](const Port& port, const Keys& keys,
                          const Value& value) -> absl::StatusOr<Value> {
    if (const auto* kjt = value.As<KeyedJaggedTensor>())
      return SpreadFeatures(*kjt, port, keys, samples);
    if (const auto* bags = value.As<JaggedTensor>(); bags && bags->batch_size() == 1)
      return Repeat(*bags, samples);
    const auto* tensor = value.As<at::Tensor>();
    if (!tensor || tensor->dim() != std::ssize(port.shape) || port.kind != Port::Kind::kTensor ||
        tensor->size(BatchAxis(port)) != 1) {
      return value;
    }
    at::DimVector sizes(tensor->sizes());
    sizes[BatchAxis(port)] = samples;
    return Value(tensor->expand(sizes));
  };
  return Apply(spread, std::move(request));
}

absl::StatusOr<Arguments> SharedInputs::KeepOnce(Arguments request) const {
  const auto keep_once = [](const Port& port, const Keys& keys,
                            const Value& value) -> absl::StatusOr<Value> {
    if (const auto* tensor = value.As<at::Tensor>())
      return Value(tensor->narrow(BatchAxis(port), 0, 1).clone());
    if (const auto* bags = value.As<JaggedTensor>()) return FirstBag(*bags);
    const KeyedJaggedTensor& kjt = *value.As<KeyedJaggedTensor>();
    std::vector<JaggedTensor> features;
    for (const std::string& key : kjt.keys()) {
      const JaggedTensor bags = kjt[std::ssize(features)];
      ABSL_ASSIGN_OR_RETURN(features.emplace_back(bags),
                            keys.contains(key) ? FirstBag(bags) : bags);
    }
    ABSL_ASSIGN_OR_RETURN(const auto dict,
                          JaggedTensorDict::Create(kjt.keys(), std::move(features)));
    return KeyedJaggedTensor::FromDict(dict);
  };
  return Apply(keep_once, std::move(request));
}

absl::StatusOr<Arguments> SharedInputs::Apply(Change change, Arguments request) const {
  const std::vector<Port>& inputs = signature_.inputs;
  for (size_t i = 0; i < std::min(inputs.size(), request.positional.size()); ++i) {
    ABSL_ASSIGN_OR_RETURN(request.positional[i], Apply(change, inputs[i], request.positional[i]));
  }
  for (auto& [name, value] : request.named) {
    const auto input = std::ranges::find(inputs, name, &Port::name);
    if (input == inputs.end()) continue;
    ABSL_ASSIGN_OR_RETURN(value, Apply(change, *input, value));
  }
  return request;
}

// Whatever does not fit its port stays as it is, for the model to refuse.
absl::StatusOr<Value> SharedInputs::Apply(Change change, const Port& port,
                                          const Value& value) const {
  if (const auto keys = shared_.find(port.name); keys != shared_.end() && CanBeShared(port)) {
    ABSL_ASSIGN_OR_RETURN(Value changed, change(port, keys->second, value),
                          _.SetPrepend() << "'" << port.name << "': ");
    return changed;
  }
  if (const auto* given = value.As<Value::List>(); given && given->size() == port.children.size()) {
    Value::List items = *given;
    for (size_t i = 0; i < items.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(items[i], Apply(change, port.children[i], items[i]));
    }
    return Value(std::move(items));
  }
  const auto* given = value.As<Value::Dict>();
  if (!given || port.kind != Port::Kind::kDict) return value;
  Value::Dict entries = *given;
  for (auto& [key, item] : entries) {
    const size_t index = std::ranges::find(port.keys, key) - port.keys.begin();
    if (index == port.keys.size()) continue;
    ABSL_ASSIGN_OR_RETURN(item, Apply(change, port.children[index], item));
  }
  return Value(std::move(entries));
}

}  // namespace regraft::swap
