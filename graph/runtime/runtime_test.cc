#include <string>
#include <thread>
#include <utility>

#include "ATen/ops/from_blob.h"
#include "ATen/ops/tensor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/runtime/executor.h"
#include "regraft/graph/runtime/graph_module.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/graph/runtime/testing.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;

absl::StatusOr<Value::List> Execute(std::string_view text, Value::List inputs = {}) {
  const absl::StatusOr<Executor> executor =
      Executor::Create(ir::Parse(text), std::make_shared<Module>("Root"), {});
  return executor.ok() ? executor->Run(std::move(inputs)) : executor.status();
}

std::vector<float> Floats(const Value& value) {
  const at::Tensor tensor = value.As<at::Tensor>()->to(at::kFloat).contiguous();
  return {tensor.const_data_ptr<float>(), tensor.const_data_ptr<float>() + tensor.numel()};
}

std::string Compute(std::string_view call) {
  const auto results = Execute(absl::StrCat("%y = call ", call, " output(%y)"));
  if (!results.ok()) return "error";
  return ((*results)[0].As<double>() ? "float " : "") + (*results)[0].Describe();
}

TEST(ScalarOperatorsTest, FollowPython) {
  EXPECT_EQ(Compute("_operator.floordiv(-7, 2)"), "-4");
  EXPECT_EQ(Compute("_operator.floordiv(7.5, -2)"), "float -4");
  EXPECT_EQ(Compute("_operator.mod(-7, 2)"), "1");
  EXPECT_EQ(Compute("_operator.mod(7.5, -2)"), "float -0.5");
  EXPECT_EQ(Compute("_operator.truediv(6, 3)"), "float 2");
  EXPECT_EQ(Compute("_operator.pow(-1, 1001)"), "-1");
  EXPECT_EQ(Compute("_operator.pow(2, -1)"), "float 0.5");
  EXPECT_EQ(Compute("_operator.add(true, 2)"), "3");
  EXPECT_EQ(Compute("_operator.and_(true, false)"), "false");
  EXPECT_EQ(Compute("_operator.rshift(-5, 1)"), "-3");
  EXPECT_EQ(Compute("torch.sym_max(3, 2.5)"), "float 3");
  EXPECT_EQ(Compute("torch.sym_ite(false, 1, 2)"), "2");
  EXPECT_EQ(Compute("math.trunc(-2.7)"), "-2");
  EXPECT_EQ(Compute("builtins.round(2.5)"), "2");
  EXPECT_EQ(Compute(R"(_operator.mod(-7, "9223372036854775808"))"), "9223372036854775801");
  EXPECT_EQ(Compute(R"(_operator.lt(9223372036854775807, "9223372036854775808"))"), "true");
}

TEST(ScalarOperatorsTest, RefuseWhatHasNoAnswerIn64Bits) {
  for (const char* call :
       {"_operator.floordiv(1, 0)", "_operator.mul(4294967296, 4294967296)", "_operator.pow(2, 63)",
        "_operator.lshift(1, 63)", "math.trunc(1e30)", R"(_operator.add(0, "9223372036854775808"))",
        "_operator.add(1)", "_operator.add(1, none)"}) {
    EXPECT_EQ(Compute(call), "error") << call;
  }
}

TEST(ExecutorTest, ConvertsArgumentsAsPythonWould) {
  const Value::List results = Execute(R"(
    %x = input
    %n = call aten.sym_size.int(%x, 0)
    %sum = call aten.add.Tensor(%x, %n, alpha=2)
    %head, %tail = call aten.split_with_sizes.default(self=%sum, split_sizes=[1, 2])
    %ints = call aten.full.default([%n], 7, dtype="int32", device="cuda", layout="strided")
    output(%tail, %ints, 5))",
                                      {at::tensor({1.F, 2.F, 3.F})})
                                  .value();
  EXPECT_THAT(Floats(results[0]), ElementsAre(8, 9));
  EXPECT_EQ(results[1].Describe(), "a tensor of int32 and shape [3]");
  EXPECT_EQ(*results[2].As<int64_t>(), 5);
}

