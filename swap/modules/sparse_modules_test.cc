#include "regraft/swap/modules/sparse_modules.h"

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/module_walks.h"
#include "regraft/sparse/tensor_testing.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using absl_testing::IsOk;
using absl_testing::IsOkAndHolds;
using testing::ElementsAre;

// Row r holds 4r, 4r + 1, 4r + 2 and 4r + 3.
TableConfig Table(const std::string& name, const std::string& feature,
                  RowFormat format = RowFormat::kFp32, Pooling pooling = Pooling::kSum) {
  const EmbeddingTable rows = Must(EmbeddingTable::FromWeights(Counting({4, 4})));
  return {name, {feature}, pooling, Must(rows.ConvertTo(format))};
}

// Rows of the fp16 scale 1, the fp16 bias 2, four bytes of codes and four of padding.
TableConfig TableBatched(const std::string& name, const std::string& feature, RowFormat format) {
  std::vector<uint8_t> bytes;
  for (uint8_t row = 0; row < 4; ++row) {
    bytes.insert(bytes.end(), {0x00, 0x3c, 0x00, 0x40, row, 0x12, 0x34, 0x56, 0, 0, 0, 0});
  }
  return {name,
          {feature},
          Pooling::kSum,
          Must(EmbeddingTable::FromQuantized(VectorOf(bytes).view({4, 12}), format, 4,
                                             RowLayout::kTableBatched))};
}

std::vector<TableConfig> TablesOfEveryEncoding() {
  std::vector<TableConfig> tables;
  for (const RowFormat format : {RowFormat::kFp32, RowFormat::kFp16, RowFormat::kBf16,
                                 RowFormat::kInt8, RowFormat::kInt4, RowFormat::kInt2}) {
    const std::string name(RowFormatName(format));
    tables.push_back(Table(name, "x", format));
    if (IsQuantized(format)) tables.push_back(TableBatched(name + "_batched", "y", format));
  }
  return tables;
}

EmbeddingBagCollection Pooled(bool weighted = false) {
  return Must(EmbeddingBagCollection::Create(
      {Table("a", "x"), Table("b", "y", RowFormat::kFp16, Pooling::kMean)}, weighted));
}

EmbeddingCollection Unpooled() {
  return Must(EmbeddingCollection::Create({Table("a", "x"), Table("b", "y", RowFormat::kInt8)}));
}

PositionWeightedModules Positions() {
  return {{"y", Must(PositionWeightedModule::Create(Floats({2, 3})))},
          {"x", Must(PositionWeightedModule::Create(Floats({5, 7, 11})))}};
}

// Raw id 1 has row 2, 2 has row 0, and the others share row 3.
ManagedCollisionModule Mapping(std::optional<int64_t> modulus = std::nullopt) {
  constexpr int64_t kFree = std::numeric_limits<int64_t>::max();
  return Must(
      ManagedCollisionModule::Create(Longs({1, 2, kFree, kFree}), Longs({2, 0, 1, 3}), modulus));
}

ManagedCollisionCollection Remapper() {
  return Must(
      ManagedCollisionCollection::Create({{"a", {"x"}, Mapping()}, {"b", {"y"}, Mapping(2)}}));
}

// x: [0, 1], [2]. y: [], [3, 1].
KeyedJaggedTensor Features() {
  return Must(KeyedJaggedTensor::FromLengths({"x", "y"}, Longs({0, 1, 2, 3, 1}), Ints({2, 1, 0, 2}),
                                             Floats({1, 2, 3, 4, 5})));
}

JaggedTensor Feature() { return Must(JaggedTensor::FromLengths(Longs({3, 1, 2}), Ints({2, 1}))); }

