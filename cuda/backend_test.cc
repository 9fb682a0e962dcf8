// The back end behind libtorch's tensors, against the CPU's modules and operators. Each test runs
// on the host, with the kernels' own source, and again on a GPU if one can be used.

#include <cstdint>
#include <exception>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "ATen/Context.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/detail/CUDAHooksInterface.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/cuda/gpu.h"
#include "regraft/cuda/lookup_backend.h"
#include "regraft/cuda/operators.h"
#include "regraft/cuda/testing/host_launcher.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/tensor_testing.h"

namespace regraft::cuda {
namespace {

using ::testing::HasSubstr;
using Stack = std::vector<c10::IValue>;
using Tensors = std::vector<at::Tensor>;
using Sizes = std::vector<int64_t>;
using NameLists = std::vector<std::vector<std::string>>;

const c10::IValue kNone;

TEST(AvailabilityTest, NamesWhatIsMissingAndNothingElse) {
  const std::string message(DeviceBackend::For(at::kCUDA).status().message());
  EXPECT_EQ(absl::StrContains(message, "libtorch has no CUDA"),
            !at::detail::getCUDAHooks().hasCUDART())
      << message;
  EXPECT_THAT(message, HasSubstr(CheckGpu(0).message()));
  EXPECT_FALSE(DeviceBackend::For(at::Device(at::kCUDA, 100)).ok());
  std::cout << message << "\n";
}

class BackendTest : public ::testing::TestWithParam<at::DeviceType> {
 protected:
  // Ours then take the CPU's calls, and the CPU's own stay under their composite key.
  static void SetUpTestSuite() { RegisterOperators(c10::DispatchKey::CPU, LaunchOnHost); }

  void SetUp() override {
    if (GetParam() == at::kCPU) return;
    const absl::StatusOr<const DeviceBackend*> backend = DeviceBackend::For(GetParam());
    if (!backend.ok()) GTEST_SKIP() << backend.status().message();
    backend_ = *backend;
  }

  // Runs an operator's kernel for the device, with `arguments` where they are.
  Tensors Call(const std::string& name, Stack arguments, c10::DispatchKey key) {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "");
    EXPECT_TRUE(op.hasKernelForDispatchKey(key) &&
                op.hasKernelForDispatchKey(c10::DispatchKey::CUDA));
    op.schema().checkAndNormalizeInputs(arguments);
    op.callBoxedForDispatchKey(key, arguments);
    Tensors results;
    for (const c10::IValue& value : arguments) {
      if (value.isTensor()) results.push_back(value.toTensor());
      if (!value.isTensorList()) continue;
      for (const at::Tensor& tensor : value.toTensorVector()) results.push_back(tensor);
    }
    return results;
  }

  Tensors CallOurs(const std::string& name, Stack arguments) {
    for (c10::IValue& value : arguments) {
      if (value.isTensor()) value = value.toTensor().to(GetParam());
      if (!value.isTensorList()) continue;
      Tensors list = value.toTensorVector();
      for (at::Tensor& tensor : list) tensor = tensor.to(GetParam());
      value = list;
    }
    Tensors results = Call(name, arguments, at::device(GetParam()).computeDispatchKey());
    for (at::Tensor& result : results) {
      EXPECT_EQ(result.device().type(), GetParam());
      result = result.cpu();
    }
    return results;
  }

  Tensors CallCpus(const std::string& name, const Stack& arguments) {
    return Call(name, arguments, c10::DispatchKey::CompositeExplicitAutograd);
  }

  void ExpectSame(const std::string& op, const Stack& arguments) {
    const Tensors expected = CallCpus("regraft_fbgemm::" + op, arguments);
    const Tensors actual = CallOurs("regraft_fbgemm::" + op, arguments);
    ASSERT_EQ(actual.size(), expected.size()) << op;
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], TensorEq(expected[i])) << op;
  }

  void ExpectBothRefuse(const std::string& op, const Stack& arguments, const char* message) {
    const auto refuses = ::testing::ThrowsMessage<std::exception>(HasSubstr(message));
    EXPECT_THAT([&] { CallCpus("regraft_fbgemm::" + op, arguments); }, refuses) << op;
    EXPECT_THAT([&] { CallOurs("regraft_fbgemm::" + op, arguments); }, refuses) << op;
  }

  const LookupBackend host_backend_{LaunchOnHost};
  const DeviceBackend* backend_ = &host_backend_;
};

INSTANTIATE_TEST_SUITE_P(On, BackendTest, ::testing::Values(at::kCPU, at::kCUDA),
                         [](const auto& info) { return info.param == at::kCPU ? "Host" : "Gpu"; });

