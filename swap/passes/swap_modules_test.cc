#include "regraft/swap/passes/swap_modules.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/ops/zeros.h"
#include "absl/strings/str_cat.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/passes/testing.h"

namespace regraft::swap {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

using Signatures = std::vector<ir::CallSignature>;

// Any subclass counts as callable.
class Native : public Module {
 public:
  Native() : Module("Native") {}
};

Program WithNative(std::string_view graph, const std::vector<std::string>& paths) {
  Program program = ParseProgram(graph);
  for (const std::string& path : paths) program.root->SetChild(path, std::make_shared<Native>());
  return program;
}

// `result = path(operand)`.
ir::CallSignature Call(std::string path, std::string operand, std::string result, int index = 0) {
  return {.path = std::move(path),
          .call_index = index,
          .operands = {{"", {{}, {{std::move(operand)}}}}},
          .result = {{}, {{std::move(result)}}}};
}

SwapLog ExpectSwapped(Program program, const Signatures& signatures, std::string_view after) {
  SwapLog log;
  EXPECT_TRUE(SwapModules(program, signatures, ir::TestEffects, log));
  ExpectGraphButForNames(program.graph, after);
  return log;
}

SwapLog ExpectLeft(Program program, const Signatures& signatures) {
  const std::string before = ir::Print(program.graph);
  SwapLog log;
  EXPECT_FALSE(SwapModules(program, signatures, ir::TestEffects, log));
  ir::ExpectGraph(program.graph, before);
  return log;
}

auto IsRefusalOf(const std::string& path, const std::string& why) {
  return ElementsAre(Pair(path, HasSubstr(why)));
}

// Modules that are bound by their signatures.

constexpr char kNested[] = R"(
  %x: float32[b, 2] = input
  %a: float32[b, 2] = call aten.relu.default(self=%x) in (outer: Outer, outer.inner: Inner)
  %y: float32[b, 2] = call aten.neg.default(self=%a) in (outer: Outer)
  output(%y))";

constexpr char kOuterSwapped[] = R"(
  %x: float32[b, 2] = input
  %result = call_module outer(%x) in (outer: Native)
  %y: float32[b, 2] = flatten * (%result) in (outer: Native)
  output(%y))";

TEST(SwapModulesTest, CallsTheOutermostNativeModule) {
  const SwapLog log =
      ExpectSwapped(WithNative(kNested, {"outer", "outer.inner"}),
                    {Call("outer.inner", "x", "a"), Call("outer", "x", "y")}, kOuterSwapped);
  EXPECT_THAT(log.refusals, IsEmpty());
  EXPECT_THAT(log.warnings, IsEmpty());
}

TEST(SwapModulesTest, TriesTheInsideOfAModuleThatCannotBeBound) {
  const SwapLog log = ExpectSwapped(WithNative(kNested, {"outer", "outer.inner"}),
                                    {Call("outer.inner", "x", "a")}, R"(
    %x: float32[b, 2] = input
    %result = call_module outer.inner(%x) in (outer.inner: Native)
    %a: float32[b, 2] = flatten * (%result) in (outer.inner: Native)
    %y: float32[b, 2] = call aten.neg.default(self=%a) in (outer: Outer)
    output(%y))");
  EXPECT_THAT(log.refusals, IsRefusalOf("outer", "its call signature was not preserved"));
}

TEST(SwapModulesTest, LeavesAStandInWithoutAWord) {
  Program program = ParseProgram(kNested);
  program.root->SetChild("outer", std::make_shared<Module>("Outer"));
  EXPECT_THAT(ExpectLeft(std::move(program), {Call("outer", "x", "y")}).refusals, IsEmpty());
}

TEST(SwapModulesTest, RefusesAStaleSignature) {
  EXPECT_THAT(ExpectLeft(WithNative(kNested, {"outer"}), {Call("outer", "x", "gone")}).refusals,
              IsRefusalOf("outer", "its call signature is stale: there is no %gone"));
}

TEST(SwapModulesTest, RefusesAModuleThatWritesToItsArgument) {
  const std::string traced = Edited(kNested, "aten.relu.default(self=%x)", "write(%x)");
  EXPECT_THAT(ExpectLeft(WithNative(traced, {"outer"}), {Call("outer", "x", "y")}).refusals,
              IsRefusalOf("outer", "it writes to one of its arguments"));
}

