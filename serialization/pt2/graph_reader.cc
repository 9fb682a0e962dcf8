#include "regraft/serialization/pt2/graph_reader.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "regraft/graph/ir/node_limit.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/serialization/pt2/module_stack.h"

namespace regraft::pt2 {
namespace {

using ir::Argument;
using EnumName = std::pair<int64_t, std::string_view>;
using Resolve = absl::FunctionRef<Argument(const Json& name)>;

constexpr EnumName kDTypes[] = {{1, "uint8"},
                                {2, "int8"},
                                {3, "int16"},
                                {4, "int32"},
                                {5, "int64"},
                                {6, "float16"},
                                {7, "float32"},
                                {8, "float64"},
                                {9, "complex32"},
                                {10, "complex64"},
                                {11, "complex128"},
                                {12, "bool"},
                                {13, "bfloat16"},
                                {28, "uint16"},
                                {29, "float8_e4m3fn"},
                                {30, "float8_e5m2"},
                                {31, "float8_e4m3fnuz"},
                                {32, "float8_e5m2fnuz"},
                                {33, "float8_e8m0fnu"},
                                {34, "uint32"},
                                {35, "uint64"}};
constexpr EnumName kLayouts[] = {{1, "sparse_coo"}, {2, "sparse_csr"}, {3, "sparse_csc"},
                                 {4, "sparse_bsr"}, {5, "sparse_bsc"}, {7, "strided"}};
constexpr EnumName kMemoryFormats[] = {{1, "contiguous_format"},
                                       {2, "channels_last"},
                                       {3, "channels_last_3d"},
                                       {4, "preserve_format"}};

std::string_view ReadEnum(const Json& json, absl::Span<const EnumName> names) {
  const auto found = std::ranges::find(names, json.Int(), &EnumName::first);
  if (found != names.end()) return found->second;
  json.Fail(absl::StrCat("has the unknown value ", json.Int()));
  return names[0].second;
}

// Non-finite floats are strings.
double ReadFloat(const Json& json) {
  double number = 0;
  return json.is_string() && absl::SimpleAtod(json.String(), &number) ? number : json.Double();
}

// One from 2^63 up, such as a hash's multiplier, is kept as its digits.
Argument ReadInt(const Json& json) {
  int64_t number = 0;
  if (json.Double() < 0x1p63) return json.Int();
  const std::string digits = json.Text();
  return absl::SimpleAtoi(digits, &number) ? Argument(number) : Argument(digits);
}

std::string OperatorName(std::string_view target) {
  return std::string(absl::StripPrefix(target, "torch.ops."));
}

// Whether `node` is an autocast block for a device that none of its tensors were on, which does
// nothing. The graph has no devices, so that cannot be told later.
bool IsIdleAutocast(const Json& node) {
  if (OperatorName(node["target"].String()) != "higher_order.wrap_with_autocast") return false;
  const std::vector<Json> inputs = node["inputs"].Items();
  if (inputs.size() < 5) return false;
  const std::string_view device = inputs[0]["arg"]["as_string"].String();
  const Json tensors = inputs[4]["arg"]["as_graph"]["graph"]["tensor_values"];
  return std::ranges::none_of(tensors.Fields(), [&](const Json::Field& tensor) {
    const std::string_view place = tensor.second["device"]["type"].String();
    return place == device || (place == "meta" && device == "cpu");
  });
}

// The kind of the items of an `Argument` that is a list of that `kind`.
std::string_view ItemKind(std::string_view kind) {
  if (kind == "as_nested_tensors") return "as_tensors";
  if (kind == "as_int_lists") return "as_ints";
  if (kind == "as_float_lists") return "as_floats";
  return kind.substr(0, kind.size() - 1);
}

// The `kind` field of the `Argument` union, whose value is `json`.
Argument ReadArgument(std::string_view kind, const Json& json, Resolve resolve) {
  if (json.is_array()) {
    Argument::List items;
    for (const Json& item : json.Items())
      items.push_back(ReadArgument(ItemKind(kind), item, resolve));
    return items;
  }
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") {
    const auto [inner_kind, inner] = json.Choice();
    return ReadArgument(inner_kind, inner, resolve);
  }
  if (kind == "as_tensor" || kind == "as_custom_obj") return resolve(json["name"]);
  if (kind == "as_name") return resolve(json);
  if (kind == "as_none") return {};
  if (kind == "as_int") return ReadInt(json);
  if (kind == "as_float") return ReadFloat(json);
  if (kind == "as_complex") {
    return absl::StrFormat("complex(%.17g, %.17g)", ReadFloat(json["real"]),
                           ReadFloat(json["imag"]));
  }
  if (kind == "as_bool") return json.Bool();
  if (kind == "as_string") return std::string(json.String());
  if (kind == "as_scalar_type") return std::string(ReadDType(json));
  if (kind == "as_layout") return std::string(ReadEnum(json, kLayouts));
  if (kind == "as_memory_format") return std::string(ReadEnum(json, kMemoryFormats));
  if (kind == "as_device") return std::string(json["type"].String());
  if (kind == "as_operator") return OperatorName(json.String());
  json.Fail("is a kind of argument that is not supported");
  return {};
}

Argument ReadArgument(const Json& json, Resolve resolve) {
  const auto [kind, value] = json.Choice();
  return ReadArgument(kind, value, resolve);
}

// A `SymInt`. An expression that cannot be parsed is only an unknown size.
ir::SizeExpr ReadSize(const Json& json) {
  const auto [kind, value] = json.Choice();
  if (kind == "as_int") return value.Int();
  return ir::ParseSizeExpr(value["expr_str"].String()).value_or(ir::SizeExpr());
}

ir::Type TypeOfConstant(const Argument& constant) {
  if (constant.As<int64_t>()) return {ir::Type::Kind::kInt};
  if (constant.As<double>()) return {ir::Type::Kind::kFloat};
  return {constant.As<bool>() ? ir::Type::Kind::kBool : ir::Type::Kind::kAny};
}

class GraphReader {
 public:
  explicit GraphReader(const Json& json) : json_(json) {
    for (const auto& [name, meta] : json["tensor_values"].Fields()) {
      ir::Type& type = types_[name] = ir::Type::Tensor(std::string(ReadDType(meta["dtype"])), {});
      for (const Json& size : meta["sizes"].Items()) type.sizes.push_back(ReadSize(size));
    }
    for (const auto& [name, value] : json["sym_int_values"].Fields()) {
      // Running sums of a thousand lengths are not worth their quadratic cost.
      constexpr size_t kLongest = 200;
      const auto expr = value.Find("as_expr");
      const bool is_short = !expr || (*expr)["expr_str"].String().size() <= kLongest;
      types_[name] = {ir::Type::Kind::kInt};
      if (const auto size = is_short ? ReadSize(value) : ir::SizeExpr(); size.known()) {
        types_[name].sizes = {size};
      }
    }
    for (const auto& [name, value] : json["sym_bool_values"].Fields()) {
      types_[name] = {ir::Type::Kind::kBool};
    }
    for (const auto& [name, value] : json["sym_float_values"].Fields()) {
      types_[name] = {ir::Type::Kind::kFloat};
    }
  }