std::vector<TableConfig> Tables() {
  const EmbeddingTable narrow = Must(EmbeddingTable::FromWeights(Counting({6, 8}).slice(1, 1, 4)));
  const EmbeddingTable wide = Must(EmbeddingTable::FromWeights(Counting({6, 3}, 50)));
  return {{"a", {"x", "y"}, Pooling::kSum, narrow},
          {"b", {"x"}, Pooling::kMean, Must(wide.ConvertTo(RowFormat::kInt8))}};
}

// The position of each output's feature among the keys.
const Sizes kPositions = {2, 0, 2};

KeyedJaggedTensor Features(const at::Tensor& ids) {
  return Must(KeyedJaggedTensor::FromLengths({"y", "other", "x"}, ids, Ints({2, 0, 1, 0, 1, 2}),
                                             Floats({1, 2, 3, 4, 5, 6})));
}

TEST_P(BackendTest, PoolsAsTheCollectionDoes) {
  const auto lookup = Must(backend_->Prepare(Tables(), BadIdPolicy::kError, GetParam()));
  const KeyedJaggedTensor shared = Must(KeyedJaggedTensor::FromLengths(
      {"y", "other", "x"}, Longs({1, 2, 99, 3, 4, 5}), Ints({2, 1, 1, 2}), Counting({6}),
      {{1, 1, 2}, Ints({0, 0, 0, 0, 0, 0, 1, 0, 1}).view({3, 3})}));
  for (const bool weighted : {false, true}) {
    const auto collection = Must(EmbeddingBagCollection::Create(Tables(), weighted));
    for (const KeyedJaggedTensor& input : {Features(Ints({1, 2, 99, 3, 4, 5})), shared}) {
      const auto result = Must(lookup->Pool(input, kPositions, input.batch_size(), weighted));
      EXPECT_EQ(Must(result.find_bad_id()), std::nullopt);
      const at::Tensor expected = Must(collection.Forward(input)).values();
      ASSERT_EQ(result.tensors.at(0).sizes(), expected.sizes());
      EXPECT_TRUE(result.tensors[0].cpu().allclose(expected));
    }
  }
}

TEST_P(BackendTest, GathersAsTheCollectionDoes) {
  const auto lookup = Must(backend_->Prepare(Tables(), BadIdPolicy::kError, GetParam()));
  const KeyedJaggedTensor input = Features(Longs({1, 2, 99, 3, 4, 5}));
  const auto result = Must(lookup->Gather(input, kPositions));
  const JaggedTensorDict expected =
      Must(Must(EmbeddingCollection::Create(Tables())).Forward(input));
  ASSERT_EQ(result.tensors.size(), 3U);
  for (int64_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(result.tensors[i].sizes(), expected[i].values().sizes());
    EXPECT_TRUE(result.tensors[i].cpu().allclose(expected[i].values()));
  }
}

TEST_P(BackendTest, FindsABadIdAfterTheRequestAndTheLookupAreGone) {
  const auto result = Must(Must(backend_->Prepare(Tables(), BadIdPolicy::kError, GetParam()))
                               ->Pool(Features(Longs({1, 7, 99, 3, 4, 6})), kPositions, 2, false));
  EXPECT_EQ(Must(result.find_bad_id()), (BadId{.feature = 0, .bag = 1, .id = 6}));
}

TEST_P(BackendTest, SumsLengths) {
  for (const std::string kind : {"complete", "exclusive", "inclusive"}) {
    const std::string op = "asynchronous_" + kind + "_cumsum";
    for (const at::Tensor& terms : {Ints({2, 0, 3}), Longs({}), Longs({}).view({0, 2}),
                                    Longs({1, 2, 3, 4, 5, 6}).view({2, 3}).t()}) {
      ExpectSame(op, {terms});
    }
    ExpectBothRefuse(op, {Ints({INT32_MAX, 1, 1})}, "overflows int32");
    ExpectBothRefuse(op, {Longs({INT64_MAX, 1})}, "overflows int64");
    ExpectBothRefuse(op, {Ints({1}).to(at::kBool)}, "int32 or int64");
  }
}

