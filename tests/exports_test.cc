// Every kind of export gives the eager model's answers.

#include "regraft/tests/exports.h"

#include <algorithm>
#include <filesystem>

#include "regraft/swap/model.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

// The passes that only make a model faster.
constexpr const char* kOptimisations[] = {"remove-no-ops",        "scale-looked-up-rows",
                                          "raise-embedding-bags", "raise-quantized-lookups",
                                          "remove-flatten-pairs", "cancel-converter-pairs",
                                          "cancel-split-cat",     "fold-constants",
                                          "fuse-linear",          "chain-layers",
                                          "fuse-pairwise-dots",   "read-joins-in-place"};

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
  for (const char* pass : kOptimisations) {
    SCOPED_TRACE(pass);
    fixture_.ExpectAnswers(Load(fixture_, {.disabled_passes = {pass}}));
  }
}

TEST_P(EachExportTest, RefusesWhatTheExportRulesOut) {
  const Model model = Load(fixture_);
  const auto answer = [&](const std::string& request) { return Answer(model, request); };
  EXPECT_THAT(answer("{}"), Refuses("is missing"));
  for (const std::string& bad : ReadLines(fixture_.Path("bad.jsonl")))
    EXPECT_FALSE(answer(bad).ok());
  for (const std::string& smaller : ReadLines(fixture_.Path("smaller.jsonl"))) {
    EXPECT_THAT(answer(smaller),
                Refuses("fixed the batch size at " + std::to_string(*fixture_.fixed_batch)));
  }
}

INSTANTIATE_TEST_SUITE_P(, EachExportTest, testing::ValuesIn(Export::LoadableNames()),
                         [](const auto& test) { return test.param; });

TEST(ExportsTest, RefusesThoseThatCannotRun) {
  EXPECT_THAT(Model::Load(Export("dlrm_ir_strict").Path()), Refuses("export with strict=False"));
  EXPECT_THAT(Model::Load(Export("unsupported_ops_plain").Path()),
              Refuses("unsupported operators: shop.discount.default, shop.round_up.default"));
  EXPECT_THAT(Model::Load(Export("dlrm_ir_meta").Path()), Refuses("--weights"));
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
              testing::Contains(HasSubstr("call model.eval()")));
  EXPECT_TRUE(Load(Export("transformer_plain")).report().warnings.empty());
}

TEST(ExportsTest, WarnsWhereTheBadIdPolicyCannotReach) {
  EXPECT_THAT(Load(Export("transformer_plain"), {.bad_ids = BadIdPolicy::kSkip}).report().warnings,
              ElementsAre(HasSubstr("does not reach 'items.weight'")));
}

}  // namespace
}  // namespace regraft
