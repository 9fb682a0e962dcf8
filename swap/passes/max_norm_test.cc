#include "regraft/swap/passes/max_norm.h"

#include "absl/strings/str_cat.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::swap {
namespace {

std::string Traced(std::string_view rest) {
  return absl::StrCat(R"(
    %ids: int64[s0] = input
    %more: int64[s1] = input
    %w: float32[9, 4] = attribute w
    %same = call aten.detach.default(self=%w)
    %w2 = call aten.embedding_renorm_.default(self=%same, indices=%ids, max_norm=1.5, norm_type=2.0)
    %y = call aten.embedding.default(weight=%w, indices=%ids) )",
                      rest);
}

TEST(MaxNormTest, ScalesTheRowsAndNotTheTable) {
  ir::ExpectRewrite(ScaleLookedUpRows, Traced("output(%y)"), R"(
    %ids: int64[s0] = input
    %more: int64[s1] = input
    %w: float32[9, 4] = attribute w
    %scaled: float32[s0, 4] = call aten.embedding.default(weight=%w, indices=%ids)
    %scaled.1: float32[?, 4] = call aten.reshape.default(self=%scaled, shape=[-1, 4])
    %scaled.2: float32[?, 4] = call aten.renorm.default(self=%scaled.1, p=2.0, dim=0, maxnorm=1.5)
    %scaled.3: float32[s0, 4] = call aten.reshape_as.default(self=%scaled.2, other=%scaled)
    output(%scaled.3))");
}

TEST(MaxNormTest, LeavesATableWhoseScalingShowsElsewhere) {
  for (
      const char* rest : {
          "%z = call aten.linear.default(input=%y, weight=%w)  output(%z)",
          "%z = call aten.embedding.default(weight=%w, indices=%more)  output(%y, %z)",
          "output(%y, %same)",
          R"(%w3 = call aten.embedding_renorm_.default(self=%w, indices=%more, max_norm=3.0, norm_type=2.0)
              %z = call aten.embedding.default(weight=%w, indices=%more)  output(%y, %z))",
          R"(%w3 = call aten.embedding_renorm_.default(self=%w, indices=%ids, max_norm=1.5, norm_type=2.0)
              %z = call aten.embedding.default(weight=%w, indices=%more)  output(%y, %z))",
      }) {
    ir::ExpectUnchanged(ScaleLookedUpRows, Traced(rest));
  }
}

}  // namespace
}  // namespace regraft::swap
