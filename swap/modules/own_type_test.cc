// A type of the user's own goes through both walks. This test uses public targets only.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ATen/ops/tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/serialization/module_walks.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace acme {
namespace {

using regraft::Module;
using regraft::ModulePtr;
using regraft::Value;
using testing::ElementsAre;

constexpr std::string_view kType = "acme.Scaled";

// Its child's pooled rows, times a factor, plus the weight `bias`.
class Scaled final : public Module {
 public:
  Scaled(int factor, at::Tensor bias, ModulePtr inner)
      : Module(std::string(kType)), factor_(factor) {
    SetBuffer("bias", std::move(bias));
    SetChild("inner", std::move(inner));
  }

  absl::StatusOr<Value> Call(const regraft::Arguments& arguments) const override {
    ABSL_ASSIGN_OR_RETURN(const Value pooled, Find("inner")->Call(arguments));
    return Value(pooled.As<regraft::KeyedTensor>()->values().mul(factor_).add(FindBuffer("bias")));
  }

  int factor() const { return factor_; }

 private:
  int factor_;
};

class ScaledSerializer final : public regraft::Serializer {
 public:
  bool Handles(std::string_view type_name) const override { return type_name == kType; }

  absl::StatusOr<regraft::SerializedModule> Serialize(const Module& module) const override {
    const std::string factor = absl::StrCat(dynamic_cast<const Scaled&>(module).factor());
    return regraft::SerializedModule{regraft::WrapInEnvelope(kType, factor), {"inner"}};
  }

  absl::StatusOr<ModulePtr> Deserialize(const at::Tensor& metadata, std::optional<at::Device>,
                                        const Module& stand_in) const override {
    ABSL_ASSIGN_OR_RETURN(const std::string text, regraft::OpenEnvelope(metadata));
    int factor = 0;
    if (!absl::SimpleAtoi(text, &factor)) return absl::InvalidArgumentError("bad factor");
    return std::make_shared<Scaled>(factor, stand_in.FindBuffer("bias"),
                                    stand_in.children().at("inner"));
  }
};

// One table with the rows (1, 2) and (3, 4), behind the position weights 2 and 5.
ModulePtr PositionWeightedLookup() {
  const auto rows =
      regraft::EmbeddingTable::FromWeights(at::tensor({1.f, 2.f, 3.f, 4.f}).view({2, 2}));
  const auto lookup = regraft::EmbeddingBagCollection::Create(
      {{.name = "t", .features = {"x"}, .table = rows.value()}}, /*weighted=*/true);
  const auto positions = regraft::PositionWeightedModule::Create(at::tensor({2.f, 5.f}));
  return regraft::AsModule(
      regraft::FeatureProcessedEmbeddingBagCollection::Create(
          lookup.value(), regraft::PositionWeightedModules{{"x", positions.value()}})
          .value());
}

ModulePtr Tree() {
  const auto scaled =
      std::make_shared<Scaled>(3, at::tensor({0.5f, 0.25f}), PositionWeightedLookup());
  scaled->SetChild("unlisted", PositionWeightedLookup());
  const auto root = std::make_shared<Module>("acme.Model");
  root->SetChild("tower.scaled", scaled);
  return root;
}

// Only the buffers travel.
ModulePtr StandIns(const Module& tree) {
  const auto root = std::make_shared<Module>("");
  tree.ForEach([&](const std::string& path, const Module& module) {
    for (const auto& [name, buffer] : module.buffers()) {
      root->SetBuffer(regraft::JoinPath(path, name), buffer.clone());
    }
  });
  return root;
}

at::Tensor Score(const Module& tree) {
  const auto ids =
      regraft::KeyedJaggedTensor::FromLengths({"x"}, at::tensor({1, 0}), at::tensor({2}));
  return *tree.Find("tower.scaled")->Call({{"features", ids.value()}}).value().As<at::Tensor>();
}

class OwnType : public testing::TestWithParam<regraft::MetadataEncoding> {
 protected:
  static regraft::SerializerRegistry Serializers() {
    regraft::SerializerRegistry registry = regraft::SparseSerializers({}, GetParam());
    registry.Register(std::string(kType), std::make_shared<ScaledSerializer>());
    return registry;
  }
};

TEST_P(OwnType, TravelsWithTheCompoundModuleInsideIt) {
  const ModulePtr tree = Tree();
  EXPECT_THAT(regraft::SerializeModules(*tree, Serializers()).value(),
              ElementsAre("tower.scaled", "tower.scaled.inner",
                          "tower.scaled.inner._embedding_bag_collection",
                          "tower.scaled.inner._feature_processors.x"));
  const ModulePtr rebuilt = regraft::DeserializeModules(StandIns(*tree), Serializers()).value();

  // 3 * (2 * (3, 4) + 5 * (1, 2)) + (0.5, 0.25)
  const at::Tensor expected = at::tensor({33.5f, 54.25f}).view({1, 2});
  EXPECT_TRUE(Score(*tree).equal(expected));
  EXPECT_TRUE(Score(*rebuilt).equal(expected));
  EXPECT_TRUE(rebuilt->Find("tower.scaled.unlisted")->is_stand_in());
}

TEST_P(OwnType, StaysAStandInWhereItIsNotRegistered) {
  const ModulePtr tree = Tree();
  ASSERT_TRUE(regraft::SerializeModules(*tree, Serializers()).ok());
  const ModulePtr rebuilt =
      regraft::DeserializeModules(StandIns(*tree), regraft::SparseSerializers()).value();
  EXPECT_TRUE(rebuilt->Find("tower.scaled")->is_stand_in());
  EXPECT_FALSE(rebuilt->Find("tower.scaled.inner")->is_stand_in());
}

INSTANTIATE_TEST_SUITE_P(Encodings, OwnType,
                         testing::Values(regraft::MetadataEncoding::kCapnp,
                                         regraft::MetadataEncoding::kTorchRecJson));

}  // namespace
}  // namespace acme
