#include "regraft/swap/lowering/mark_inputs.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::swap {
namespace {

constexpr char kBag[] = R"(
    %w = attribute w
    %y = call aten.embedding_bag.default(weight=%w, indices=%ids, offsets=%ends, include_last_offset=true)
    %n = call aten.sym_size.int(%ids, 0) )";

TEST(MarkInputsTest, MarksTheInputsOfALookup) {
  ir::ExpectRewrite(MarkInputs, std::string("%ids = input  %ends = input") + kBag + "output(%y)",
                    std::string("%ids = input with {allow_partial: true} "
                                "%ends = input with {requires_padding: true}") +
                        kBag + "output(%y)");
}

TEST(MarkInputsTest, NeedsEveryUseToAgree) {
  ir::ExpectUnchanged(MarkInputs, std::string("%ids = input  %ends = input  %unused = input") +
                                      kBag + "%m = call mean(%ids)  output(%y, %m, %ends)");
}

TEST(MarkInputsTest, FollowsBagsThroughModulesThatRearrangeThem) {
  const std::string body = R"(
      %bags = unflatten KeyedJaggedTensor[f](*, none, none, *) (%ids, %ends)
      %weighed = call_module p(%bags) in (p: PositionWeightedModuleCollection)
      %y = call_module e(%weighed) in (e: EmbeddingBagCollection) )";
  ir::ExpectRewrite(MarkInputs, "%ids = input  %ends = input" + body + "output(%y)",
                    "%ids = input with {allow_partial: true} "
                    "%ends = input with {requires_padding: true}" +
                        body + "output(%y)");
  ir::ExpectUnchanged(MarkInputs, "%ids = input  %ends = input" + body + "output(%y, %weighed)");
}

}  // namespace
}  // namespace regraft::swap