// All that `value` holds. Numbers are printed exactly.
std::string Dump(const Value& value) {
  const auto dump_each = [](const Value::List& items) {
    return absl::StrJoin(items, ", ",
                         [](std::string* out, const Value& item) { *out += Dump(item); });
  };
  if (const auto* tensor = value.As<at::Tensor>()) {
    const at::Tensor doubles = tensor->to(at::kDouble).contiguous();
    return absl::StrCat(
        value.Describe(), ": ",
        absl::StrJoin(Elements<double>(doubles), " ",
                      [](std::string* out, double x) { absl::StrAppendFormat(out, "%a", x); }));
  }
  if (const auto* list = value.As<Value::List>()) return "[" + dump_each(*list) + "]";
  if (const auto* dict = value.As<Value::Dict>()) {
    std::string text;
    for (const auto& [key, entry] : *dict) absl::StrAppend(&text, key, ": ", Dump(entry), "; ");
    return text;
  }
  if (const auto* jt = value.As<JaggedTensor>()) {
    return dump_each({jt->values(), jt->lengths(), jt->weights()});
  }
  if (const auto* kjt = value.As<KeyedJaggedTensor>()) {
    return kjt->keys().ToString() + dump_each({kjt->values(), kjt->lengths(), kjt->weights()});
  }
  if (const auto* kt = value.As<KeyedTensor>()) return kt->keys().ToString() + Dump(kt->values());
  EXPECT_TRUE(value.is_none()) << value.Describe();
  return "None";
}

// What is left of a tree after an export: stand-ins, here without even a type name.
ModulePtr StandIns(const Module& module) {
  const auto stand_in = std::make_shared<Module>("");
  for (const auto& [name, buffer] : module.buffers()) stand_in->SetBuffer(name, buffer.clone());
  for (const auto& [name, child] : module.children()) stand_in->SetChild(name, StandIns(*child));
  return stand_in;
}

ModulePtr Exported(const ModulePtr& module, MetadataEncoding encoding = MetadataEncoding::kCapnp) {
  Must(SerializeModules(*module, SparseSerializers({}, encoding)));
  return StandIns(*module);
}

absl::StatusOr<ModulePtr> Restore(ModulePtr root, std::optional<at::Device> device = std::nullopt) {
  return DeserializeModules(std::move(root), SparseSerializers(), device);
}

Value Call(const ModulePtr& module, Value input) {
  return Must(module->Call(Arguments::Positional({std::move(input)})));
}

using Cases = std::vector<std::pair<ModulePtr, Value>>;

Cases KindsWithJson() {
  using Processed = FeatureProcessedEmbeddingBagCollection;
  const auto positions = Must(PositionWeightedModuleCollection::Create(Positions()));
  const Value pooled = Value::List{Must(Pooled().Forward(Features()))};
  return {
      {AsModule(Pooled()), Features()},
      {AsModule(Pooled(/*weighted=*/true)), Features()},
      {AsModule(Positions()[0].second), Feature()},
      {AsModule(positions), Features()},
      {AsModule(Must(Processed::Create(Pooled(/*weighted=*/true), positions))), Features()},
      {AsModule(Must(Processed::Create(Pooled(/*weighted=*/true), Positions()))), Features()},
      {AsModule(Must(KTRegroupAsDict::Create({{"y", "x"}, {"x"}}, {"u", "v"}, at::kHalf))), pooled},
  };
}

Cases KindsWithoutJson() {
  const Value dict = Value::Dict{{"x", Feature()}, {"y", Feature()}};
  const Value pooled = Value::List{Must(Pooled().Forward(Features()))};
  return {
      {AsModule(Must(EmbeddingBagCollection::Create(TablesOfEveryEncoding()))), Features()},
      {AsModule(Must(EmbeddingCollection::Create(TablesOfEveryEncoding()))), Features()},
      {AsModule(Must(KTRegroupAsDict::Create({{"x"}}, {"u"}, at::kDouble))), pooled},
      {AsModule(Mapping(2)), dict},
      {AsModule(Remapper()), Features()},
      {AsModule(Must(ManagedCollisionEmbeddingBagCollection::Create(Pooled(), Remapper()))),
       Features()},
      {AsModule(Must(ManagedCollisionEmbeddingCollection::Create(Unpooled(), Remapper(), true))),
       Features()},
      {AsModule(ComputeKJTToJTDict()), Features()},
      {AsModule(ComputeJTDictToKJT()), dict},
  };
}

void ExpectToTravel(const Cases& cases, MetadataEncoding encoding) {
  for (const auto& [module, input] : cases) {
    SCOPED_TRACE(module->type_name());
    const absl::StatusOr<ModulePtr> rebuilt = Restore(Exported(module, encoding));
    ASSERT_THAT(rebuilt, IsOk());
    ASSERT_EQ((*rebuilt)->type_name(), module->type_name());
    EXPECT_EQ(Dump(Call(*rebuilt, input)), Dump(Call(module, input)));
  }
}

