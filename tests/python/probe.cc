// Shows the Python tests what the command cannot: for each line of JSON, a line of results.
// The tests give the questions. A bad one ends the program.

#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/ops/tensor.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/metadata/torchrec_json.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft {
namespace {

using Kjt = KeyedJaggedTensor;

at::Tensor Floats(const Json& json) {
  std::vector<float> numbers;
  for (const Json& item : json.Items()) numbers.push_back(static_cast<float>(item.Double()));
  return at::tensor(numbers);
}

template <typename Items>
Value ListOf(const Items& items) {
  return Value::List(items.begin(), items.end());
}

Kjt ReadKjt(const Json& json) {
  const KeyList keys = json["keys"].Strings();
  const at::Tensor values = at::tensor(json["values"].Ints());
  const at::Tensor lengths = at::tensor(json["lengths"].Ints()).to(at::kInt);
  const at::Tensor weights = json.Find("weights") ? Floats(json["weights"]) : at::Tensor();
  const std::optional<Json> strides = json.Find("stride_per_key");
  if (!strides) return Kjt::FromLengths(keys, values, lengths, weights).value();
  return Kjt::FromLengths(keys, values, lengths, weights, {strides->Ints()}).value();
}

Value JaggedOperations(const Json& json) {
  const Kjt kjt = ReadKjt(json["kjt"]);
  const JaggedTensorDict dict = kjt.ToDict().value();
  Value::Dict entries;
  for (int64_t k = 0; k < dict.size(); ++k) entries.emplace_back(dict.keys()[k], dict[k]);
  const JaggedTensor one = kjt.Get(json["key"].String()).value();
  const int64_t length = json["length"].Int();
  return Value::Dict{
      {"offsets", kjt.offsets()},
      {"length_per_key", ListOf(kjt.LengthPerKey())},
      {"offset_per_key", ListOf(kjt.OffsetPerKey())},
      {"permute", kjt.Permute(json["order"].Ints()).value()},
      {"split", ListOf(kjt.Split(json["counts"].Ints()).value())},
      {"concat", Kjt::Concat({kjt, ReadKjt(json["other"])}).value()},
      {"to_dict", entries},
      {"from_dict", Kjt::FromDict(dict).value()},
      {"one_key", one},
      {"to_dense", ListOf(one.ToDense())},
      {"from_dense", JaggedTensor::FromDense(one.ToDense(), one.ToDenseWeights()).value()},
      {"padded", one.ToPaddedDense(length, -1).value()},
      {"padded_to_longest", one.ToPaddedDense().value()},
      {"padded_weights", one.ToPaddedDenseWeights(length, 0.5).value()},
  };
}

Value KeyedOperations(const Json& json) {
  std::vector<KeyedTensor> keyed;
  for (const Json& item : json["keyed"].Items()) {
    std::vector<at::Tensor> tensors;
    for (const Json& part : item["tensors"].Items()) {
      tensors.push_back(Floats(part["data"]).view(part["shape"].Ints()));
    }
    keyed.push_back(KeyedTensor::FromTensors(item["keys"].Strings(), tensors).value());
  }
  std::vector<KeyList> groups;
  for (const Json& group : json["groups"].Items()) groups.emplace_back(group.Strings());
  const NamedTensors dict = keyed[0].ToDict().value();
  return Value::Dict{{"from_tensors", ListOf(keyed)},
                     {"offset_per_key", ListOf(keyed[0].offset_per_key())},
                     {"to_dict", Value::Dict(dict.begin(), dict.end())},
                     {"regroup", ListOf(KeyedTensor::Regroup(keyed, groups).value())}};
}

// Reads metadata in either encoding, and writes it afresh as Cap'n Proto.
Value Rewrite(const Json& json) {
  const std::vector<int64_t> given = json["metadata"].Ints();
  const std::string bytes(given.begin(), given.end());
  const std::string written = WriteCapnpMetadata(
      (IsCapnpMetadata(bytes) ? ReadCapnpMetadata(bytes) : ReadTorchRecJson(bytes)).value());
  return ListOf(std::vector<uint8_t>(written.begin(), written.end()));
}

// The schema of each operator in a namespace, by name.
Value Schemas(const Json& json) {
  const std::string prefix = std::string(json["schemas"].String()) + "::";
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  Value::Dict schemas;
  for (const c10::OperatorName& op : dispatcher.getAllOpNames()) {
    if (!op.name.starts_with(prefix)) continue;
    schemas.emplace_back(op.name.substr(prefix.size()),
                         c10::toString(dispatcher.findSchema(op).value().schema()));
  }
  return schemas;
}

Value Answer(const Json& json) {
  if (json.Find("schemas")) return Schemas(json);
  if (json.Find("kjt")) return JaggedOperations(json);
  return json.Find("keyed") ? KeyedOperations(json) : Rewrite(json);
}

}  // namespace
}  // namespace regraft

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    const regraft::JsonDocument question = regraft::JsonDocument::Parse(line).value();
    std::cout << regraft::ToJson(regraft::Answer(question.root())).value() << '\n';
    if (!question.status().ok()) {
      std::cerr << question.status() << '\n';
      return 1;
    }
  }
}
