#include "gmock/gmock.h"
#include "regraft/serving/repository/model_config.h"

namespace regraft::serving {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

TEST(ServerConfigTest, EveryStoredFieldKeepsItsMeaning) {
  const ModelConfig config =
      ParseModelConfig(ReadModelConfig("tests/format/v1_additions/server_config.json").value())
          .value();
  const swap::LoadSettings& load = config.load;
  EXPECT_EQ(load.bad_ids, "skip");
  EXPECT_EQ(load.dense, "int8");
  EXPECT_EQ(load.device, "cuda:1");
  EXPECT_THAT(load.disabled_passes, ElementsAre("share-work"));
  EXPECT_THAT(load.fp32_modules, ElementsAre("head", "gate"));
  EXPECT_EQ(load.max_batch, 32);
  EXPECT_EQ(load.max_ids, 4096);
  EXPECT_EQ(load.max_request_memory, 1U << 30);
  EXPECT_TRUE(load.pad);
  EXPECT_TRUE(load.retrained);
  EXPECT_THAT(load.shared, ElementsAre("user"));
  EXPECT_EQ(load.store, "redis://localhost:6379");
  EXPECT_EQ(load.store_cache_bytes, 1U << 20);
  EXPECT_EQ(load.store_deadline_ms, 250);
  EXPECT_EQ(load.tables, "mapped");
  EXPECT_EQ(load.weights, "tables.safetensors");
  EXPECT_THAT(config.verify, FieldsAre(0.01, 0.75));
  EXPECT_EQ(config.max_joined_samples, 128);
  EXPECT_EQ(config.max_small_request, 8);
  EXPECT_EQ(config.max_waiting, 100);
  EXPECT_EQ(config.max_inline_us, 200);
  EXPECT_TRUE(config.allow_reordered_keys);
}

TEST(ServerConfigTest, TheBoundOnDeltasKeepsItsMeaning) {
  const std::string text = ReadModelConfig("tests/format/v1_additions/deltas/config.json").value();
  EXPECT_EQ(ParseModelConfig(text)->load.max_overlay_bytes, 1U << 20);
}

}  // namespace
}  // namespace regraft::serving
