#include "regraft/serialization/graph_json/graph_json.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/serialization/json/json_reader.h"

namespace regraft {
namespace {

std::string Minified(std::string_view json) {
  return JsonDocument::Parse(json).value().root().Text();
}

TEST(GraphJsonTest, WritesNodesWithTheirLoweringInfoMergedIn) {
  const ir::Graph graph = ir::Parse(R"(
      %x: float32[s0, 3] = input with {allow_partial: true, note: "a \"b\""}
      %w: float32[2, 3] = attribute head.weight
      %r = call_module sparse(%x)
      %a: int64[4], %b = call split(%r, %w, sizes=[1, none])
      output(%a))");
  const WeightDescriptors weights = {{"head.weight", {"float32", {2, 3}, {1, 2}}},
                                     {"sparse.rows", {"uint8", {5}, {1}}}};
  constexpr char kExpected[] = R"({
      "modules": {"sparse": {"modules": {}, "weights": {
          "rows": {"shape": "[5]", "stride": "[1]", "dtype": "torch.uint8", FLAGS}}, "nodes": []}},
      "weights": {"head.weight": {"shape": "[2, 3]", "stride": "[1, 2]", FLOAT, FLAGS}},
      "nodes": [
        {"shape": "[s0, 3]", "stride": "[3, 1]", FLOAT, FLAGS, "name": "x", "op_code": "placeholder",
         "target": "x", "args": [], "kwargs": {}, "users": [<r>],
         "allow_partial": true, "note": "a \"b\""},
        {"shape": "[2, 3]", "stride": "[1, 2]", FLOAT, FLAGS, "name": "w", "op_code": "get_attr",
         "target": "head.weight", "args": [], "kwargs": {}, "users": [<call>]},
        {"name": "r", "op_code": "call_module", "target": "sparse", "args": [<x>], "kwargs": {},
         "users": [<call>]},
        {"name": "call", "op_code": "call_function", "target": "split", "args": [<r>, <w>],
         "kwargs": {"sizes": [1, null]}, "users": [<a>, <b>]},
        {"shape": "[4]", "stride": "[1]", "dtype": "torch.int64", FLAGS, "name": "a",
         "op_code": "call_function", "target": "_operator.getitem", "args": [<call>, 0],
         "kwargs": {}, "users": [<output>]},
        {"name": "b", "op_code": "call_function", "target": "_operator.getitem",
         "args": [<call>, 1], "kwargs": {}, "users": []},
        {"name": "output", "op_code": "output", "target": "output", "args": [<a>], "kwargs": {},
         "users": []}]})";
  const std::string expected =
      absl::StrReplaceAll(kExpected, {{"FLOAT", R"("dtype": "torch.float32")"},
                                      {"FLAGS", R"("requires_grad": false, "is_quantized": false)"},
                                      {"<", R"({"is_node": true, "name": ")"},
                                      {">", "\"}"}});
  EXPECT_EQ(Minified(ToGraphJson(graph, weights).value()), Minified(expected));
}

TEST(GraphJsonTest, RefusesLoweringInfoThatClashesWithAField) {
  for (const char* key : {"shape", "users"}) {
    EXPECT_THAT(ToGraphJson(ir::Parse(absl::StrCat("%x = input with {", key, ": 1}  output(%x)"))),
                Refuses(absl::StrCat("'", key, "' clashes")));
  }
}

}  // namespace
}  // namespace regraft