TEST(Walks, EveryKindTravelsAsCapnp) {
  ExpectToTravel(KindsWithJson(), MetadataEncoding::kCapnp);
  ExpectToTravel(KindsWithoutJson(), MetadataEncoding::kCapnp);
}

TEST(Walks, TorchRecsKindsTravelAsJson) {
  ExpectToTravel(KindsWithJson(), MetadataEncoding::kTorchRecJson);
}

TEST(Walks, OtherKindsRefuseJson) {
  for (const auto& [module, input] : KindsWithoutJson()) {
    EXPECT_THAT(SerializeModules(*module, SparseSerializers({}, MetadataEncoding::kTorchRecJson)),
                Refuses("use the Cap'n Proto encoding"));
  }
}

TEST(ManagedCollision, HasTorchRecsNames) {
  const ModulePtr module =
      AsModule(Must(ManagedCollisionEmbeddingCollection::Create(Unpooled(), Remapper())));
  const std::string mapping = "_managed_collision_collection._managed_collision_modules.";
  EXPECT_THAT(SerializeModules(*module, SparseSerializers()),
              IsOkAndHolds(ElementsAre("", "_embedding_module", "_managed_collision_collection",
                                       mapping + "a", mapping + "b")));
  for (const std::string& weight :
       {mapping + "a._mch_sorted_raw_ids", mapping + "b._mch_remapped_ids_mapping",
        std::string("_embedding_module.embeddings.a.weight")}) {
    EXPECT_TRUE(module->FindBuffer(weight).defined()) << weight;
  }
}

TEST(ManagedCollision, GivesEmbeddingsAndRemappedFeaturesOrNone) {
  // x becomes [3, 2], [0], and y becomes [], [2, 2].
  const Value pooled =
      Call(AsModule(Must(ManagedCollisionEmbeddingBagCollection::Create(Pooled(), Remapper()))),
           Features());
  const at::Tensor sums = Floats({20, 22, 24, 26, 0, 0, 0, 0, 0, 1, 2, 3, 8, 9, 10, 11});
  EXPECT_EQ(
      Dump(pooled),
      Dump(Value::List{Must(KeyedTensor::Create({"x", "y"}, {4, 4}, sums.view({2, 8}))), Value()}));

  const Value unpooled = Call(
      AsModule(Must(ManagedCollisionEmbeddingCollection::Create(Unpooled(), Remapper(), true))),
      Features());
  const Value::List& pair = *unpooled.As<Value::List>();
  EXPECT_THAT(pair.at(0).Find("x")->As<JaggedTensor>()->values().select(1, 0),
              TensorEq(Floats({12, 8, 0})));
  EXPECT_THAT(pair.at(1).As<KeyedJaggedTensor>()->values(), TensorEq(Longs({3, 2, 0, 2, 2})));
}

// A stand-in with metadata as TorchRec 1.9.2 wrote it, after `edits`.
ModulePtr FromTorchRec(const std::vector<std::pair<std::string, std::string>>& edits = {}) {
  const std::string json =
      R"({"typename": "torchrec.modules.embedding_modules.EmbeddingBagCollection", )"
      R"("metadata_dict": {"tables": [{"num_embeddings": 20, "embedding_dim": 8, "name": "w1", )"
      R"("feature_names": ["s1"], "weight_init_max": null, "weight_init_min": null, )"
      R"("need_pos": false, "data_type": "FP32", "pooling": "SUM"}, {"num_embeddings": 20, )"
      R"("embedding_dim": 4, "name": "w2", "feature_names": ["s2"], "weight_init_max": null, )"
      R"("weight_init_min": null, "need_pos": false, "data_type": "FP32", "pooling": "SUM"}], )"
      R"("is_weighted": true, "device": "cpu"}})";
  const auto root = std::make_shared<Module>("Model");
  root->SetBuffer("ebc.ir_metadata", MetadataFromBytes(absl::StrReplaceAll(json, edits)));
  root->SetBuffer("ebc.embedding_bags.w1.weight", Counting({20, 8}));
  root->SetBuffer("ebc.embedding_bags.w2.weight", Counting({20, 4}));
  return root;
}

