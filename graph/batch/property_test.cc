// For each operator, with the batch on each axis of each operand in turn: wherever the analysis
// says that samples stay apart, libtorch's answer for a batch is its answers for the samples,
// joined. Nearly all sizes are 3, as the batch is, so that a rule cannot be right by chance.

#include <regex>
#include <set>
#include <string>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/ops/rand.h"
#include "ATen/ops/randint.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/table.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/graph/runtime/executor.h"
#include "regraft/graph/runtime/schema_effects.h"

namespace regraft::batch {
namespace {

using ops::Op;
using Tensors = std::vector<at::Tensor>;

constexpr int64_t kBatch = 3;

// An operand's name is its type: f, i or b, a digit for each size, and a letter to tell it from
// others. One in capitals is never the batch. `$` is each axis in turn, and `{a,b}` each of those.
constexpr const char* kCalls[] = {
    "{cat,concat,concatenate,stack}.default(tensors=[%f333, %f333b], dim=$)",
    "{alias,detach,clone,lift_fresh_copy,contiguous}.default(self=%f333)",
    "{mT,numpy_T,ravel,tril,triu}.default(self=%f333)",
    "t.default(self=%f33)",
    "{view,_unsafe_view,reshape}.default(%f333, {[-1]|[-1, 9]|[9, -1]|[-1, 3]|[3, -1, 3]|[1, -1]})",
    "flatten.using_ints(self=%f333, start_dim=$)",
    "unflatten.int(self=%f39, dim=1, sizes=[3, 3])",
    "{reshape_as,view_as}.default(self=%f333, other=%f39)",
    "squeeze.dim(self=%f313, dim=1)",
    "unsqueeze.default(self=%f33, dim=$)",
    "permute.default(self=%f333, dims=[1, 2, 0])",
    "{transpose.int,swapaxes.default,swapdims.default,movedim.int,moveaxis.int}(%f333, $, -1)",
    "{expand,broadcast_to}.default(self=%f31, size=[3, -1, 3])",
    "expand_as.default(self=%f31, other=%f333)",
    "slice.Tensor(self=%f333, dim=$, start={0,1}, step={1,2})",
    "narrow.default(self=%f333, dim=$, start=1, length=2)",
    "select.int(self=%f333, dim=$, index=1)",
    "unbind.int(self=%f333, dim=$)",
    "{split_with_sizes.default,split_with_sizes_copy.default,split.sizes}(%f333, [1, 2], $)",
    "{split.Tensor,chunk.default,tensor_split.sections}(%f333, 2, $)",
    R"({to.dtype,to.dtype_layout,_to_copy.default}(self=%i33, dtype="float32"))",
    R"(to.device(self=%i33, device="cpu", dtype="float32"))",
    "{type_as.default,to.other}(self=%i33, other=%f33)",
    "{dropout,alpha_dropout}.default(%f33, 0.5, {true,false})",
    "{feature_dropout,feature_alpha_dropout}.default(%f33, 0.5, {true,false})",
    "{repeat,tile}.default(%f33, {[1, 2]|[3, 1, 1]})",
    "repeat_interleave.self_int(self=%f333, repeats=3, dim=$)",
    "flip.default(self=%f333, dims=[$])",
    "roll.default(self=%f333, shifts=[1], dims={[$]|[]})",
    "slice_scatter.default(self=%f333, src=%f333b, dim=$)",
    "slice_scatter.default(self=%f333, src=%f333b, dim=$, start=0, end=9223372036854775807)",
    "index_put.default(self=%f333, indices=[{%b3,%b33,%b333,%i3}], values=%F)",
    "index_put.default(self=%f33, indices=[%b3], values=%F3)",
    "select_scatter.default(self=%f333, src=%f33, dim=$, index=1)",
    "cosine_similarity.default(x1=%f333, x2=%f33, dim=$)",
    "{pairwise_distance,cdist}.default(x1=%f333, x2=%f33)",
    "_cdist_forward.default(x1=%f33, x2=%f33b, p=2.0, compute_mode=none)",
    "glu.default(self=%f334)",
    "diff.default(self=%f333, dim=$, prepend=%f333b)",
    "linear.default(input=%f333, weight=%f33, bias={%f3,%f33b})",
    "linear.default(input=%f333, weight=%f3)",
    "bilinear.default(input1=%f33, input2=%f33b, weight=%f333, bias=%f3)",
    "{matmul,linalg_matmul}.default(self={%f3,%f33,%f333}, other={%f3b,%f33b,%f333b})",
    "mm.default(self=%f33, mat2=%f33b)",
    "mv.default(self=%f33, vec=%f3)",
    "bmm.default(self=%f333, mat2=%f333b)",
    "addmm.default(self={%f3,%f33c}, mat1=%f33, mat2=%f33b)",
    "baddbmm.default(self=%f33, batch1=%f333, batch2=%f333b)",
    R"(einsum.default({"bij,bj->bi"|"ijk,il->lk"|"...i,oi->...o"|"iij,ij->ij"|"bii,bo->bo"}, [%f333, %f33]))",
    "tensordot.default(%f333, %f33, {[$], [0]|[0, 2], [1, 0]|[], []})",
    "conv1d.default(input=%f333, weight=%f332)",
    "conv2d.default(input={%f333,%f3333}, weight=%F3322)",
    "convolution.default(%f333, %F332, none, [1], [0], [1], false, [0], 1)",
    "{layer_norm,rms_norm}.default(input=%f333, normalized_shape={[3]|[3, 3]})",
    "native_layer_norm.default(%f333, [3], %f3, none, 0.01)",
    "batch_norm.default(%f333, %f3, none, %F3b, %F3c, {true,false}, 0.1, 0.01, false)",
    "_native_batch_norm_legit_no_training.default(%f333, none, none, %F3, %F3b, 0.1, 0.01)",
    "group_norm.default(input=%f333, num_groups=1)",
    "renorm.default(self=%f333, p=2, dim=$, maxnorm=0.5)",
    "embedding.default(weight=%f33, indices=%i33)",
    "scaled_dot_product_attention.default(%f333, %f333b, %f333c, %f33, {0.0,0.5})",
    "_scaled_dot_product_flash_attention_for_cpu.default(%f3333, %f3333b, %f3333c)",
    "rnn_{relu,tanh}.input(%f333, %f133, [%F33, %F33b], false, 1, 0.0, false, false, {true,false})",
    "gru.input(%f333, %f133, [%F93, %F93b], false, 1, 0.0, false, false, {true,false})",
    "lstm.input(%f333, [%f132, %f132b], [%F83, %F82], false, 1, 0.0, false, false, {true,false})",
    "{rnn_relu_cell,rnn_tanh_cell}.default(%f33, %f33b, %F33c, %F33d)",
    "gru_cell.default(%f33, %f33b, %F93, %F93b)",
    "lstm_cell.default(%f33, [%f32, %f32b], %F83, %F82)",
    "index.Tensor(self=%f333, indices={[%i33]|[none, %i3]|[%i3, %i33]|[%i3, none, %i3b]|[%b3]})",
    "gather.default(self=%f333, dim=$, index=%i333)",
    "take_along_dim.default(self=%f333, indices={%i333,%i131}, dim=$)",
    "index_select.default(self=%f333, dim=$, index=%i3)",
    "{scatter.src,scatter_add.default}(self=%f33, dim=$, index={%i33,%i13}, src=%f33b)",
    "scatter.value(self=%f33, dim=$, index={%i33,%i13}, value=7)",
    R"(scatter_reduce.two(self=%f33, dim=$, index=%i33, src=%f33b, reduce="amax"))",
    "one_hot.default(self=%i33, num_classes={3,-1})",
    "bucketize.Tensor(self=%f33, boundaries=%f3)",
    "searchsorted.Tensor(sorted_sequence={%f3,%f33b}, self=%f33)",
    "{constant_pad_nd,pad}.default(self=%f333, pad={[1, 1]|[0, 0, 1, -1]})",
    "prelu.default(self=%f333, weight=%f3)",
    "{adaptive_avg_pool1d,adaptive_max_pool1d,avg_pool1d,max_pool1d}.default(%f333, [2])",
    "{_adaptive_avg_pool2d,adaptive_avg_pool2d,adaptive_max_pool2d}.default(%f333, [2, 2])",
    "{avg_pool2d,max_pool2d,max_pool2d_with_indices}.default(%f333, [2, 2])",
};

// The texts that `pattern` stands for. Choices are between bars if there are any, or else commas.
void Expand(const std::string& pattern, std::vector<std::string>& calls) {
  const size_t open = pattern.find('{');
  if (open != std::string::npos) {
    const size_t close = pattern.find('}');
    const std::string choices = pattern.substr(open + 1, close - open - 1);
    for (const std::string_view choice :
         absl::StrSplit(choices, choices.find('|') == std::string::npos ? ',' : '|')) {
      Expand(absl::StrCat(pattern.substr(0, open), choice, pattern.substr(close + 1)), calls);
    }
  } else if (pattern.find('$') != std::string::npos) {
    for (const char* axis : {"0", "1", "-1"}) {
      Expand(absl::StrReplaceAll(pattern, {{"$", axis}}), calls);
    }
  } else {
    calls.push_back(pattern);
  }
}

// A pattern for an operator of one of the large families, made from its schema. Empty if it is
// none.
std::string PatternFor(const c10::FunctionSchema& schema, char dtype) {
  const std::string name =
      absl::StrCat(schema.name().substr(6), ".",
                   schema.overload_name().empty() ? "default" : schema.overload_name());
  const ir::Graph graph = ir::Parse("call aten." + name + "() output()");
  const ops::Family family = ops::Call(*graph.Nodes()[0]).family();
  if (family != ops::Family::kPointwise && family != ops::Family::kReduction &&
      family != ops::Family::kAlongAxis) {
    return "";
  }
  std::vector<std::string> arguments;
  int tensors = 0;
  for (const c10::Argument& parameter : schema.arguments()) {
    const std::string type = parameter.type()->str();
    std::string given;
    if (parameter.is_out() || name.starts_with("empty")) return "";
    if (type == "Tensor" || (type == "Tensor?" && family == ops::Family::kPointwise)) {
      const bool is_mask = parameter.name() == "mask" || parameter.name() == "condition";
      const bool is_one_number = parameter.name() == "value";
      given = absl::StrCat("%", std::string(1, is_mask ? 'b' : dtype),
                           is_one_number ? "" : (tensors == 0 ? "333" : "33"),
                           std::string(1, static_cast<char>('a' + tensors)));
      ++tensors;
    } else if (parameter.name() == "dim") {
      given = type.starts_with("int[") ? "{[$]|[0, 2]|[]}" : "$";
    } else if (parameter.name() == "keepdim") {
      given = "{true,false}";
    } else if (type.starts_with("Scalar") && !type.starts_with("ScalarType")) {
      given = "2";
    } else if (!parameter.default_value()) {
      given = type == "bool" ? "false" : (type == "int" || type == "SymInt" ? "2" : "none");
    }
    if (!given.empty()) arguments.push_back(parameter.name() + "=" + given);
  }
  return tensors == 0 ? "" : absl::StrCat(name, "(", absl::StrJoin(arguments, ", "), ")");
}

std::string TypeOf(const at::Tensor& tensor) {
  return absl::StrCat(DTypeName(tensor.scalar_type()), "[", absl::StrJoin(tensor.sizes(), ", "),
                      "]");
}

class Trial {
 public:
  explicit Trial(std::string call) : call_(std::move(call)) {
    static const std::regex operand("%([fibF])([0-9]*)[a-z]?");
    for (std::sregex_iterator at(call_.begin(), call_.end(), operand), end; at != end; ++at) {
      std::vector<int64_t> sizes;
      for (const char digit : at->str(2)) sizes.push_back(digit - '0');
      const char dtype = absl::ascii_tolower(at->str(1)[0]);
      names_.push_back(at->str());
      operands_.push_back(dtype == 'f'   ? at::rand(sizes)
                          : dtype == 'i' ? at::randint(3, sizes, at::kLong)
                                         : at::rand(sizes).gt(0.4));
    }
    for (size_t count = 1; count <= 3 && results_.empty(); ++count) {
      results_ = Run(operands_, count);
    }
  }

