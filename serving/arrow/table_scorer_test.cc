// The C++ interface and who owns what. tests/python has each of Arrow's layouts, from pyarrow.

#include "regraft/serving/arrow/table_scorer.h"

#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serving/arrow/testing.h"
#include "regraft/tests/exports.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using columns::Owned;
using columns::TextBatch;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The second request of examples/dlrm.
constexpr std::string_view kExampleRows =
    "price|activity|user|item|tags\n"
    "-1.0|0.5|12|5|[0, 4, 8]\n"
    "0.25|0.5|12|150\n"
    "1.5|0.5|12|99|17";

TableScorer ExampleScorer(std::string error_column = "") {
  return TableScorer::Create(Model::Load("examples/dlrm/model.pt2").value(),
                             {.gather = {{"dense_features", {"price", "activity"}}},
                              .error_column = std::move(error_column),
                              .batch_size = 2})
      .value();
}

void ExpectEagerScores(const ArrowArray& column) {
  const absl::Span<const float> scores(columns::Buffer<float>(column, 1), 3);
  ExpectNear(absl::StrCat(R"({"dtype": "float32", "shape": [3], "data": [)",
                          absl::StrJoin(scores, ","), "]}"),
             ReadLines("examples/dlrm/expected.jsonl")[1], 1e-5);
}

TEST(TableScorerTest, ThreadsGetTheEagerScores) {
  const TableScorer scorer = ExampleScorer();
  const TextBatch batch(kExampleRows);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      Owned<ArrowArray> scores;
      ABSL_ASSERT_OK(scorer.Score(batch.schema, batch.rows, scores));
      ExpectEagerScores(*scores.children[0]);
    });
  }
}

TEST(TableScorerTest, AColumnOutlivesItsBatchAndTheScorer) {
  Owned<ArrowArray> column;
  {
    const TextBatch batch(kExampleRows);
    Owned<ArrowArray> scores;
    ABSL_ASSERT_OK(ExampleScorer().Score(batch.schema, batch.rows, scores));
    static_cast<ArrowArray&>(column) = std::exchange(*scores.children[0], {});
  }
  ExpectEagerScores(column);
}

TEST(TableScorerTest, TellsWhatItReadsAndGives) {
  const TableScorer scorer = ExampleScorer("why");
  const TextBatch batch("note|tags|price|item|user|activity|day");
  EXPECT_THAT(scorer.ColumnsRead(batch.schema).value(), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(scorer.ColumnsRead(TextBatch("price|tags").schema).status().message(),
              HasSubstr("no column 'activity', 'user', 'item'"));
  EXPECT_FALSE(scorer.ColumnsRead(*batch.schema.children[0]).ok());
  EXPECT_FALSE(scorer.ColumnsRead(ArrowSchema{}).ok());

  Owned<ArrowSchema> schema;
  scorer.ExportSchema(schema);
  ASSERT_EQ(schema.n_children, 2);
  EXPECT_EQ(absl::StrCat(schema.children[0]->name, schema.children[0]->format), "resultf");
  EXPECT_EQ(absl::StrCat(schema.children[1]->name, schema.children[1]->format), "whyu");
}

TEST(TableScorerTest, NamesTheFirstBadRowOrSetsAllAside) {
  const TextBatch batch(absl::StrCat(kExampleRows, "\n0|0|1|200|1\n0|x|1|1|1"));
  Owned<ArrowArray> scores;
  const absl::Status status = ExampleScorer().Score(batch.schema, batch.rows, scores, 1000);
  EXPECT_THAT(status.message(), HasSubstr("id 200 of feature 'item'"));
  EXPECT_THAT(BadRowOf(status).value(), testing::FieldsAre(1003, "item"));
  EXPECT_EQ(scores.release, nullptr);
  EXPECT_FALSE(BadRowOf(absl::InvalidArgumentError("another cause")));

  ABSL_ASSERT_OK(ExampleScorer("why").Score(batch.schema, batch.rows, scores));
  ExpectEagerScores(*scores.children[0]);
  EXPECT_EQ(scores.children[0]->null_count, 2);
  EXPECT_EQ(columns::TextOf({columns::Layer::Kind::kText}, *scores.children[1], 4),
            "column 'activity': 'x' is not a number");
}

}  // namespace
}  // namespace regraft