TEST(Deserializing, ReadsTorchRecsJsonUnderEitherName) {
  const auto ids =
      Must(KeyedJaggedTensor::FromLengths({"s1", "s2"}, Longs({1}), Ints({0, 1}), Floats({2})));
  for (const ModulePtr& stand_ins :
       {FromTorchRec(), FromTorchRec({{"torchrec.modules.embedding_modules.", ""}})}) {
    const Value pooled = Call(Must(Restore(stand_ins))->children().at("ebc"), ids);
    EXPECT_THAT(pooled.As<KeyedTensor>()->values(),
                TensorEq(Floats({0, 0, 0, 0, 0, 0, 0, 0, 8, 10, 12, 14}).view({1, 12})));
  }
}

TEST(Deserializing, RebuildsTorchRecsQuantizedCollectionOnlyFromMetadata) {
  const auto stand_in =
      std::make_shared<Module>("torchrec.quant.embedding_modules.EmbeddingCollection");
  stand_in->SetBuffer("embeddings.a.weight", TableBatched("a", "x", RowFormat::kInt8).table.data());
  EXPECT_THAT(Restore(stand_in), IsOkAndHolds(stand_in));

  metadata::Table table{
      "a", 4, 4, {"x"}, Pooling::kSum, RowFormat::kInt8, RowLayout::kTableBatched};
  const auto describe = [&] {
    stand_in->SetBuffer(
        kMetadataBuffer,
        MetadataFromBytes(WriteCapnpMetadata(metadata::EmbeddingCollection{{table}})));
  };
  describe();
  const Value rows = Call(Must(Restore(stand_in)), Features());
  EXPECT_THAT(rows.Find("x")->As<JaggedTensor>()->values()[1], TensorEq(Floats({3, 20, 54, 88})));

  table.num_embeddings = 5;
  describe();
  EXPECT_THAT(Restore(stand_in), Refuses("has 4 rows, but the metadata says 5"));
}

TEST(Deserializing, RebuildsAConverterFromItsNameAlone) {
  for (const char* name :
       {"ComputeKJTToJTDict", "torchrec.sparse.jagged_tensor.ComputeKJTToJTDict"}) {
    EXPECT_NE(Call(Must(Restore(std::make_shared<Module>(name))), Features()).Find("y"), nullptr);
  }
  EXPECT_TRUE(Must(Restore(std::make_shared<Module>("acme.ComputeKJTToJTDict")))->is_stand_in());
}

TEST(Deserializing, LeavesACompoundModuleAroundAForeignChild) {
  const ModulePtr stand_ins = Exported(AsModule(Must(
      FeatureProcessedEmbeddingBagCollection::Create(Pooled(/*weighted=*/true), Positions()))));
  stand_ins->SetChild("_feature_processors.x", std::make_shared<Module>("acme.Processor"));
  const ModulePtr root = Must(Restore(stand_ins));
  EXPECT_TRUE(root->is_stand_in());
  EXPECT_EQ(root->Find("_embedding_bag_collection")->type_name(), "EmbeddingBagCollection");
}

TEST(Deserializing, GivesLookupsTheOptions) {
  const auto stray = Must(KeyedJaggedTensor::FromLengths({"x", "y"}, Longs({9}), Ints({1, 0})));
  for (const ModulePtr& module : {AsModule(Pooled()), AsModule(Unpooled())}) {
    EXPECT_FALSE(Must(Restore(Exported(module)))->Call({{"features", stray}}).ok());
    const ModulePtr lenient =
        Must(DeserializeModules(Exported(module), SparseSerializers({BadIdPolicy::kSkip})));
    EXPECT_THAT(lenient->Call({{"features", stray}}), IsOk());
  }
}

TEST(Deserializing, NeedsTheTrainedWeights) {
  EXPECT_THAT(
      Restore(FromTorchRec({{"w2", "w3"}})),
      Refuses("module 'ebc': table 'w3': the weight 'embedding_bags.w3.weight' is missing"));
  const auto with_weight = [](at::Tensor weight) {
    const ModulePtr root = FromTorchRec();
    root->SetBuffer("ebc.embedding_bags.w2.weight", std::move(weight));
    return Restore(root);
  };
  EXPECT_THAT(with_weight(Counting({20, 5})), Refuses("[20, 5], but the metadata says [20, 4]"));
  EXPECT_THAT(with_weight(Counting({20, 4}).to(at::kMeta)), Refuses("exported on meta"));
  EXPECT_THAT(with_weight(Counting({20, 4}).to(at::kByte)),
              Refuses("float32, float16 or bfloat16"));

  const ModulePtr mapping = Exported(AsModule(Mapping()));
  mapping->SetBuffer("_mch_sorted_raw_ids", {});
  EXPECT_THAT(Restore(mapping), Refuses("'_mch_sorted_raw_ids' is missing"));
}