TEST(ExecutorTest, Scans) {
  const Value::List results = Execute(R"(
    %start = input
    %xs = input
    %last, %all = call higher_order.scan({
      %sum = input
      %x = input
      %next = call aten.add.Tensor(%sum, %x)
      output(%next, %next)
    }, [%start], [%xs], [])
    output(%last, %all))",
                                      {at::tensor(10.F), at::tensor({1.F, 2.F, 3.F})})
                                  .value();
  EXPECT_THAT(Floats(results[0]), ElementsAre(16));
  EXPECT_THAT(Floats(results[1]), ElementsAre(11, 13, 16));
}

absl::Status LoopForEver(const RunOptions& options) {
  const ir::Graph graph = ir::Parse(
      "%y = call higher_order.while_loop({%x = input  output(true)}, {%x = input  output(%x)}, "
      "[1], [])"
      "output(%y)");
  return Executor::Create(graph, std::make_shared<Module>(""), {})
      ->Run({}, CallContext(options))
      .status();
}

TEST(RunOptionsTest, ADeadlineEndsALoop) {
  const absl::Status status = LoopForEver({.deadline = absl::Now() + absl::Milliseconds(20)});
  EXPECT_TRUE(absl::IsDeadlineExceeded(status)) << status;
}

TEST(RunOptionsTest, AnotherThreadCanCancelALoop) {
  const std::jthread caller([](std::stop_token stop) {
    EXPECT_TRUE(absl::IsCancelled(LoopForEver({.cancellation = std::move(stop)})));
  });
  absl::SleepFor(absl::Milliseconds(100));  // So that it is well inside the loop.
}

// Calls a module that does `work` twice, and counts how often that ran.
class TwoCalls {
 public:
  using Work = std::function<absl::Status(const CallContext&)>;

  absl::Status Run(Work work, const RunOptions& options) {
    const auto root = std::make_shared<Module>("");
    root->SetChild("m", std::make_shared<Worker>([&](const CallContext& context) {
                     ++count;
                     return work(context);
                   }));
    const ir::Graph graph = ir::Parse("%a = call_module m()  %b = call_module m()  output(%b)");
    return Executor::Create(graph, root, {})->Run({}, CallContext(options)).status();
  }

  int count = 0;

 private:
  struct Worker : Module {
    explicit Worker(Work work) : Module("Worker"), work(std::move(work)) {}
    absl::StatusOr<Value> CallWith(const Arguments&, const CallContext& context) const override {
      if (absl::Status status = work(context); !status.ok()) return status;
      return Value();
    }
    Work work;
  };
};

TEST(RunOptionsTest, NoStepBeginsAfterACancellation) {
  std::stop_source source;
  const auto cancel = [&](const CallContext& context) {
    ABSL_EXPECT_OK(context.CheckLive());
    source.request_stop();
    EXPECT_TRUE(absl::IsCancelled(context.CheckLive()));
    return absl::OkStatus();
  };
  TwoCalls calls;
  EXPECT_TRUE(absl::IsCancelled(calls.Run(cancel, {.cancellation = source.get_token()})));
  EXPECT_EQ(calls.count, 1);
}

TEST(ExecutorTest, KeepsAnErrorsCodeAndPayload) {
  absl::Status error = absl::NotFoundError("no row");
  error.SetPayload("sample", absl::Cord("3"));
  const absl::Status status = TwoCalls().Run([&](const CallContext&) { return error; }, {});
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_EQ(status.message(), "module 'm': no row");
  EXPECT_EQ(status.GetPayload("sample"), "3");
}

TEST(ExecutorTest, ListsAllUnsupportedOperators) {
  EXPECT_THAT(Execute(R"(
    %a = call aten.frob.default()
    %b = call higher_order.cond(true, {%y = call my.op.default() output(%y)}, {output(1)}, [])
    output(%a, %b))"),
              Refuses("unsupported operators: aten.frob.default, my.op.default;"));
}

TEST(ExecutorTest, RefusesOperatorsThatReachOutsideEvenInABranchNotTaken) {
  for (const std::string name :
       {"aten.from_file.default", "aten.from_file.out", "aten._print.default", "c10d.send.default",
        "inductor.resize_storage_bytes_.default", "aten._reshape_alias_copy.default",
        "aten._sparse_coo_tensor_unsafe.default", "aten._indices.default",
        "aten._nested_view_from_buffer.default"}) {
    EXPECT_THAT(Execute("call higher_order.cond(true, {output()}, {call " + name +
                        "() output()}, []) output()"),
                Refuses("may not call " + name));
  }
}