  bool runs() const { return !results_.empty(); }

  // Says for how many placings of the batch the samples were proved to stay apart.
  int CheckEachPlacing(std::vector<int64_t> axes = {}) {
    if (axes.size() == operands_.size()) return std::ranges::max(axes) >= 0 && Check(axes);
    const at::Tensor& next = operands_[axes.size()];
    const bool is_weight = names_[axes.size()][1] == 'F';
    int proved = 0;
    axes.push_back(0);
    for (int64_t axis = -1; axis < next.dim(); ++axis) {
      axes.back() = axis;
      if (axis < 0 || (!is_weight && next.size(axis) == kBatch)) proved += CheckEachPlacing(axes);
    }
    return proved;
  }

 private:
  ir::Graph GraphOf(const Tensors& operands, const std::vector<std::string>& types) const {
    std::string text;
    for (size_t i = 0; i < operands.size(); ++i) {
      absl::StrAppend(&text, names_[i], ": ", TypeOf(operands[i]), " = input ");
    }
    std::vector<std::string> results;
    for (const std::string& type : types) {
      results.push_back(absl::StrCat("%y", results.size()));
      absl::StrAppend(&text, results.size() > 1 ? ", " : "", results.back(), type);
    }
    return ir::Parse(
        absl::StrCat(text, " = call aten.", call_, " output(", absl::StrJoin(results, ", "), ")"));
  }