TEST(Deserializing, PrefersTheGivenDeviceToTheRecordedOne) {
  EXPECT_THAT(Restore(FromTorchRec({{"cpu", "xla:0"}})),
              Refuses("no back end for the device xla:0"));
  EXPECT_THAT(Restore(FromTorchRec({{"cpu", "xla:0"}}), at::kCPU), IsOk());
  EXPECT_THAT(Restore(FromTorchRec({{"cpu", "meta"}})), IsOk());
  EXPECT_THAT(Restore(FromTorchRec(), at::kXLA), Refuses("no back end for the device xla"));
}

TEST(Deserializing, RefusesBadMetadata) {
  const auto with_metadata = [](at::Tensor metadata) {
    const auto stand_in = std::make_shared<Module>("EmbeddingBagCollection");
    stand_in->SetBuffer(kMetadataBuffer, std::move(metadata));
    return Restore(stand_in);
  };
  EXPECT_THAT(with_metadata(Floats({1})), Refuses("must be uint8"));
  EXPECT_THAT(with_metadata(MetadataFromBytes("")), Refuses("the metadata is "));
  EXPECT_THAT(with_metadata(MetadataFromBytes("RGMODULE?")), Refuses("malformed"));
  EXPECT_THAT(with_metadata(WrapInEnvelope("KTRegroupAsDict", "")), Refuses("opaque bytes"));

  std::string newer = WriteCapnpMetadata(metadata::ComputeKJTToJTDict());
  newer[8 + 8 + 8] = 2;  // After the magic, the segment table and the root pointer.
  EXPECT_THAT(with_metadata(MetadataFromBytes(newer)), Refuses("has version 2"));
}

TEST(Serializing, RefusesAnImpostor) {
  struct Impostor : Module {
    using Module::Module;
  } impostor("EmbeddingCollection");
  EXPECT_THAT(SerializeModules(impostor, SparseSerializers()), Refuses("not Regraft's own"));
}

TEST(Tables, AreListedFromTheRoot) {
  Module root("Model");
  root.SetChild("bags", AsModule(Pooled()));
  root.SetChild(
      "deep.mc",
      AsModule(Must(ManagedCollisionEmbeddingCollection::Create(Unpooled(), Remapper()))));
  std::vector<std::string> listed;
  for (const TableRef& table : ListTables(root)) {
    listed.push_back(
        absl::StrCat(table.module_path, " ", table.config.name, table.pooled ? " pooled" : ""));
    EXPECT_THAT(root.FindBuffer(table.weight_name), TensorEq(table.config.table.data()));
  }
  EXPECT_THAT(listed, ElementsAre("bags a pooled", "bags b pooled", "deep.mc._embedding_module a",
                                  "deep.mc._embedding_module b"));
}

TEST(Tables, AreDescribedAsIfConverted) {
  std::map<std::string, TableChange> changes;
  std::vector<TableConfig> converted = TablesOfEveryEncoding();
  for (TableConfig& config : converted) {
    if (config.name.starts_with("int2")) continue;
    config.table = Must(config.table.ConvertTo(RowFormat::kInt4));
    changes[config.name] = {config.table.format(), config.table.layout()};
  }
  const auto expect_same = [&](const ModulePtr& before, const ModulePtr& after) {
    EXPECT_THAT(Must(ChangedMetadata(*before, changes)),
                TensorEq(Must(SparseSerializers().Serialize(*after)).metadata));
  };
  expect_same(AsModule(Must(EmbeddingBagCollection::Create(TablesOfEveryEncoding()))),
              AsModule(Must(EmbeddingBagCollection::Create(converted))));
  expect_same(AsModule(Must(EmbeddingCollection::Create(TablesOfEveryEncoding()))),
              AsModule(Must(EmbeddingCollection::Create(converted))));
  EXPECT_THAT(ChangedMetadata(*AsModule(Remapper()), changes), Refuses("two lookups"));
}

}  // namespace
}  // namespace regraft
