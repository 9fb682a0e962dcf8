// Every kind of export gives the eager model's answers.

#include "regraft/tests/exports.h"
#include "regraft/graph/planning/table.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <stdexcept>

#include "regraft/swap/model.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::AnyOfArray;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::ThrowsMessage;

// The passes that only make a model faster.
std::vector<std::string> Optimisations() {
  std::vector<std::string> passes = {"remove-no-ops",           "raise-embeddings",
                                     "scale-looked-up-rows",    "raise-embedding-bags",
                                     "raise-quantized-lookups", "remove-flatten-pairs",
                                     "cancel-converter-pairs",  "cancel-split-cat"};
  for (const std::string_view pass : PlanningPassNames()) passes.emplace_back(pass);
  return passes;
}

// The fixtures that have a bad.jsonl, and the rule of the model that each line of it breaks.
std::map<std::string, std::vector<std::string>> BrokenRules() {
  const std::string long_bag = "needs a number computed from 'features' to be at most 4";
  return {{"bounded_batch_ir", {"needs dimension 0 of 'dense' to be at most 8"}},
          {"user_check_ir", {long_bag}},
          {"user_check_plain", {long_bag}}};
}

// Checks that `model` blames `request` itself, in these words.
void ExpectInvalid(const Model& model, const std::string& request, const std::string& words) {
  const absl::Status status = Answer(model, request).status();
  EXPECT_THAT(status, Refuses(words));
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << status;
}

LoadOptions Unoptimised() { return {.disabled_passes = Optimisations()}; }

Model Load(const Export& fixture, const LoadOptions& options = {}) {
  return fixture.Load(options).value();
}

std::vector<const ir::Node*> ModuleCalls(const Model& model) {
  std::vector<const ir::Node*> nodes = model.module().program().graph.Nodes();
  std::erase_if(nodes, [](auto* node) { return node->kind() != ir::NodeKind::kCallModule; });
  return nodes;
}

std::vector<std::string> CalledTypes(const Model& model) {
  std::vector<std::string> types;
  for (const ir::Node* call : ModuleCalls(model)) {
    types.push_back(model.module().Find(call->target())->type_name());
  }
  return types;
}

int64_t CountNativeTables(const Model& model) {
  int64_t tables = 0;
  for (const ir::Node* call : ModuleCalls(model)) {
    model.module()
        .Find(call->target())
        ->ForEach([&](const std::string& path, const Module& module) {
          if (path.ends_with("embedding_bags")) tables += std::ssize(module.children());
        });
  }
  return tables;
}

class EachExportTest : public testing::TestWithParam<std::string> {
 protected:
  const Export fixture_{GetParam()};
};

TEST_P(EachExportTest, GivesTheEagerAnswersOnNativeModules) {
  const Model model = Load(fixture_);
  fixture_.ExpectAnswers(model);
  EXPECT_THAT(CalledTypes(model), IsSupersetOf(fixture_.native_types));
  EXPECT_GE(CountNativeTables(model), fixture_.native_tables);
  EXPECT_EQ(model.module().program().interface.fixed_batch, fixture_.fixed_batch);
}

TEST_P(EachExportTest, GivesThemWithResidentTables) {
  fixture_.ExpectAnswers(Load(fixture_, {.tables = TableStorage::kResident}));
}

TEST_P(EachExportTest, GivesThemWithAnyOneOptimisationDisabled) {
  for (const std::string& pass : Optimisations()) {
    SCOPED_TRACE(pass);
    fixture_.ExpectAnswers(Load(fixture_, {.disabled_passes = {pass}}));
  }
}

TEST_P(EachExportTest, GivesThemWithAllOptimisationsDisabled) {
  const Model model = Load(fixture_, Unoptimised());
  fixture_.ExpectAnswers(model);
  EXPECT_THAT(model.report().passes, Not(Contains(AnyOfArray(Optimisations()))));
}

TEST_P(EachExportTest, RefusesWhatTheExportRulesOut) {
  const Model model = Load(fixture_);
  const std::string& first = model.module().program().interface.inputs.keys.at(0);
  ExpectInvalid(model, "{}", "'" + first + "' is missing");
  if (!fixture_.fixed_batch) return;
  for (const std::string& smaller : ReadLines(fixture_.Path("smaller.jsonl"))) {
    ExpectInvalid(model, smaller,
                  "fixed the batch size at " + std::to_string(*fixture_.fixed_batch));
  }
}

TEST_P(EachExportTest, HasNoRequestsThatGoUntested) {
  EXPECT_EQ(std::filesystem::exists(fixture_.Path("bad.jsonl")),
            BrokenRules().contains(GetParam()));
  EXPECT_EQ(std::filesystem::exists(fixture_.Path("smaller.jsonl")),
            fixture_.fixed_batch.has_value());
}

