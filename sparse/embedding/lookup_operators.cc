// FBGEMM's table-batched inference operators, under their own schemas, on our kernels.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/packed_tables.h"
#include "regraft/sparse/embedding/parallel_lookup.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/kernels/lookup_request.h"
#include "torch/library.h"

namespace regraft {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

// The values of FBGEMM's PoolingMode and EmbeddingLocation.
enum PoolingMode : int64_t { kModeSum = 0, kModeMean = 1, kModeNone = 2 };
enum Placement : int64_t { kOnDevice = 0, kOnHost = 3 };

bool IsGiven(const OptionalTensor& tensor) { return tensor && tensor->defined(); }

at::Tensor CheckedIntegers(const at::Tensor& tensor, std::string_view name) {
  TORCH_CHECK(IsHostTensor(tensor) && tensor.dim() == 1 && IsIndexType(tensor.scalar_type()), name,
              " must be 1-D int32 or int64 on the CPU; got ", DescribeTensor(tensor));
  return tensor.contiguous();
}

// The bags of a table-batched call: a batch of them for each feature in turn.
class Bags {
 public:
  Bags(const at::Tensor& indices, const at::Tensor& offsets, int64_t num_features)
      : ids_(CheckedIntegers(indices, "indices")),
        offsets_(CheckedIntegers(offsets, "offsets").to(at::kLong)) {
    const absl::Span<const int64_t> all = Elements<int64_t>(offsets_);
    TORCH_CHECK(num_features > 0 && !all.empty() && (all.size() - 1) % num_features == 0,
                "offsets must have one entry more than ", num_features,
                " features times the batch size, but has ", all.size());
    TORCH_CHECK(all.front() >= 0 && std::ranges::is_sorted(all) && all.back() <= ids_.numel(),
                "offsets must be in order and within the ", ids_.numel(), " indices");
    batch_ = (std::ssize(all) - 1) / num_features;
  }

  const at::Tensor& ids() const { return ids_; }
  int64_t batch() const { return batch_; }
  const int64_t* offsets(int64_t feature) const {
    return Elements<int64_t>(offsets_).data() + feature * batch_;
  }

