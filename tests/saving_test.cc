// Models that are saved as `.regraft` files, with their tables as they are, quantized or published.

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/memory_store.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::SizeIs;

const std::string& File() {
  static const std::string kPath = testing::TempDir() + "model.regraft";
  return kPath;
}

void ExpectSameAnswers(const Export& fixture, const Model& actual, const Model& expected) {
  for (const std::string& request : ReadLines(fixture.Path("requests.jsonl"))) {
    EXPECT_EQ(Answer(actual, request).value(), Answer(expected, request).value());
  }
}

class EachExportTest : public testing::TestWithParam<std::string> {
 protected:
  const Export fixture_{GetParam()};
  const Model model_ = fixture_.Load().value();
};

TEST_P(EachExportTest, GivesTheEagerAnswersFromAFileThatReplacedItself) {
  ABSL_ASSERT_OK(model_.Save(File()));
  const Model loaded = Model::Load(File()).value();
  ABSL_ASSERT_OK(loaded.Save(File()));
  fixture_.ExpectAnswers(loaded);
  fixture_.ExpectAnswers(Model::Load(File(), {.tables = TableStorage::kResident}).value());
}

TEST_P(EachExportTest, GivesExactlyTheLocalAnswersFromAStore) {
  for (const std::optional<RowFormat> format : {std::optional<RowFormat>(), {RowFormat::kInt4}}) {
    ABSL_ASSERT_OK(model_.Save(File(), {.quantize = format}));
    const Model local = Model::Load(File()).value();
    const auto store = std::make_shared<MemoryStore>();
    ABSL_ASSERT_OK(model_.Save(File(), {.quantize = format, .publish = {store}}));
    ExpectSameAnswers(fixture_, Model::Load(File(), {.store = store}).value(), local);
    EXPECT_EQ(store->rounds > 0, !store->rows.empty());
  }
}

INSTANTIATE_TEST_SUITE_P(, EachExportTest, testing::ValuesIn(Export::LoadableNames()),
                         [](const auto& test) { return test.param; });

// Its tables are `users`, of 23 x 6, and `products`, of 37 x 5, with elements from -1 to 1.
class ShopTest : public testing::Test {
 protected:
  Export fixture_{"int32_ids_ir"};
  const Model model_ = fixture_.Load().value();
  const std::shared_ptr<MemoryStore> store_ = std::make_shared<MemoryStore>();
};

TEST_F(ShopTest, QuantizingReportsSizesAndErrors) {
  const SaveReport report = model_
                                .Save(File(), {.quantize = RowFormat::kInt8,
                                               .quantize_tables = {{"products", RowFormat::kFp16}}})
                                .value();
  ASSERT_THAT(report.converted, SizeIs(2));
  EXPECT_EQ(report.converted[0].bytes_after, 23 * (6 + 8));
  EXPECT_THAT(report.converted[0].error.max_absolute, AllOf(Gt(1e-4), Le(1.0 / 255)));
  EXPECT_EQ(report.converted[1].bytes_after, 37 * 5 * 2);
  EXPECT_THAT(report.converted[1].error.max_absolute, AllOf(Gt(1e-5), Le(1.0 / 4096)));
  EXPECT_EQ(report.bytes_before - report.bytes_after, 23 * (24 - 14) + 37 * 10);
  EXPECT_EQ(report.file_bytes, std::filesystem::file_size(File()));

  const Model quantized = Model::Load(File()).value();
  EXPECT_TRUE(quantized.report().requantized);
  fixture_.tolerance = 0.02;
  fixture_.ExpectAnswers(quantized);
}

TEST_F(ShopTest, RefusesWhatDoesNotApply) {
  EXPECT_THAT(model_.Save(File(), {.quantize_tables = {{"user", RowFormat::kInt8}}}),
              Refuses("there is no table 'user'; the model's native lookups have products, users"));
  ABSL_ASSERT_OK(model_.Save(File()));
  EXPECT_THAT(Model::Load(File(), {.disabled_passes = {"unlift"}}),
              Refuses("runs no pass 'unlift'"));
  fixture_.ExpectAnswers(Model::Load(File(), {.disabled_passes = {"fuse-linear"}}).value());
}

TEST_F(ShopTest, PublishesChosenTablesAndFetchesThemInOneRound) {
  const std::pair<PublishOptions, size_t> cases[] = {
      {{store_, {"users"}}, 23}, {{.store = store_, .min_bytes = 37 * 5 * 4}, 37}, {{store_}, 60}};
  for (const auto& [publish, rows] : cases) {
    *store_ = MemoryStore();
    ABSL_ASSERT_OK(model_.Save(File(), {.publish = publish}));
    EXPECT_THAT(store_->rows, SizeIs(rows));
    const Model model = Model::Load(File(), {.store = store_}).value();
    ABSL_ASSERT_OK(Answer(model, ReadLines(fixture_.Path("requests.jsonl"))[0]));
    EXPECT_EQ(store_->rounds, 1);
    fixture_.ExpectAnswers(model);
  }
  EXPECT_THAT(Model::Load(File()), Refuses("name it with LoadOptions::store"));
}

TEST_F(ShopTest, AnInterruptedPublishLeavesNoFileAndNoStrayRows) {
  std::filesystem::remove(File());
  EXPECT_THAT(model_.Save(File() + "/nowhere/model", {.publish = {store_}}),
              Refuses("cannot create"));
  EXPECT_TRUE(store_->rows.empty());
  store_->writes_left = 1;
  EXPECT_THAT(model_.Save(File(), {.publish = {store_}}), Refuses("the store is down"));
  EXPECT_FALSE(std::filesystem::exists(File()));
  ABSL_ASSERT_OK(model_.Save(File(), {.publish = {store_}}));
  EXPECT_THAT(store_->rows, SizeIs(60));
}

