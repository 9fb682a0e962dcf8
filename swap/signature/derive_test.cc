#include "regraft/swap/signature/derive.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/swap/signature/text.h"

namespace regraft::swap {
namespace {

using Port = Signature::Port;

constexpr char kTwoKeys[] = R"(KeyedJaggedTensor["p", "q"](*, none, *, none, none, none))";

// A program with the arguments a, b, c and so on. A type may end in the input's lowering info.
struct Sketch {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> guards;
  std::vector<std::string> specs;  // Of the first arguments. The rest are leaves.
  std::optional<int64_t> fixed_batch;
};

Signature Derive(const Sketch& sketch, std::optional<PadOptions> pad = std::nullopt) {
  std::string text;
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    const std::string& input = sketch.inputs[i];
    const size_t end = input.find(']') + 1;
    absl::StrAppend(&text, "%x", i, ": ", input.substr(0, end), " = input", input.substr(end),
                    "\n");
  }
  std::vector<std::string> results;
  for (const std::string& type : sketch.outputs) {
    results.push_back(absl::StrCat("%y", results.size()));
    absl::StrAppend(&text, results.back(), ": ", type, " = call f()\n");
  }
  ir::Interface interface{.inputs = {.type = "dict"}, .fixed_batch = sketch.fixed_batch};
  for (size_t i = 0; interface.inputs.CountLeaves() < sketch.inputs.size(); ++i) {
    interface.inputs.keys.emplace_back(1, static_cast<char>('a' + i));
    interface.inputs.children.push_back(
        ir::ParseTreeSpec(i < sketch.specs.size() ? sketch.specs[i] : "*").value());
  }
  if (results.size() > 1) {
    interface.outputs = {.type = "list", .children = std::vector<ir::TreeSpec>(results.size())};
  }
  for (const std::string& guard : sketch.guards) {
    interface.guards.push_back(ir::ParseSizeExpr(guard).value());
  }
  absl::StrAppend(&text, "output(", absl::StrJoin(results, ", "), ")");
  return DeriveSignature(ir::Parse(text), interface, pad);
}

// The types, with a star on each that is batched, and then the batch's range.
std::string Show(const Sketch& sketch, std::optional<PadOptions> pad = std::nullopt) {
  const Signature signature = Derive(sketch, pad);
  const auto show = [&](absl::Span<const Port> ports) {
    return absl::StrJoin(LeafPorts(ports), " ", [&](std::string* out, const Port* port) {
      const bool is_keyed = port->kind == Port::Kind::kKeyedJaggedTensor;
      absl::StrAppend(out, port->batched ? "*" : "",
                      is_keyed ? "KJT" : DescribeType(signature, *port));
    });
  };
  return absl::StrCat(show(signature.inputs), " -> ", show({&signature.output, 1}), "; ",
                      signature.batch ? DescribeRange(*signature.batch) : "none");
}

TEST(DeriveTest, TakesTheCandidatesForTheBatch) {
  EXPECT_EQ(Show({{"float32[1, 8]", "int64[1, s0]", "int64[s1]"}, {"float32[s1]"}}),
            "float32[1, 8] int64[1, b_dim1] *int64[batch] -> *float32[batch]; dynamic");
  EXPECT_EQ(Show({{"int64[1, s0]", "int64[1, s1]"}, {"float32[1, s1]"}}),
            "int64[1, a_dim1] *int64[1, batch] -> *float32[1, batch]; dynamic");
  EXPECT_EQ(Show({{"int64[s0]", "float32[s1, 4]"}, {"float32[s1, 1]"}}),
            "int64[a_dim0] *float32[batch, 4] -> *float32[batch, 1]; dynamic");
  // The best ten, of which the size says nothing.
  EXPECT_EQ(Show({{"int64[1, s0]", "int64[s1]"}, {"int64[1, 10]"}, {"10 <= s1"}}),
            "int64[1, a_dim1] *int64[batch] -> int64[1, 10]; dynamic, at least 10");
  EXPECT_EQ(Show({{"float32[1, 8]", "float32[100, 8]"}, {"float32[1, 100]"}}),
            "float32[1, 8] *float32[100, 8] -> *float32[1, 100]; fixed at 100");
  EXPECT_EQ(Show({{"float32[1, 8]", "int64[1, 100]"}, {"float32[1, 100]"}}),
            "float32[1, 8] *int64[1, 100] -> *float32[1, 100]; fixed at 100");
}

TEST(DeriveTest, TakesNoFixedWidthForTheBatch) {
  EXPECT_EQ(Show({{"float32[1, 8]", "float32[16]"}, {"float32[1]"}}),
            "*float32[1, 8] float32[16] -> *float32[1]; fixed at 1");
}

TEST(DeriveTest, CountsTheRowsOfADerivedSize) {
  EXPECT_EQ(Show({{"float32[2*s0, 4]"}, {"float32[2*s0]"}, {"s0 <= 8"}}),
            "*float32[batch, 4] -> *float32[batch]; dynamic, at most 16");
}

TEST(DeriveTest, GivesTheTypesOfAContainersParts) {
  const Port features =
      Derive({.inputs = {"int32[s0]", "float16[s0]", "int64[s1]"},
              .outputs = {"float32[s1 // 2]"},
              .specs = {R"(KeyedJaggedTensor["p", "q"](*, *, *, none, none, none))"}})
          .inputs[0];
  EXPECT_EQ(features.dtype, c10::kInt);
  EXPECT_EQ(features.weights_dtype, c10::kHalf);
  EXPECT_EQ(features.lengths_dtype, c10::kLong);
}

TEST(DeriveTest, LeavesOneUsersFeaturesUnbatched) {
  for (const char* guard : {"s1 // 2 == 1", "s1 // 2 <= 1", "s1 // 2 < 2"}) {
    const Sketch sketch{
        {"int64[s0]", "int32[s1]", "int64[s2]"}, {"float32[s2]"}, {guard}, {kTwoKeys}};
    EXPECT_EQ(Show(sketch), "KJT *int64[batch] -> *float32[batch]; dynamic");
    EXPECT_EQ(Derive(sketch).inputs[0].count.constant, 1);
  }
}

TEST(DeriveTest, FollowsTheGuardsThatTieSizes) {
  EXPECT_EQ(Show({{"int64[s0]", "int32[s1]", "float32[s2, 3]", "int64[s3]"},
                  {"float32[s1 // 2, 1]", "float32[u0]"},
                  {"s3 == 4*s2", "s1 // 2 == s2", "s1 <= 17", "2 < s2"},
                  {kTwoKeys}}),
            "*KJT *float32[batch, 3] *int64[4*batch] -> *float32[batch, 1] float32[?]; "
            "dynamic, at least 3, at most 8");
  EXPECT_EQ(Show({{"int64[s0]"}, {"float32[s0 // 3]"}, {"s0 % 3 == 0"}}),
            "*int64[3*batch] -> *float32[batch]; dynamic");
  EXPECT_EQ(Show({{"int64[s0]"}, {"float32[s0]"}, {"s0 % 2 == 0"}}),
            "*int64[batch] -> *float32[batch]; dynamic");
}

TEST(DeriveTest, CountsBagsAndNotBareIds) {
  for (const std::string mark : {"", " with {requires_padding: true}"}) {
    EXPECT_EQ(Show({{"int64[s0]", "int64[s1]" + mark}, {"float32[s1 - 1, 4]"}}),
              "int64[a_dim0] *int64[batch + 1] -> *float32[batch, 4]; dynamic");
  }
  EXPECT_EQ(Show({{"int64[s0]", "int64[s1]"}, {"float32[s1, 4]"}}),
            "int64[a_dim0] *int64[batch] -> *float32[batch, 4]; dynamic");
}

TEST(DeriveTest, FindsTheBatchBehindASequence) {
  EXPECT_EQ(Show({{"float32[s0, s1, 4]"}, {"float32[s1, 1]"}}),
            "*float32[a_dim0, batch, 4] -> *float32[batch, 1]; dynamic");
  EXPECT_EQ(Show({{"float32[50, s1, 4]"}, {"float32[s1, 1]"}}),
            "*float32[50, batch, 4] -> *float32[batch, 1]; dynamic");
  EXPECT_EQ(Show({{"int64[50, 6]"}, {"float32[6, 1]"}}),
            "*int64[50, 6] -> *float32[6, 1]; fixed at 6");
}

TEST(DeriveTest, KeepsOtherDynamicSizesApartFromTheBatch) {
  EXPECT_EQ(Show({{"int64[s0, s1]"}, {"float32[s0, s1, 9]"}}),
            "*int64[batch, a_dim1] -> *float32[batch, a_dim1, 9]; dynamic");
  EXPECT_EQ(Show({{"int64[4, s1]"}, {"float32[4, s1, 9]"}}),
            "*int64[4, a_dim1] -> *float32[4, a_dim1, 9]; fixed at 4");
  EXPECT_EQ(Show({{"int64[1, s1]"}, {"float32[1, 9]"}}),
            "*int64[1, a_dim1] -> *float32[1, 9]; fixed at 1");
  EXPECT_EQ(Show({{"float32[s0, 4]", "float32[s1, 4]"}, {"float32[s0, s1]"}}),
            "*float32[batch, 4] float32[b_dim0, 4] -> *float32[batch, b_dim0]; dynamic");
  EXPECT_EQ(Show({{"float32[]", "int[s0]"}, {"float32[s0]"}}),
            "float32[] int[b_value] -> float32[b_value]; none");
}

TEST(DeriveTest, SaysWhatPaddingAccepts) {
  const Sketch bags{
      .inputs = {"int64[12] with {allow_partial: true}", "int64[5] with {requires_padding: true}"},
      .outputs = {"float32[4, 4]", "float32[8]", "float32[3]"},
      .fixed_batch = 12};
  EXPECT_EQ(Show(bags), "int64[12] *int64[5] -> *float32[4, 4] float32[8] float32[3]; fixed at 4");
  EXPECT_EQ(Show(bags, PadOptions()),
            "int64[a_dim0] *int64[batch + 1] -> *float32[batch, 4] float32[?] float32[3]; "
            "dynamic, at most 4");
  EXPECT_EQ(Derive(bags, PadOptions()).sizes[0].max, 12);
  EXPECT_EQ(Derive(bags, PadOptions{.max_ids = 7}).sizes[0].max, 7);
  EXPECT_EQ(Show({{"float32[s0]", "float32[s1]"}, {"float32[s0]"}, {"4 <= s0"}},
                 PadOptions{.max_batch = 9}),
            "*float32[batch] *float32[batch] -> *float32[batch]; dynamic, at most 9");
}

TEST(DeriveTest, FindsExamplesThatMeetTheGuardsTogether) {
  const Signature signature = Derive({{"int64[s0, s1]", "int64[s2]"},
                                      {"float32[s0, s1 - 4]"},
                                      {"s0 != s1", "s0 % 5 == 0", "s2 == s0*s1"}});
  const int64_t batch = signature.batch->example;
  const int64_t steps = signature.sizes[0].example;
  EXPECT_EQ(batch % 5, 0);
  EXPECT_GT(steps, 4);
  EXPECT_NE(batch, steps);
  EXPECT_EQ(signature.sizes[1].example, batch * steps);
}

TEST(DeriveTest, EndsOnGuardsThatNothingMeets) {
  const Signature signature =
      Derive({{"int64[s0]", "int64[s1]", "int64[s2]"},
              {"float32[s0]"},
              {"s0 == s1 + 1", "s1 == s0 + 1", "s2 == 9223372036854775807*s1", "s2 < s2"}});
  EXPECT_TRUE(signature.inputs[0].batched);
}

TEST(DeriveTest, NamesEveryPartOfAStructure) {
  const Signature signature =
      Derive({.inputs = {"int64[s0, s1]", "int64[s0, s2]", "int64[s0, s3]"},
              .outputs = {"bool[s0]", "float"},
              .specs = {R"(dict["x y", "x_y", "z"](*, *, list(none, *)))"}});
  std::vector<std::string> names;
  for (const Port* port : LeafPorts(signature.inputs)) names.push_back(port->name);
  for (const Port* port : LeafPorts({&signature.output, 1})) names.push_back(port->name);
  for (const Signature::Size& size : signature.sizes) names.push_back(size.name);
  EXPECT_THAT(names, testing::ElementsAre("a.x y", "a.x_y", "a.z[0]", "a.z[1]", "result[0]",
                                          "result[1]", "a_x_y_dim1", "a_x_y_dim1_1", "a_z_1_dim1"));
  EXPECT_EQ(signature.output.children[0].dtype, c10::kBool);
  EXPECT_EQ(signature.output.children[1].kind, Port::Kind::kNumber);
}

}  // namespace
}  // namespace regraft::swap
