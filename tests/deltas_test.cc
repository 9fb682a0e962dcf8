// Models that take deltas, against a load of the same weights. tests/python compares them with
// retrained eager models.

#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "ATen/ops/arange.h"
#include "ATen/ops/full.h"
#include "ATen/ops/rand_like.h"
#include "ATen/ops/tensor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/pt2/reader.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/memory_store.h"
#include "regraft/tests/safetensors_bytes.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

std::string Scratch(std::string_view name) { return absl::StrCat(testing::TempDir(), name); }

// Each file is new, since a model may have an earlier one mapped.
std::string Write(const Tensors& tensors, const std::map<std::string, std::string>& metadata = {}) {
  static int count = 0;
  std::string path = Scratch(absl::StrCat(++count, ".safetensors"));
  std::ofstream(path, std::ios::binary) << SafetensorsBytes(tensors, metadata);
  return path;
}

std::vector<std::string> Answers(const Export& fixture, const Model& model) {
  std::vector<std::string> answers;
  for (const std::string& request : ReadLines(fixture.Path("requests.jsonl")))
    answers.push_back(Answer(model, request).value());
  return answers;
}

// Moves an export's float32 weights a little at each step: in its tables, two rows in three.
class Trainer {
 public:
  explicit Trainer(const Export& fixture) {
    const ExportedProgram exported = ReadPt2(fixture.Path()).value();
    std::map<const void*, at::Tensor> copies;  // So that ties hold.
    for (const auto& [name, weight] : exported.weights) {
      if (weight.scalar_type() != at::kFloat || weight.is_meta() || weight.numel() == 0) continue;
      weights_[name] = copies.try_emplace(weight.const_data_ptr(), weight.clone()).first->second;
    }
  }

  const Tensors& weights() const { return weights_; }

  Tensors Step(bool with_dense) {
    ++steps_;
    Tensors delta;
    std::set<const void*> moved;
    for (auto& [name, weight] : weights_) {
      const bool is_first = moved.insert(weight.const_data_ptr()).second;
      if (absl::StrContains(name, "embedding") && weight.dim() == 2) {
        const at::Tensor all = at::arange(weight.size(0), at::kLong);
        const at::Tensor ids = all.masked_select(all.remainder(3).ne(steps_ % 3)).flip(0);
        if (is_first) weight.index_add_(0, ids, at::rand_like(weight).index_select(0, ids), 0.01);
        delta[name + ".ids"] = ids;
        delta[name + ".rows"] = weight.index_select(0, ids);
      } else if (with_dense) {
        delta[name] = is_first ? weight.mul_(1.01) : weight;
      }
    }
    return delta;
  }

 private:
  Tensors weights_;
  int64_t steps_ = 0;
};

class EachExportDeltaTest : public testing::TestWithParam<std::string> {};

TEST_P(EachExportDeltaTest, ScoresAsALoadOfTheNewWeightsWhereverItsTablesAre) {
  const Export fixture(GetParam());
  const Model original = fixture.Load().value();
  Trainer trainer(fixture);
  const std::vector<std::string> deltas = {Write(trainer.Step(/*with_dense=*/true)),
                                           Write(trainer.Step(/*with_dense=*/false))};
  const std::vector<std::string> expected =
      Answers(fixture, trainer.weights().empty()
                           ? original
                           : fixture.Load({.weights_path = Write(trainer.weights())}).value());

  const auto store = std::make_shared<MemoryStore>();
  ABSL_ASSERT_OK(original.Save(Scratch("local")));
  ABSL_ASSERT_OK(original.Save(Scratch("published"), {.publish = {store}}));
  for (const Model& model :
       {original, Model::Load(Scratch("local"), {.tables = TableStorage::kResident}).value(),
        Model::Load(Scratch("published"), {.store = store}).value()}) {
    const Model halfway = model.WithDelta(deltas[0]).value();
    const std::vector<std::string> overlaid =
        Answers(fixture, halfway.WithDelta(deltas[1]).value());
    for (size_t i = 0; i < expected.size(); ++i) ExpectNear(overlaid[i], expected[i], 1e-5);

    for (const char* name : {"half", "whole"}) std::filesystem::remove(Scratch(name));
    ABSL_ASSERT_OK(halfway.Save(Scratch("half")));
    const Model later =
        Model::Load(Scratch("half"), {.store = store, .deltas = {deltas[1]}}).value();
    EXPECT_EQ(Answers(fixture, later), overlaid);
    ABSL_ASSERT_OK(later.Save(Scratch("whole")));
    EXPECT_EQ(Answers(fixture, Model::Load(Scratch("whole"), {.store = store}).value()), overlaid);
    fixture.ExpectAnswers(model);
  }
}

