// Expected values are those of fbgemm_gpu 1.9.0 on the CPU, except where a test says otherwise.
// tests/python/test_fbgemm_operators.py compares many more with the real operators.

#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/tensor_testing.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Tensors = std::vector<at::Tensor>;
using Sizes = std::vector<int64_t>;
using NameLists = std::vector<std::vector<std::string>>;
using Keywords = std::unordered_map<std::string, c10::IValue>;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
const c10::IValue kNone;

// Calls an operator as a graph does, with its defaults filled in. Lists in the result are
// flattened, and None is an undefined tensor.
Tensors Call(const std::string& name, std::vector<c10::IValue> stack,
             const Keywords& keywords = {}) {
  const auto op =
      c10::Dispatcher::singleton().findSchemaOrThrow(("regraft_fbgemm::" + name).c_str(), "");
  op.schema().checkAndNormalizeInputs(stack, keywords);
  op.callBoxed(stack);
  Tensors results;
  for (const c10::IValue& value : stack) {
    if (value.isTensorList()) {
      for (const at::Tensor& tensor : value.toTensorVector()) results.push_back(tensor);
    } else if (value.isIntList()) {
      results.push_back(Longs(value.toIntVector()));
    } else {
      results.push_back(value.isNone() ? at::Tensor() : value.toTensor());
    }
  }
  return results;
}

std::string ErrorOf(const std::string& name, const std::vector<c10::IValue>& arguments,
                    const Keywords& keywords = {}) {
  try {
    Call(name, arguments, keywords);
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  }
  return "no error";
}

template <typename... Expected>
auto Gives(const Expected&... expected) {
  return ElementsAre(TensorEq(expected)...);
}

TEST(CumsumTest, SumsVectorsAndMatrices) {
  const at::Tensor vector = Ints({2, 0, 3});
  const at::Tensor matrix = Longs({1, 2, 3, 4}).view({2, 2});
  EXPECT_THAT(Call("asynchronous_complete_cumsum", {vector}), Gives(Ints({0, 2, 2, 5})));
  EXPECT_THAT(Call("asynchronous_inclusive_cumsum", {vector}), Gives(Ints({2, 2, 5})));
  EXPECT_THAT(Call("asynchronous_exclusive_cumsum", {vector}), Gives(Ints({0, 2, 2})));
  EXPECT_THAT(Call("asynchronous_complete_cumsum", {matrix}),
              Gives(Longs({0, 1, 3, 0, 3, 7}).view({2, 3})));
  EXPECT_THAT(Call("asynchronous_inclusive_cumsum", {matrix}),
              Gives(Longs({1, 3, 6, 10}).view({2, 2})));
  EXPECT_THAT(Call("asynchronous_exclusive_cumsum", {matrix}),
              Gives(Longs({0, 1, 3, 6}).view({2, 2})));
  EXPECT_THAT(Call("asynchronous_complete_cumsum", {Ints({})}), Gives(Ints({0})));
  EXPECT_THAT(Call("asynchronous_inclusive_cumsum", {Ints({})}), Gives(Ints({})));
}

TEST(CumsumTest, Refusals) {
  const std::string op = "asynchronous_complete_cumsum";
  EXPECT_THAT(ErrorOf(op, {Ints({1 << 30, 1 << 30})}), HasSubstr("overflows int32"));
  EXPECT_THAT(ErrorOf(op, {Longs({kMax, 1})}), HasSubstr("overflows int64"));
  EXPECT_THAT(ErrorOf(op, {Ints({1}).to(at::kBool)}), HasSubstr("but got bool[1]"));
}

TEST(OffsetsRangeTest, NumbersEachBag) {
  EXPECT_THAT(Call("offsets_range", {Longs({0, 2, 2, 3}), 6}), Gives(Longs({0, 1, 0, 0, 1, 2})));
  EXPECT_THAT(Call("offsets_range", {Ints({0, 0}), 0}), Gives(Ints({})));
  EXPECT_THAT(Call("offsets_range", {Longs({0, 0}), 2}), Gives(Longs({0, 1})));
  EXPECT_THAT(ErrorOf("offsets_range", {Longs({0, 3}), 2}), HasSubstr("offsets[1] is 3"));
  EXPECT_THAT(ErrorOf("offsets_range", {Longs({0, 2, 1}), 2}), HasSubstr("offsets[2] is 1"));
  EXPECT_THAT(ErrorOf("offsets_range", {Longs({1}), 2}), HasSubstr("must start at 0"));
  EXPECT_THAT(ErrorOf("offsets_range", {Longs({0}), -1}), HasSubstr("negative"));
}