TEST(SwapModulesTest, DoesNotRepeatAModulesWriteToItsResult) {
  const std::string traced =
      Edited(kNested, "output(%y)", "%u = call write(%y) in (outer: Outer)  output(%y)");
  ExpectSwapped(WithNative(traced, {"outer"}), {Call("outer", "x", "y")}, kOuterSwapped);
}

TEST(SwapModulesTest, KeepsWhatLeaksFromAModuleAsTraced) {
  ExpectSwapped(
      WithNative(Edited(kNested, "output(%y)", "output(%y, %a)"), {"outer", "outer.inner"}),
      {Call("outer", "x", "y"), Call("outer.inner", "x", "a")}, R"(
    %x: float32[b, 2] = input
    %a: float32[b, 2] = call aten.relu.default(self=%x) in (outer: Outer, outer.inner: Inner)
    %result = call_module outer(%x) in (outer: Native)
    %y: float32[b, 2] = flatten * (%result) in (outer: Native)
    output(%y, %a))");
}

// An export files both assertions under the module, though the second is the caller's.
TEST(SwapModulesTest, DropsOnlyAssertionsOnTheModulesOwnData) {
  ExpectSwapped(WithNative(R"(
    %x: int64[] = input
    %theirs: bool = call aten.item.default(self=%x)
    %a: int64[] = call aten.abs.default(self=%x) in (m: M)
    %own: bool = call aten.item.default(self=%a) in (m: M)
    call aten._assert_scalar.default(self=%own, assert_msg="own") in (m: M)
    call aten._assert_scalar.default(self=%theirs, assert_msg="theirs") in (m: M)
    %y: int64[] = call aten.neg.default(self=%a) in (m: M)
    output(%y))",
                           {"m"}),
                {Call("m", "x", "y")}, R"(
    %x: int64[] = input
    %theirs: bool = call aten.item.default(self=%x)
    call aten._assert_scalar.default(self=%theirs, assert_msg="theirs") in (m: M)
    %result = call_module m(%x) in (m: Native)
    %y: int64[] = flatten * (%result) in (m: Native)
    output(%y))");
}

TEST(SwapModulesTest, BindsEachCallOfAModuleByItsOwnSignature) {
  ExpectSwapped(WithNative(R"(
    %x: float32[2] = input
    %a: float32[2] = call aten.relu.default(self=%x) in (m: M)
    %between: float32[2] = call aten.neg.default(self=%a)
    %y: float32[2] = call aten.relu.default(self=%between) in (m@1: M)
    output(%y))",
                           {"m"}),
                {Call("m", "x", "a"), Call("m", "between", "y", 1)}, R"(
    %x: float32[2] = input
    %first = call_module m(%x) in (m: Native)
    %a: float32[2] = flatten * (%first) in (m: Native)
    %between: float32[2] = call aten.neg.default(self=%a)
    %second = call_module m(%between) in (m@1: Native)
    %y: float32[2] = flatten * (%second) in (m@1: Native)
    output(%y))");
}

TEST(SwapModulesTest, BindsTheRootByTheInterface) {
  Program program = ParseProgram(R"(
    %x: float32[2] = input
    %y: float32[2] = call aten.relu.default(self=%x) in ("": Model)
    output(%y))",
                                 R"(dict["x"](*))");
  program.root = std::make_shared<Native>();
  ExpectSwapped(std::move(program), {}, R"(
    %x: float32[2] = input
    %result = call_module ""(%x) in ("": Native)
    %y: float32[2] = flatten * (%result) in ("": Native)
    output(%y))");
}

// Modules that are bound by TorchRec's placeholders.

constexpr char kLookup[] = R"(
  %values: int64[n] = input
  %lengths: int32[2*b] = input
  %batch: int[b] = call f(%lengths) in (ebc: torchrec.EmbeddingBagCollection)
  %user: float32[b, 2], %item: float32[b, 3] = call torchrec.ir_emb_lookup.default(
      tensors=[%values, none, %lengths, none], batch_size=%batch, dims=[2, 3])
      in (ebc: torchrec.EmbeddingBagCollection)
  %pooled: float32[b, 5] = call aten.cat.default(tensors=[%user, %item], dim=1)
      in (ebc: torchrec.EmbeddingBagCollection)
  output(%pooled))";

