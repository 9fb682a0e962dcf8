#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_replace.h"
#include "capnp/message.h"
#include "capnp/serialize.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/metadata/module_metadata.h"
#include "regraft/serialization/metadata/torchrec_json.h"
#include "regraft/serialization/schema/modules.capnp.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using absl_testing::IsOk;
using absl_testing::IsOkAndHolds;
using Envelope = module_schema::ModuleMetadata;

// As TorchRec 1.9.2 wrote them.
constexpr std::string_view kLookupJson =
    R"({"typename": "torchrec.modules.embedding_modules.EmbeddingBagCollection", )"
    R"("metadata_dict": {"tables": [{"num_embeddings": 20, "embedding_dim": 4, "name": "t1", )"
    R"("feature_names": ["f1"], "weight_init_max": null, "weight_init_min": null, )"
    R"("need_pos": false, "data_type": "FP16", "pooling": "SUM"}, {"num_embeddings": 20, )"
    R"("embedding_dim": 4, "name": "t2", "feature_names": ["f2", "f3"], "weight_init_max": null, )"
    R"("weight_init_min": null, "need_pos": false, "data_type": "FP32", "pooling": "SUM"}], )"
    R"("is_weighted": false, "device": "cpu"}})";
constexpr std::string_view kRegroupJson =
    R"({"typename": "torchrec.modules.regroup.KTRegroupAsDict", "metadata_dict": {"groups": )"
    R"([["s2", "f1"], ["f3", "s1", "f2", "f1"]], "keys": ["user", "item"], "emb_dtype": null}})";

metadata::Module LookupOfJson() {
  return metadata::EmbeddingBagCollection{
      {{"t1", 20, 4, {"f1"}, Pooling::kSum, RowFormat::kFp16}, {"t2", 20, 4, {"f2", "f3"}}},
      false,
      "cpu"};
}

std::vector<metadata::Module> KindsWithJson() {
  return {
      metadata::EmbeddingBagCollection{{{"a", int64_t{1} << 40, 8, {"x", "y"}, Pooling::kMean},
                                        {"b\"\n", 3, 2, {}, Pooling::kSum, RowFormat::kBf16}},
                                       true,
                                       "meta"},
      metadata::PositionWeightedModule{7},
      metadata::PositionWeightedModuleCollection{{{"y", 2}, {"x", 5}}},
      metadata::FeatureProcessedEmbeddingBagCollection{true, {}},
      metadata::FeatureProcessedEmbeddingBagCollection{false, {"x", "y"}},
      metadata::KTRegroupAsDict{{{"x", "y"}, {}, {"x"}}, {"a", "b", "c"}, "FP16"},
      metadata::KTRegroupAsDict{{{"x"}}, {"a"}},
  };
}

std::vector<metadata::Module> KindsWithoutJson() {
  return {
      metadata::EmbeddingBagCollection{
          {{"a", 9, 8, {"x"}, Pooling::kMean, RowFormat::kInt4, RowLayout::kTableBatched}}},
      metadata::EmbeddingCollection{{{"a", 9, 8, {"x"}, Pooling::kSum, RowFormat::kInt8},
                                     {"b", 1, 4, {"y"}, Pooling::kSum, RowFormat::kInt2}},
                                    "cpu"},
      metadata::KTRegroupAsDict{{{"x"}}, {"a"}, "FP64"},
      metadata::ManagedCollisionModule{16, 1000},
      metadata::ManagedCollisionModule{16},
      metadata::ManagedCollisionCollection{{{"b", {"x", "y"}}, {"a", {}}}},
      metadata::ManagedCollisionEmbeddingBagCollection{true},
      metadata::ManagedCollisionEmbeddingCollection{true},
      metadata::ComputeKJTToJTDict(),
      metadata::ComputeJTDictToKJT(),
  };
}

std::vector<metadata::Module> AllKinds() {
  std::vector<metadata::Module> all = KindsWithJson();
  for (const metadata::Module& module : KindsWithoutJson()) all.push_back(module);
  return all;
}

// What another writer of the schema would make.
std::string Handmade(const char* type_name, absl::FunctionRef<void(Envelope::Builder)> fill) {
  capnp::MallocMessageBuilder message;
  Envelope::Builder envelope = message.initRoot<Envelope>();
  envelope.setVersion(1);
  envelope.setTypeName(type_name);
  fill(envelope);
  const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
  return "RGMODULE" + std::string(words.asChars().begin(), words.asChars().size());
}