TEST(LengthsRangeTest, NumbersEachBag) {
  const at::Tensor lengths = Ints({2, 0, 3});
  EXPECT_THAT(Call("lengths_range", {lengths}), Gives(Ints({0, 1, 0, 1, 2})));
  // FBGEMM leaves the last uninitialised.
  EXPECT_THAT(Call("lengths_range", {lengths, Sizes{2, 3}}), Gives(Ints({0, 1, 0, 1, 2, 0})));
  EXPECT_THAT(ErrorOf("lengths_range", {lengths, Sizes{4}}), HasSubstr("holds only 4"));
  EXPECT_THAT(ErrorOf("lengths_range", {lengths, Sizes{kMax, 2}}), HasSubstr("overflows int64"));
  EXPECT_THAT(ErrorOf("lengths_range", {Ints({2, -1})}), HasSubstr("t_in[1] is negative"));
  EXPECT_THAT(ErrorOf("lengths_range", {Longs({kMax})}), HasSubstr("overflow"));
}

TEST(SegmentSumTest, SumsBlocks) {
  EXPECT_THAT(Call("segment_sum_csr", {2, Ints({0, 1, 1, 3}), Ints({1, 2, 3, 4, 5, 6})}),
              Gives(Ints({3, 0, 18})));
  EXPECT_THAT(Call("segment_sum_csr", {1, Ints({0, 2, 3}), Floats({.5, 1, 2})}),
              Gives(Floats({1.5, 2})));
  EXPECT_THAT(ErrorOf("segment_sum_csr", {2, Ints({0, 2}), Ints({1, 2, 3})}),
              HasSubstr("csr_seg[1] is 2"));
}

class SparseDataTest : public testing::Test {
 protected:
  const at::Tensor lengths_ = Ints({2, 0, 1, 1, 0, 3});
  const at::Tensor values_ = Longs({1, 2, 3, 4, 5, 6, 7});
  const at::Tensor weights_ = Floats({.5, 1, 1.5, 2, 2.5, 3, 3.5});
};

TEST_F(SparseDataTest, Permutes) {
  EXPECT_THAT(Call("permute_2D_sparse_data",
                   {Ints({2, 0, 2}), lengths_.view({3, 2}), values_, weights_, 8}),
              Gives(Ints({0, 3, 2, 0, 0, 3}).view({3, 2}), Longs({5, 6, 7, 1, 2, 5, 6, 7}),
                    Floats({2.5, 3, 3.5, .5, 1, 2.5, 3, 3.5})));
  EXPECT_THAT(Call("permute_2D_sparse_data_input1D", {Ints({1}), lengths_, values_, 2}),
              Gives(Ints({1, 1}), Longs({3, 4}), at::Tensor()));
  EXPECT_THAT(Call("permute_1D_sparse_data", {Ints({5, 0, 1}), lengths_, values_}),
              Gives(Ints({3, 2, 0}), Longs({5, 6, 7, 1, 2}), at::Tensor()));
}

TEST_F(SparseDataTest, PermutesOneSampleWithNoIds) {
  const at::Tensor lengths = Ints({0, 0}).view({2, 1});
  for (const at::Tensor& values : {Longs({}), Longs({0, 0})}) {
    EXPECT_THAT(Call("permute_2D_sparse_data", {Ints({1, 0}), lengths, values}),
                Gives(lengths, Longs({}), at::Tensor()));
  }
}