TEST(ExecutorTest, ChecksViewsAgainstTheirStorage) {
  const auto view = [](const std::string& call) {
    return Execute("%x = input  %y = call aten." + call + "  output(%y)",
                   {at::tensor({1.F, 2.F, 3.F})});
  };
  EXPECT_THAT(Floats(view("_reshape_alias.default(%x, [2], [2])").value()[0]), ElementsAre(1, 3));
  EXPECT_THAT(view("_reshape_alias.default(%x, [2], [3])"), Refuses("outside its storage"));
  EXPECT_THAT(view("_efficientzerotensor.default([4])"), Refuses("outside its storage"));
  EXPECT_THAT(view("as_strided.default(%x, [2], [1], 2)"), Refuses("out of bounds"));
  // libtorch reads a negative stride as the contiguous one, so no view runs backwards.
  EXPECT_THAT(Floats(view("_reshape_alias.default(%x, [2], [-1])").value()[0]), ElementsAre(1, 2));
}

TEST(ExecutorTest, NeverWritesToBorrowedMemory) {
  float weight = 1;
  for (const std::string call :
       {"add_.Scalar(%w, 1)", "_foreach_add_.Scalar([%w], 1)",
        "batch_norm.default(%x, none, none, %w, %w, true, 0.1, 0.1, false)"}) {
    EXPECT_THAT(Execute("%w = input  %x = input  call aten." + call + "  output()",
                        {at::from_blob(&weight, {1}), at::tensor({2.F, 4.F}).view({2, 1})}),
                Refuses("does not own"));
  }
  EXPECT_EQ(weight, 1);
}

TEST(MemoryLimitTest, CountsWhatIsHeldAtOnce) {
  const MemoryLimit limit(1 << 20, "ask for less");
  constexpr char kZeros[] = "call aten.zeros.default([100000])";  // Two fit, and three do not.
  ABSL_EXPECT_OK(
      Execute(absl::Substitute("%a = $0  %b = $0  %c = $0  %d = $0  output(%a)", kZeros)));
  const auto three = Execute(absl::Substitute("%a = $0  %b = $0  %c = $0  output(%a, %b)", kZeros));
  EXPECT_TRUE(absl::IsResourceExhausted(three.status()));
  EXPECT_THAT(three, Refuses("400000 more bytes, beside the 800000 in use, would pass the limit of "
                             "1048576; ask for less"));
}

TEST(ExecutorTest, TellsThatTheProcessIsOutOfMemory) {
  const auto result = Execute("%y = call aten.empty.memory_format([1000000000000000])  output(%y)");
  EXPECT_TRUE(absl::IsResourceExhausted(result.status())) << result.status();
}

TEST(MemoryLimitTest, CountsTheStepsOfAScanOverNothing) {
  const MemoryLimit limit(1 << 20, "ask for less");
  EXPECT_THAT(Execute(R"(
    %rows = call aten.zeros.default([1000000000000, 0])
    %all = call higher_order.map_impl({%row = input  output(%row)}, [%rows], [])
    output(%all))"),
              Refuses("ask for less"));
}

TEST(MemoryLimitTest, HoldsOnlyForItsThreadAndLifetimeAndWithinOthers) {
  const auto large = [] { return Execute("%y = call aten.zeros.default([1000000])  output(%y)"); };
  {
    const MemoryLimit outer(1 << 20, "outer");
    const MemoryLimit inner(1 << 30, "inner");
    const MemoryLimit none(0, "none");
    EXPECT_THAT(large(), Refuses("outer"));
    std::jthread([&] { ABSL_EXPECT_OK(large()); }).join();
  }
  ABSL_EXPECT_OK(large());
}

TEST(ExecutorTest, NamesTheNodeAndModuleOfAnError) {
  EXPECT_THAT(Execute("%x = input  %y = call aten.mm.default(%x, %x) in (top: M)  output(%y)",
                      {at::tensor({1.F})}),
              Refuses("aten.mm.default (%y) in module 'top': "));
  EXPECT_THAT(Execute("%y = call aten.relu.default(\"x\")  output(%y)"), Refuses("must be Tensor"));
  EXPECT_THAT(Execute("%y = call aten.relu.default()  output(%y)"), Refuses("'self' is missing"));
  EXPECT_THAT(Execute("%y = call aten.relu.default(it=1)  output(%y)"), Refuses("does not fit"));
  EXPECT_THAT(Execute("%w = attribute w  output(%w)"), Refuses("'w' has no data"));
}