  ir::Graph Read(const std::optional<Json>& signature) && {
    const auto specs = [&](std::string_view field) {
      return signature ? (*signature)[field].Items() : std::vector<Json>();
    };
    const std::vector<Json> inputs = json_["inputs"].Items();
    const std::vector<Json> input_specs = specs("input_specs");
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (KindAt(input_specs, i) == "token") {
        values_[ReadValueName(inputs[i]).value_or("")] = Argument();
      } else if (!signature || inputs[i].Choice().first != "as_none") {
        AddInput(inputs[i]);
      }
    }
    for (const Json& node : json_["nodes"].Items()) AddNode(node);

    const std::vector<Json> outputs = json_["outputs"].Items();
    const std::vector<Json> output_specs = specs("output_specs");
    ir::NodeDef output{.kind = ir::NodeKind::kOutput};
    for (size_t i = 0; i < outputs.size(); ++i) {
      Argument result = Lookup(outputs[i]);
      if (signature && (KindAt(output_specs, i) != "user_output" || result.is_none())) continue;
      output.arguments.push_back({"", std::move(result)});
    }
    graph_.Append(std::move(output));
    return std::move(graph_);
  }

 private:
  static std::string_view KindAt(const std::vector<Json>& specs, size_t index) {
    return index < specs.size() ? specs[index].Choice().first : "";
  }