// FBGEMM has this one only for GPUs. The values follow from its definition.
TEST_F(SparseDataTest, SelectsSamples) {
  const at::Tensor offsets = Ints({0, 2, 2, 3, 4, 4, 7});
  EXPECT_THAT(Call("keyed_jagged_index_select_dim1",
                   {values_, lengths_, offsets, Longs({1, 0}), 2, weights_}),
              Gives(Longs({1, 2, 4, 3, 5, 6, 7}), Ints({0, 2, 1, 1, 3, 0}),
                    Floats({.5, 1, 2, 1.5, 2.5, 3, 3.5})));
  EXPECT_THAT(ErrorOf("keyed_jagged_index_select_dim1", {values_, lengths_, offsets, Ints({2}), 2}),
              HasSubstr("indices[0] is 2"));
}

TEST_F(SparseDataTest, Refusals) {
  const std::string op = "permute_1D_sparse_data";
  EXPECT_THAT(ErrorOf(op, {Ints({6}), lengths_, values_}), HasSubstr("permute[0] is 6"));
  EXPECT_THAT(ErrorOf(op, {Ints({0}), Ints({-1}), values_}), HasSubstr("lengths[0] is negative"));
  EXPECT_THAT(ErrorOf(op, {Ints({0}), lengths_, Longs({1})}), HasSubstr("only 1 values"));
  EXPECT_THAT(ErrorOf(op, {Ints({0}), lengths_, values_, Floats({})}), HasSubstr("only 0 weights"));
  EXPECT_THAT(ErrorOf(op, {Ints({0}), lengths_, values_, kNone, 1}), HasSubstr("add up to 2, not"));
  EXPECT_THAT(ErrorOf("permute_2D_sparse_data", {Ints({0}), lengths_, values_}), HasSubstr("2-D"));
  EXPECT_THAT(ErrorOf("permute_2D_sparse_data_input1D", {Ints({0}), lengths_, values_, 4}),
              HasSubstr("keys of stride 4"));
}

TEST(ExpandPermuteTest, Refusals) {
  const std::string op = "expand_into_jagged_permute";
  const at::Tensor swap = Ints({1, 0}), from = Ints({0, 1, 3}), to = Ints({0, 2, 3});
  EXPECT_THAT(Call(op, {swap, from, to, 3}), Gives(Ints({1, 2, 0})));
  EXPECT_THAT(ErrorOf(op, {swap, from, to, 2}), HasSubstr("output_offset[2] is 3"));
  EXPECT_THAT(ErrorOf(op, {swap, from, Ints({-1, 2, 3}), 3}), HasSubstr("output_offset[0] is -1"));
  EXPECT_THAT(ErrorOf(op, {Ints({3, 0}), from, to, 3}), HasSubstr("permute[0] is 3"));
  EXPECT_THAT(ErrorOf(op, {swap, from, Ints({0, 2}), 3}), HasSubstr("needs 3 offsets"));
  EXPECT_THAT(ErrorOf(op, {swap, Longs({0, kMax, kMax}), to, 3}), HasSubstr("overflows int64"));
  EXPECT_THAT(ErrorOf(op, {swap, from, to, -1}), HasSubstr("negative"));
}

class PaddingTest : public testing::Test {
 protected:
  const at::Tensor rows_ = Counting({4, 2});
  const at::Tensor ids_ = Longs({1, 2, 3, 4});
  const at::Tensor offsets_ = Longs({0, 3, 3, 4});
  const Tensors flat_ = {offsets_};
  const Tensors nested_ = {Ints({0, 2, 3}), offsets_};
};

TEST_F(PaddingTest, PadsAndTruncates) {
  for (const char* op : {"jagged_to_padded_dense", "jagged_to_padded_dense_forward"}) {
    EXPECT_THAT(Call(op, {rows_, flat_, Sizes{2}, -1.0}),
                Gives(Floats({0, 1, 2, 3, -1, -1, -1, -1, 6, 7, -1, -1}).view({3, 2, 2})));
    EXPECT_THAT(Call(op, {ids_, flat_, Sizes{2}}), Gives(Longs({1, 2, 0, 0, 4, 0}).view({3, 2})));
    EXPECT_THAT(Call(op, {ids_, nested_, Sizes{2, 2}, 9.0}),
                Gives(Longs({1, 2, 9, 9, 4, 9, 9, 9}).view({2, 2, 2})));
    EXPECT_THAT(Call(op, {Counting({0, 2}), Tensors{Longs({0, 0})}, Sizes{1}, 7.0}),
                Gives(Floats({7, 7}).view({1, 1, 2})));
  }
  EXPECT_THAT(Call("jagged_1d_to_dense", {ids_, offsets_, 2, -1}),
              Gives(Longs({1, 2, -1, -1, 4, -1}).view({3, 2})));
  EXPECT_THAT(Call("jagged_2d_to_dense", {rows_, offsets_, 1}),
              Gives(Floats({0, 1, 0, 0, 6, 7}).view({3, 1, 2})));
}

