#include "regraft/graph/passes/assertion_messages.h"

#include "absl/strings/str_cat.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

using ::testing::StartsWith;

std::string MessageOf(std::string_view condition,
                      std::string_view message = "Runtime assertion failed for expression u0") {
  Graph graph = Parse(absl::StrCat(R"(
    %ids: int64[s0] = input
    %lengths: int32[s1] = input
    %count: int[s0] = call aten.sym_size.int(%ids, 0)
    %first: int32[] = call take(%lengths, %count)
    %total: int[u0] = call item(%first)
    %kept: int64[u1] = call filter(%ids, %lengths)
    %left: int[u1] = call aten.sym_size.int(%kept, 0))",
                                   condition, " call aten._assert_scalar.default(%ok, \"", message,
                                   "\") output()"));
  RewordAssertions(graph, SizeNames(graph, *ParseTreeSpec("dict[ids, lengths](*, *)"), nullptr));
  return *graph.Nodes().end()[-2]->argument(1).As<std::string>();
}

TEST(AssertionMessagesTest, NameWhereEachSideComesFrom) {
  EXPECT_THAT(MessageOf("%ok = call _operator.eq(%total, %count)"),
              StartsWith("the export needs a number computed from 'lengths' to equal dimension 0 "
                         "of 'ids';"));
  EXPECT_THAT(MessageOf("%ok = call _operator.le(3, %left)"),
              StartsWith("the export needs the size of a tensor computed from 'ids' and 'lengths' "
                         "to be at least 3;"));
  EXPECT_THAT(MessageOf("%is = call _operator.eq(%total, 7)  %ok = call torch.sym_not(%is)"),
              StartsWith("the export needs a number computed from 'lengths' not to equal 7;"));
  EXPECT_THAT(MessageOf("%ok = call item(%first)"),
              StartsWith("the export needs a condition computed from 'lengths' to hold;"));
}

TEST(AssertionMessagesTest, KeepTheModelsOwn) {
  EXPECT_EQ(MessageOf("%ok = call item(%first)", "too many clicks"), "too many clicks");
}

}  // namespace
}  // namespace regraft::ir
