#include "regraft/graph/ir/graph.h"

#include <algorithm>

#include "regraft/graph/ir/testing.h"

namespace regraft::ir {
namespace {

constexpr std::string_view kGraph = R"(
  %x = input
  %a = call f(%x)
  %b = call g([%a, %x, %a])
  output(%b, %a))";

TEST(GraphTest, ReplacingUsesKeepsUsersAndNamesInStep) {
  Graph graph = Parse(kGraph);
  Value& x = *graph.Find("x");
  Value& a = *graph.Find("a");
  graph.ReplaceUses(a, &x);
  graph.Erase(a.producer());
  ExpectGraph(graph, "%x = input  %b = call g([%x, %x, %x])  output(%b, %x)");
  EXPECT_EQ(x.users().size(), 4);
  EXPECT_EQ(graph.Find("a"), &x);
}

TEST(GraphTest, ReplacesOnlySelectedUses) {
  Graph graph = Parse(kGraph);
  Value& a = *graph.Find("a");
  graph.ReplaceUses(a, 3, [](const Node& user) { return user.Calls("g"); });
  ExpectGraph(graph, "%x = input  %a = call f(%x)  %b = call g([3, %x, 3])  output(%b, %a)");
  EXPECT_THAT(a.users(), testing::ElementsAre(&graph.output_node()));
}

TEST(GraphTest, KeepsUsersInStepWhicheverGoesFirst) {
  Graph graph = Parse(R"(
    %x = input  %y = input
    %a = call f(%x, [%x])  %b = call f(%x)  %c = call f([%y, %x])  output(%x))");
  Value& y = *graph.Find("y");
  Node& b = graph.Find("b")->producer();
  graph.Erase(graph.Find("a")->producer());
  graph.ReplaceUses(*graph.Find("x"), Argument::List{&y, 1, &y});
  ExpectGraph(graph, R"(
    %x = input  %y = input
    %b = call f([%y, 1, %y])  %c = call f([%y, [%y, 1, %y]])  output([%y, 1, %y]))");
  graph.Erase(graph.Find("c")->producer());
  graph.SetArguments(graph.output_node(), {});
  EXPECT_THAT(y.users(), testing::ElementsAre(&b, &b));
}

TEST(GraphTest, NeverReusesAName) {
  Graph graph = Parse("%a = call f()  output()");
  graph.Erase(graph.Find("a")->producer());
  EXPECT_NE(graph.InsertBefore(graph.output_node(), {.outputs = {{"a"}}}).output()->name(), "a");
  EXPECT_EQ(graph.Find("a"), nullptr);
}

TEST(GraphTest, KeepsItsNodesInOrderAsTheyAreMovedAndErased) {
  Graph graph = Parse("%a = input  %b = input  %c = input  %d = input  output()");
  const auto node = [&](const char* name) -> Node& { return graph.Find(name)->producer(); };
  graph.MoveAfter(node("a"), node("c"));
  graph.MoveAfter(node("d"), node("a"));  // Where it is already.
  graph.Erase(node("b"));
  graph.InsertBefore(node("c"), {.kind = NodeKind::kInput, .outputs = {{"e"}}});
  const Graph moved = std::move(graph);
  std::string names;
  for (const Value* input : moved.Inputs()) names += input->name();
  EXPECT_EQ(names, "ecad");
  EXPECT_EQ(moved.size(), 5);
  EXPECT_TRUE(
      std::ranges::is_sorted(moved.Nodes(), [](auto a, auto b) { return a->IsBefore(*b); }));
  EXPECT_TRUE(Graph().Nodes().empty());
}

TEST(GraphTest, KeepsOrderThroughManyInsertionsAtOnePlace) {
  Graph graph = Parse(kGraph);
  for (int i = 0; i < 200; ++i) graph.InsertAfter(graph.Find("x")->producer(), {});
  const std::vector<Node*> nodes = graph.Nodes();
  for (size_t i = 1; i < nodes.size(); ++i) EXPECT_TRUE(nodes[i - 1]->IsBefore(*nodes[i])) << i;
}

TEST(GraphTest, ClonesSubgraphsToo) {
  constexpr std::string_view kText =
      "%x = input  %y = call f({%x = input output(%x)}, %x) output(%y)";
  const Graph graph = Parse(kText);
  const Graph copy = graph.Clone();
  ExpectGraph(copy, kText);
  EXPECT_NE(copy.Find("y")->producer().Subgraphs(), graph.Find("y")->producer().Subgraphs());
}

}  // namespace
}  // namespace regraft::ir