TEST_F(PaddingTest, Unpads) {
  EXPECT_THAT(Call("dense_to_jagged", {Counting({3, 2, 2}), flat_}),
              Gives(Floats({0, 1, 2, 3, 0, 0, 8, 9}).view({4, 2}), offsets_));
  EXPECT_THAT(Call("dense_to_jagged_forward", {Counting({3, 2, 2}), flat_, 5}),
              Gives(Floats({0, 1, 2, 3, 0, 0, 8, 9, 0, 0}).view({5, 2})));
  EXPECT_THAT(Call("dense_to_jagged_forward", {Counting({2, 2, 2, 1}), nested_}),
              Gives(Floats({0, 1, 0, 4}).view({4, 1})));
  EXPECT_THAT(Call("dense_to_jagged_forward", {Counting({1, 2, 2}), Tensors{Longs({0, 0})}}),
              Gives(Counting({0, 2})));
}

TEST_F(PaddingTest, Refusals) {
  const std::string op = "jagged_to_padded_dense";
  EXPECT_THAT(ErrorOf(op, {Counting({3, 2}), flat_, Sizes{2}}),
              HasSubstr("bag 2 needs rows [3, 4), but there are only 3"));
  EXPECT_THAT(ErrorOf(op, {Counting({3, 0}), flat_, Sizes{2}}), HasSubstr("bag 2 needs rows"));
  EXPECT_THAT(ErrorOf(op, {ids_, Tensors{Longs({-1, kMax})}, Sizes{2}}),
              HasSubstr("negative offset -1"));
  EXPECT_THAT(ErrorOf(op, {ids_, Tensors{Ints({0, 3, 0, 3}), offsets_}, Sizes{2, 2}}),
              HasSubstr("offsets[2] is 0"));
  EXPECT_THAT(ErrorOf(op, {Counting({4, 0}), flat_, Sizes{kMax / 2}}), HasSubstr("overflow"));
  EXPECT_THAT(ErrorOf(op, {ids_, flat_, Sizes{2}, 1e30}), HasSubstr("int64 values cannot hold"));
  EXPECT_THAT(ErrorOf(op, {ids_, Tensors{Ints({0, 4}), offsets_}, Sizes{2, 2}}),
              HasSubstr("offsets[1] is 4"));
  EXPECT_THAT(ErrorOf(op, {ids_, Tensors(), Sizes()}), HasSubstr("1 to 5 vectors"));
  EXPECT_THAT(ErrorOf(op, {ids_, nested_, Sizes{2}}), HasSubstr("1 max_lengths for 2"));
  EXPECT_THAT(ErrorOf(op, {ids_, flat_, Sizes{-1}}), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf(op, {ids_, flat_, Sizes{kMax}}), HasSubstr("overflow"));
  EXPECT_THAT(ErrorOf("dense_to_jagged", {Counting({2, 2, 2}), flat_}), HasSubstr("3 bags"));
  EXPECT_THAT(ErrorOf("dense_to_jagged", {Counting({3, 2, 2}), flat_, 3}),
              HasSubstr("bag 2 needs rows [3, 4)"));
  EXPECT_THAT(ErrorOf("dense_to_jagged", {Counting({3, 2, 2}), flat_, -1}), HasSubstr("negative"));
}

// FBGEMM gives the same for any request that has values, and fails for one that has none.
TEST_F(PaddingTest, APaddingTooLargeForTheDtypeIsInfinite) {
  const at::Tensor expected = Floats({-std::numeric_limits<float>::infinity()}).view({1, 1});
  for (const at::ScalarType dtype : {at::kHalf, at::kBFloat16, at::kFloat}) {
    EXPECT_THAT(Call("jagged_to_padded_dense",
                     {Floats({}).to(dtype), Tensors{Ints({0, 0})}, Sizes{1}, -1e300}),
                Gives(expected.to(dtype)));
  }
}