  void AddInput(const Json& json) {
    ir::NodeDef def{.kind = ir::NodeKind::kInput};
    if (const std::optional<std::string> name = ReadValueName(json)) {
      def.outputs = {{*name, types_[*name]}};
    } else {
      const Argument constant = ReadConstant(json);
      def.outputs = {{"constant", TypeOfConstant(constant)}};
      def.arguments = {{"", constant}};
    }
    Define(std::move(def));
  }

  void AddNode(const Json& json) {
    ir::NodeDef def{.target = OperatorName(json["target"].String())};
    for (const Json& input : json["inputs"].Items()) {
      def.arguments.push_back({std::string(input["name"].String()), Lookup(input["arg"])});
    }
    if (IsIdleAutocast(json)) {
      def.target = "higher_order.invoke_subgraph";
      def.arguments.erase(def.arguments.begin() + 1, def.arguments.begin() + 4);
    }
    for (const Json& output : json["outputs"].Items()) {
      ReadArgument(output, [](const Json& name) {
        return std::string(name.String());
      }).ForEachItem([&](const Argument& item) {
        const auto* name = item.As<std::string>();
        def.outputs.push_back(name ? ir::ValueDef{*name, types_[*name]} : ir::ValueDef());
      });
    }
    if (const auto stack = json["metadata"].Find("nn_module_stack")) {
      def.module_stack = ParseModuleStack(stack->String());
    }
    Define(std::move(def));
  }

  // The graph may rename a value, so names are resolved here and not there.
  void Define(ir::NodeDef def) {
    const std::vector<ir::ValueDef> wished = def.outputs;
    for (ir::Value* value : graph_.Append(std::move(def)).outputs()) {
      values_[wished[value->index()].name] = value;
    }
  }

  Argument Lookup(const Json& argument) {
    // Only here, since other arguments are read twice, and nested graphs would multiply that.
    if (const auto [kind, json] = argument.Choice(); kind == "as_graph") {
      return std::make_shared<ir::Graph>(ReadGraph(json["graph"]));
    }
    return ReadArgument(argument, [&](const Json& name) {
      const auto found = values_.find(name.String());
      if (found != values_.end()) return found->second;
      name.Fail(absl::StrCat("refers to '", name.String(), "', which is not defined"));
      return Argument();
    });
  }

  const Json& json_;
  ir::Graph graph_;
  absl::flat_hash_map<std::string, ir::Type> types_;
  absl::flat_hash_map<std::string, Argument> values_;
};

}  // namespace

ir::Graph ReadGraph(const Json& json, std::optional<Json> signature) {
  const size_t count = json["inputs"].Items().size() + json["nodes"].Items().size() + 1;
  if (const absl::Status fits = ir::CheckNodeCount(count); !fits.ok()) {
    json.Fail(fits);
    return {};
  }
  return GraphReader(json).Read(signature);
}

std::optional<std::string> ReadValueName(const Json& argument) {
  std::optional<std::string> found;
  const Argument read = ReadArgument(argument, [&](const Json& name) {
    found = name.String();
    return Argument();
  });
  return read.is_none() ? found : std::nullopt;
}

Argument ReadConstant(const Json& argument) {
  return ReadArgument(argument, [](const Json& name) {
    name.Fail("is not expected in a constant");
    return Argument();
  });
}

std::string_view ReadDType(const Json& json) { return ReadEnum(json, kDTypes); }

}  // namespace regraft::pt2
