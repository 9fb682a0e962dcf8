// The read-only form of `zero_collision_hash`, with which TorchRec's HashZchManagedCollisionModule
// maps ids to the rows of a table.
//
// `identities` is a hash table with linear probing: a slot holds the id that owns that row. It may
// be divided into buckets, and then each id comes with its bucket's size and offset. With opt-in,
// the end of each bucket is reserved for the ids that own no row.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>
#include <vector>

#include "ATen/core/Tensor.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

uint64_t Avalanche(uint64_t bits) {
  bits = (bits ^ bits >> 33) * 0xff51afd7ed558ccd;
  bits = (bits ^ bits >> 33) * 0xc4ceb9fe1a85ec53;
  return bits ^ bits >> 33;
}

// MurmurHash3_x64_128 with seed 0, of the id and eight zero bytes, with its two halves xored.
uint64_t Hash(uint64_t id) {
  constexpr uint64_t kKeyBytes = 16;
  uint64_t low = std::rotl(std::rotl(id * 0x87c37b91114253d5, 31) * 0x4cf5ad432745937f, 27);
  low = low * 5 + 0x52dce729;
  uint64_t high = (low * 5 + 0x38495ab5) ^ kKeyBytes;
  low = (low ^ kKeyBytes) + high;
  high = Avalanche(high + low);
  low = Avalanche(low) + high;
  return low ^ (high + low);
}

struct Probing {
  int64_t max_probe;
  int64_t num_reserved;  // 0 without opt-in.
  bool disable_fallback;
};

// The row of `id`, which the table knows as `identity`, or -1. An empty slot does not end the
// search.
template <typename Identity>
int64_t FindRow(const at::TensorAccessor<const Identity, 2>& identities, Run bucket, int64_t id,
                int64_t identity, const Probing& probing) {
  const uint64_t hash = Hash(id);
  const int64_t num_owned = bucket.count - probing.num_reserved;
  const auto home = static_cast<int64_t>(hash % num_owned);
  int64_t slot = home;
  for (int64_t left = std::min(probing.max_probe, num_owned); left > 0; --left) {
    if (identities[bucket.first + slot][0] == identity) return bucket.first + slot;
    if (++slot == num_owned) slot = 0;
  }
  if (probing.disable_fallback) return -1;
  if (probing.num_reserved == 0) return bucket.first + home;
  return bucket.first + num_owned + static_cast<int64_t>(hash % probing.num_reserved);
}

bool Given(const OptionalTensor& tensor) { return tensor.has_value() && tensor->defined(); }

template <typename Identity>
at::Tensor FindRows(const at::Tensor& input, const at::Tensor& identities,
                    const OptionalTensor& local_sizes, const OptionalTensor& offsets,
                    const Probing& probing) {
  const std::vector<int64_t> ids = ReadIntegers(input, "input");
  std::vector<int64_t> sizes, firsts;
  if (Given(local_sizes)) {
    sizes = ReadIntegers(*local_sizes, "local_sizes");
    if (Given(offsets)) firsts = ReadIntegers(*offsets, "offsets");
    TORCH_CHECK(sizes.size() == ids.size() && firsts.size() == ids.size(), "there are ",
                sizes.size(), " local_sizes and ", firsts.size(), " offsets for ", ids.size(),
                " ids");
  }
  // Identities that are narrower than the ids hold their remainders.
  const bool narrower = identities.element_size() < input.element_size();
  const auto table = identities.accessor<const Identity, 2>();
  at::Tensor rows = NewHostTensor({std::ssize(ids)}, at::kLong);
  const auto out = MutableElements<int64_t>(rows);
  for (size_t i = 0; i < ids.size(); ++i) {
    const Run bucket = sizes.empty() ? Run{0, table.size(0)} : Run{firsts[i], sizes[i]};
    TORCH_CHECK(bucket.first >= 0 && bucket.count <= table.size(0) - bucket.first, "id ", ids[i],
                " is in a bucket of ", bucket.count, " slots from slot ", bucket.first,
                ", but there are ", table.size(0), " identities; export a module with all buckets");
    TORCH_CHECK(bucket.count > probing.num_reserved, "id ", ids[i], " is in a bucket of ",
                bucket.count, " slots, which must be more than the ", probing.num_reserved,
                " reserved");
    const int64_t identity = narrower ? ids[i] % std::numeric_limits<int32_t>::max() : ids[i];
    out[i] = FindRow(table, bucket, ids[i], identity, probing);
  }
  return rows;
}

// The rows, and the evicted slots, of which there are none.
std::tuple<at::Tensor, at::Tensor> ZeroCollisionHash(
    const at::Tensor& input, const at::Tensor& identities, int64_t max_probe, bool circular_probe,
    int64_t exp_hours, bool readonly, const OptionalTensor& local_sizes,
    const OptionalTensor& offsets, const OptionalTensor& metadata, bool /*output_on_uvm*/,
    bool disable_fallback, bool modulo_identity, const OptionalTensor& input_metadata,
    int64_t eviction_threshold, int64_t /*eviction_policy*/, int64_t opt_in_prob,
    int64_t num_reserved_slots, const OptionalTensor& opt_in_rands,
    const OptionalTensor& /*runtime_meta*/) {
  TORCH_CHECK(readonly && exp_hours == -1 && eviction_threshold == -1 && !Given(metadata) &&
                  !Given(input_metadata) && !Given(opt_in_rands),
              "this is a training call, which inserts or evicts ids; build the "
              "HashZchManagedCollisionModule with is_inference=True or call its "
              "reset_inference_mode(), and export it again in eval mode");
  TORCH_CHECK(circular_probe && !modulo_identity,
              "circular_probe must be True and _modulo_identity_DPRECATED False, as in FBGEMM");
  const bool opt_in = opt_in_prob != -1;
  TORCH_CHECK(opt_in ? opt_in_prob > 0 && opt_in_prob <= 100 && num_reserved_slots > 0
                     : num_reserved_slots == -1,
              "opt_in_prob must be 1 to 100 and num_reserved_slots positive, or both -1, but they "
              "are ",
              opt_in_prob, " and ", num_reserved_slots);
  TORCH_CHECK(IsHostTensor(identities) && IsIndexType(identities.scalar_type()) &&
                  identities.dim() == 2 && identities.size(1) > 0,
              "identities must be a CPU column of int32 or int64, but got ",
              DescribeTensor(identities));
  const Probing probing = {.max_probe = max_probe,
                           .num_reserved = opt_in ? num_reserved_slots : 0,
                           .disable_fallback = disable_fallback};
  const auto find = identities.scalar_type() == at::kInt ? FindRows<int32_t> : FindRows<int64_t>;
  return {find(input, identities, local_sizes, offsets, probing),
          NewHostTensor({0}, input.scalar_type())};
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def(
      "zero_collision_hash(Tensor input, Tensor identities, int max_probe, "
      "bool circular_probe=False, int exp_hours=-1, bool readonly=False, Tensor? local_sizes=None, "
      "Tensor? offsets=None, Tensor? metadata=None, bool output_on_uvm=False, "
      "bool disable_fallback=False, bool _modulo_identity_DPRECATED=False, "
      "Tensor? input_metadata=None, int eviction_threshold=-1, int eviction_policy=0, "
      "int opt_in_prob=-1, int num_reserved_slots=-1, Tensor? opt_in_rands=None, "
      "Tensor? runtime_meta=None) -> (Tensor, Tensor)");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("zero_collision_hash", &ZeroCollisionHash);
}

}  // namespace
}  // namespace regraft::operators
