#include "regraft/graph/passes/dead_code.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

// Everything traced inside a module counts as superseded.
bool Eliminate(Graph& graph) {
  absl::flat_hash_set<const Node*> superseded;
  for (const Node* node : graph.Nodes()) {
    if (!node->module_stack().empty()) superseded.insert(node);
  }
  return EliminateDeadCode(graph, TestEffects, superseded);
}

TEST(DeadCodeTest, ErasesUnusedChainsButNotInputs) {
  ExpectRewrite(Eliminate, "%x = input  %a = call f(%x)  %b = call g(%a)  output()",
                "%x = input  output()");
}

TEST(DeadCodeTest, KeepsAWriteThroughAViewOfALiveValue) {
  ExpectUnchanged(Eliminate, "%a = call f()  %v = call view(%a)  %w = call write(%v)  output(%a)");
}

TEST(DeadCodeTest, KeepsAWriteInsideASubgraph) {
  ExpectUnchanged(Eliminate, R"(
    %a = call f()
    %b = call block(true, {%x = input  %w = call write(%x)  output(1)}, %a)
    output(%a))");
}

TEST(DeadCodeTest, ErasesAWriteThatNothingReadsLater) {
  ExpectRewrite(Eliminate, "%a = call f()  %b = call g(%a)  %w = call write(%a)  output(%b)",
                "%a = call f()  %b = call g(%a)  output(%b)");
}

TEST(DeadCodeTest, DropsAnAssertionWithTheSupersededDataItTests) {
  ExpectRewrite(Eliminate, R"(
    %x = input
    %size: int = call aten.sym_size.int(%x, 0)
    %n: int = call item(%x) in (m: M)
    %ok: bool = call le(%n, %size)
    call assert(%ok)
    output(%x))",
                "%x = input  output(%x)");
}

TEST(DeadCodeTest, KeepsAnAssertionOnSupersededDataThatLeaks) {
  ExpectUnchanged(Eliminate, R"(
    %x = input
    %n: int = call item(%x) in (m: M)
    %ok: bool = call ge(%n, 0) in (m: M)
    call assert(%ok) in (m: M)
    output(%n))");
}

TEST(DeadCodeTest, KeepsAUsersChecksThatWereFiledUnderTheModule) {
  ExpectUnchanged(Eliminate, R"(
    %x = input
    %n: int = call item(%x)
    %ok: bool = call le(%n, 5) in (m: M)
    call assert(%ok) in (m: M)
    %size: int = call aten.sym_size.int(%x, 0) in (m: M)
    %small: bool = call le(%size, 5) in (m: M)
    call assert(%small) in (m: M)
    output(%x))");
}

}  // namespace
}  // namespace regraft::ir