  // Nothing if the call fails.
  Tensors Run(const Tensors& operands, size_t result_count) const {
    Value::List copies;
    for (const at::Tensor& operand : operands) {
      copies.emplace_back(operand.clone(at::MemoryFormat::Contiguous));
    }
    const absl::StatusOr<Executor> executor =
        Executor::Create(GraphOf(operands, std::vector<std::string>(result_count)),
                         std::make_shared<Module>(""), {});
    const absl::StatusOr<Value::List> values =
        executor.ok() ? executor->Run(copies) : executor.status();
    Tensors results;
    for (const Value& value : values.value_or(Value::List())) {
      if (!value.As<at::Tensor>()) return {};
      results.push_back(*value.As<at::Tensor>());
    }
    return results;
  }

  // `axes` has each operand's batch axis, or -1.
  bool Check(const std::vector<int64_t>& axes) const {
    SCOPED_TRACE(absl::StrCat(call_, " with the batch on axes ", absl::StrJoin(axes, ", ")));
    std::vector<std::string> types;
    for (const at::Tensor& result : results_) types.push_back(": " + TypeOf(result));
    ir::Graph graph = GraphOf(operands_, types);
    // A result that nothing uses may be lost without a break.
    graph.SetArguments(graph.output_node(), {graph.output_node().arguments()[0]});
    FlowState state{.batch = kBatch, .is_static = true};
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] >= 0) state.flows[graph.Inputs()[i]] = Flow::Samples(axes[i]);
    }
    const Analysis analysis(graph, state, SchemaEffects({}));
    const ir::Node& node = graph.Find("y0")->producer();
    if (analysis.BreakAt(node)) return false;

