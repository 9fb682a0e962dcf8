// What another team does with the public C++ interface.

#include <memory>
#include <utility>

#include "ATen/ops/ones.h"
#include "ATen/ops/tensor.h"
#include "regraft/serialization/pt2/reader.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/regraft.h"
#include "regraft/swap/torch_module.h"
#include "regraft/tests/exports.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

// The fixture's `scale(x, factor, shift=...)`, which is `x * gain * factor + shift`.
class Scale final : public Module {
 public:
  Scale(const Module& stand_in, int& calls)
      : Module("Scale"), gain_(stand_in.FindBuffer("gain")), calls_(calls) {}

  absl::StatusOr<Value> Call(const Arguments& arguments) const override {
    ++calls_;
    const at::Tensor& x = *arguments.Get<at::Tensor>(0, "x").value();
    return x.mul(gain_)
        .mul(*arguments.Get<double>(1, "factor").value())
        .add(*arguments.Get<at::Tensor>(2, "shift").value());
  }

 private:
  at::Tensor gain_;
  int& calls_;
};

class ScaleSerializer final : public Serializer {
 public:
  explicit ScaleSerializer(int& calls) : calls_(calls) {}

  bool Handles(std::string_view type_name) const override { return type_name.ends_with("Scale"); }

  absl::StatusOr<SerializedModule> Serialize(const Module&) const override {
    return SerializedModule{MetadataFromBytes("scale")};
  }

  absl::StatusOr<ModulePtr> Deserialize(const at::Tensor&, std::optional<at::Device>,
                                        const Module& stand_in) const override {
    return std::make_shared<Scale>(stand_in, calls_);
  }

 private:
  int& calls_;
};

Arguments FirstRequest(const Export& fixture, const Model& model) {
  return RequestParser(model.module().program())
      .Parse(ReadLines(fixture.Path("requests.jsonl"))[0])
      .value();
}

TEST(DownstreamTest, ASerializerOfItsOwnPutsItsModuleInPlace) {
  const Export fixture("preserved_tower_ir");
  const std::string python_class = Model::Load(fixture.Path())->module().Find("scale")->type_name();
  int calls = 0;
  SerializerRegistry serializers = SparseSerializers();
  serializers.Register(python_class, std::make_shared<ScaleSerializer>(calls));

  const Regrafted result = Regraft(ReadPt2(fixture.Path()).value(), serializers).value();
  fixture.ExpectAnswers(Model(result));
  EXPECT_EQ(calls, ReadLines(fixture.Path("requests.jsonl")).size());
  EXPECT_EQ(result.module->Find("scale")->type_name(), "Scale");
  EXPECT_EQ(result.module->Find("bags")->type_name(), "EmbeddingBagCollection");
  EXPECT_EQ(result.module->FindBuffer("tower.0.weight").sizes(), at::IntArrayRef({8, 16}));
}

TEST(DownstreamTest, ReplacesAPreservedModuleByPathAndNoOther) {
  const Export fixture("preserved_tower_ir");
  int calls = 0;
  const ModuleFactory make = [&](const Module& old) { return std::make_shared<Scale>(old, calls); };
  const Model model = Model::Load(fixture.Path(), {.replacements = {{"scale", make}}}).value();
  fixture.ExpectAnswers(model);
  EXPECT_GT(calls, 0);

  EXPECT_THAT(Model::Load(fixture.Path(), {.replacements = {{"tower.0", make}}}),
              Refuses("cannot replace module 'tower.0': its call signature was not preserved"));
  EXPECT_THAT(Model::Load(fixture.Path(), {.replacements = {{"towel", make}}}),
              Refuses("no module 'towel'"));
}

TEST(DownstreamTest, ItsModuleIsSavedAndLoadedByItsSerializer) {
  const Export fixture("preserved_tower_ir");
  int calls = 0;
  const ModuleFactory make = [&](const Module& old) { return std::make_shared<Scale>(old, calls); };
  const Model model = fixture.Load({.replacements = {{"scale", make}}}).value();
  const Serializers own = {{"Scale", std::make_shared<ScaleSerializer>(calls)}};
  const std::string path = testing::TempDir() + "own.regraft";

  EXPECT_THAT(model.Save(path), Refuses("give one in SaveOptions::serializers"));
  ABSL_ASSERT_OK(model.Save(path, {.serializers = own}));
  EXPECT_THAT(Model::Load(path), Refuses("give one in LoadOptions::serializers"));
  fixture.ExpectAnswers(Model::Load(path, {.serializers = own}).value());
  EXPECT_GT(calls, 0);
}

TEST(DownstreamTest, BindsARequestByNameWhateverItsForm) {
  const Model model = Model::Load("examples/dlrm/model.pt2").value();
  const at::Tensor dense = at::tensor({-0.5, 0.0, 1.0, 0.0}).view({1, 2, 2}).select(2, 0);
  const auto ids = KeyedJaggedTensor::FromOffsets({"tags", "other", "item", "user"},
                                                  at::tensor({3, 11, 999, 42, 7}, at::kInt),
                                                  at::tensor({0, 2, 3, 4, 5}, at::kInt));
  const Value scores = model.Run({{"sparse_features", *ids}, {"dense_features", dense}}).value();
  ExpectNear(*ToJson(scores), ReadLines("examples/dlrm/expected.jsonl")[0], 1e-5);

  EXPECT_THAT(model.Run({{"dense_features", *ids}, {"sparse_features", *ids}}),
              Refuses("'dense_features': expected a tensor of 2 dimensions"));
  EXPECT_THAT(model.Run({{"dense_features", dense.to(at::kMeta)}, {"sparse_features", *ids}}),
              Refuses("on meta; give a CPU tensor"));
  EXPECT_THAT(model.Run({{"dense_features", at::ones({2, 2})}, {"sparse_features", *ids}}),
              Refuses("disagree"));
}

TEST(DownstreamTest, NeverWritesToTheCallersTensors) {
  for (const char* name : {"in_place_ir", "in_place_ir_decomp", "in_place_plain"}) {
    const Export fixture(name);
    const Model model = Model::Load(fixture.Path()).value();
    const Arguments request = FirstRequest(fixture, model);
    const std::string before = ToJson(request.named).value();
    ABSL_ASSERT_OK(model.Run(request));
    EXPECT_EQ(ToJson(request.named).value(), before) << name;
  }
}

TEST(DownstreamTest, WrapsAModelAsATorchModule) {
  const Export fixture("dlrm_ir");
  TorchModule module(Model::Load(fixture.Path()).value());
  module.to(at::kHalf);
  const Value::Dict request = FirstRequest(fixture, module.model()).named;
  ExpectNear(*ToJson(module.forward(request[0].second, request[1].second)),
             ReadLines(fixture.Path("expected.jsonl"))[0], fixture.tolerance);
  EXPECT_THROW(module.forward(request[0].second), c10::Error);
}

}  // namespace
}  // namespace regraft
