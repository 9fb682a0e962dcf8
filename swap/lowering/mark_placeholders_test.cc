#include "regraft/swap/lowering/mark_placeholders.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::swap {
namespace {

constexpr char kBag[] = R"(
    %w = attribute w
    %y = call aten.embedding_bag.default(weight=%w, indices=%ids, offsets=%ends, include_last_offset=true)
    %n = call aten.sym_size.int(%ids, 0) )";

TEST(MarkPlaceholdersTest, MarksTheInputsOfALookup) {
  ir::ExpectRewrite(MarkPlaceholders,
                    std::string("%ids = input  %ends = input") + kBag + "output(%y)",
                    std::string("%ids = input with {allow_partial: true} "
                                "%ends = input with {requires_padding: true}") +
                        kBag + "output(%y)");
}

TEST(MarkPlaceholdersTest, NeedsEveryUseToAgree) {
  ir::ExpectUnchanged(MarkPlaceholders,
                      std::string("%ids = input  %ends = input  %unused = input") + kBag +
                          "%m = call mean(%ids)  output(%y, %m, %ends)");
}

}  // namespace
}  // namespace regraft::swap