// FBGEMM cannot trace the mask, so no export tests it.
TEST_F(PaddingTest, MarksThePackedRows) {
  EXPECT_THAT(Call("pack_segments_v2", {ids_, Ints({1, 0, 9}), 2, false, true}),
              Gives(Longs({1, 0, 0, 0, 2, 3}).view({3, 2}),
                    Ints({1, 0, 0, 0, 1, 1}).view({3, 2}).to(at::kBool)));
}

TEST_F(PaddingTest, RefusesBadSegments) {
  EXPECT_THAT(ErrorOf("pack_segments", {rows_, Ints({3, 2}), 2}), HasSubstr("needs rows [3, 5)"));
  EXPECT_THAT(ErrorOf("pack_segments", {rows_, Ints({3, -1}), 2}),
              HasSubstr("lengths[1] is negative"));
  EXPECT_THAT(ErrorOf("pack_segments", {rows_, Longs({kMax, 1}), 2}), HasSubstr("overflows int64"));
  EXPECT_THAT(ErrorOf("pack_segments", {rows_, Ints({4}), -1}), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf("pack_segments_v2", {ids_, Ints({4}), 2, true}), HasSubstr("pad_minf needs"));
}

TEST_F(PaddingTest, RefusesBadElementwiseOperands) {
  const at::Tensor y = Counting({3, 2, 2});
  for (const char* op :
       {"jagged_dense_elementwise_add_jagged_output", "jagged_dense_elementwise_mul"}) {
    EXPECT_THAT(ErrorOf(op, {Counting({3, 2}), flat_, y}),
                HasSubstr("offsets end at 4, but x_values is float32[3, 2]"));
    EXPECT_THAT(ErrorOf(op, {rows_, flat_, Counting({2, 2, 2})}), HasSubstr("3 bags"));
    EXPECT_THAT(ErrorOf(op, {rows_, Tensors{Ints({-1, 3, 3, 4})}, y}),
                HasSubstr("negative offset"));
  }
  const std::string add = "jagged_dense_elementwise_add";
  EXPECT_THAT(ErrorOf(add, {Counting({3, 2}), flat_, y}), HasSubstr("bag 2 needs rows"));
  EXPECT_THAT(ErrorOf(add, {rows_, nested_, y}), HasSubstr("y must have 4 dimensions"));
}

// FBGEMM returns its argument, although its schemas say otherwise.
TEST_F(PaddingTest, ReturnsCopiesOfTheOffsets) {
  const at::Tensor y = Counting({3, 2, 2});
  for (const Tensors& results : {Call("jagged_dense_elementwise_mul", {rows_, flat_, y}),
                                 Call("jagged_softmax", {rows_, offsets_, 2}),
                                 Call("jagged_dense_bmm", {rows_, offsets_, y, 2})}) {
    EXPECT_THAT(results[1], TensorEq(offsets_));
    EXPECT_FALSE(results[1].is_alias_of(offsets_));
  }
}

// FBGEMM leaves those rows uninitialised.
TEST(AttentionTest, SoftmaxIsZeroPastTheLongestLength) {
  EXPECT_THAT(
      Call("jagged_softmax_forward", {Floats({5, 5, 5, 5, 5}).view({5, 1}), Ints({0, 3, 4}), 2}),
      Gives(Floats({.5, .5, 0, 1, 0}).view({5, 1})));
}