TEST(CapnpMetadata, KeepsEveryKindAtAnyAlignment) {
  for (const metadata::Module& module : AllKinds()) {
    const std::string padded = "." + WriteCapnpMetadata(module);
    const std::string_view bytes = std::string_view(padded).substr(1);
    EXPECT_THAT(ReadCapnpMetadata(bytes), IsOkAndHolds(module));
    EXPECT_THAT(CapnpTypeName(bytes), IsOkAndHolds(metadata::TypeOf(module).Qualified()));
  }
}

TEST(CapnpMetadata, KeepsAModuleOfManySegments) {
  const metadata::Module module =
      metadata::EmbeddingCollection{std::vector<metadata::Table>(5000, {"t", 9, 8, {"x", "y"}})};
  EXPECT_THAT(ReadCapnpMetadata(WriteCapnpMetadata(module)), IsOkAndHolds(module));
}

TEST(CapnpMetadata, GivesTheSchemasEnumerantsTheirMeaning) {
  using Format = module_schema::RowFormat;
  for (const auto& [written, name] : {std::pair{Format::FP32, "fp32"},
                                      {Format::FP16, "fp16"},
                                      {Format::BF16, "bf16"},
                                      {Format::INT8, "int8"},
                                      {Format::INT4, "int4"},
                                      {Format::INT2, "int2"}}) {
    const auto fill = [&](Envelope::Builder envelope) {
      auto table = envelope.initEmbeddingBagCollection().initTables(1)[0];
      table.setRowFormat(written);
      table.setPooling(module_schema::Pooling::MEAN);
      table.setRowLayout(module_schema::RowLayout::TABLE_BATCHED);
    };
    const metadata::Module expected =
        metadata::EmbeddingBagCollection{{{.pooling = Pooling::kMean,
                                           .format = *ParseRowFormat(name),
                                           .layout = RowLayout::kTableBatched}}};
    for (const char* type :
         {"EmbeddingBagCollection", "torchrec.quant.embedding_modules.EmbeddingBagCollection"}) {
      EXPECT_THAT(ReadCapnpMetadata(Handmade(type, fill)), IsOkAndHolds(expected));
    }
  }
}

TEST(CapnpMetadata, CarriesOpaqueBytes) {
  const std::string payload("a\0\xff", 3);
  const std::string bytes = WriteCapnpOpaque("acme.Scale", payload);
  EXPECT_THAT(CapnpTypeName(bytes), IsOkAndHolds("acme.Scale"));
  EXPECT_THAT(ReadCapnpOpaque(bytes), IsOkAndHolds(payload));
  EXPECT_THAT(ReadCapnpOpaque(WriteCapnpOpaque("acme.Scale", {})), IsOkAndHolds(""));
  EXPECT_THAT(ReadCapnpMetadata(bytes), Refuses("opaque bytes"));
  EXPECT_THAT(ReadCapnpOpaque(WriteCapnpMetadata(LookupOfJson())), Refuses("a sparse module"));
}

TEST(CapnpMetadata, RefusesOtherVersions) {
  const auto with_version = [](uint32_t version) {
    return Handmade("acme.Scale",
                    [&](Envelope::Builder envelope) { envelope.setVersion(version); });
  };
  EXPECT_THAT(CapnpTypeName(with_version(2)),
              Refuses("has version 2, but this Regraft reads up to version 1"));
  EXPECT_THAT(ReadCapnpMetadata(with_version(0)), Refuses("no version"));
}

TEST(CapnpMetadata, RefusesWhatItDoesNotKnow) {
  const auto fill = [](Envelope::Builder envelope) {
    envelope.initEmbeddingCollection().initTables(1)[0].setRowFormat(module_schema::RowFormat{6});
  };
  EXPECT_THAT(ReadCapnpMetadata(Handmade("EmbeddingCollection", fill)),
              Refuses("unknown row format (number 6)"));

  // After the magic, the segment table, the root pointer and the version comes the union's tag.
  std::string bytes = WriteCapnpMetadata(metadata::ComputeKJTToJTDict());
  bytes[8 + 8 + 8 + 4] = 99;
  EXPECT_THAT(ReadCapnpMetadata(bytes), Refuses("unknown kind of module (number 99)"));
}

TEST(CapnpMetadata, RefusesTheFieldsOfAnotherType) {
  const auto fill = [](Envelope::Builder envelope) { envelope.initEmbeddingCollection(); };
  EXPECT_THAT(ReadCapnpMetadata(Handmade("KTRegroupAsDict", fill)),
              Refuses("'KTRegroupAsDict' but has the fields of EmbeddingCollection"));
}

