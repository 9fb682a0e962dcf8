#include "regraft/swap/verify/answer_difference.h"

#include <cmath>
#include <string>
#include <string_view>

#include "absl/strings/substitute.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft::swap {
namespace {

TEST(CompareAnswersTest, FindsTheLargestDifferenceBetweenFloats) {
  const AnswerDifference largest =
      CompareAnswers(R"({"a": [1.5, "NaN", 7], "b": 10.0})", R"({"b": 9.0, "a": [1.0, "NaN", 7]})")
          .value();
  EXPECT_EQ(largest.absolute, 1);
  EXPECT_EQ(largest.relative, 0.25);
  EXPECT_EQ(CompareAnswers(R"(["NaN"])", "[1.0]")->relative, INFINITY);
  EXPECT_EQ(CompareAnswers("[1.0]", R"(["-Infinity"])")->relative, INFINITY);
}

TEST(CompareAnswersTest, CountsOtherNumbersAndNeedsEqualStructures) {
  EXPECT_EQ(CompareAnswers("[1, 3, true]", "[1, 2, false]")->other, 2);
  EXPECT_THAT(CompareAnswers(R"({"ids": [1, []]})", R"({"ids": [1, 2]})"),
              Refuses("the answer.ids[1] is [], but should be 2"));
  for (const char* actual : {R"({"k": ["2"]})", R"({"k": ["1", "1"]})", R"({"j": ["1"]})", "[]"}) {
    EXPECT_FALSE(CompareAnswers(actual, R"({"k": ["1"]})").ok()) << actual;
  }
}

std::string Tensor(std::string_view dtype, std::string_view shape, std::string_view data) {
  return absl::Substitute(R"({"dtype": "$0", "shape": [$1], "data": [$2]})", dtype, shape, data);
}

// The overlap of two tensors, beside which both answers have `scores`, if any.
Overlap OverlapOf(std::string_view shape, std::string_view actual, std::string_view expected,
                  std::string_view scores = "") {
  const auto answer = [&](std::string_view ids) {
    return absl::Substitute("[$0, $1]", Tensor("int64", shape, ids),
                            scores.empty() ? "null" : Tensor("float32", shape, scores));
  };
  return CompareAnswers(answer(actual), answer(expected))->overlaps.at("the answer[0]");
}

using ::testing::FieldsAre;  // An overlap's are its total, what is shared and what is misplaced.

TEST(CompareAnswersTest, TakesEachRowOfIdsAsASet) {
  EXPECT_THAT(OverlapOf("2, 3", "3, 2, 1, 4, 5, 9", "1, 2, 3, 4, 5, 6"), FieldsAre(6, 5, 3));
  EXPECT_THAT(OverlapOf("2, 2", "3, 4, 1, 2", "1, 2, 3, 4"), FieldsAre(4, 0, 4));
  EXPECT_THAT(OverlapOf("1, 3", "1, 1, 1", "1, 2, 3"), FieldsAre(3, 1, 2));
  EXPECT_THAT(OverlapOf("3", "2, 1, 9", "1, 2, 3"), FieldsAre(3, 2, 3));
  EXPECT_THAT(CompareAnswers(Tensor("int64", "2, 1", "1, 2"), Tensor("int64", "1, 2", "1, 2")),
              Refuses("the answer.shape is [2,1]"));
}

TEST(CompareAnswersTest, TakesLabelsAndBoolsPlaceByPlace) {
  EXPECT_THAT(OverlapOf("4", "2, 0, 0, 1", "0, 2, 0, 1"), FieldsAre(4, 2, 2));
  EXPECT_THAT(OverlapOf("2, 3", "5, 5, 7, 1, 2, 2", "7, 5, 5, 1, 2, 2"), FieldsAre(6, 4, 2));
  EXPECT_THAT(OverlapOf("2, 3", "1, 0, 0, 0, 0, 1", "0, 1, 0, 0, 0, 1"), FieldsAre(3, 1, 2));
  EXPECT_THAT(OverlapOf("1, 2", "true, false", "false, true"), FieldsAre(2, 0, 2));
  EXPECT_THAT(OverlapOf("", "7", "8"), FieldsAre(1, 0, 1));
}

TEST(CompareAnswersTest, TakesTheBestOfAWholeRanking) {
  const char* ranking = "7, 3, 0, 1, 2, 4, 5, 6";
  EXPECT_THAT(OverlapOf("1, 8", "3, 7, 0, 1, 2, 4, 6, 5", ranking), FieldsAre(2, 2, 4));
  EXPECT_THAT(OverlapOf("1, 8", "6, 5, 4, 2, 1, 0, 3, 7", ranking), FieldsAre(2, 0, 8));
}

TEST(CompareAnswersTest, ExcusesOnlyTheTiesThatScoresShow) {
  EXPECT_THAT(OverlapOf("1, 3", "2, 1, 3", "1, 2, 3", "0.9000001, 0.9, 0.1"), FieldsAre(3, 3, 0));
  EXPECT_THAT(OverlapOf("1, 3", "2, 1, 3", "1, 2, 3", "2e-9, 1e-9, 0.0"), FieldsAre(3, 3, 2));
  EXPECT_THAT(OverlapOf("1, 3", "1, 2, 9", "1, 2, 3", "0.9, 0.5, 0.5"), FieldsAre(3, 3, 0));
  EXPECT_THAT(OverlapOf("1, 3", "9, 2, 3", "1, 2, 3", "0.9, 0.5, 0.5"), FieldsAre(3, 2, 1));
  EXPECT_THAT(OverlapOf("1, 3", "1, 2, 9", "1, 2, 3", "0.9, 0.5, 0.1"), FieldsAre(3, 2, 1));
  EXPECT_THAT(OverlapOf("1, 3", "7, 8, 9", "1, 2, 3", "1.0, 1.0, 1.0"), FieldsAre(3, 0, 3));
  EXPECT_THAT(OverlapOf("2, 1", "7, 8", "1, 2", "1.0, 1.0"), FieldsAre(2, 0, 2));
}

}  // namespace
}  // namespace regraft::swap