TEST(AttentionTest, Refusals) {
  const at::Tensor rows = Counting({4, 2}), y = Counting({2, 2, 3});
  const at::Tensor offsets = Ints({0, 3, 4}), past = Ints({0, 3, 5});
  const auto needs_rows = HasSubstr("bag 1 needs rows [3, 5), but there are only 4");
  EXPECT_THAT(ErrorOf("jagged_softmax", {rows, past, 2}), needs_rows);
  EXPECT_THAT(ErrorOf("jagged_dense_bmm", {rows, past, y, 2}), needs_rows);
  EXPECT_THAT(ErrorOf("jagged_jagged_bmm", {rows, Counting({5, 2}), past, 2}), needs_rows);
  EXPECT_THAT(ErrorOf("jagged_jagged_bmm", {Counting({5, 2}), rows, past, 2}), needs_rows);
  EXPECT_THAT(ErrorOf("batched_dense_vec_jagged_2d_mul", {rows, rows, past}), needs_rows);
  EXPECT_THAT(ErrorOf("jagged_softmax", {Counting({0, 2}), offsets, 2}), HasSubstr("only 0"));
  EXPECT_THAT(ErrorOf("jagged_softmax", {rows, Ints({}), 2}), HasSubstr("must not be empty"));
  EXPECT_THAT(ErrorOf("jagged_softmax", {Floats({1}), offsets, 2}), HasSubstr("must be a 2-D"));
  EXPECT_THAT(ErrorOf("jagged_softmax", {rows.to(at::kInt), offsets, 2}),
              HasSubstr("floating point"));
  EXPECT_THAT(ErrorOf("jagged_dense_bmm", {rows, offsets, Counting({1, 2, 3}), 2}),
              HasSubstr("bag 1 has no matrix"));
  EXPECT_THAT(ErrorOf("jagged_dense_bmm", {rows, offsets, Counting({2, 1, 3}), 2}),
              HasSubstr("cannot multiply"));
  EXPECT_THAT(ErrorOf("jagged_dense_bmm", {rows.to(at::kHalf), offsets, y, 2}),
              HasSubstr("one dtype"));
  EXPECT_THAT(ErrorOf("batched_dense_vec_jagged_2d_mul", {rows, rows, Ints({0, 3, 1})}),
              HasSubstr("never fall"));
  for (const int64_t height : {0, 3}) {
    EXPECT_THAT(ErrorOf("batched_dense_vec_jagged_2d_mul", {Counting({height, 2}), rows, offsets}),
                HasSubstr("each of 2 bags"));
  }
}

TEST(SelectionTest, RefusesBadBags) {
  const at::Tensor rows = Counting({4, 2}), lengths = Ints({3, 1});
  std::string op = "jagged_index_select";
  EXPECT_THAT(ErrorOf(op, {rows, lengths, Ints({2})}), HasSubstr("indices[0] is 2"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({3, 2}), Ints({1})}), HasSubstr("2 rows from row 3"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({-1, 2}), Ints({1})}), HasSubstr("lengths[0] is negative"));
  EXPECT_THAT(ErrorOf(op, {rows, lengths, Ints({1}), 2}), HasSubstr("chosen bags have 1 rows"));
  EXPECT_THAT(ErrorOf(op, {rows, lengths, Ints({1}), -1}), HasSubstr("rows is -1"));

  op = "jagged_index_select_2d_forward_v2";
  const at::Tensor ends = Longs({3, 4});
  EXPECT_THAT(ErrorOf(op, {rows, Ints({3}), ends, Longs({1})}), HasSubstr("indices[0] is 3"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({-1}), ends, Longs({1})}), HasSubstr("indices[0] is -1"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({1}), Longs({-1, 4}), Longs({1})}), HasSubstr("from row -1"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({1}), Longs({kMax, 4}), Longs({1})}), HasSubstr("only 4"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({0}), ends, Longs({1, 2})}), HasSubstr("1 indices for 2"));
  EXPECT_THAT(ErrorOf(op, {rows, Ints({0, 0}), ends, Longs({2, 1})}), HasSubstr("never fall"));
}