TEST(CapnpMetadata, RefusesAnyOtherLength) {
  const std::string bytes = WriteCapnpMetadata(LookupOfJson());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(ReadCapnpMetadata(bytes.substr(0, size)), Refuses("malformed")) << size;
  }
  EXPECT_THAT(ReadCapnpMetadata(bytes + "12345678"), Refuses("other bytes follow"));
}

// A flipped bit may give another sound description, but never a crash.
TEST(CapnpMetadata, SurvivesEveryFlippedBit) {
  for (const metadata::Module& module : AllKinds()) {
    const std::string sound = WriteCapnpMetadata(module);
    for (size_t bit = 0; bit < 8 * sound.size(); ++bit) {
      std::string bytes = sound;
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << (bit % 8)));
      const absl::StatusOr<metadata::Module> read = ReadCapnpMetadata(bytes);
      if (!read.ok()) continue;
      ASSERT_THAT(ReadCapnpMetadata(WriteCapnpMetadata(*read)), IsOkAndHolds(*read)) << bit;
    }
  }
}

TEST(TorchRecJson, ReadsWhatTorchRecWrote) {
  EXPECT_THAT(ReadTorchRecJson(kLookupJson), IsOkAndHolds(LookupOfJson()));
  const metadata::Module regroup =
      metadata::KTRegroupAsDict{{{"s2", "f1"}, {"f3", "s1", "f2", "f1"}}, {"user", "item"}};
  EXPECT_THAT(ReadTorchRecJson(kRegroupJson), IsOkAndHolds(regroup));
}

TEST(TorchRecJson, ReadsABareTypeName) {
  const std::string bare =
      absl::StrReplaceAll(kLookupJson, {{"torchrec.modules.embedding_modules.", ""}});
  EXPECT_THAT(ReadTorchRecJson(bare), IsOkAndHolds(LookupOfJson()));
}

TEST(TorchRecJson, ReadsAnIntegerDataTypeAsTheHalvesThatTorchRecHolds) {
  EXPECT_THAT(ReadTorchRecJson(absl::StrReplaceAll(kLookupJson, {{"FP16", "INT8"}})),
              IsOkAndHolds(LookupOfJson()));
}

TEST(TorchRecJson, ReadsAnEmptyCastAsNone) {
  EXPECT_THAT(ReadTorchRecJson(absl::StrReplaceAll(kRegroupJson, {{"null", R"("")"}})),
              IsOkAndHolds(ReadTorchRecJson(kRegroupJson).value()));
}

TEST(TorchRecJson, KeepsTheKindsThatTorchRecSerializes) {
  for (const metadata::Module& module : KindsWithJson()) {
    const absl::StatusOr<std::string> json = WriteTorchRecJson(module);
    ASSERT_THAT(json, IsOk());
    EXPECT_THAT(ReadTorchRecJson(*json), IsOkAndHolds(module));
  }
}

TEST(TorchRecJson, RefusesToWriteTheRest) {
  for (const metadata::Module& module : KindsWithoutJson()) {
    EXPECT_THAT(WriteTorchRecJson(module), Refuses("use the Cap'n Proto encoding"));
  }
  EXPECT_THAT(WriteTorchRecJson(KindsWithoutJson()[0]), Refuses("the int4 table 'a'"));
}

TEST(TorchRecJson, RefusesBadText) {
  const auto with = [](std::string_view from, std::string_view to) {
    return ReadTorchRecJson(absl::StrReplaceAll(kLookupJson, {{from, to}}));
  };
  EXPECT_THAT(with("SUM", "NONE"), Refuses("'pooling' must be SUM or MEAN"));
  EXPECT_THAT(with("is_weighted", "weighted"), Refuses("is_weighted"));
  EXPECT_THAT(with("torchrec.modules", "torchrec.quant"),
              Refuses("cannot describe torchrec.quant"));
  EXPECT_THAT(with("}}", ""), Refuses("the metadata is "));
}

TEST(Encodings, AreToldApart) {
  const std::string capnp = WriteCapnpMetadata(LookupOfJson());
  EXPECT_TRUE(IsCapnpMetadata(capnp));
  EXPECT_FALSE(TorchRecJsonTypeName(capnp).has_value());
  EXPECT_FALSE(IsCapnpMetadata(kRegroupJson));
  EXPECT_EQ(TorchRecJsonTypeName(kRegroupJson), "torchrec.modules.regroup.KTRegroupAsDict");
}

}  // namespace
}  // namespace regraft
