// Tests UnpackTables, and the operators that look up in packed tables.

#include "regraft/sparse/embedding/packed_tables.h"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/ops/tensor.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

using Arguments = std::map<std::string, c10::IValue>;

at::Tensor Ints(const std::vector<int32_t>& values) { return at::tensor(values, at::kInt); }
at::Tensor Bytes(const std::vector<uint8_t>& values) { return at::tensor(values, at::kByte); }

std::vector<float> Values(const at::Tensor& tensor) {
  const at::Tensor floats = tensor.to(at::kFloat).contiguous();
  return {floats.const_data_ptr<float>(), floats.const_data_ptr<float>() + floats.numel()};
}

// Two tables of dim 2 with rows aligned to 8 bytes. Features 0 and 2 share the first.
Arguments PackedTables() {
  const at::Tensor weights = Bytes({
      0x00, 0x38, 0x00, 0x3C, 2,    4,    9, 9,  // int8 with scale 0.5 and bias 1: [2, 3]
      0x00, 0x40, 0x00, 0xBC, 3,    5,    9, 9,  // int8 with scale 2 and bias -1: [5, 9]
      0,    0,    0,    0,    0,    0,    0, 0,  // Padding between the tables.
      0x00, 0x49, 0x00, 0x4D, 0x09, 0x09, 9, 9,  // fp16: [10, 20]
  });
  return {{"dev_weights", weights},
          {"weights_offsets", Ints({0, 24, 0})},
          {"weights_tys", Bytes({2, 1, 2})},
          {"D_offsets", Ints({0, 2, 4, 6})},
          {"rows_per_table", Ints({2, 1, 2})},
          {"row_alignment", 8}};
}

absl::StatusOr<std::vector<EmbeddingTable>> Unpack(Arguments args = {}) {
  args.merge(PackedTables());
  return UnpackTables(args["dev_weights"].toTensor(), args["weights_offsets"].toTensor(),
                      args["weights_tys"].toTensor(), args["D_offsets"].toTensor(),
                      args["rows_per_table"].toTensor(), args["row_alignment"].toInt());
}

// Calls an operator on a batch of two, with `args` in place of the usual arguments.
torch::jit::Stack Call(const char* name, Arguments args) {
  args.merge(PackedTables());
  args.merge(Arguments{{"indices", Ints({0, 1, 0, 1, -1})},
                       {"offsets", Ints({0, 2, 2, 2, 3, 5, 5})},
                       {"weights_placements", Ints({3, 3, 3})},
                       {"uvm_weights", Bytes({})},
                       {"warning", Ints({0})},
                       {"indice_weights", c10::IValue()},
                       {"total_D", 6}});
  const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
  torch::jit::Stack stack;
  for (const c10::Argument& argument : op.schema().arguments()) {
    const auto given = args.find(argument.name());
    stack.push_back(given != args.end() ? given->second : argument.default_value().value_or(0));
  }
  op.callBoxed(stack);
  return stack;
}

at::Tensor LookUp(const Arguments& args = {}) {
  return Call("regraft_fbgemm::int_nbit_split_embedding_codegen_lookup_function", args)[0]
      .toTensor();
}

void CheckBounds(const Arguments& args = {}) { Call("regraft_fbgemm::bounds_check_indices", args); }

TEST(UnpackTablesTest, GivesAViewPerFeature) {
  const at::Tensor weights = PackedTables()["dev_weights"].toTensor();
  const std::vector<EmbeddingTable> tables = Unpack({{"dev_weights", weights}}).value();
  ASSERT_EQ(tables.size(), 3);
  EXPECT_THAT(Values(tables[0].Dequantize()), ElementsAre(2, 3, 5, 9));
  EXPECT_THAT(Values(tables[1].Dequantize()), ElementsAre(10, 20));
  EXPECT_THAT(Values(tables[2].Dequantize()), ElementsAre(2, 3, 5, 9));
  for (const EmbeddingTable& table : tables) EXPECT_TRUE(table.data().is_alias_of(weights));
}

TEST(UnpackTablesTest, WithoutRowCountsTakesAllThatFit) {
  const std::vector<EmbeddingTable> tables = Unpack({{"rows_per_table", at::Tensor()}}).value();
  EXPECT_EQ(tables[0].rows(), 3);
  EXPECT_EQ(tables[1].rows(), 1);
}

