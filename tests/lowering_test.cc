// Lowering info and padding, on real exports.

#include <map>

#include "regraft/serialization/pt2/reader.h"
#include "regraft/swap/lowering/program_json.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/regraft.h"
#include "regraft/tests/exports.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

std::multimap<std::string, std::string> MarksOf(std::string_view fixture) {
  const Model model = Export(fixture).Load().value();
  std::multimap<std::string, std::string> marks;
  for (const ir::Value* input : model.module().program().graph.Inputs()) {
    for (const auto& [key, entry] : input->producer().lowering_info()) {
      EXPECT_EQ(entry, ir::Argument(true));
      marks.emplace(input->name(), key);
    }
  }
  return marks;
}

TEST(LoweringTest, MarksIdsWeightsAndOffsets) {
  EXPECT_THAT(MarksOf("weighted_ir"), ElementsAre(Pair("features__values", "allow_partial"),
                                                  Pair("features__weights", "allow_partial")));
  EXPECT_THAT(MarksOf("offsets_only_ir"), ElementsAre(Pair("features__offsets", "requires_padding"),
                                                      Pair("features__values", "allow_partial")));
}

TEST(LoweringTest, AUsersEntriesSurviveThePassesAndTheFile) {
  ExportedProgram exported = ReadPt2(Export("dlrm_ir").Path()).value();
  for (ir::Node* node : exported.graph.Nodes()) node->lowering_info()["core"] = 3;
  const std::string path = testing::TempDir() + "lowered.regraft";
  ABSL_ASSERT_OK(Model(Regraft(std::move(exported), SparseSerializers()).value()).Save(path));

  const Model model = Model::Load(path).value();
  for (const ir::Node* node : model.module().program().graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kFlatten || node->kind() == ir::NodeKind::kUnflatten) {
      continue;
    }
    EXPECT_EQ(node->lowering_info().at("core"), ir::Argument(3)) << node->target();
  }
  EXPECT_THAT(ToGraphJson(model.module().program()).value(),
              HasSubstr(R"("allow_partial": true, "core": 3})"));
}

TEST(PaddingTest, AFixedBatchAnswersASmallerOne) {
  for (const char* name : {"dlrm_ir_static", "regroup_ir_static", "offsets_only_plain"}) {
    const Export fixture(name);

    const Model model = fixture.Load({.pad = PadOptions()}).value();
    fixture.ExpectAnswers(model);
    fixture.ExpectAnswers(model, "smaller.jsonl", "smaller_expected.jsonl");
    EXPECT_THAT(Answer(fixture.Load().value(), ReadLines(fixture.Path("smaller.jsonl"))[0]),
                Refuses("with LoadOptions::pad, or export with a dynamic batch"));
  }
}

TEST(PaddingTest, WarnsOfAFixedBatchThatNobodyChecked) {
  const Model padded = Export("dlrm_ir_static").Load({.pad = PadOptions()}).value();
  const auto warns = ElementsAre(HasSubstr("uses its batch size as a number"));
  EXPECT_THAT(padded.report().warnings, warns);
  EXPECT_THAT(Export("dlrm_ir").Load({.pad = PadOptions{.max_batch = 16}})->report().warnings,
              IsEmpty());

  const std::string path = testing::TempDir() + "unchecked.regraft";
  ABSL_ASSERT_OK(padded.Save(path));
  EXPECT_THAT(Model::Load(path, {.pad = PadOptions()})->report().warnings, warns);
  EXPECT_THAT(Model::Load(path)->report().warnings, IsEmpty());
}

TEST(PaddingTest, AFileKeepsWhatTheExporterFound) {
  const Export fixture("dlrm_ir_static");
  const std::string path = testing::TempDir() + "checked.regraft";
  const auto pad = [&](const char* fault) {
    ExportedProgram exported = ReadPt2(fixture.Path()).value();
    exported.findings.padding_fault = fault;
    ABSL_EXPECT_OK(Model(Regraft(std::move(exported), SparseSerializers()).value()).Save(path));
    return Model::Load(path, {.pad = PadOptions()});
  };
  EXPECT_THAT(pad("it divides by 4"), Refuses("cannot pad batches: it divides by 4; send full"));
  fixture.ExpectAnswers(Model::Load(path).value());

  const Model sound = pad("").value();
  EXPECT_THAT(sound.report().warnings, IsEmpty());
  fixture.ExpectAnswers(sound, "smaller.jsonl", "smaller_expected.jsonl");
}

TEST(PaddingTest, RefusesASoftmaxAcrossTheBatch) {
  EXPECT_THAT(Export("listwise_ir_static").Load({.pad = PadOptions()}),
              Refuses("aten.softmax.int (%softmax) works across the batch axis"));
}

TEST(PaddingTest, RefusesMoreThanTheMaximum) {
  const Export fixture("dlrm_ir");
  for (const PadOptions& pad : {PadOptions{.max_batch = 2}, {.max_batch = 64, .max_ids = 2}}) {
    const Model model = fixture.Load({.pad = pad}).value();
    const auto is_refused = [&](const std::string& request) {
      return testing::Value(Answer(model, request), Refuses("but the maximum is 2"));
    };
    EXPECT_TRUE(std::ranges::any_of(ReadLines(fixture.Path("requests.jsonl")), is_refused));
  }
}

TEST(PaddingTest, EveryExportIsRefusedOrAnswersRightly) {
  int padded = 0;
  for (const std::string& name : Export::LoadableNames()) {
    SCOPED_TRACE(name);
    const Export fixture(name);
    const absl::StatusOr<Model> model =
        fixture.Load({.pad = PadOptions{.max_batch = fixture.fixed_batch.value_or(13)}});
    if (model.ok()) {
      ++padded;
      fixture.ExpectAnswers(*model);
    } else {
      EXPECT_THAT(model, Refuses("cannot pad"));
    }
  }
  EXPECT_GE(padded, 40);
}

}  // namespace
}  // namespace regraft