std::vector<std::string> ExportsWithAllWeights() {
  std::vector<std::string> names = Export::LoadableNames();
  // The second reads its parameters as constants, so deltas of those are refused.
  std::erase(names, "dlrm_ir_meta");
  std::erase(names, "position_weighted_collection_plain_decomp");
  return names;
}

INSTANTIATE_TEST_SUITE_P(, EachExportDeltaTest, testing::ValuesIn(ExportsWithAllWeights()),
                         [](const auto& test) { return test.param; });

// Its table `users` is 23 x 6.
class ShopDeltaTest : public testing::Test {
 protected:
  static Tensors Users(const std::vector<int64_t>& ids, float value) {
    return {{"bags.embedding_bags.users.weight.ids", at::tensor(ids)},
            {"bags.embedding_bags.users.weight.rows", at::full({std::ssize(ids), 6}, value)}};
  }

  const Export fixture_{"int32_ids_ir"};
  const Model model_ = fixture_.Load().value();
};

TEST_F(ShopDeltaTest, NewRowsShareThePlanAndNewDenseWeightsDoNot) {
  Trainer trainer(fixture_);
  EXPECT_EQ(&model_.WithDelta(Write(trainer.Step(false)))->module(), &model_.module());
  EXPECT_NE(&model_.WithDelta(Write(trainer.Step(true)))->module(), &model_.module());
  EXPECT_EQ(&model_.WithDelta(Write(Trainer(fixture_).weights()))->module(), &model_.module());
}

TEST_F(ShopDeltaTest, TheBoundCountsDistinctRows) {
  constexpr uint64_t kRowBytes = 6 * 4 + 64;
  const Model full = fixture_
                         .Load({.deltas = {Write(Users({1, 2}, 1)), Write(Users({2, 3, 1}, 2))},
                                .max_overlay_bytes = 3 * kRowBytes})
                         .value();
  EXPECT_EQ(full.revision().overlay_rows, 3);
  EXPECT_EQ(full.revision().overlay_bytes, 3 * kRowBytes);
  EXPECT_THAT(full.WithDelta(Write(Users({4}, 3))), Refuses("regraft apply"));
}

TEST_F(ShopDeltaTest, FoldingSendsOnlyNewRowsAndChangesNone) {
  const auto store = std::make_shared<MemoryStore>();
  ABSL_ASSERT_OK(model_.Save(Scratch("v0"), {.publish = {store}}));
  for (const int step : {1, 2, 3}) {
    const auto before = store->rows;
    const std::string last = Scratch(absl::StrCat("v", step - 1));
    const Model model =
        Model::Load(last, {.store = store, .deltas = {Write(Users({5, 0}, step))}}).value();
    EXPECT_THAT(model.Save(last), Refuses("could then never be removed"));
    EXPECT_EQ(store->rows, before);
    for (int again = 0; again < 2; ++again)
      ABSL_ASSERT_OK(model.Save(Scratch(absl::StrCat("v", step))));
    EXPECT_EQ(store->rows.size(), before.size() + 2);
    EXPECT_TRUE(std::ranges::includes(store->rows, before));
  }
}

TEST_F(ShopDeltaTest, PublishingOtherDeltasToOnePathTakesOtherKeys) {
  const auto store = std::make_shared<MemoryStore>();
  ABSL_ASSERT_OK(model_.WithDelta(Write(Users({5}, 1)))->Save(Scratch("v"), {.publish = {store}}));
  const auto before = store->rows;
  ABSL_ASSERT_OK(model_.WithDelta(Write(Users({5}, 2)))->Save(Scratch("v"), {.publish = {store}}));
  EXPECT_TRUE(std::ranges::includes(store->rows, before));
}

TEST_F(ShopDeltaTest, EachCallerSeesOnlyItsOwnVersion) {
  Trainer trainer(fixture_);
  std::atomic<bool> is_done = false;
  std::vector<std::jthread> callers;
  Model model = model_;
  for (int step = 0; step < 6; ++step) {
    model = model.WithDelta(Write(trainer.Step(step == 3))).value();
    callers.emplace_back([&, model, expected = Answers(fixture_, model)] {
      do {
        EXPECT_EQ(Answers(fixture_, model), expected);
      } while (!is_done);
    });
  }
  is_done = true;
}

}  // namespace
}  // namespace regraft
