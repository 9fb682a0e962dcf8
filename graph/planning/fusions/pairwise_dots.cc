#include "regraft/graph/planning/fusions/pairwise_dots.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "ATen/EmptyTensor.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/kernels/pairwise_dots.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/match.h"
#include "regraft/graph/passes/dead_code.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/fusions/float_operands.h"

namespace regraft {
namespace {

using ops::Capture;
using ops::Made;
using ops::Op;
using ops::Pattern;

// Past this, libtorch's blocked product is the faster one.
constexpr int64_t kMaxVectors = 256;

// `x.mT`, of three axes.
Pattern Transposed(const Pattern& x) {
  const Pattern rows = ops::Axis(1, 3);
  const Pattern columns = ops::Axis(2, 3);
  return Made(Op::kSwapLastAxes, {{"self", x}}) |
         Made(Op::kTranspose, {{"self", x}, {"dim0", rows}, {"dim1", columns}}) |
         Made(Op::kTranspose, {{"self", x}, {"dim0", columns}, {"dim1", rows}}) |
         Made(Op::kPermute, {{"self", x}, {"dims", ops::List({ops::Axis(0, 3), columns, rows})}});
}

// `x[:]`, or `x` itself.
Pattern AllOf(const Pattern& x) {
  const Pattern slice = Made(Op::kSlice, {{"self", x},
                                          {"start", ops::None() | ops::Equal(0)},
                                          {"end", ops::None() | ops::Equal(INT64_MAX)},
                                          {"step", ops::Equal(1)}});
  return slice.UsedOnce() | x;
}

int64_t CountVectors(const ir::Value& x) {
  return IsFloatTensor(x) && ops::Rank(x) == 3 ? x.type().sizes[1].constant().value_or(0) : 0;
}

bool IsConstantIndex(const ir::Value& index) {
  return IsConstant(index) && index.type().dtype.starts_with("int") && ops::Rank(index) == 1;
}

// Indices among `count`, with Python's negative ones counted from the end.
absl::StatusOr<std::vector<int32_t>> ReadIndices(const Value& given, int64_t count) {
  const auto* tensor = given.As<at::Tensor>();
  if (!tensor || tensor->dim() != 1) return Misfit(given);
  const at::Tensor wide = tensor->to(at::kLong).contiguous();
  std::vector<int32_t> indices;
  for (const int64_t index : absl::MakeSpan(wide.const_data_ptr<int64_t>(), wide.numel())) {
    if (index < -count || index >= count) {
      return absl::OutOfRangeError(absl::StrCat("index ", index, " is not one of ", count));
    }
    indices.push_back(static_cast<int32_t>((index + count) % count));
  }
  return indices;
}

}  // namespace

bool FusePairwiseDots(ir::Graph& graph, Planning& planning) {
  const ir::AliasAnalysis aliases(graph, planning.effects);
  ir::Value* x = nullptr;
  ir::Value* rows = nullptr;
  ir::Value* columns = nullptr;
  const Pattern gram = Made(Op::kMatmul, {{"self", Capture(x)}, {"other", Transposed(Capture(x))}});
  const Pattern indices = ops::List(
      {ops::None(), Capture(rows).Where(IsConstantIndex), Capture(columns).Where(IsConstantIndex)});
  const Pattern picked = Made(Op::kIndex, {{"self", AllOf(gram.UsedOnce())}, {"indices", indices}});

  bool changed = false;
  for (ir::Node* node : graph.Nodes()) {
    if (!picked.Matches(*node) || IsConstant(*node->output()) || aliases.IsWritten(x) ||
        rows->type().sizes != columns->type().sizes) {
      continue;
    }
    const int64_t count = CountVectors(*x);
    if (count < 1 || count > kMaxVectors) continue;
    ReplaceWithFused(graph, *node, kPairwiseDotsOperator,
                     {{"inputs", ir::Argument::List{x}},
                      {"count", count},
                      {"rows", rows},
                      {"columns", columns}});
    changed = true;
  }
  if (changed) ir::EliminateDeadCode(graph, planning.effects);
  return changed;
}

absl::StatusOr<Kernel> BindPairwiseDots(CallSite& site) {
  const int64_t vector_count = *site.Take("count").As<int64_t>();
  const Value given_columns = site.Take("columns");
  ABSL_ASSIGN_OR_RETURN(const auto rows, ReadIndices(site.Take("rows"), vector_count));
  ABSL_ASSIGN_OR_RETURN(const auto columns, ReadIndices(given_columns, vector_count));
  if (rows.size() != columns.size()) return Misfit(given_columns);
  std::vector<std::pair<int32_t, int32_t>> pairs;
  for (size_t i = 0; i < rows.size(); ++i) pairs.emplace_back(rows[i], columns[i]);

  return [dots = kernels::PairwiseDots(pairs), vector_count, count = CountPieces(site)](
             Operands operands, absl::Span<Value> outputs, const CallContext&) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Tensors pieces, ReadPieces(operands.first(count), 1, 3));
    if (pieces[0].dim() != 3) return Misfit(*operands[0]);
    absl::InlinedVector<kernels::PairwiseDots::Vector, 64> vectors;
    for (const at::Tensor& piece : pieces) {
      const float* data = piece.const_data_ptr<float>();
      for (int64_t i = 0; i < piece.size(1) && std::ssize(vectors) <= vector_count; ++i) {
        vectors.push_back({data ? data + i * piece.stride(1) : data, data ? piece.stride(0) : 0});
      }
    }
    if (std::ssize(vectors) != vector_count) return Misfit(*operands[0]);
    const int64_t batch = pieces[0].size(0);
    const int64_t dim = pieces[0].size(2);
    at::Tensor result = at::detail::empty_cpu({batch, dots.size()}, at::kFloat);
    float* out = result.mutable_data_ptr<float>();
    ForRows(batch, dots.size() * dim, [&](int64_t begin, int64_t end) {
      dots.Apply(vectors, dim, begin, end, out, dots.size());
    });
    outputs[0] = std::move(result);
    return absl::OkStatus();
  };
}

}  // namespace regraft