INSTANTIATE_TEST_SUITE_P(, EachExportTest, testing::ValuesIn(Export::LoadableNames()),
                         [](const auto& test) { return test.param; });

TEST(ExportsTest, NamesTheRuleThatABadRequestBreaks) {
  for (const auto& [name, rules] : BrokenRules()) {
    SCOPED_TRACE(name);
    const Export fixture(name);
    const std::vector<std::string> requests = ReadLines(fixture.Path("bad.jsonl"));
    ASSERT_EQ(requests.size(), rules.size());
    for (const Model& model : {Load(fixture), Load(fixture, Unoptimised())}) {
      for (size_t i = 0; i < rules.size(); ++i) ExpectInvalid(model, requests[i], rules[i]);
    }
  }
}

TEST(ExportsTest, AFileThatIsMissingOrEmptyFailsTheTest) {
  const std::string empty = testing::TempDir() + "empty.jsonl";
  ASSERT_TRUE(std::ofstream(empty));
  for (const std::string& path : {Export("dlrm_ir").Path("bad.jsonl"), empty}) {
    EXPECT_THAT([&] { ReadLines(path); }, ThrowsMessage<std::runtime_error>(HasSubstr(path)));
  }
}

TEST(ExportsTest, RefusesThoseThatCannotRun) {
  EXPECT_THAT(Model::Load(Export("dlrm_ir_strict").Path()), Refuses("export with strict=False"));
  EXPECT_THAT(Model::Load(Export("unsupported_ops_plain").Path()),
              Refuses("unsupported operators: shop.discount.default, shop.round_up.default"));
  EXPECT_THAT(
      Model::Load(Export("dlrm_ir_meta").Path()),
      Refuses(
          "on meta and has no data; give it in a safetensors file with LoadOptions::weights_path"));
  EXPECT_THAT(Model::Load(Export("dlrm_ir").Path(), {.disabled_passes = {"swap-modules"}}),
              Refuses("placeholder that cannot be run"));
}

TEST(ExportsTest, CancelsConvertersOnlyWhereNothingIsLost) {
  EXPECT_THAT(CalledTypes(Load(Export("dict_round_trip_ir"))),
              ElementsAre("EmbeddingBagCollection"));
  EXPECT_THAT(CalledTypes(Load(Export("dict_also_read_ir"))),
              ElementsAre("ComputeKJTToJTDict", "EmbeddingBagCollection"));
  EXPECT_THAT(CalledTypes(Load(Export("dict_edited_ir"))),
              ElementsAre("ComputeKJTToJTDict", "ComputeJTDictToKJT", "EmbeddingBagCollection"));
}

TEST(ExportsTest, HandsLookupsStraightToTheRegroup) {
  const Model model = Load(Export("regroup_ir"));
  const std::vector<const ir::Node*> calls = ModuleCalls(model);
  ASSERT_EQ(calls.size(), 3);
  EXPECT_THAT(calls[2]->Operands()[0]->producer().Operands(),
              ElementsAre(calls[0]->output(), calls[1]->output()));
}

TEST(ExportsTest, PlansEveryFormOfAModelAlike) {
  const size_t steps = Load(Export("dlrm_ir")).module().step_count();
  EXPECT_LE(steps, 10);
  for (const char* name : {"dlrm_ir_decomp", "dlrm_plain", "dlrm_plain_decomp"}) {
    EXPECT_EQ(Load(Export(name)).module().step_count(), steps) << name;
  }
}

TEST(ExportsTest, RaisesAPlainTraceToTheEncapsulatedGraph) {
  const Model plain = Load(Export("dlrm_plain"));
  EXPECT_THAT(CalledTypes(plain), ElementsAre("EmbeddingBagCollection"));
  EXPECT_EQ(plain.module().program().graph.size(),
            Load(Export("dlrm_ir")).module().program().graph.size());
}

TEST(ExportsTest, WarnsWhereKeysAreAssumed) {
  EXPECT_THAT(Load(Export("dlrm_ir_unpreserved")).report().warnings,
              ElementsAre(HasSubstr("preserve_module_call_signature")));
  EXPECT_TRUE(Load(Export("dlrm_ir")).report().warnings.empty());
}

TEST(ExportsTest, WarnsOfTrainingMode) {
  EXPECT_THAT(Load(Export("left_training_plain")).report().warnings,
              Contains(HasSubstr("call model.eval()")));
  EXPECT_TRUE(Load(Export("transformer_plain")).report().warnings.empty());
}

TEST(ExportsTest, WarnsWhereTheBadIdPolicyCannotReach) {
  EXPECT_THAT(Load(Export("transformer_plain"),
                   {.bad_ids = BadIdPolicy::kSkip, .disabled_passes = {"raise-embeddings"}})
                  .report()
                  .warnings,
              ElementsAre(HasSubstr("does not reach 'items.weight'")));
}

}  // namespace
}  // namespace regraft