TEST(UnpackTablesTest, ChecksEverySize) {
  const auto expect_refusal = [](const char* name, const c10::IValue& value, const char* message) {
    EXPECT_THAT(Unpack({{name, value}}).status().message(), HasSubstr(message));
  };
  expect_refusal("dev_weights", Ints({1}), "must be contiguous uint8");
  expect_refusal("row_alignment", 0, "row_alignment must be from 1");
  expect_refusal("row_alignment", 7, "feature 1: weights_offsets and row_alignment must keep fp16");
  expect_refusal("weights_offsets", Ints({}), "at least one table");
  expect_refusal("weights_offsets", Ints({0, 33, 0}), "the weights have 32 bytes");
  expect_refusal("weights_offsets", Ints({0, -8, 0}), "run from -8");
  expect_refusal("weights_tys", Bytes({2, 1}), "weights_tys must be 3 integers");
  expect_refusal("weights_tys", Bytes({2, 6, 2}), "feature 1: weights_tys has SparseType 6 (FP8)");
  expect_refusal("weights_tys", Bytes({4, 1, 2}), "a dim of 2, which no int2 table can have");
  expect_refusal("D_offsets", Ints({0, 4, 2, 6}), "must rise from 0");
  expect_refusal("D_offsets", Ints({0, 2, 2, 4}), "a dim of 0");
  expect_refusal("rows_per_table", Ints({4, 1, 2}), "4 rows of 8 bytes, but the weights have room");
  expect_refusal("rows_per_table", Ints({2, -1, 2}), "gives -1 rows");
}

TEST(LookupOperatorTest, Pools) {
  EXPECT_THAT(LookUp().sizes(), ElementsAre(2, 6));
  EXPECT_THAT(Values(LookUp()), ElementsAre(7, 12, 0, 0, 5, 9, 0, 0, 10, 20, 0, 0));
  // The pruned id counts in the divisor.
  EXPECT_THAT(Values(LookUp({{"pooling_mode", 1}})),
              ElementsAre(3.5, 6, 0, 0, 2.5, 4.5, 0, 0, 10, 20, 0, 0));
  EXPECT_THAT(Values(LookUp({{"indice_weights", at::tensor({2.f, 1.f, .5f, -1.f, 7.f})}})),
              ElementsAre(9, 15, 0, 0, -5, -9, 0, 0, 5, 10, 0, 0));
}

TEST(LookupOperatorTest, GathersAndGivesZerosToIdsInNoBag) {
  const at::Tensor rows = LookUp({{"pooling_mode", 2}, {"indices", Ints({0, 1, 0, 1, -1, 1})}});
  EXPECT_THAT(rows.sizes(), ElementsAre(6, 2));
  EXPECT_THAT(Values(rows), ElementsAre(2, 3, 5, 9, 10, 20, 5, 9, 0, 0, 0, 0));
}

TEST(LookupOperatorTest, GivesTheOutputType) {
  EXPECT_EQ(LookUp().scalar_type(), at::kHalf);
  EXPECT_EQ(LookUp({{"output_dtype", 0}}).scalar_type(), at::kFloat);
  EXPECT_EQ(LookUp({{"output_dtype", 5}}).scalar_type(), at::kBFloat16);
}

TEST(LookupOperatorTest, RefusesBadArguments) {
  const auto expect_refusal = [](const Arguments& args, const char* message) {
    EXPECT_THAT([&] { LookUp(args); }, ThrowsMessage<c10::Error>(HasSubstr(message)));
  };
  expect_refusal({{"indices", Ints({0, 1, 1, 1, 0})}}, "id 1 of feature 1 in sample 1");
  expect_refusal({{"indices", Bytes({0, 1, 0, 1, 0})}}, "indices must be 1-D int32 or int64");
  expect_refusal({{"offsets", Ints({0, 2, 5})}}, "one entry more than 3 features");
  expect_refusal({{"offsets", Ints({0, 3, 2, 5})}}, "offsets must be in order");
  expect_refusal({{"offsets", Ints({0, 2, 3, 6})}}, "within the 5 indices");
  expect_refusal({{"indice_weights", at::tensor({1.f})}}, "one for each of the 5 indices");
  expect_refusal({{"pooling_mode", 3}}, "pooling_mode 3");
  expect_refusal({{"pooling_mode", 2}, {"D_offsets", Ints({0, 2, 3, 5})}}, "must have one dim");
  expect_refusal({{"output_dtype", 2}}, "output_dtype 2 is not supported");
  expect_refusal({{"weights_placements", Ints({3, 2, 3})}}, "without UVM or a cache");
  expect_refusal({{"total_D", 7}}, "total_D is 7");
}

TEST(BoundsCheckOperatorTest, ReportsABadIdAndLeavesItAlone) {
  EXPECT_NO_THROW(CheckBounds());
  const at::Tensor ids = Ints({0, 1, 0, 2, 0});
  EXPECT_THAT([&] { CheckBounds({{"indices", ids}}); },
              ThrowsMessage<c10::Error>(HasSubstr("id 2 of feature 2 in sample 0")));
  EXPECT_THAT(Values(ids), ElementsAre(0, 1, 0, 2, 0));
  EXPECT_THAT([] { CheckBounds({{"indices", Ints({0, 1, -2, 1, 0})}}); },
              ThrowsMessage<c10::Error>(HasSubstr("id -2 of feature 1 in sample 1")));
  EXPECT_THAT([] { CheckBounds({{"B_offsets", Ints({0})}}); },
              ThrowsMessage<c10::Error>(HasSubstr("B_offsets")));
}

}  // namespace
}  // namespace regraft