    for (int64_t sample = 0; sample < kBatch; ++sample) {
      Tensors alone = operands_;
      for (size_t i = 0; i < axes.size(); ++i) {
        if (axes[i] >= 0) alone[i] = alone[i].narrow(axes[i], sample, 1);
      }
      Tensors answers = Run(alone, results_.size());
      const bool fixes_batch = answers.empty() || MayFixTheBatch(node);
      if (fixes_batch) {  // So the sample stands in every place.
        for (size_t i = 0; i < axes.size(); ++i) alone[i] = alone[i].expand_as(operands_[i]);
        answers = Run(alone, results_.size());
      }
      if (answers.empty()) return ADD_FAILURE() << "a sample fails alone", false;
      for (const ir::Value* result : node.outputs()) {
        const Flow& flow = analysis.Of(result);
        if (!flow.splits_by_sample()) continue;
        const at::Tensor expected =
            PartOf(answers[result->index()], flow, 0, fixes_batch ? kBatch : 1);
        const at::Tensor actual = PartOf(results_[result->index()], flow, sample, kBatch);
        EXPECT_TRUE(actual.sizes() == expected.sizes() &&
                    actual.allclose(expected, 1e-4, 1e-5, true))
            << "result " << result->index() << " of sample " << sample;
      }
    }
    return true;
  }

  // Such a call has the batch size among its constants.
  static bool MayFixTheBatch(const ir::Node& node) {
    return ops::Call(node).Is(Op::kReshape, Op::kReshapeAs);
  }

  static at::Tensor PartOf(const at::Tensor& all, const Flow& flow, int64_t sample, int64_t batch) {
    if (flow.kind == Flow::Kind::kFixed) return all;
    return all.unflatten(flow.axis, {*flow.outer.constant(), batch, *flow.inner.constant()})
        .select(flow.axis + 1, sample);
  }

  std::string call_;
  std::vector<std::string> names_;
  Tensors operands_;
  Tensors results_;
};

