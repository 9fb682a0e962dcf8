#include "regraft/swap/file/packing.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

#include "regraft/graph/runtime/dtype.h"
#include "regraft/sparse/embedding/table_view.h"
#include "regraft/sparse/kernels/row_encoding.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

using model_file::TensorEntry;

// Memory that is stored as it is.
struct Run {
  uintptr_t begin;
  uintptr_t end;
  std::optional<uint32_t> block;
};

Run RunOf(const at::Tensor& weight) {
  const std::string_view memory = MemoryOf(weight);
  const auto begin = reinterpret_cast<uintptr_t>(memory.data());
  return {begin, begin + memory.size()};
}

// Disjoint, and in the order of their addresses.
std::vector<Run> FindRuns(const Snapshot& snapshot) {
  std::vector<Run> runs;
  for (const auto& [name, weight] : snapshot.weights) {
    const bool has_gaps = MemoryOf(weight).size() > weight.nbytes();
    const bool needs_gaps =
        snapshot.uses.depends_on_strides && snapshot.uses.weights.contains(name);
    if (!has_gaps || needs_gaps) runs.push_back(RunOf(weight));
  }
  std::ranges::sort(runs, {}, &Run::begin);
  std::vector<Run> merged;
  for (const Run& run : runs) {
    if (merged.empty() || run.begin >= merged.back().end) merged.push_back(run);
    merged.back().end = std::max(merged.back().end, run.end);
  }
  return merged;
}

class Packer {
 public:
  explicit Packer(std::vector<Run> runs) : runs_(std::move(runs)) {}

  void Add(const std::string& name, const at::Tensor& weight) {
    const View view{RunOf(weight).begin, weight.scalar_type(), weight.sizes().vec(),
                    weight.strides().vec()};
    const auto [known, is_new] = tensor_of_view_.emplace(view, packing_.tensors.size());
    if (is_new) packing_.tensors.push_back(Place(name, weight));
    packing_.tensor_of[name] = known->second;
  }

  void Add(const Conversion& conversion) {
    if (!conversion.store_key.empty()) return;
    const RowEncoding& encoding = conversion.encoding;
    const int64_t rows = conversion.table.rows();
    const int64_t columns = StorageColumns(encoding);
    for (const std::string& name : conversion.weight_names) {
      packing_.tensor_of[name] = packing_.tensors.size();
    }
    packing_.tensors.push_back(
        {.dtype = std::string(DTypeName(StorageType(encoding.format))),
         .sizes = {rows, columns},
         .strides = {columns, 1},
         .block = NewBlock({conversion.weight_names[0],
                            static_cast<uint64_t>(rows * encoding.row_bytes()), &conversion})});
  }

  Packing Finish() && { return std::move(packing_); }

 private:
  using View = std::tuple<uintptr_t, at::ScalarType, std::vector<int64_t>, std::vector<int64_t>>;

  TensorEntry Place(const std::string& name, const at::Tensor& weight) {
    TensorEntry entry{std::string(DTypeName(weight.scalar_type())), weight.sizes().vec(),
                      weight.strides().vec()};
    const Run own = RunOf(weight);
    const auto run = std::ranges::lower_bound(runs_, own.end, {}, &Run::end);
    if (run == runs_.end() || own.begin < run->begin) {
      return Compact(name, weight, std::move(entry));
    }
    if (!run->block) {
      const std::string_view bytes(reinterpret_cast<const char*>(run->begin),
                                   run->end - run->begin);
      run->block = NewBlock({name, bytes.size(), bytes});
    }
    entry.block = *run->block;
    entry.offset = own.begin - run->begin;
    return entry;
  }

  TensorEntry Compact(const std::string& name, const at::Tensor& weight, TensorEntry entry) {
    std::vector<int64_t> outermost_first(weight.dim());
    std::iota(outermost_first.begin(), outermost_first.end(), 0);
    std::ranges::stable_sort(outermost_first, std::greater<>(),
                             [&](int64_t dimension) { return weight.stride(dimension); });
    int64_t stride = 1;
    for (const int64_t dimension : std::views::reverse(outermost_first)) {
      entry.strides[dimension] = stride;
      stride *= weight.size(dimension);
    }
    entry.block = NewBlock({name, weight.nbytes(), weight.permute(outermost_first)});
    return entry;
  }

  uint32_t NewBlock(Packing::Block block) {
    packing_.blocks.push_back(std::move(block));
    return packing_.blocks.size() - 1;
  }

  std::vector<Run> runs_;
  std::map<View, uint32_t> tensor_of_view_;
  Packing packing_;
};

}  // namespace

Packing Pack(const Snapshot& snapshot, const std::vector<Conversion>& conversions) {
  Packer packer(FindRuns(snapshot));
  for (const auto& [name, weight] : snapshot.weights) packer.Add(name, weight);
  for (const Conversion& conversion : conversions) packer.Add(conversion);
  return std::move(packer).Finish();
}

}  // namespace regraft::swap