constexpr char kLookupSwapped[] = R"(
  %values: int64[n] = input
  %lengths: int32[2*b] = input
  %bags = unflatten KeyedJaggedTensor["user", "item"](*, none, *, none, none, none)
      (%values, %lengths) in (ebc: EmbeddingBagCollection)
  %result = call_module ebc(%bags) in (ebc: EmbeddingBagCollection)
  %pooled: float32[b, 5] = flatten KeyedTensor["user", "item"][2, 3](*) (%result)
      in (ebc: EmbeddingBagCollection)
  output(%pooled))";

Program WithSparseModules(std::string_view graph) {
  Program program = ParseProgram(
      graph,
      R"(dict["features"](KeyedJaggedTensor["user", "item"](*, none, *, none, none, none)))");
  const auto table = [](const char* name, int64_t dim) {
    return TableConfig{.name = name,
                       .table = EmbeddingTable::FromWeights(at::zeros({9, dim})).value()};
  };
  program.root->SetChild(
      "ebc",
      AsModule(EmbeddingBagCollection::Create({table("user", 2), table("item", 3)}).value()));
  const std::vector<std::string> group = {"item", "user"};
  const std::vector<std::string> keys = {"both"};
  program.root->SetChild("regroup",
                         AsModule(KTRegroupAsDict::Create({KeyList(group)}, keys).value()));
  return program;
}

TEST(SwapModulesTest, TakesALookupsKeysFromItsSignatureHoweverStale) {
  const ir::TreeSpec relabelled =
      ir::ParseTreeSpec(R"(KeyedJaggedTensor["item", "user"](*, none, *, none, none, none))")
          .value();
  const ir::CallSignature signature{.path = "ebc",
                                    .operands = {{"", {relabelled, {{"gone"}, {"gone_too"}}}}}};
  const SwapLog log = ExpectSwapped(
      WithSparseModules(kLookup), {signature},
      Edited(kLookupSwapped, R"(JaggedTensor["user", "item"])", R"(JaggedTensor["item", "user"])"));
  EXPECT_THAT(log.warnings, IsEmpty());
}

TEST(SwapModulesTest, WarnsWhereItTakesAnInputsKeys) {
  EXPECT_THAT(ExpectSwapped(WithSparseModules(kLookup), {}, kLookupSwapped).warnings,
              ElementsAre(HasSubstr("module 'ebc' has no call signature")));
}

TEST(SwapModulesTest, RefusesALookupThatItCannotTrust) {
  const auto refusals = [](const std::string& traced) {
    return ExpectLeft(WithSparseModules(traced), {}).refusals;
  };
  EXPECT_THAT(refusals(Edited(kLookup, "dims=[2, 3]", "dims=[3, 2]")),
              IsRefusalOf("ebc", "its placeholder does not fit its metadata"));
  const std::string computed =
      Edited(kLookup, "%batch:", "%ids: int64[n] = call aten.abs.default(self=%values)  %batch:");
  EXPECT_THAT(refusals(Edited(computed, "[%values,", "[%ids,")),
              IsRefusalOf("ebc", "does not say which features it is given"));
  // A class of the user's may do more around the placeholder.
  EXPECT_THAT(refusals(Edited(kLookup, "torchrec.EmbeddingBagCollection", "shop.Bags")),
              IsRefusalOf("ebc", "its call signature was not preserved"));
}

TEST(SwapModulesTest, TakesARegroupsKeysFromTheLookupBeforeIt) {
  const std::string traced = Edited(kLookup, "output(%pooled)", R"(
    %both: float32[b, 5] = call torchrec.ir_kt_regroup.default(
        tensors=[%pooled], batch_size=%batch, dims=[5]) in (regroup: torchrec.KTRegroupAsDict)
    output(%both))");
  ExpectSwapped(WithSparseModules(traced), {}, Edited(kLookupSwapped, "output(%pooled)", R"(
    %tensors = unflatten list(KeyedTensor["user", "item"][2, 3](*)) (%pooled)
        in (regroup: KTRegroupAsDict)
    %groups = call_module regroup(%tensors) in (regroup: KTRegroupAsDict)
    %both: float32[b, 5] = flatten dict["both"](*) (%groups) in (regroup: KTRegroupAsDict)
    output(%both))"));
}

}  // namespace
}  // namespace regraft::swap
