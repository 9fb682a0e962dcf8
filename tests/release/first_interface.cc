// Uses every public header, type and function of the first release. It is compiled and linked, and
// never run. No function's address is taken, since a function may gain defaulted parameters.

#include "regraft/graph/ir/argument.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/ir/tree_spec.h"
#include "regraft/graph/ir/type.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/partition/outline.h"
#include "regraft/graph/partition/region.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/passes/dead_code.h"
#include "regraft/graph/passes/pass.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/graph_module.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/plan_options.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/serialization/graph_json/graph_json.h"
#include "regraft/serialization/module_walks.h"
#include "regraft/serialization/pt2/reader.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/embedding/embedding_table.h"
#include "regraft/sparse/embedding/row_store.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/sparse/modules/feature_processed_embedding_bag_collection.h"
#include "regraft/sparse/modules/jagged_dict_converters.h"
#include "regraft/sparse/modules/kt_regroup_as_dict.h"
#include "regraft/sparse/modules/managed_collision.h"
#include "regraft/sparse/modules/managed_collision_lookup.h"
#include "regraft/sparse/modules/position_weighted_module.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/swap/lowering/padded_module.h"
#include "regraft/swap/lowering/program_json.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/regraft.h"
#include "regraft/swap/sparse_extensions.h"
#include "regraft/swap/torch_module.h"