TEST(SelectionTest, RefusesBadRows) {
  const auto error = [](const at::Tensor& indices, const Sizes& counts, const Sizes& rows,
                        bool permute = false) {
    return ErrorOf("batch_index_select_dim0",
                   {Counting({7}), indices, counts, rows, Sizes{2, 1}, permute});
  };
  EXPECT_THAT(error(Ints({2, 2}), {1, 1}, {2, 3}), HasSubstr("indices[0] is 2, outside [0, 2)"));
  EXPECT_THAT(error(Ints({0, -1}), {1, 1}, {2, 3}), HasSubstr("indices[1] is -1"));
  EXPECT_THAT(error(Ints({0}), {1, 1}, {2, 3}), HasSubstr("add up to 2, but there are 1"));
  EXPECT_THAT(error(Ints({0}), {2, -1}, {2, 3}), HasSubstr("negative size"));
  EXPECT_THAT(error(Ints({0, 0}), {1, 1}, {2, 4}), HasSubstr("describe 8 elements"));
  EXPECT_THAT(error(Ints({0, 0}), {1, 1}, {kMax, 3}), HasSubstr("overflows int64"));
  EXPECT_THAT(error(Ints({0, 0}), {2}, {2, 3}), HasSubstr("must be as long"));
  EXPECT_THAT(error(Ints({0, 0, 0}), {1, 2}, {2, 3}, true), HasSubstr("as many indices"));
}

// Looks up one id among four slots, with `changes` to the arguments of an inference call.
std::string HashError(const Keywords& changes,
                      const at::Tensor& identities = Longs({1, 2, 3, 4}).view({4, 1})) {
  Keywords keywords = changes;
  keywords.insert({{"max_probe", kMax}, {"circular_probe", true}, {"readonly", true}});
  return ErrorOf("zero_collision_hash", {Longs({7}), identities}, keywords);
}

TEST(ZeroCollisionHashTest, ProbesEachSlotOnceAtMost) { EXPECT_EQ(HashError({}), "no error"); }

TEST(ZeroCollisionHashTest, RefusesTraining) {
  const auto names_the_cure = HasSubstr("is_inference=True");
  EXPECT_THAT(HashError({{"readonly", false}}), names_the_cure);
  for (const char* name : {"exp_hours", "eviction_threshold"}) {
    EXPECT_THAT(HashError({{name, 1}}), names_the_cure);
  }
  for (const char* name : {"metadata", "input_metadata", "opt_in_rands"}) {
    EXPECT_THAT(HashError({{name, Ints({1})}}), names_the_cure);
  }
}

TEST(ZeroCollisionHashTest, RefusesBadBuckets) {
  const auto error = [](int64_t size, int64_t offset) {
    return HashError({{"local_sizes", Longs({size})}, {"offsets", Longs({offset})}});
  };
  EXPECT_THAT(error(2, 3), HasSubstr("id 7 is in a bucket of 2 slots from slot 3"));
  EXPECT_THAT(error(2, -2), HasSubstr("from slot -2"));
  EXPECT_THAT(error(kMax, kMax), HasSubstr("there are 4 identities"));
  EXPECT_THAT(error(0, 0), HasSubstr("bucket of 0 slots"));
  EXPECT_THAT(HashError({{"local_sizes", Longs({2})}}), HasSubstr("0 offsets for 1 ids"));
  EXPECT_THAT(HashError({{"opt_in_prob", 50}, {"num_reserved_slots", 4}}),
              HasSubstr("the 4 reserved"));
  EXPECT_THAT(HashError({{"opt_in_prob", 50}, {"num_reserved_slots", 0}}),
              HasSubstr("are 50 and 0"));
  EXPECT_THAT(HashError({{"num_reserved_slots", 1}}), HasSubstr("are -1 and 1"));
  EXPECT_THAT(HashError({{"circular_probe", false}}), HasSubstr("circular_probe must be True"));
  EXPECT_THAT(HashError({}, Longs({}).view({4, 0})), HasSubstr("but got int64[4, 0]"));
  EXPECT_THAT(HashError({}, Longs({}).view({0, 1})), HasSubstr("bucket of 0 slots"));
}

class PooledTest : public testing::Test {
 protected:
  const Tensors pooled_ = {Counting({2, 3}), Counting({2, 2}, 10)};
  const NameLists keys_ = {{"a", "b"}, {"c"}};
  const std::vector<Sizes> lengths_ = {{1, 2}, {2}};
  const NameLists groups_ = {{"c", "a"}, {"a", "b", "b"}};
  const at::Tensor permutes_ = Ints({1, 0, 0, 0, 2, 0,   //
                                     0, 0, 0, 2, 1, 2,   //
                                     0, 1, 0, 0, 1, -5,  //
                                     0, 1, 1, 1, 2, 4,   //
                                     0, 1, 1, 3, 2, -5})
                                   .view({5, 6});
  const at::Tensor in_shapes_ = Ints({3, 2});
  const at::Tensor out_shapes_ = Ints({3, 5});
};

