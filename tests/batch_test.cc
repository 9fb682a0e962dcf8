// The batch analysis, on real exports: where it says that samples stay apart, a batch's answer is
// its samples' answers joined.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ATen/ops/cat.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/runtime/input_binder.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/graph/runtime/tree_codec.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/swap/batch/input_flows.h"
#include "regraft/swap/batch/sparse_rules.h"
#include "regraft/swap/sparse_extensions.h"
#include "regraft/tests/exports.h"

namespace regraft {
namespace {

using batch::Flow;
using Kind = Flow::Kind;

// Models that do mix samples, or hold something for which there is no rule, with the first cause.
const std::map<std::string, std::string>& Unproved() {
  static const std::map<std::string, std::string> causes = {
      // They mix samples.
      {"branching_ir", "aten.gt.Scalar works across the ids"},
      {"branching_ir_decomp", "aten.sum.dim_IntList works across the batch"},
      {"in_place_ir", "aten.mean.dim works across the batch"},
      {"in_place_ir_decomp", "aten.mean.dim works across the batch"},
      {"in_place_plain", "aten.mean.dim works across the batch"},
      {"left_training_plain", "aten.batch_norm.default is not known"},
      {"listwise_ir_static", "aten.softmax.int works across the batch"},
      // No rule.
      {"autocast_block_ir", "wrap_with_autocast is not known"},
      {"looping_ir", "while_loop is not known"},
      {"plain_bags_plain", "cannot be told apart"},
      {"plain_bags_plain_decomp", "cannot be told apart"},
      {"regroup_plain_decomp", "aten._trilinear.default is not known"},
      {"variable_stride_ir", "variable stride"},
      {"variable_stride_plain", "variable stride"},
      // Traced code moves the ids about by their counts, and the analysis loses whose they are.
      {"managed_collision_ir", "aten.stack.default works across the ids"},
      {"permuted_plain", "aten.split_with_sizes.default works across the ids"},
      {"position_weighted_collection_plain_decomp", "aten.full.default works across the ids"},
      {"position_weighted_plain", "aten.contiguous.default works across the ids"},
      {"quantized_mean_plain", "aten.stack.default works across the ids"},
      {"quantized_weighted_plain", "aten.stack.default works across the ids"},
  };
  return causes;
}

std::string FirstBreak(const ir::Graph& graph, const batch::Analysis& analysis) {
  for (const ir::Node* node : graph.Nodes()) {
    const batch::Break* broken = analysis.BreakAt(*node);
    if (broken) return absl::StrCat(node->target(), " ", broken->why);
  }
  return "no break";
}

// The leaves of a request or an answer, with their flows.
class Leaves {
 public:
  Leaves(Value::List values, std::vector<Flow> flows)
      : values_(std::move(values)), flows_(std::move(flows)) {}

  int64_t batch() const {
    for (size_t i = 0; i < flows_.size(); ++i) {
      if (!flows_[i].has_batch_axis()) continue;
      const int64_t first_offset = flows_[i].kind == Kind::kOffsets ? 1 : 0;
      return (Tensor(i).size(flows_[i].axis) - first_offset) / Outer(i);
    }
    return 0;
  }

  // Ids are cut by the lengths among these leaves, or else by those of `request`.
  Value::List OfSample(int64_t sample, int64_t batch, const Leaves& request) const {
    Value::List parts = values_;
    for (size_t i = 0; i < flows_.size(); ++i) {
      const int64_t axis = flows_[i].axis;
      if (flows_[i].kind == Kind::kSamples) {
        parts[i] = Tensor(i)
                       .unflatten(axis, {Outer(i), batch, -1})
                       .select(axis + 1, sample)
                       .flatten(axis, axis + 1);
      } else if (flows_[i].kind == Kind::kOffsets) {
        const at::Tensor lengths = Tensor(i).diff().view({-1, batch}).select(1, sample);
        parts[i] = at::cat({lengths.new_zeros({1}), lengths.cumsum(0, lengths.scalar_type())});
      } else if (flows_[i].kind == Kind::kIds) {
        at::Tensor lengths = LengthsOf(flows_[i].bags, batch);
        if (!lengths.defined()) lengths = request.LengthsOf(flows_[i].bags, batch);
        const at::Tensor ends = lengths.cumsum(0);
        std::vector<at::Tensor> bags;
        for (int64_t bag = sample; bag < lengths.numel(); bag += batch) {
          const auto length = lengths[bag].item<int64_t>();
          bags.push_back(Tensor(i).narrow(axis, ends[bag].item<int64_t>() - length, length));
        }
        parts[i] = at::cat(bags, axis);
      }
    }
    return parts;
  }

