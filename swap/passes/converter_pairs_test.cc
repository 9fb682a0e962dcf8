#include "regraft/swap/passes/converter_pairs.h"

#include "absl/strings/str_cat.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kLeaves = R"(
  %ids: int64[n] = input
  %small: int32[n] = input
  %w: float32[n] = input
  %len: int32[b] = input)";

std::string Convert(std::string_view result, std::string_view type, std::string_view operand) {
  return absl::StrCat(" ", result, " = call_module m(", operand, ") in (m: Compute", type, ") ");
}

// Checks whether the round trip of `%x = unflatten <source>` is cancelled.
void ExpectRoundTrip(std::string_view source, bool cancelled) {
  const bool from_dict = source.starts_with("dict");
  const std::string first =
      absl::StrCat(kLeaves, " %x = unflatten ", source,
                   Convert("%y", from_dict ? "JTDictToKJT" : "KJTToJTDict", "%x"));
  const std::string both =
      first + Convert("%z", from_dict ? "KJTToJTDict" : "JTDictToKJT", "%y") + "output(%z)";
  ir::ExpectRewrite(CancelConverterPairs, both, cancelled ? first + "output(%x)" : both);
}

TEST(ConverterPairsTest, CancelsKjtToDictAndBackAtAFixedStride) {
  ExpectRoundTrip("KeyedJaggedTensor[a, b](*, *, *, none, none, none) (%ids, %w, %len)", true);
  ExpectRoundTrip("KeyedJaggedTensor[a, a](*, none, *, none, none, none) (%ids, %len)", false);
  ExpectRoundTrip("KeyedJaggedTensor(*, none, *, none, none, none) (%ids, %len)", false);
  ExpectRoundTrip("KeyedJaggedTensor[a](*, none, *, none, *, none) (%ids, %len, %len)", false);
  ExpectRoundTrip("KeyedJaggedTensor[a](*, none, *, none, *, *) (%ids, %len, %len, %len)", false);
}

TEST(ConverterPairsTest, CancelsDictToKjtAndBackWhereEntriesAgree) {
  const std::string plain = "JaggedTensor(*, none, *, none)";
  const std::string both_plain = "dict[a, b](" + plain + ", " + plain + ") ";
  ExpectRoundTrip(both_plain + "(%ids, %len, %ids, %len)", true);
  ExpectRoundTrip(both_plain + "(%ids, %len, %small, %len)", false);
  ExpectRoundTrip(
      "dict[a, b](" + plain + ", JaggedTensor(*, *, *, none)) (%ids, %len, %ids, %w, %len)", false);
  ExpectRoundTrip("dict() ()", false);
}

TEST(ConverterPairsTest, LeavesADictThatWasRebuiltOnTheWay) {
  ir::ExpectUnchanged(
      CancelConverterPairs,
      absl::StrCat(
          kLeaves,
          "%x = unflatten KeyedJaggedTensor[a, b](*, none, *, none, none, none) (%ids, %len)",
          Convert("%y", "KJTToJTDict", "%x"),
          "%a, %b = flatten dict[a, b](*, *) (%y)  %r = unflatten dict[b, a](*, *) (%b, %a)",
          Convert("%z", "JTDictToKJT", "%r"), "output(%z)"));
}

}  // namespace
}  // namespace regraft::swap