TEST_F(PooledTest, Regroups) {
  const auto expected = Gives(Floats({10, 11, 0, 12, 13, 3}).view({2, 3}),
                              Floats({0, 1, 2, 1, 2, 3, 4, 5, 4, 5}).view({2, 5}));
  EXPECT_THAT(Call("regroup_keyed_tensor", {pooled_, keys_, lengths_, groups_}), expected);
  for (const char* op : {"permute_multi_embedding", "permute_multi_embedding_function"}) {
    EXPECT_THAT(Call(op, {pooled_, permutes_, in_shapes_, out_shapes_, Sizes{3, 5}}), expected);
  }
}

TEST_F(PooledTest, PlansTheForwardPass) {
  at::Tensor forward_only = permutes_.clone();
  forward_only.select(1, 5).zero_();
  EXPECT_THAT(Call("kt_regroup_arguments", {pooled_[0], keys_, lengths_, groups_}),
              Gives(forward_only, in_shapes_, out_shapes_, Longs({3, 5})));
}

TEST_F(PooledTest, RefusesBadRegroups) {
  const auto error = [&](const Tensors& pooled, const Sizes& widths, bool reverse = false) {
    return ErrorOf("permute_multi_embedding_function",
                   {pooled, permutes_, in_shapes_, out_shapes_, widths, reverse});
  };
  EXPECT_THAT(error({pooled_[0], Counting({1, 2})}, {3, 5}), HasSubstr("one batch size"));
  EXPECT_THAT(error({pooled_[1], pooled_[0]}, {3, 5}), HasSubstr("must have 3 columns"));
  EXPECT_THAT(error(pooled_, {3}), HasSubstr("to output 1 of 1"));
  EXPECT_THAT(error(pooled_, {3, 4}), HasSubstr("to column 3 of 4"));
  EXPECT_THAT(error(pooled_, {3, 5}, true), HasSubstr("backward pass"));
  EXPECT_THAT(ErrorOf("regroup_keyed_tensor", {pooled_, keys_, lengths_, NameLists{{"x"}}}),
              HasSubstr("missing feature 'x'"));
}

TEST_F(PooledTest, PermutesFeatures) {
  const at::Tensor offsets = Longs({0, 1, 3});
  const at::Tensor inverse_offsets = Longs({0, 2, 3});
  const at::Tensor swap = Longs({1, 0});
  for (const char* op : {"permute_pooled_embs", "permute_pooled_embs_auto_grad"}) {
    EXPECT_THAT(Call(op, {pooled_[0], offsets, swap, inverse_offsets, swap}),
                Gives(Floats({1, 2, 0, 4, 5, 3}).view({2, 3})));
    EXPECT_THAT(ErrorOf(op, {pooled_[0], offsets, Longs({2, 0}), inverse_offsets, swap}),
                HasSubstr("permute_list[0] is 2"));
    EXPECT_THAT(ErrorOf(op, {pooled_[0], offsets, Longs({1, 1}), inverse_offsets, swap}),
                HasSubstr("covers 4 columns of 3"));
  }
}

TEST_F(PooledTest, CopiesBagsToSamples) {
  const Tensors bags = {Counting({4, 2}), Counting({1, 2})};
  EXPECT_THAT(Call("group_index_select_dim0", {bags, Tensors{Longs({3, 0}), Ints({0, 0})}}),
              Gives(Floats({6, 7, 0, 1}).view({2, 2}), Floats({0, 1, 0, 1}).view({2, 2})));
  EXPECT_THAT(ErrorOf("group_index_select_dim0", {bags, Tensors{Longs({0}), Longs({1})}}),
              HasSubstr("indices[0] is 1, outside [0, 1)"));
  EXPECT_THAT(ErrorOf("group_index_select_dim0", {bags, Tensors{Longs({0})}}),
              HasSubstr("1 vectors of indices for 2 inputs"));
}

}  // namespace
}  // namespace regraft