TEST_F(ShopTest, VersionsNeverShareRows) {
  ABSL_ASSERT_OK(model_.Save(File(), {.publish = {store_}}));
  const Model running = Model::Load(File(), {.store = store_}).value();
  ABSL_ASSERT_OK(model_.Save(File(), {.quantize = RowFormat::kInt2, .publish = {store_}}));
  ABSL_ASSERT_OK(model_.Save(File() + ".v2", {.publish = {store_}}));
  EXPECT_THAT(store_->rows, SizeIs(3 * 60));
  fixture_.ExpectAnswers(running);
  EXPECT_THAT(running.Save(File(), {.publish = {store_}}), Refuses("published already"));
}

TEST_F(ShopTest, PublishedTablesTreatBadIdsAsLocalOnesDo) {
  ABSL_ASSERT_OK(model_.Save(File(), {.publish = {store_}}));
  for (const char* id : {"-1", "37", "36"}) {
    const std::string request = absl::StrCat(R"([{"user": [[3], [4]], "bought": [[5], [9, )", id,
                                             R"(]], "viewed": [[], [5]]}])");
    for (const BadIdPolicy policy :
         {BadIdPolicy::kError, BadIdPolicy::kSkip, BadIdPolicy::kRowZero}) {
      EXPECT_EQ(Answer(Model::Load(File(), {.bad_ids = policy, .store = store_}).value(), request),
                Answer(fixture_.Load({.bad_ids = policy}).value(), request));
    }
    EXPECT_EQ(Answer(model_, request).ok(), id == std::string("36"));
  }
  const Model model = Model::Load(File(), {.store = store_}).value();
  store_->rows.clear();
  EXPECT_THAT(Answer(model, ReadLines(fixture_.Path("requests.jsonl"))[0]),
              Refuses("a row is missing"));
}

// A copy of `path`, in which `value` stands for the last element of `weight`.
std::string Damaged(const std::string& path, const at::Tensor& weight, float value) {
  std::string bytes = ReadFile(path);
  const std::string_view own(static_cast<const char*>(weight.const_data_ptr()), weight.nbytes());
  bytes.replace(bytes.find(own) + own.size() - sizeof value, sizeof value,
                reinterpret_cast<const char*>(&value), sizeof value);
  const std::string copy = testing::TempDir() + "damaged";
  std::filesystem::remove(copy);
  std::ofstream(copy, std::ios::binary) << bytes;
  return copy;
}

TEST_F(ShopTest, ADamagedSourceLeavesNoFileAndNoRows) {
  const std::string converted = File() + ".whole";
  ABSL_ASSERT_OK(model_.Save(converted));
  std::filesystem::remove(File());
  const std::string name = "bags.embedding_bags.products.weight";
  const std::string message = "the checksum is wrong for '" + name + "'";
  const at::Tensor table = model_.module().program().root->FindBuffer(name);
  const SaveOptions saves[] = {
      {}, {.quantize = RowFormat::kInt4}, {.publish = {store_}}, {.publish = {store_, {"users"}}}};
  for (const std::string& source : {fixture_.Path(), converted}) {
    for (const float value : {0.5F, 1e30F}) {  // The second cannot be quantized.
      const std::string path = Damaged(source, table, value);
      const Model mapped = Model::Load(path).value();
      const Model resident = Model::Load(path, {.tables = TableStorage::kResident}).value();
      EXPECT_THAT(resident.report().warnings, ElementsAre(HasSubstr(message)));
      for (const SaveOptions& options : saves) {
        EXPECT_THAT(mapped.Save(File(), options), Refuses(message));
        EXPECT_THAT(resident.Save(File(), options), Refuses(message));
      }
    }
  }
  EXPECT_FALSE(std::filesystem::exists(File()));
  EXPECT_TRUE(store_->rows.empty());
}

TEST_F(ShopTest, AResidentModelIsSavedWithoutItsFile) {
  const std::string source = File() + ".source";
  ABSL_ASSERT_OK(model_.Save(source));
  const Model resident = Model::Load(source, {.tables = TableStorage::kResident}).value();
  std::filesystem::resize_file(source, 0);
  ABSL_ASSERT_OK(resident.Save(File()));
  fixture_.ExpectAnswers(Model::Load(File()).value());
}

// How much of the file at `path` is in this process's resident set.
int64_t ResidentKibibytes(const std::string& path) {
  std::ifstream maps("/proc/self/smaps");
  std::string word;
  while (maps >> word && word != std::filesystem::canonical(path)) continue;
  while (maps >> word && word != "Rss:") continue;
  int64_t kibibytes = 0;
  maps >> kibibytes;
  return kibibytes;
}

TEST_F(ShopTest, SavingKeepsThePagesOfAModelThatServes) {
  const std::string source = File() + ".serving";
  ABSL_ASSERT_OK(model_.Save(source));
  const Model serving = Model::Load(source).value();
  fixture_.ExpectAnswers(serving);
  const int64_t warm = ResidentKibibytes(source);
  ASSERT_GT(warm, 0);
  for (const SaveOptions& options :
       {SaveOptions{}, {.quantize = RowFormat::kInt8}, {.publish = {store_}}}) {
    ABSL_ASSERT_OK(serving.Save(File(), options));
    EXPECT_EQ(ResidentKibibytes(source), warm);
  }
}

}  // namespace
}  // namespace regraft