namespace first_release {

namespace ir = regraft::ir;
namespace rg = regraft;

using absl::Span;
using absl::Status;
using absl::StatusOr;
using at::Tensor;
using std::optional;
using std::string;
using std::string_view;
using std::vector;
using Jagged = rg::JaggedTensor;
using Kjt = rg::KeyedJaggedTensor;
using Strings = vector<string>;
using Ints = vector<int64_t>;

template <typename T>
using ByName = std::map<string, T>;
template <typename T>
using ByAnyString = std::map<string, T, std::less<>>;

// Compiles only if each argument is a `T`, or a reference to one.
template <typename T, typename... Given>
void Are(const Given&...) {
  static_assert((std::is_same_v<T, Given> && ...));
}

// Each interface, with just the methods that it had.

class OwnModule : public rg::Module {
 public:
  OwnModule() : Module("Own") {}
  StatusOr<rg::Value> Call(const rg::Arguments& arguments) const override {
    return Module::Call(arguments);
  }
};

class OwnContainer : public rg::Container {
 public:
  StatusOr<rg::Value> Unflatten(Span<const rg::Value> leaves) const override { return leaves[0]; }
  Status Flatten(const rg::Value&, rg::Value::List&) const override { return {}; }
  string Describe(const rg::Value& object) const override { return Container::Describe(object); }
};

class OwnSerializer : public rg::Serializer {
 public:
  bool Handles(string_view) const override { return true; }
  StatusOr<rg::SerializedModule> Serialize(const rg::Module&) const override {
    return rg::SerializedModule{.metadata = Tensor(), .children = Strings()};
  }
  StatusOr<rg::ModulePtr> Deserialize(const Tensor&, optional<at::Device>,
                                      const rg::Module&) const override {
    return std::make_shared<OwnModule>();
  }
};

class OwnStore : public rg::RowStore {
 public:
  Status Read(Span<const Rows> reads) override {
    Are<string_view>(reads[0].table);
    Are<int64_t>(reads[0].row_bytes);
    Are<Span<const int64_t>>(reads[0].indices);
    Are<uint8_t*>(reads[0].out);
    return {};
  }
  Status Write(string_view, int64_t, int64_t, string_view) override { return {}; }
  Status Erase(string_view, int64_t) override { return {}; }
};

// The graph layer.

void Sizes(const ir::SizeExpr& size) {
  using enum ir::SizeExpr::Op;
  Are<ir::SizeExpr::Op>(kAdd, kMul, kFloorDiv, kMod, kMin, kMax, kEq, kNe, kLt, kLe, kAnd, kOr);
  Are<ir::SizeExpr>(ir::SizeExpr(), ir::SizeExpr::Symbol("s"),
                    ir::SizeExpr::Apply(kAdd, {size, 1}));
  Are<bool>(size.known(), size == ir::SizeExpr(),
            size.linear() == ir::SizeExpr::Linear{.scale = 1, .symbol = "s", .offset = 0});
  Are<optional<int64_t>>(size.constant(),
                         size.Evaluate([](string_view) { return optional<int64_t>(); }));
  Are<optional<ir::SizeExpr::Op>>(size.op());
  Are<Span<const ir::SizeExpr>>(size.operands());
  Are<string>(size.ToString());
  size.ForEachSymbol([](const string&) {});
}

void Types(const ir::Type& type, const ir::TreeSpec& spec) {
  using enum ir::Type::Kind;
  Are<ir::Type::Kind>(type.kind, kAny, kTensor, kInt, kFloat, kBool);
  Are<bool>(type.is_tensor(), type.is_scalar(), type == ir::Type::Tensor("float32", {2}));
  Are<string>(type.dtype, spec.type);
  Are<vector<ir::SizeExpr>>(type.sizes);

  Are<string_view>(spec.kLeaf, spec.kNone, spec.kList, spec.kDict);
  Are<bool>(spec.is_leaf(), spec.is_none(), spec == ir::TreeSpec::None());
  Are<size_t>(spec.CountLeaves());
  Are<Strings>(spec.keys);
  Are<Ints>(spec.sizes);
  Are<vector<ir::TreeSpec>>(spec.children);
}

void Signatures(const ir::Interface& interface, const ir::CallSignature& call) {
  const ir::CallSignature::Operand& operand = call.operands[0];
  const ir::CallSignature::Leaf& leaf = call.result.leaves[0];
  Are<ir::TreeSpec>(interface.inputs, interface.outputs, call.result.spec);
  Are<vector<ir::SizeExpr>>(interface.guards);
  Are<optional<int64_t>>(interface.fixed_batch);
  Are<string>(call.path, operand.keyword, leaf.value_name);
  Are<int>(call.call_index);
  Are<ir::CallSignature::Tree>(call.result, operand.tree);
  Are<ir::Argument>(leaf.constant);
}

void NodeArguments(ir::Value* value, const ir::Argument::Subgraph& subgraph) {
  const ir::Argument argument =
      ir::Argument::List{{}, value, true, 1, int64_t{1}, 1.0, "a", string(), subgraph};
  Are<bool>(argument.is_none(), argument == ir::Argument());
  Are<ir::Argument::Variant>(argument.variant());
  Are<const int64_t*>(argument.As<int64_t>());
  Are<ir::Value*>(argument.value());
  Are<ir::Argument>(argument.MapValues([](ir::Value* v) { return ir::Argument(v); }));
  argument.ForEachItem([](const ir::Argument&) {});
}

void Nodes(const ir::Node& node, const ir::Value& value) {
  using enum ir::NodeKind;
  Are<ir::NodeKind>(node.kind(), kInput, kAttribute, kCall, kCallModule, kUnflatten, kFlatten,
                    kOutput);
  Are<string>(node.target(), value.name());
  Are<ir::TreeSpec>(node.spec());
  Are<vector<ir::ModuleCall>>(node.module_stack());
  Are<ByAnyString<ir::Argument>>(node.lowering_info());
  Are<bool>(node.Calls("op"), node.IsBefore(node));
  Are<vector<ir::NamedArgument>>(node.arguments());
  Are<ir::Argument>(node.argument("self"), node.argument(size_t{0}));
  Are<vector<ir::Value*>>(node.Operands());
  Are<vector<ir::Graph*>>(node.Subgraphs());
  Are<Span<ir::Value* const>>(node.outputs());
  Are<ir::Value*>(node.output(), node.output(1));
  Are<ir::NodeDef>(node.ToDef());

  Are<ir::Type>(value.type());
  Are<ir::Node>(value.producer());
  Are<size_t>(value.index());
  Are<Span<ir::Node* const>>(value.users());
}

void Graphs(ir::Graph& graph, const ir::Graph& fixed, ir::Value& value) {
  const ir::ModuleCall call{.path = "a", .type = "A", .index = 0};
  const ir::NodeDef def{.kind = ir::NodeKind::kCall,
                        .target = "op",
                        .arguments = {{.name = "self", .argument = &value}},
                        .outputs = {ir::ValueDef{.name = "y", .type = {}}},
                        .spec = {},
                        .module_stack = {call},
                        .lowering_info = ir::LoweringInfo()};
  ir::Node& node = graph.Append(def);
  node.lowering_info()["same"] = call == ir::ModuleCall();
  Are<ir::Node>(graph.InsertBefore(node, def), graph.InsertAfter(node, def), fixed.output_node());
  Are<size_t>(fixed.size());
  Are<vector<ir::Node*>>(graph.Nodes());
  Are<vector<const ir::Node*>>(fixed.Nodes());
  Are<vector<ir::Value*>>(fixed.Inputs());
  Are<ir::Value*>(fixed.Find("y"));
  graph.MoveAfter(node, graph.output_node());
  graph.SetArguments(node, {});
  graph.ReplaceUses(value, 1);
  graph.ReplaceUses(value, 1, [](const ir::Node&) { return true; });
  graph.Erase(node);
  graph = fixed.Clone();
  graph = ir::Graph();
}

void Text(const ir::Graph& graph, const ir::Node& node) {
  const ir::PrintOptions options{.module_stacks = false};
  Are<string>(ir::Print(graph), ir::Print(graph, options), ir::Print(node),
              ir::Print(node, options), ir::Print(ir::Argument()), ir::Print(ir::Type()),
              ir::Print(ir::TreeSpec()));
  Are<string_view>(ir::NodeKindName(node.kind()));
  Are<StatusOr<ir::Graph>>(ir::ParseGraph(""));
  Are<StatusOr<ir::TreeSpec>>(ir::ParseTreeSpec(""));
  Are<Status>(ir::Verify(graph), ir::Verify(node.spec()));

  const rg::WeightDescriptors weights = {{"w", rg::WeightDescriptor{.dtype = "float32",
                                                                    .shape = {1},
                                                                    .stride = {1},
                                                                    .requires_grad = false,
                                                                    .is_quantized = false}}};
  Are<StatusOr<string>>(rg::ToGraphJson(graph), rg::ToGraphJson(graph, weights));
}

void Passes(ir::Graph& graph, const ir::Node& node, const ir::Value* value) {
  const ir::EffectsOracle oracle = [=](const ir::Node&) {
    return ir::Effects{.written = {value}, .viewed = {value}};
  };
  const ir::AliasAnalysis aliases(graph, oracle);
  Are<ir::AliasAnalysis::Group>(aliases.GroupOf(value));
  Are<Span<const ir::Value* const>>(aliases.Writes(node));
  Are<bool>(aliases.IsWritten(value), ir::EliminateDeadCode(graph, oracle),
            ir::RewriteEachNode(graph, [](ir::Graph&, ir::Node&) { return false; }));

  const ir::Pass pass{.name = "own", .run = [](ir::Graph&) -> StatusOr<bool> { return false; }};
  Are<StatusOr<Strings>>(ir::RunPasses({pass}, graph), ir::RunPasses({pass}, graph, {"own"}));
  Are<ir::EffectsOracle>(rg::SchemaEffects(rg::SparseExtensions()));
}

void Regions(ir::Graph& graph, const ir::EffectsOracle& oracle) {
  const ir::Region region{.call = {}, .nodes = graph.Nodes()};
  const ir::Boundary boundary = ir::FindBoundary(region);
  Are<vector<ir::Value*>>(boundary.operands, boundary.results);
  Are<vector<ir::Region>>(ir::PartitionByModule(graph, [](const ir::ModuleCall&) { return true; }),
                          ir::PartitionByPredicate(graph, [](const ir::Node&) { return true; }));
  Are<Status>(ir::CheckConvex(region));
  Are<ir::Graph>(ir::ExtractSubgraph(region));
  Are<StatusOr<ir::Node*>>(ir::ReplaceWithCall(graph, region, "a", oracle),
                           ir::LiftOut(graph, region, oracle));
}

void Values(const Tensor& tensor, const Kjt& ids) {
  const rg::Value value = rg::Value::List{{},  tensor,        1,        true, 1.0,
                                          "a", string_view(), string(), ids,  rg::Value::Dict()};
  Are<bool>(value.is_none());
  Are<const Tensor*>(value.As<Tensor>());
  Are<const Kjt*>(value.As<Kjt>());
  Are<string>(value.Describe());

  const rg::Arguments arguments = {{"dense", tensor}, {"sparse", ids}};
  Are<rg::Arguments>(rg::Arguments(), rg::Arguments::Positional({tensor, ids}));
  Are<const rg::Value*>(value.Find("a"), arguments.Find(0, "dense"));
  Are<StatusOr<const Tensor*>>(arguments.Get<Tensor>(0, "dense"));
  Are<vector<rg::Value>>(arguments.positional);
  Are<vector<std::pair<string, rg::Value>>>(arguments.named);
}

void Modules(const rg::Module& fixed, const Tensor& tensor) {
  rg::Module module("StandIn");
  module.SetChild("a", std::make_shared<OwnModule>());
  module.SetBuffer("a.b", tensor);
  fixed.ForEach([](const string&, const rg::Module&) {});
  Are<StatusOr<rg::Value>>(fixed.Call({}), fixed.Call({{"x", tensor}}), OwnModule().Call({}));
  Are<string>(fixed.type_name(), rg::JoinPath("a", "b"));
  Are<ByAnyString<std::shared_ptr<rg::Module>>>(fixed.children());
  Are<ByAnyString<Tensor>>(fixed.buffers());
  Are<bool>(fixed.is_stand_in());
  Are<const rg::Module*>(fixed.Find("a"));
  Are<rg::Module*>(module.Find("a"));
  Are<Tensor>(fixed.FindBuffer("a.b"));
}

void Programs(const rg::ExportedProgram& exported, const rg::GraphModule& module) {
  Are<ir::Graph>(exported.graph);
  Are<ir::Interface>(exported.interface);
  Are<ByName<string>>(exported.lifted);
  Are<ByName<Tensor>>(exported.weights);
  Are<std::set<string>>(exported.pickled);
  Are<vector<ir::CallSignature>>(exported.signatures);
  Are<string>(exported.stored_requests[0].request, exported.stored_requests[0].answer);
  Are<Strings>(exported.warnings);

  const rg::Extensions::ContainerFactory factory = [](const ir::TreeSpec&) {
    return std::make_unique<const OwnContainer>();
  };
  const rg::Extensions extensions{.containers = {{"own", factory}},
                                  .operator_namespaces = {{"theirs", "ours"}}};
  Are<StatusOr<std::shared_ptr<rg::GraphModule>>>(
      rg::GraphModule::Create({.graph = {}, .interface = {}, .root = nullptr}),
      rg::GraphModule::Create({}, extensions, {.disabled_passes = {"a"}, .device = at::kCPU}));
  Are<StatusOr<rg::Value>>(module.Call({}));
  Are<rg::Program>(module.program());
  Are<rg::PlanOptions>(module.options());
  Are<size_t>(module.step_count());
  Are<StatusOr<string>>(rg::ToGraphJson(module.program()));
}

// The sparse layer.

void Keys(const rg::KeyList& keys) {
  Are<rg::KeyList>(rg::KeyList(), rg::KeyList(Strings()), rg::KeyList{"a", "b", "c"});
  Are<Strings>(keys.names());
  Are<int64_t>(keys.size());
  Are<bool>(keys.empty(), keys.has_duplicates(), keys == rg::KeyList());
  Are<rg::KeyList::value_type>(keys[0], keys.ToString());
  Are<rg::KeyList::const_iterator>(keys.begin(), keys.end());
  Are<optional<int64_t>>(keys.IndexOf("a"));
  Are<StatusOr<int64_t>>(keys.Locate("a"));
  Are<StatusOr<Ints>>(keys.LocateAll(keys));
  Are<optional<string_view>>(keys.FirstDuplicate());
  Are<Status>(keys.CheckUnique());
}

void JaggedTensors(const Jagged& bags, const rg::JaggedTensorDict& dict, const Tensor& t) {
  Are<StatusOr<Jagged>>(Jagged::FromLengths(t, t), Jagged::FromLengths(t, t, t),
                        Jagged::FromOffsets(t, t), Jagged::FromOffsets(t, t, t),
                        Jagged::FromDense({t}), Jagged::FromDense({t}, {t}), bags.WithValues(t),
                        bags.WithWeights(t));
  Are<Jagged>(Jagged::Empty(), Jagged::Empty(at::kInt, true), Jagged::Unchecked(t, t, t),
              Jagged::Unchecked(t, t, t, t), dict[0]);
  Are<Tensor>(bags.values(), bags.lengths(), bags.offsets(), bags.weights());
  Are<bool>(bags.has_weights());
  Are<int64_t>(bags.batch_size(), dict.size());
  Are<vector<Tensor>>(bags.ToDense(), bags.ToDenseWeights());
  Are<StatusOr<Tensor>>(bags.ToPaddedDense(), bags.ToPaddedDense(2, 0.5),
                        bags.ToPaddedDenseWeights(), bags.ToPaddedDenseWeights(2, 0.5));

  Are<StatusOr<rg::JaggedTensorDict>>(rg::JaggedTensorDict::Create(dict.keys(), {bags}));
  Are<Span<const Jagged>>(dict.tensors());
  Are<const Jagged*>(dict.Find("a"));
}

void KeyedJaggedTensors(const Kjt& ids, const rg::JaggedTensorDict& dict, const Tensor& t) {
  const rg::KeyList& keys = ids.keys();
  const rg::VariableStride stride{.stride_per_key = {1}, .inverse_indices = t};
  Are<StatusOr<Kjt>>(Kjt::FromLengths(keys, t, t), Kjt::FromLengths(keys, t, t, t),
                     Kjt::FromLengths(keys, t, t, t, stride), Kjt::FromOffsets(keys, t, t),
                     Kjt::FromOffsets(keys, t, t, t), Kjt::FromOffsets(keys, t, t, t, stride),
                     Kjt::FromDict(dict), Kjt::Concat({ids, ids}), Kjt::JoinBatches({ids, ids}),
                     ids.Permute({1, 0}), ids.Select(keys), ids.WithValues(t), ids.WithWeights(t),
                     ids.Expand(), rg::ComputeJTDictToKJT().Forward(dict));
  Are<Kjt>(Kjt::Empty(), Kjt::Empty(true));
  Are<optional<int64_t>>(ids.IndexOf("a"));
  Are<Tensor>(ids.values(), ids.lengths(), ids.offsets(), ids.weights(), ids.inverse_indices());
  Are<bool>(ids.has_weights(), ids.variable_stride(), ids.has_inverse_indices());
  Are<int64_t>(ids.batch_size(), ids.first_bag(0), ids.stride(0), ids.first_value(0),
               ids.num_values(0));
  Are<Ints>(ids.StridePerKey(), ids.LengthPerKey(), ids.OffsetPerKey());
  Are<Jagged>(ids[0]);
  Are<StatusOr<Jagged>>(ids.Get("a"));
  Are<StatusOr<rg::JaggedTensorDict>>(ids.ToDict(), rg::ComputeKJTToJTDict().Forward(ids));
  Are<StatusOr<vector<Kjt>>>(ids.Split({1, 1}));
}

void KeyedTensors(const rg::KeyedTensor& rows, const rg::KTRegroupAsDict& regroup,
                  const Tensor& t) {
  const rg::KeyList& keys = rows.keys();
  Are<StatusOr<rg::KeyedTensor>>(rg::KeyedTensor::Create(keys, {1}, t),
                                 rg::KeyedTensor::Create(keys, {1}, t, 0),
                                 rg::KeyedTensor::FromTensors(keys, {t}),
                                 rg::KeyedTensor::FromTensors(keys, {t}, 0), rows.WithValues(t));
  Are<StatusOr<vector<Tensor>>>(rg::KeyedTensor::Regroup({rows}, {keys}));
  Are<Ints>(rows.length_per_key(), rows.offset_per_key());
  Are<int64_t>(rows.key_dim());
  Are<Tensor>(rows.values(), rows[0]);
  Are<StatusOr<Tensor>>(rows.Get("a"));
  Are<StatusOr<rg::NamedTensors>>(rows.ToDict(), regroup.Forward({rows}));

  Are<StatusOr<rg::KTRegroupAsDict>>(
      rg::KTRegroupAsDict::Create({keys}, keys),
      rg::KTRegroupAsDict::Create(regroup.groups(), regroup.keys(), regroup.dtype()));
}

void Tables(const rg::EmbeddingTable& table, const Tensor& t) {
  using enum rg::RowFormat;
  using enum rg::RowLayout;
  using Table = rg::EmbeddingTable;
  Are<rg::RowFormat>(table.format(), kFp32, kFp16, kBf16, kInt8, kInt4, kInt2);
  Are<rg::RowLayout>(table.layout(), kFused, kTableBatched);
  Are<bool>(rg::IsQuantized(kInt8));
  Are<StatusOr<rg::RowFormat>>(rg::ParseRowFormat(rg::RowFormatName(kInt8)));
  Are<StatusOr<Table>>(Table::FromWeights(t), Table::FromQuantized(t, kInt8, 4),
                       Table::FromQuantized(t, kInt8, 4, kFused), Table::Remote("a", 2, 4, kInt8),
                       Table::Remote("a", 2, 4, kInt8, kFused), table.ConvertTo(kInt8),
                       table.Slice(0, 1), table.MakeResident());
  Are<string>(table.store_key());
  Are<int64_t>(table.rows(), table.dim());
  Are<Tensor>(table.data(), table.Dequantize());

  const rg::ValkeyOptions options{
      .cache_bytes = 1, .deadline = std::chrono::seconds(1), .user = "a", .password = "b"};
  Are<StatusOr<std::shared_ptr<rg::RowStore>>>(rg::ConnectValkey(""),
                                               rg::ConnectValkey("", options));
}

void Lookups(const rg::EmbeddingBagCollection& bags, const rg::EmbeddingCollection& rows,
             const rg::EmbeddingTable& table, const Kjt& ids) {
  using enum rg::BadIdPolicy;
  Are<rg::BadIdPolicy>(kError, kSkip, kRowZero);
  Are<rg::Pooling>(rg::Pooling::kSum, rg::Pooling::kMean);
  const rg::TableConfig config{
      .name = "a", .features = {"a"}, .pooling = rg::Pooling::kSum, .table = table};
  const rg::LookupOptions options{
      .bad_ids = kSkip, .device = at::kCPU, .store = std::make_shared<OwnStore>()};
  Are<StatusOr<rg::EmbeddingBagCollection>>(
      rg::EmbeddingBagCollection::Create({config}),
      rg::EmbeddingBagCollection::Create({config}, bags.weighted(), options));
  Are<StatusOr<rg::EmbeddingCollection>>(rg::EmbeddingCollection::Create({config}),
                                         rg::EmbeddingCollection::Create({config}, options));
  Are<StatusOr<rg::KeyedTensor>>(bags.Forward(ids));
  Are<StatusOr<rg::JaggedTensorDict>>(rows.Forward(ids));
  Are<vector<rg::TableConfig>>(bags.tables(), rows.tables());
  Are<rg::LookupOptions>(bags.options(), rows.options());
  Are<Strings>(bags.output_keys(), rows.output_keys());
  Are<Ints>(bags.output_widths(), rows.output_widths());
  Are<rg::ModulePtr>(rg::AsModule(bags), rg::AsModule(rows));
}

void PositionWeights(const rg::PositionWeightedModule& one,
                     const rg::FeatureProcessedEmbeddingBagCollection& bags, const Kjt& ids) {
  using Collection = rg::PositionWeightedModuleCollection;
  using Processed = rg::FeatureProcessedEmbeddingBagCollection;
  const Collection& all = bags.processors();
  const rg::PositionWeightedModules modules = {{"a", one}};
  Are<StatusOr<rg::PositionWeightedModule>>(
      rg::PositionWeightedModule::Create(one.position_weight()));
  Are<StatusOr<Jagged>>(one.Forward(ids[0]));
  Are<int64_t>(one.max_feature_length());
  Are<StatusOr<Collection>>(Collection::Create(all.modules()));
  Are<StatusOr<Kjt>>(all.Forward(ids));
  Are<rg::KeyList>(all.features());
  Are<StatusOr<Processed>>(Processed::Create(bags.lookup(), all),
                           Processed::Create(bags.lookup(), modules));
  Are<StatusOr<rg::KeyedTensor>>(bags.Forward(ids));
  Are<bool>(bags.is_collection());
  Are<rg::ModulePtr>(rg::AsModule(one), rg::AsModule(all), rg::AsModule(bags));
}

template <typename Embeddings, typename Lookup>
void ManagedLookup(const Lookup& lookup, const Kjt& ids) {
  const typename Lookup::Output output = *lookup.Forward(ids);
  Are<Embeddings>(output.embeddings);
  Are<optional<Kjt>>(output.remapped_features);
  Are<StatusOr<Lookup>>(
      Lookup::Create(lookup.lookup(), lookup.remapper()),
      Lookup::Create(lookup.lookup(), lookup.remapper(), lookup.return_remapped_features()));
  Are<rg::ModulePtr>(rg::AsModule(lookup));
}

void ManagedCollisions(const rg::ManagedCollisionModule& one,
                       const rg::ManagedCollisionEmbeddingBagCollection& bags,
                       const rg::ManagedCollisionEmbeddingCollection& rows, const Kjt& ids) {
  using Collection = rg::ManagedCollisionCollection;
  const Collection& all = bags.remapper();
  const rg::ManagedCollisionTable table{.name = "a", .features = {"a"}, .module = one};
  Are<StatusOr<rg::ManagedCollisionModule>>(
      rg::ManagedCollisionModule::Create(one.sorted_raw_ids(), one.rows()),
      rg::ManagedCollisionModule::Create(one.sorted_raw_ids(), one.rows(), one.input_modulus()));
  Are<int64_t>(one.RowOf(1), one.num_rows());
  Are<StatusOr<Jagged>>(one.Forward(ids[0]));
  Are<StatusOr<Collection>>(Collection::Create({table}), Collection::Create(all.tables()));
  Are<StatusOr<Kjt>>(all.Forward(ids));
  Are<rg::KeyList>(all.features());
  Are<rg::ModulePtr>(rg::AsModule(one), rg::AsModule(all));
  ManagedLookup<rg::KeyedTensor>(bags, ids);
  ManagedLookup<rg::JaggedTensorDict>(rows, ids);
}

// Loading, running and saving.

void Serializers(const rg::KTRegroupAsDict& regroup, const Tensor& t) {
  const rg::ModulePtr root = rg::AsModule(regroup);
  Are<rg::ModulePtr>(rg::AsModule(rg::ComputeKJTToJTDict()),
                     rg::AsModule(rg::ComputeJTDictToKJT()));
  Are<rg::SerializerRegistry>(rg::SparseSerializers(),
                              rg::SparseSerializers({}, rg::MetadataEncoding::kCapnp),
                              rg::SparseSerializers({}, rg::MetadataEncoding::kTorchRecJson));
  rg::SerializerRegistry registry;
  registry.Register("Own", std::make_shared<OwnSerializer>());
  Are<bool>(registry.Handles("Own"));
  Are<StatusOr<rg::SerializedModule>>(registry.Serialize(*root));
  Are<StatusOr<Strings>>(rg::SerializeModules(*root, registry));
  Are<StatusOr<rg::ModulePtr>>(registry.Deserialize(t, std::nullopt, *root),
                               rg::DeserializeModules(root, registry),
                               rg::DeserializeModules(root, registry, at::Device(at::kCPU)));
  Are<string_view>(rg::kMetadataBuffer);
  Are<Tensor>(rg::MetadataFromBytes(""), rg::WrapInEnvelope("Own", ""));
  Are<StatusOr<string_view>>(rg::MetadataBytes(t));
  Are<StatusOr<string>>(rg::OpenEnvelope(t));
}

void Loading(const rg::Regrafted& regrafted) {
  const rg::ModuleFactory factory = [](const rg::Module&) { return std::make_shared<OwnModule>(); };
  const rg::PadOptions pad{.max_batch = 8, .max_ids = 64};
  const rg::LoadOptions options{.weights_path = "w",
                                .tables = rg::TableStorage::kResident,
                                .bad_ids = rg::BadIdPolicy::kSkip,
                                .replacements = {{"a", factory}},
                                .disabled_passes = {"a"},
                                .serializers = rg::Serializers(),
                                .pad = pad,
                                .device = at::kCPU,
                                .store = nullptr,
                                .max_request_memory = 0};
  Are<rg::TableStorage>(rg::TableStorage::kMapped);
  Are<StatusOr<rg::Model>>(rg::Model::Load(""), rg::Model::Load("", options));

  Are<StatusOr<rg::ExportedProgram>>(rg::ReadPt2(""));
  const rg::RegraftOptions steps{
      .replacements = {{"a", factory}}, .lookup = {}, .disabled_passes = {"a"}};
  Are<StatusOr<rg::Regrafted>>(rg::Regraft({}, OwnSerializer()),
                               rg::Regraft({}, OwnSerializer(), steps));
  Are<rg::Model>(rg::Model(regrafted));
  Are<StatusOr<std::shared_ptr<const rg::Module>>>(rg::PadBatches(regrafted.module),
                                                   rg::PadBatches(regrafted.module, pad));
  Are<vector<rg::StoredRequest>>(regrafted.stored_requests);
  Are<size_t>(regrafted.report.exported_nodes);
  Are<Strings>(regrafted.report.passes, regrafted.report.warnings);
  Are<ByName<string>>(regrafted.report.not_swapped);
  Are<bool>(regrafted.report.requantized);
}

void Running(const rg::Model& model, const rg::Value& value, const Tensor& t) {
  Are<StatusOr<rg::Value>>(model.Run({}), model.Run({{"x", t}}), model.Run({{"x", t}, {"y", t}}),
                           model.Run(rg::Arguments::Positional({t})));
  Are<rg::GraphModule>(model.module());
  Are<rg::RegraftReport>(model.report());
  Are<vector<rg::StoredRequest>>(model.stored_requests());

  rg::RequestParser parser(model.module().program());
  parser = rg::RequestParser(model.module().program());
  Are<StatusOr<rg::Arguments>>(parser.Parse("{}"));
  Are<StatusOr<string>>(rg::ToJson(value), rg::ToJson(value, rg::JsonStyle::kExact),
                        rg::ToJson(value, rg::JsonStyle::kBrief));

  const rg::TorchModule module(model);
  static_assert(std::is_base_of_v<torch::nn::Module, rg::TorchModule>);
  Are<rg::Value>(module.forward(t, value));
  Are<rg::Model>(module.model());
}

void Saving(const rg::Model& model, const rg::SaveReport& report) {
  const rg::SaveOptions options{
      .quantize = rg::RowFormat::kInt8,
      .quantize_tables = {{"a", rg::RowFormat::kInt4}},
      .publish = rg::PublishOptions{.store = nullptr, .tables = {"a"}, .min_bytes = 1},
      .serializers = {{"Own", std::make_shared<OwnSerializer>()}},
      .progress = [](const rg::SaveProgress& progress) {
        Are<string_view>(progress.weight);
        Are<uint64_t>(progress.bytes_written, progress.bytes_total);
      }};
  Are<StatusOr<rg::SaveReport>>(model.Save(""), model.Save("", options));

  const rg::SaveReport::ConvertedTable& table = report.converted[0];
  const rg::QuantizingError& error = table.error;
  Are<uint64_t>(report.bytes_before, report.bytes_after, report.file_bytes, table.bytes_before,
                table.bytes_after);
  Are<ByName<string>>(report.not_converted);
  Are<Strings>(table.names);
  Are<rg::RowFormat>(table.from, table.to);
  Are<double>(error.max_absolute, error.relative);
  Are<bool>(table.published);
}

}  // namespace first_release