TEST_P(BackendTest, PermutesKeys) {
  const at::Tensor lengths = Ints({2, 1, 0, 0, 1, 3}), values = Counting({8, 3});
  const at::Tensor weights = Counting({7}).to(at::kHalf), picks = Ints({2, 0, 1, 2});
  ExpectSame("permute_2D_sparse_data", {picks, lengths.view({3, 2}), values, weights, 11});
  ExpectSame("permute_2D_sparse_data", {Ints({}), lengths.view({3, 2}), values});
  ExpectSame("permute_2D_sparse_data_input1D", {picks, lengths, values, 2, weights});
  ExpectSame("permute_2D_sparse_data_input1D", {picks, Ints({}), Longs({}), 0});
  ExpectSame("permute_1D_sparse_data", {Longs({5, 0, 3}), lengths, values.select(1, 1)});
  const std::string op = "permute_1D_sparse_data";
  ExpectBothRefuse(op, {Ints({6}), lengths, values}, "outside [0, 6)");
  ExpectBothRefuse(op, {Ints({0}), Ints({3, -1}), values}, "negative");
  ExpectSame(op, {picks, lengths, Counting({3})});
  ExpectBothRefuse(op, {Ints({5}), lengths, Counting({6})}, "only 6 values");
  ExpectBothRefuse(op, {picks, lengths, values, Counting({2})}, "only 2 weights");
  ExpectBothRefuse(op, {picks, lengths, values, kNone, 100}, "not to the given 100");
}

TEST_P(BackendTest, PadsBags) {
  const at::Tensor offsets = Ints({0, 3, 3, 4, 6}), values = Counting({6, 2});
  const Tensors nested = {Longs({0, 3, 4}), offsets};
  ExpectSame("jagged_to_padded_dense", {values, nested, Sizes{2, 2}, -1.5});
  ExpectSame("jagged_to_padded_dense_forward",
             {values.to(at::kBFloat16), nested, Sizes{4, 1}, 7.0});
  ExpectSame("jagged_1d_to_dense", {Longs({1, 2, 3, 4, 5, 6}), offsets, 2, INT64_MAX});
  ExpectSame("jagged_2d_to_dense", {values, offsets, 4});
  ExpectSame("jagged_2d_to_dense", {Counting({0, 5}), Ints({0, 0}), 2});
  ExpectSame("jagged_to_padded_dense", {values.to(at::kHalf), nested, Sizes{2, 2}, -1e9});
  ExpectSame("jagged_2d_to_dense", {values, Ints({0, 7}), 2});
  ExpectSame("jagged_2d_to_dense", {values, Ints({2, 1}), 2});
  ExpectBothRefuse("jagged_2d_to_dense", {values, Ints({5, 7}), 2}, "needs rows [5, 7)");
  ExpectBothRefuse("jagged_2d_to_dense", {values, offsets, -1}, "negative");
  ExpectBothRefuse("jagged_2d_to_dense", {values, offsets, INT64_MAX}, "overflow");
  ExpectBothRefuse("jagged_1d_to_dense", {values, offsets, 2, 0}, "1-D");
  ExpectBothRefuse("jagged_to_padded_dense", {values, nested, Sizes{2}}, "max_lengths");
}

TEST_P(BackendTest, RegroupsColumns) {
  const Tensors pooled = {Counting({3, 6}), Counting({4, 3}, 50).t()};
  const NameLists keys = {{"a", "b"}, {"c"}};
  const std::vector<Sizes> widths = {{4, 2}, {4}};
  ExpectSame("regroup_keyed_tensor", {pooled, keys, widths, NameLists{{"c", "a"}, {"b", "b"}, {}}});
  ExpectBothRefuse("regroup_keyed_tensor", {pooled, keys, widths, NameLists{{"d"}}}, "'d'");
  ExpectBothRefuse("regroup_keyed_tensor",
                   {Tensors{pooled[0], Counting({2, 4})}, keys, widths, keys}, "one batch size");

  const auto with = [&](const at::Tensor& moves) {
    return Stack{pooled, moves.view({-1, 6}), Ints({6, 4}), Ints({7}), Sizes{7}};
  };
  ExpectSame("permute_multi_embedding", with(Ints({0, 0, 1, 0, 5, 0, 1, 0, 0, 2, 2, 0})));
  ExpectSame("permute_multi_embedding_function", with(Ints({1, 0, 0, 3, 4, 0})));
  ExpectBothRefuse("permute_multi_embedding", with(Ints({1, 0, 0, 4, 4, 0})), "cannot move");
  ExpectBothRefuse("permute_multi_embedding", with(Ints({2, 0, 0, 0, 1, 0})), "cannot move");

  const at::Tensor bounds = Longs({0, 1, 4, 6}), order = Longs({2, 0, 1});
  ExpectSame("permute_pooled_embs", {pooled[0], bounds, order, bounds, order});
  ExpectSame("permute_pooled_embs_auto_grad", {pooled[0], bounds, order, bounds, order});
  ExpectBothRefuse("permute_pooled_embs", {pooled[0], bounds, Longs({3}), bounds, order},
                   "outside");
}

TEST(PrecisionTest, TurnsOffTf32InCudnn) {
  at::globalContext().setAllowTF32CuDNN(true);
  LookupBackend(LaunchOnGpu).UseFullPrecision();
  EXPECT_FALSE(at::globalContext().allowTF32CuDNN());
}

}  // namespace
}  // namespace regraft::cuda