// Those without a rule, and those whose rules need more than one call: analysis_test.cc has them.
bool IsOutOfScope(const ops::Row& row) {
  const std::set<Op> others = {Op::kBitCast,         Op::kAsStrided, Op::kEmbeddingBag,
                               Op::kEmbeddingRenorm, Op::kArange,    Op::kItem,
                               Op::kSegmentReduce};
  return others.contains(row.op) || row.family == ops::Family::kFill ||
         row.family == ops::Family::kSizeQuery || row.family == ops::Family::kAssertion;
}

TEST(PropertyTest, ABatchsAnswerIsItsSamplesAnswersJoined) {
  std::set<std::string> proved = {"empty_like"};  // Its entries are anything.
  const auto check = [&](const std::string& pattern, bool must_run) {
    std::vector<std::string> calls;
    Expand(pattern, calls);
    bool any_runs = false;
    for (const std::string& call : calls) {
      Trial trial(call);
      any_runs |= trial.runs();
      EXPECT_TRUE(trial.runs() || !must_run) << call;
      if (!trial.runs() || trial.CheckEachPlacing() == 0) continue;
      proved.insert(call.substr(0, call.find('(')));
      proved.insert(call.substr(0, call.find('.')));
    }
    return any_runs;
  };
  for (const char* pattern : kCalls) check(pattern, /*must_run=*/true);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op || !name.name.starts_with("aten::")) continue;
    for (const char dtype : {'f', 'i', 'b'}) {
      const std::string pattern = PatternFor(op->schema(), dtype);
      if (pattern.empty() || check(pattern, /*must_run=*/false)) break;
    }
  }

  for (const ops::Row& row : ops::Table()) {
    for (const std::string_view spelling : absl::StrSplit(row.spellings, ' ')) {
      EXPECT_TRUE(IsOutOfScope(row) || proved.contains(std::string(spelling)))
          << spelling << " needs a call in kCalls that keeps samples apart";
    }
  }
}

}  // namespace
}  // namespace regraft::batch
