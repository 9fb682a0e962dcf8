// The checks that refuse to load a graph which would crash or score wrongly.

#include <memory>
#include <string>
#include <string_view>

#include "ATen/ops/zeros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/passes/testing.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/lost_writes.h"
#include "regraft/swap/missing_weights.h"
#include "regraft/swap/tensor_memory.h"
#include "regraft/swap/unswapped_placeholders.h"

namespace regraft::swap {
namespace {

constexpr const char* kPlaceholders[] = {
    "%y = call torchrec.ir_emb_lookup.default() in (bags: Bags) ",
    "%y = call regraft.placeholder.default() in (bags: Bags) "};

// `bags` has metadata and a table. `row` is a view of that table, and `other` is not.
Program ProgramOf(std::string_view nodes) {
  Program program{ir::Parse(absl::StrCat(nodes, " output()")), {}, std::make_shared<Module>("")};
  const at::Tensor all = at::zeros({5, 2});
  program.root->SetBuffer(JoinPath("bags", kMetadataBuffer), at::zeros({1}, at::kByte));
  program.root->SetBuffer("bags.table.weight", all.slice(0, 0, 4));
  program.root->SetBuffer("row", all[3]);
  program.root->SetBuffer("other", all[4]);
  return program;
}

TEST(UnswappedPlaceholdersTest, SaysWhyOneIsLeft) {
  ABSL_EXPECT_OK(CheckNoPlaceholders(ProgramOf("%y = call f() in (bags: Bags)"), {}));
  for (const char* placeholder : kPlaceholders) {
    SCOPED_TRACE(placeholder);
    Program program = ProgramOf(placeholder);
    EXPECT_THAT(CheckNoPlaceholders(program, {{"bags", "the reason"}}),
                Refuses("module 'bags' holds a placeholder that cannot be run: the reason"));
    EXPECT_THAT(CheckNoPlaceholders(program, {{"tower", "the reason"}}),
                Refuses("it has not been swapped"));
    EXPECT_THAT(CheckNoPlaceholders(
                    ProgramOf(absl::StrCat("%z = call cond({", placeholder, "output(%y)})")), {}),
                Refuses("it is inside cond"));
    program.root = std::make_shared<Module>("");
    EXPECT_THAT(CheckNoPlaceholders(program, {}), Refuses("export with strict=False"));
  }
}

absl::Status CheckWrites(std::string_view first, std::string_view second) {
  const Program program = ProgramOf(absl::StrCat(first, second));
  return CheckNoLostWrites(program, ir::AliasAnalysis(program.graph, ir::TestEffects));
}

std::string WriteTo(std::string_view weight) {
  return absl::StrCat("%w = attribute ", weight, " %v = call view(%w) %u = call write(%v) ");
}

TEST(LostWritesTest, RefusesAWriteToAModulesMemoryBeforeItsPlaceholder) {
  for (const char* placeholder : kPlaceholders) {
    for (const char* weight : {"bags.table.weight", "row"}) {
      EXPECT_THAT(CheckWrites(WriteTo(weight), placeholder),
                  Refuses(absl::StrCat("writes to '", weight,
                                       "' and then calls the encapsulated module 'bags'")));
    }
  }
}

TEST(LostWritesTest, AllowsWritesThatNoPlaceholderMisses) {
  ABSL_EXPECT_OK(CheckWrites(kPlaceholders[0], WriteTo("row")));
  ABSL_EXPECT_OK(CheckWrites(WriteTo("other"), kPlaceholders[0]));
  ABSL_EXPECT_OK(CheckWrites(WriteTo("row"), "%y = call f(%w) in (bags: Bags)"));
}

TEST(MissingWeightsTest, NamesThoseOnMetaThatTheGraphReads) {
  const Program program = ProgramOf("%a = attribute a  %row = attribute row  %b = attribute b");
  for (const char* name : {"a", "b", "unread"}) {
    program.root->SetBuffer(name, at::zeros({2}, at::kMeta));
  }
  EXPECT_THAT(CheckNoMissingWeights(program, {}),
              Refuses("have no data: a, b; give them in a safetensors file with "
                      "LoadOptions::weights_path"));
}

TEST(MissingWeightsTest, RefusesAPickleOnlyIfTheGraphReadsIt) {
  EXPECT_THAT(CheckNoMissingWeights(ProgramOf("%q = attribute queue"), {"queue"}),
              Refuses("reads 'queue', which was saved as a pickle"));
  ABSL_EXPECT_OK(CheckNoMissingWeights(ProgramOf("%row = attribute row"), {"queue"}));
}

TEST(TensorMemoryTest, RunsFromTheFirstElementToTheLast) {
  const at::Tensor all = at::zeros({4, 3});
  const std::string_view column = MemoryOf(all.select(1, 1));
  EXPECT_EQ(static_cast<const void*>(column.data()), all.const_data_ptr<float>() + 1);
  EXPECT_EQ(column.size(), 10 * sizeof(float));
  EXPECT_EQ(MemoryOf(all[0].expand({9, 3})).size(), 3 * sizeof(float));
}

TEST(TensorMemoryTest, OverlapsWhereAByteIsShared) {
  const at::Tensor all = at::zeros({4, 3});
  const auto expect = [](const at::Tensor& a, const at::Tensor& b, bool overlap) {
    EXPECT_EQ(Overlap(a, b), overlap);
    EXPECT_EQ(Overlap(b, a), overlap);
  };
  expect(all, all[2], true);
  expect(all.slice(0, 0, 2), all.slice(0, 1), true);
  expect(all.select(1, 0), all.select(1, 1), true);
  expect(all[0], all[1], false);
  expect(all, all.slice(0, 2, 2), false);
  expect(all, at::Tensor(), false);
  const at::Tensor meta = at::zeros({4, 3}, at::kMeta);
  expect(meta, meta, false);
}

}  // namespace
}  // namespace regraft::swap
