// Files that earlier versions wrote still open, and give the eager model's answers.

#include <set>

#include "gmock/gmock.h"
#include "regraft/tests/format/stored_files.h"

namespace regraft {
namespace {

TEST(FormatTest, ReadsEveryKindOfModuleInVersionOne) {
  std::set<std::string> types;
  for (const Model& model : ExpectStoredFilesAnswer()) {
    model.module().ForEach([&](const std::string&, const Module& module) {
      if (!module.is_stand_in() && &module != &model.module()) types.insert(module.type_name());
    });
  }
  EXPECT_THAT(types,
              testing::UnorderedElementsAre(
                  "EmbeddingBagCollection", "EmbeddingCollection", "PositionWeightedModule",
                  "PositionWeightedModuleCollection", "FeatureProcessedEmbeddingBagCollection",
                  "KTRegroupAsDict", "MCHManagedCollisionModule", "ManagedCollisionCollection",
                  "ManagedCollisionEmbeddingBagCollection", "ManagedCollisionEmbeddingCollection",
                  "ComputeKJTToJTDict", "ComputeJTDictToKJT"));
}

TEST(FormatTest, ReadsWhatVersionOneHasGained) {
  EXPECT_EQ(ExpectStoredFilesAnswer({}, "v1_additions").size(), 6);
}

TEST(FormatTest, ReadsALabelledExportOfAMethodAndItsConvertedFile) {
  const std::vector<Model> models = ExpectStoredFilesAnswer({}, "v1_additions/labelled");
  EXPECT_EQ(models.size(), 2);
  for (const Model& model : models) {
    EXPECT_EQ(model.labels().version, "2.1");
    EXPECT_THAT(model.labels().by_name, testing::ElementsAre(testing::Pair("note", "\"é\"\nnext"),
                                                             testing::Pair("team", "ads")));
  }
}

}  // namespace
}  // namespace regraft