 private:
  const at::Tensor& Tensor(size_t leaf) const { return *values_[leaf].As<at::Tensor>(); }
  int64_t Outer(size_t leaf) const { return flows_[leaf].outer.constant().value(); }

  at::Tensor LengthsOf(const batch::Bags& bags, int64_t batch) const {
    for (size_t i = 0; i < flows_.size(); ++i) {
      const batch::Bags& own = flows_[i].bags;
      const int64_t skipped = bags.first_key - own.first_key;
      if (!flows_[i].has_batch_axis() || own.source != bags.source || skipped < 0 ||
          skipped + bags.keys > own.keys) {
        continue;
      }
      const at::Tensor all = flows_[i].kind == Kind::kOffsets ? Tensor(i).diff() : Tensor(i);
      return all.flatten().narrow(0, skipped * batch, bags.keys * batch);
    }
    return {};
  }

  Value::List values_;
  std::vector<Flow> flows_;
};

class EachFixtureTest : public testing::TestWithParam<std::string> {};

TEST_P(EachFixtureTest, ABatchsAnswerIsItsSamplesAnswersJoined) {
  const Export fixture(GetParam());
  const Model plain = fixture.Load().value();
  const auto& [graph, interface, root] = plain.module().program();
  const absl::StatusOr<batch::FlowState> inputs = swap::InputFlows(
      graph, interface, fixture.fixed_batch ? *fixture.fixed_batch : batch::Extent::Symbol("batch"),
      fixture.fixed_batch.has_value());
  std::vector<Flow> input_flows;
  std::vector<Flow> output_flows;
  std::string cause(inputs.status().message());
  if (inputs.ok()) {
    const batch::Analysis analysis(graph, *inputs, SchemaEffects(SparseExtensions()),
                                   swap::SparseRules());
    cause = FirstBreak(graph, analysis);
    for (const ir::Value* input : graph.Inputs()) input_flows.push_back(inputs->Of(input));
    for (const auto& [name, result] : graph.output_node().arguments()) {
      output_flows.push_back(analysis.Of(result.value()));
    }
  }
  const bool is_proved = inputs.ok() && std::ranges::all_of(output_flows, &Flow::splits_by_sample);
  ASSERT_EQ(is_proved, !Unproved().contains(GetParam())) << cause;
  if (!is_proved) {
    EXPECT_THAT(cause, testing::HasSubstr(Unproved().at(GetParam())));
    return;
  }

  // A fixed batch is padded, so that it takes one sample.
  const Model model = fixture.fixed_batch ? fixture.Load({.pad = PadOptions()}).value() : plain;
  const TreeCodec requests = TreeCodec::Create(interface.inputs, SparseExtensions()).value();
  const TreeCodec answers = TreeCodec::Create(interface.outputs, SparseExtensions()).value();
  const auto run = [&](const Value::List& leaves) {
    Arguments arguments;
    arguments.named = *requests.Unflatten(leaves).value().As<Value::Dict>();
    Value::List results;
    EXPECT_TRUE(answers.Flatten(model.Run(arguments).value(), results).ok());
    return results;
  };

  int64_t largest = 0;
  for (const std::string& line : ReadLines(fixture.Path("requests.jsonl"))) {
    const Arguments arguments = RequestParser(plain.module().program()).Parse(line).value();
    Value::List leaves;
    ASSERT_TRUE(requests.Flatten(ByName(arguments, interface.inputs.keys).value(), leaves).ok());
    const Leaves request(leaves, input_flows);
    const Leaves answer(run(leaves), output_flows);
    const int64_t batch = request.batch();
    largest = std::max(largest, batch);
    for (int64_t sample = 0; sample < batch; ++sample) {
      const Value::List alone = run(request.OfSample(sample, batch, request));
      const Value::List within = answer.OfSample(sample, batch, request);
      for (size_t i = 0; i < alone.size(); ++i) {
        const auto* expected = alone[i].As<at::Tensor>();
        const auto* actual = within[i].As<at::Tensor>();
        ASSERT_EQ(within[i].Describe(), alone[i].Describe());
        EXPECT_TRUE(!actual || actual->allclose(*expected, fixture.tolerance, fixture.tolerance))
            << "output " << i << " of sample " << sample << " of " << batch;
      }
    }
  }
  EXPECT_GT(largest, 1);
}

INSTANTIATE_TEST_SUITE_P(, EachFixtureTest, testing::ValuesIn(Export::LoadableNames()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace regraft