TEST(SchemaEffectsTest, FindsWritesThroughDeclaredAndUndeclaredViews) {
  const ir::Graph graph = ir::Parse(R"(
    %a = input  %b = input  %c = input
    %view = call aten.transpose.int(%a, 0, 1)
    %same = call aten.type_as.default(%b, %b)
    %x = call aten.add_.Tensor(%view, %c)
    %y = call aten.relu_.default(self=%same)
    output())");
  const ir::AliasAnalysis aliases(graph, SchemaEffects({}));
  EXPECT_TRUE(aliases.IsWritten(graph.Find("a")));
  EXPECT_TRUE(aliases.IsWritten(graph.Find("b")));
  EXPECT_FALSE(aliases.IsWritten(graph.Find("c")));
}

TEST(SchemaEffectsTest, KnowsWhenRunningStatisticsAreWritten) {
  const ir::Graph graph = ir::Parse(R"(
    %x = input  %a = input  %b = input  %c = input
    %p = call aten.batch_norm.default(%x, none, none, %a, %a, true)
    %q = call aten.instance_norm.default(input=%x, running_var=%b, use_input_stats=true)
    %r = call aten.batch_norm.default(input=%x, running_mean=%c, training=false)
    %s = call aten._native_batch_norm_legit_no_training.default(input=%x, running_mean=%c)
    output())");
  const ir::AliasAnalysis aliases(graph, SchemaEffects({}));
  EXPECT_TRUE(aliases.IsWritten(graph.Find("a")));
  EXPECT_TRUE(aliases.IsWritten(graph.Find("b")));
  EXPECT_FALSE(aliases.IsWritten(graph.Find("c")));
}

TEST(ExecutorTest, NamesABadIdOfATracedTable) {
  EXPECT_THAT(
      Execute("%w = input  %ids = input  %y = call aten.embedding.default(%w, %ids) output(%y)",
              {at::tensor({1.f, 2.f}).view({2, 1}), at::tensor({1, 99})}),
      Refuses("id 99 is out of range for a table of 2 rows"));
}

// Makes `call` with four rows of ones, three ids and the given bounds of their bags.
absl::StatusOr<Value::List> PoolOnes(std::string_view call, const std::vector<int64_t>& bounds) {
  return Execute(absl::StrCat("%rows = input  %ids = input  %bounds = input ", call, " output(%y)"),
                 {at::tensor({1.f, 1.f, 1.f, 1.f}).view({4, 1}), at::tensor({3, 0, 1}, at::kLong),
                  at::tensor(bounds)});
}