 private:
  at::Tensor ids_;
  at::Tensor offsets_;
  int64_t batch_;
};

void ThrowBadId(const BadId& bad, int64_t rows) {
  TORCH_CHECK(false, "id ", bad.id, " of feature ", bad.feature, " in sample ", bad.bag,
              " is out of range for its table, which has ", rows,
              " rows; map ids to rows as in training");
}

void Run(decltype(PoolBatch) kernel, absl::Span<const FeatureLookup> features, const Bags& bags,
         const float* weights) {
  LookupRequest request{.features = features, .weights = weights, .pruned_ids = true};
  VisitIndices(bags.ids(), [&](auto ids) { request.ids = ids.data(); });
  if (const std::optional<BadId> bad = kernel(request)) {
    ThrowBadId(*bad, features[bad->feature].table->rows);
  }
}

at::Tensor Pool(absl::Span<const TableView> tables, const Bags& bags, Pooling pooling,
                const OptionalTensor& indice_weights) {
  at::Tensor weights;
  if (IsGiven(indice_weights)) {
    TORCH_CHECK(IsHostTensor(*indice_weights) && indice_weights->is_floating_point() &&
                    indice_weights->sizes() == bags.ids().sizes(),
                "indice_weights must be floating point, one for each of the ", bags.ids().numel(),
                " indices; got ", DescribeTensor(*indice_weights));
    weights = indice_weights->to(at::kFloat).contiguous();
  }
  int64_t width = 0;
  for (const TableView& table : tables) width += table.encoding.dim;
  at::Tensor result = NewHostTensor({bags.batch(), width}, at::kFloat);
  if (result.numel() == 0) return result;

  std::vector<FeatureLookup> features;
  features.reserve(tables.size());
  float* out = result.mutable_data_ptr<float>();
  for (int64_t f = 0; f < std::ssize(tables); ++f) {
    features.push_back({&tables[f], pooling, bags.offsets(f), bags.batch(), out, width});
    out += tables[f].encoding.dim;
  }
  Run(PoolBatch, features, bags, weights.defined() ? Elements<float>(weights).data() : nullptr);
  return result;
}

at::Tensor Gather(absl::Span<const TableView> tables, const Bags& bags) {
  const int64_t dim = tables[0].encoding.dim;
  at::Tensor result = NewHostTensor({bags.ids().numel(), dim}, at::kFloat);
  float* out = result.mutable_data_ptr<float>();
  // Ids outside every bag get zeros.
  std::fill(out, out + *bags.offsets(0) * dim, 0.0f);
  std::fill(out + *bags.offsets(std::ssize(tables)) * dim, out + result.numel(), 0.0f);

  std::vector<FeatureLookup> features;
  features.reserve(tables.size());
  for (int64_t f = 0; f < std::ssize(tables); ++f) {
    TORCH_CHECK(tables[f].encoding.dim == dim, "with no pooling all tables must have one dim; got ",
                dim, " and ", tables[f].encoding.dim);
    features.push_back({.table = &tables[f],
                        .offsets = bags.offsets(f),
                        .num_bags = bags.batch(),
                        .out = out + *bags.offsets(f) * dim,
                        .out_stride = dim});
  }
  Run(GatherBatch, features, bags, /*weights=*/nullptr);
  return result;
}

at::ScalarType OutputType(int64_t sparse_type) {
  if (sparse_type == 0) return at::kFloat;
  if (sparse_type == 1) return at::kHalf;
  TORCH_CHECK(sparse_type == 5, "output_dtype ", sparse_type,
              " is not supported; use FP32 (0), FP16 (1) or BF16 (5)");
  return at::kBFloat16;
}

// With any other placements, some tables are in a buffer other than `dev_weights`.
void CheckPlacements(const at::Tensor& placements) {
  VisitIndices(CheckedIntegers(placements, "weights_placements"), [](auto values) {
    for (const int64_t placement : values) {
      TORCH_CHECK((placement == kOnHost || placement == kOnDevice) && placement == values[0],
                  "weights_placements must be all HOST (3) or all DEVICE (0), but has ", placement,
                  "; export the model without UVM or a cache");
    }
  });
}

at::Tensor LookUp(const at::Tensor& dev_weights, const at::Tensor& /*uvm_weights*/,
                  const at::Tensor& weights_placements, const at::Tensor& weights_offsets,
                  const at::Tensor& weights_tys, const at::Tensor& d_offsets, int64_t total_d,
                  int64_t /*max_int2_d*/, int64_t /*max_int4_d*/, int64_t /*max_int8_d*/,
                  int64_t /*max_float16_d*/, int64_t /*max_float32_d*/, const at::Tensor& indices,
                  const at::Tensor& offsets, int64_t pooling_mode,
                  const OptionalTensor& indice_weights, int64_t output_dtype,
                  const OptionalTensor& /*lxu_cache_weights*/,
                  const OptionalTensor& /*lxu_cache_locations*/,
                  std::optional<int64_t> row_alignment, std::optional<int64_t> /*max_float8_d*/,
                  std::optional<int64_t> /*fp8_exponent_bits*/,
                  std::optional<int64_t> /*fp8_exponent_bias*/) {
  CheckPlacements(weights_placements);
  const at::ScalarType dtype = OutputType(output_dtype);
  const absl::StatusOr<std::vector<TableView>> tables =
      ViewPackedTables(dev_weights, weights_offsets, weights_tys, d_offsets,
                       /*rows_per_table=*/{}, row_alignment.value_or(1));
  TORCH_CHECK(tables.ok(), tables.status().message());
  const Bags bags(indices, offsets, std::ssize(*tables));
  if (pooling_mode == kModeNone) return Gather(*tables, bags).to(dtype);

  TORCH_CHECK(pooling_mode == kModeSum || pooling_mode == kModeMean, "pooling_mode ", pooling_mode,
              " is none of SUM (0), MEAN (1) and NONE (2)");
  const Pooling pooling = pooling_mode == kModeMean ? Pooling::kMean : Pooling::kSum;
  const at::Tensor pooled = Pool(*tables, bags, pooling, indice_weights);
  TORCH_CHECK(pooled.size(1) == total_d, "total_D is ", total_d, ", but D_offsets ends at ",
              pooled.size(1));
  return pooled.to(dtype);
}

// FBGEMM's operator turns a bad id into 0 in most modes, which gives a wrong score in silence. Ours
// fails in every mode, and writes to nothing.
void CheckBounds(const at::Tensor& rows_per_table, const at::Tensor& indices,
                 const at::Tensor& offsets, int64_t /*bounds_check_mode*/,
                 const at::Tensor& /*warning*/, const OptionalTensor& /*weights*/,
                 const OptionalTensor& b_offsets, int64_t /*max_b*/,
                 const OptionalTensor& /*b_t_map*/, int64_t /*info_b_num_bits*/,
                 int64_t /*info_b_mask*/, int64_t /*bounds_check_version*/,
                 bool /*prefetch_pipeline*/) {
  TORCH_CHECK(!IsGiven(b_offsets), "B_offsets (a batch size per feature) is not supported");
  const at::Tensor row_counts = CheckedIntegers(rows_per_table, "rows_per_table").to(at::kLong);
  const absl::Span<const int64_t> rows = Elements<int64_t>(row_counts);
  const Bags bags(indices, offsets, std::ssize(rows));
  VisitIndices(bags.ids(), [&](auto ids) {
    for (int64_t f = 0; f < std::ssize(rows); ++f) {
      const FeatureLookup feature{.offsets = bags.offsets(f), .num_bags = bags.batch()};
      for (int64_t i = feature.first_id(0); i < feature.first_id(bags.batch()); ++i) {
        if (ids[i] >= kPrunedId && ids[i] < rows[f]) continue;
        ThrowBadId({.feature = f, .bag = feature.BagOf(i), .id = ids[i]}, rows[f]);
      }
    }
  });
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def(
      "int_nbit_split_embedding_codegen_lookup_function(Tensor dev_weights, Tensor uvm_weights, "
      "Tensor weights_placements, Tensor weights_offsets, Tensor weights_tys, Tensor D_offsets, "
      "SymInt total_D, int max_int2_D, int max_int4_D, int max_int8_D, int max_float16_D, "
      "int max_float32_D, Tensor indices, Tensor offsets, int pooling_mode, "
      "Tensor? indice_weights, int output_dtype=1, Tensor? lxu_cache_weights=None, "
      "Tensor? lxu_cache_locations=None, int? row_alignment=None, int? max_float8_D=0, "
      "int? fp8_exponent_bits=-1, int? fp8_exponent_bias=-1) -> Tensor",
      torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, TORCH_FN(LookUp)));
  m.def(
      "bounds_check_indices(Tensor rows_per_table, Tensor(a!) indices, Tensor(b!) offsets, "
      "int bounds_check_mode, Tensor(c!) warning, Tensor(d!)? weights=None, "
      "Tensor? B_offsets=None, SymInt max_B=-1, Tensor? b_t_map=None, int info_B_num_bits=-1, "
      "int info_B_mask=-1, int bounds_check_version=1, bool prefetch_pipeline=False) -> ()",
      torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, TORCH_FN(CheckBounds)));
}

}  // namespace
}  // namespace regraft
