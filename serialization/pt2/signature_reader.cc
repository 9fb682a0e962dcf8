#include "regraft/serialization/pt2/signature_reader.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/serialization/pt2/graph_reader.h"
#include "regraft/serialization/pt2/module_stack.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::pt2 {
namespace {

using ir::TreeSpec;

std::vector<std::string> ReadKeys(const Json& json) {
  std::vector<std::string> keys;
  for (const Json& key : json.Items())
    keys.emplace_back(key.is_string() ? key.String() : key.Text());
  return keys;
}

// Gives `spec` the type and keys that stand for the Python `type` and its `context`.
void Interpret(std::string_view type, const Json& context, TreeSpec& spec) {
  const std::string_view name = type.substr(type.rfind('.') + 1);
  const bool is_torchrec = type.starts_with("torchrec.") || type == name;  // KeyedTensor's is bare.
  spec.type = TreeSpec::kDict;
  if (is_torchrec && name == kKeyedTensorSpec) {
    spec.type = name;
    spec.keys = context.At(0).Strings();
    spec.sizes = context.At(1).Ints();
  } else if (is_torchrec && (name == kKeyedJaggedTensorSpec || name == kJaggedTensorSpec)) {
    spec.type = name;
    if (name == kKeyedJaggedTensorSpec) spec.keys = context.Strings();
  } else if (type == "builtins.dict" || type == "collections.OrderedDict") {
    spec.keys = ReadKeys(context);
  } else if (type == "collections.defaultdict") {
    spec.keys = ReadKeys(context["dict_context"]);
  } else if (context.is_array() && context.Items().size() == 2 && context.At(0).is_array() &&
             context.At(1).is_array()) {
    // A dataclass: the fields that are set, then those that were None.
    spec.keys = ReadKeys(context.At(0));
    for (std::string& key : ReadKeys(context.At(1))) {
      spec.keys.push_back(std::move(key));
      spec.children.push_back(TreeSpec::None());
    }
  } else {
    spec.type = TreeSpec::kList;
  }
}

absl::StatusOr<TreeSpec> ReadSpecNode(const Json& json, const std::optional<Json>& named_tuples) {
  TreeSpec spec;
  const std::optional<Json> type = json.Find("type");
  if (!type) return spec;
  for (const Json& child : json["children_spec"].Items()) {
    ABSL_ASSIGN_OR_RETURN(spec.children.emplace_back(), ReadSpecNode(child, named_tuples));
  }
  const Json context = json["context"];
  if (type->String() == "collections.namedtuple") {
    spec.type = TreeSpec::kList;
    const auto fields = named_tuples ? named_tuples->Find(context.String()) : std::nullopt;
    if (fields) spec.keys = (*fields)["field_names"].Strings();
    return spec;
  }
  // The context is JSON text once more, unless its class chose another encoding.
  const auto decoded = JsonDocument::Parse(context.is_string() ? context.String() : "");
  if (absl::IsResourceExhausted(decoded.status())) return decoded.status();
  Interpret(type->String(), decoded.ok() ? decoded->root() : context, spec);
  if (decoded.ok()) {
    ABSL_RETURN_IF_ERROR(decoded->status()).SetPrepend() << "in a " << type->String() << ", ";
  }
  return spec;
}

absl::StatusOr<TreeSpec> ReadSpec(const Json& text, const Json& graph_module) {
  ABSL_ASSIGN_OR_RETURN(const JsonDocument document, JsonDocument::Parse(text.String()));
  ABSL_ASSIGN_OR_RETURN(
      TreeSpec spec,
      ReadSpecNode(document.root().At(1), graph_module.Find("treespec_namedtuple_fields")));
  ABSL_RETURN_IF_ERROR(document.status());
  ABSL_RETURN_IF_ERROR(ir::Verify(spec)).SetPrepend() << "a tree spec ";
  return spec;
}

// A call's `in_spec`, which is (positional arguments, keyword arguments), as one list. A positional
// argument's key is empty.
absl::StatusOr<TreeSpec> ReadArgumentsSpec(const Json& text, const Json& graph_module) {
  ABSL_ASSIGN_OR_RETURN(TreeSpec spec, ReadSpec(text, graph_module));
  if (spec.children.size() != 2 || spec.children[1].type != TreeSpec::kDict) {
    return absl::InvalidArgumentError("a call's tree spec is not of arguments and keywords");
  }
  TreeSpec arguments = std::move(spec.children[0]);
  const TreeSpec& keywords = spec.children[1];
  arguments.keys.assign(arguments.children.size(), "");
  arguments.keys.insert(arguments.keys.end(), keywords.keys.begin(), keywords.keys.end());
  arguments.children.insert(arguments.children.end(), keywords.children.begin(),
                            keywords.children.end());
  return arguments;
}

// Takes one `Argument` from `arguments` for each of `spec`'s leaves. A None stops being a leaf, and
// the others are appended to `leaves`.
void TakeLeaves(TreeSpec& spec, absl::Span<const Json>& arguments,
                std::vector<ir::CallSignature::Leaf>& leaves) {
  for (TreeSpec& child : spec.children) TakeLeaves(child, arguments, leaves);
  if (!spec.is_leaf() || arguments.empty()) return;
  const Json& argument = arguments.front();
  arguments.remove_prefix(1);
  if (std::optional<std::string> name = ReadValueName(argument)) {
    leaves.push_back({.value_name = *std::move(name)});
  } else if (ir::Argument constant = ReadConstant(argument); !constant.is_none()) {
    leaves.push_back({.constant = std::move(constant)});
  } else {
    spec = TreeSpec::None();
  }
}

// Marks the Nones of the root's `spec`. `arguments` are the graph's inputs or outputs, of which
// `specs` tell the user's from the rest.
absl::Status MarkNones(TreeSpec& spec, const Json& arguments, const Json& specs) {
  const std::vector<Json> all = arguments.Items();
  const std::vector<Json> kinds = specs.Items();
  std::vector<Json> own;
  for (size_t i = 0; i < all.size() && i < kinds.size(); ++i) {
    const std::string_view kind = kinds[i].Choice().first;
    if (kind == "user_input" || kind == "constant_input" || kind == "user_output") {
      own.push_back(all[i]);
    }
  }
  if (own.size() != spec.CountLeaves()) {
    return absl::InvalidArgumentError("the graph's inputs or outputs do not fit their tree spec");
  }
  absl::Span<const Json> rest = own;
  std::vector<ir::CallSignature::Leaf> unused;
  TakeLeaves(spec, rest, unused);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ir::Interface> ReadInterface(const Json& graph_module) {
  const Json root = graph_module["module_call_graph"].At(0)["signature"];
  ir::Interface interface;
  ABSL_ASSIGN_OR_RETURN(interface.inputs, ReadArgumentsSpec(root["in_spec"], graph_module));
  ABSL_ASSIGN_OR_RETURN(interface.outputs, ReadSpec(root["out_spec"], graph_module));
  interface.python_outputs = root["out_spec"].String();
  interface.keyword_inputs = std::ranges::count_if(
      interface.inputs.keys, [](const std::string& key) { return !key.empty(); });

  const auto recorded = root.Find("forward_arg_names");
  const std::vector<std::string> names =
      recorded ? recorded->Strings() : std::vector<std::string>();
  interface.inputs.type = TreeSpec::kDict;
  for (size_t i = 0; i < interface.inputs.keys.size() && interface.inputs.keys[i].empty(); ++i) {
    interface.inputs.keys[i] = i < names.size() ? names[i] : absl::StrCat("arg_", i);
  }
  const Json graph = graph_module["graph"];
  const Json signature = graph_module["signature"];
  ABSL_RETURN_IF_ERROR(MarkNones(interface.inputs, graph["inputs"], signature["input_specs"]));
  ABSL_RETURN_IF_ERROR(MarkNones(interface.outputs, graph["outputs"], signature["output_specs"]));
  return interface;
}

absl::StatusOr<std::vector<ir::CallSignature>> ReadCallSignatures(const Json& graph_module) {
  std::vector<ir::CallSignature> signatures;
  for (const Json& entry : graph_module["module_call_graph"].Items()) {
    std::string_view path = entry["fqn"].String();
    const std::optional<Json> json = entry.Find("signature");
    if (!json || path.empty()) continue;
    ir::CallSignature& signature = signatures.emplace_back();
    signature.call_index = ConsumeCallIndex(path);
    signature.path = path;

    ABSL_ASSIGN_OR_RETURN(TreeSpec operands, ReadArgumentsSpec((*json)["in_spec"], graph_module));
    const std::vector<Json> inputs = (*json)["inputs"].Items();
    absl::Span<const Json> rest = inputs;
    for (size_t i = 0; i < operands.children.size(); ++i) {
      ir::CallSignature::Tree tree{std::move(operands.children[i])};
      TakeLeaves(tree.spec, rest, tree.leaves);
      signature.operands.push_back({operands.keys[i], std::move(tree)});
    }
    ABSL_ASSIGN_OR_RETURN(signature.result.spec, ReadSpec((*json)["out_spec"], graph_module));
    const std::vector<Json> outputs = (*json)["outputs"].Items();
    rest = outputs;
    TakeLeaves(signature.result.spec, rest, signature.result.leaves);
  }
  return signatures;
}

}  // namespace regraft::pt2