TEST(IndexChecksTest, OffsetsThatLibtorchWouldTrust) {
  for (const char* call :
       {"%y, %a, %b, %c = call aten.embedding_bag.default(%rows, %ids, %bounds)",
        "%y, %a, %b, %c = call aten._embedding_bag.default(%rows, %ids, %bounds, mode=2)",
        "%y, %a, %b, %c = call aten._embedding_bag_forward_only.default(%rows, %ids, %bounds)",
        R"(%packed = call quantized.embedding_bag_byte_prepack.default(%rows)
           %y = call quantized.embedding_bag_byte_rowwise_offsets.default(%packed, %ids, %bounds))",
        R"(%y = call aten.segment_reduce.default(%rows, "sum", offsets=%bounds))"}) {
    SCOPED_TRACE(call);
    EXPECT_EQ(Floats(PoolOnes(call, {0, 1, 1, 3}).value()[0])[0], 1);
    EXPECT_THAT(PoolOnes(call, {0, -4'000'000'000, 3}), Refuses("offset 1 is -4000000000"));
    EXPECT_THAT(PoolOnes(call, {0, 5, 3}), Refuses("offset 1 is 5"));
    EXPECT_THAT(PoolOnes(call, {0, 2, 1}), Refuses("offset 2 is 1; offsets must never fall"));
  }
}

TEST(IndexChecksTest, IdsWithoutABag) {
  for (const char* mode : {"mode=0", "mode=2", "padding_idx=2"}) {
    for (const bool has_last : {false, true}) {
      const std::string call =
          absl::StrCat("%y, %a, %b, %c = call aten._embedding_bag.default(%rows, %ids, %bounds, ",
                       mode, ", include_last_offset=", has_last ? "true)" : "false)");
      EXPECT_EQ(PoolOnes(call, std::vector<int64_t>(has_last, 0)).value()[0].Describe(),
                "a tensor of float32 and shape [0, 1]")
          << call;
    }
  }
}

TEST(IndexChecksTest, LengthsThatLibtorchWouldTrust) {
  const char* call =
      R"(%y = call aten.segment_reduce.default(%rows, "sum", lengths=%bounds, unsafe=true))";
  EXPECT_THAT(Floats(PoolOnes(call, {1, 3}).value()[0]), ElementsAre(1, 3));
  EXPECT_THAT(PoolOnes(call, {2, 3}), Refuses("length 1 is 3"));
  EXPECT_THAT(PoolOnes(call, {-1, 5}), Refuses("length 0 is -1"));
}

class GraphModuleTest : public testing::Test {
 protected:
  absl::StatusOr<Value> Call(Value x, Value ids, Value k = 2) const {
    return module_->Call({{"k", k}, {"pair", Value::List{x, ids}}});
  }

  const at::Tensor three_ = at::tensor({1, 2, 3}, at::kLong);
  const std::shared_ptr<GraphModule> module_ =
      GraphModule::Create(
          {ir::Parse(R"(
        %x: float32[s0] = input
        %ids: int32[s0] = input
        %k: int = input(2)
        %y = call aten.mul.Tensor(%x, %ids)
        output(%y))"),
           {.inputs = *ir::ParseTreeSpec("dict[pair, mask, k](list(*, *), none, *)"),
            .outputs = *ir::ParseTreeSpec("dict[y](*)"),
            .guards = {*ir::ParseSizeExpr("s0 <= 3")}},
           std::make_shared<Module>("Root")})
          .value();
};

TEST_F(GraphModuleTest, CastsInputsAndStructuresTheResult) {
  EXPECT_THAT(Floats(*Call(three_, three_)->Find("y")), ElementsAre(1, 4, 9));
}

TEST_F(GraphModuleTest, RefusesAnUnusedCallOfAMissingModule) {
  EXPECT_THAT(GraphModule::Create({ir::Parse("%x = input  %y = call_module gone(%x)  output(%x)"),
                                   {*ir::ParseTreeSpec("dict[x](*)"), *ir::ParseTreeSpec("*")},
                                   std::make_shared<Module>("Root")}),
              Refuses("calls 'gone', but there is no such module"));
}

TEST_F(GraphModuleTest, RefusesWhatTheTraceDoesNotHoldFor) {
  const at::Tensor four = at::tensor({1, 2, 3, 4}, at::kLong);
  EXPECT_THAT(Call(three_.narrow(0, 0, 1), three_), Refuses("sizes disagree"));
  EXPECT_THAT(Call(four, four), Refuses("'pair[0]' is a tensor of int64 and shape [4], but the "
                                        "export needs dimension 0 of 'pair[0]' to be at most 3"));
  EXPECT_THAT(Call(three_, three_, 3), Refuses("'k' is 3, but the export fixed it at 2"));
  EXPECT_THAT(Call(three_, three_.mul(int64_t{1} << 32)),
              Refuses("'pair[1]': the model was exported for int32"));
  EXPECT_THAT(Call(three_, three_.div(2)), Refuses("cannot hold these float32 values"));
  EXPECT_THAT(module_->Call({{"k", 2}}), Refuses("'pair' is missing"));
  EXPECT_THAT(module_->Call({{"k", 2}, {"k", 2}}), Refuses("'k' is given twice"));
  EXPECT_THAT(module_->Call({{"pair", 2}, {"pair", 2}}), Refuses("'pair' is given twice"));
  EXPECT_THAT(module_->Call({{"pear", 2}}), Refuses("no input 'pear'"));
  EXPECT_THAT(module_->Call({{"pair", Value::List{three_, three_}}, {"mask", three_}, {"k", 2}}),
              Refuses("'mask': expected None"));
}

}  // namespace
}  // namespace regraft
