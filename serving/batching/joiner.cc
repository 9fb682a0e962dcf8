#include "regraft/serving/batching/joiner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ATen/ops/cat.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/swap/model_internals.h"
#include "regraft/swap/signature/leaves.h"
#include "regraft/swap/signature/text.h"
#include "regraft/swap/sparse_extensions.h"

namespace regraft::batching {
namespace {

using Kind = swap::Placement::Kind;
using Kjt = KeyedJaggedTensor;
using Port = Signature::Port;

// An input with no batch axis is compared by its bytes, which must stay cheap.
constexpr size_t kMaxWholeBytes = 64 << 10;

// Nobody reads this: the request runs alone instead.
absl::Status Unfit() { return absl::InvalidArgumentError("the value does not fit the layout"); }

// All but the size of `axis`.
void AppendForm(const at::Tensor& tensor, int64_t axis, std::string& form) {
  absl::StrAppend(&form, "t", static_cast<int>(tensor.scalar_type()));
  for (int64_t i = 0; i < tensor.dim(); ++i)
    absl::StrAppend(&form, ",", i == axis ? -1 : tensor.size(i));
}

absl::Status AppendWhole(const Value& value, std::string& form) {
  if (const auto* tensor = value.As<at::Tensor>()) {
    if (!IsHostTensor(*tensor) || tensor->nbytes() > kMaxWholeBytes) return Unfit();
    AppendForm(*tensor, -1, form);
    form.append(":").append(static_cast<const char*>(tensor->contiguous().const_data_ptr()),
                            tensor->nbytes());
  } else if (const auto* whole = value.As<int64_t>()) {
    absl::StrAppend(&form, "i", *whole);
  } else if (const auto* real = value.As<double>()) {
    absl::StrAppend(&form, "d", std::bit_cast<uint64_t>(*real));
  } else if (const auto* truth = value.As<bool>()) {
    absl::StrAppend(&form, "b", *truth);
  } else if (const auto* text = value.As<std::string>()) {
    absl::StrAppend(&form, "s", text->size(), ":", *text);
  } else if (!value.is_none()) {
    return Unfit();
  }
  return absl::OkStatus();
}

// Null unless the value is a tensor or a keyed one that has this axis.
const at::Tensor* RowsOf(const Value& value, int64_t axis) {
  const auto* keyed = value.As<KeyedTensor>();
  const at::Tensor* rows = keyed ? &keyed->values() : value.As<at::Tensor>();
  return rows && IsHostTensor(*rows) && axis < rows->dim() ? rows : nullptr;
}

absl::StatusOr<Value> WithRows(const Value& like, at::Tensor rows) {
  if (const auto* keyed = like.As<KeyedTensor>()) return keyed->WithValues(std::move(rows));
  return Value(std::move(rows));
}

absl::StatusOr<Kjt> AsBags(const KeyList& keys, const Value& ids, const Value& bounds, Kind kind) {
  const at::Tensor* values = ids.As<at::Tensor>();
  const at::Tensor* cuts = bounds.As<at::Tensor>();
  if (!values || !cuts || !IsIndexType(cuts->scalar_type())) return Unfit();
  const at::Tensor ends =
      kind == Kind::kStarts ? at::cat({*cuts, cuts->new_full({1}, values->numel())}) : *cuts;
  ABSL_ASSIGN_OR_RETURN(Kjt bags, kind == Kind::kLengths ? Kjt::FromLengths(keys, *values, ends)
                                                         : Kjt::FromOffsets(keys, *values, ends));
  if (bags.values().numel() != values->numel()) return Unfit();
  return bags;
}

at::Tensor BoundsOf(const Kjt& bags, Kind kind) {
  if (kind == Kind::kLengths) return bags.lengths();
  return kind == Kind::kOffsets ? bags.offsets() : bags.offsets().slice(0, 0, -1);
}

// The tensor that `get` finds in each part, end to end. Undefined if they are.
at::Tensor Cat(Parts parts, int64_t axis, auto get) {
  std::vector<at::Tensor> pieces;
  for (const Part* part : parts) pieces.push_back(get(*part));
  return pieces[0].defined() ? at::cat(pieces, axis) : at::Tensor();
}

absl::StatusOr<Value> JoinLeaf(Parts parts, size_t input, const swap::Placement& placement) {
  const Value& first = parts[0]->leaves[input];
  if (placement.kind == Kind::kWhole || placement.holds_bounds()) return first;
  if (placement.kind == Kind::kRows) {
    const auto rows = [&](const Part& part) { return *RowsOf(part.leaves[input], placement.axis); };
    return WithRows(first, Cat(parts, placement.axis, rows));
  }
  if (first.As<JaggedTensor>()) {
    const auto cat = [&](auto field) {
      return Cat(parts, 0, [&](const Part& part) {
        return (part.leaves[input].As<JaggedTensor>()->*field)();
      });
    };
    return JaggedTensor::FromLengths(cat(&JaggedTensor::values), cat(&JaggedTensor::lengths),
                                     cat(&JaggedTensor::weights));
  }
  std::vector<Kjt> bags;
  for (const Part* part : parts) bags.push_back(*part->leaves[input].As<Kjt>());
  return Kjt::JoinBatches(bags);
}

absl::StatusOr<JaggedTensor> SliceBags(const JaggedTensor& bags, int64_t first, int64_t count) {
  const absl::Span<const int64_t> offsets = Elements<int64_t>(bags.offsets());
  const auto slice = [&](const at::Tensor& all) {
    return all.defined() ? all.slice(0, offsets[first], offsets[first + count]) : all;
  };
  return JaggedTensor::FromLengths(slice(bags.values()), bags.lengths().narrow(0, first, count),
                                   slice(bags.weights()));
}

// `count` of the `total` samples of a result.
absl::StatusOr<Value> SliceLeaf(const Value& leaf, const swap::Placement& placement, int64_t first,
                                int64_t count, int64_t total) {
  if (placement.kind == Kind::kWhole) return leaf;
  if (const at::Tensor* rows = RowsOf(leaf, placement.axis);
      rows && rows->size(placement.axis) == total) {
    const at::Tensor own = NarrowUnchecked(*rows, placement.axis, first, count);
    return WithRows(leaf, placement.is_squeezed ? own.squeeze(placement.axis) : own);
  }
  if (const auto* bags = leaf.As<JaggedTensor>(); bags && bags->batch_size() == total)
    return SliceBags(*bags, first, count);
  const auto* kjt = leaf.As<Kjt>();
  if (!kjt || kjt->variable_stride() || kjt->batch_size() != total) return Unfit();
  std::vector<JaggedTensor> features;
  for (int64_t key = 0; key < kjt->keys().size(); ++key) {
    ABSL_ASSIGN_OR_RETURN(JaggedTensor feature, SliceBags((*kjt)[key], first, count));
    features.push_back(std::move(feature));
  }
  ABSL_ASSIGN_OR_RETURN(const auto dict,
                        JaggedTensorDict::Create(kjt->keys(), std::move(features)));
  return Kjt::FromDict(dict);
}

// Whether it holds for fewer ids if it holds for more.
bool HoldsForParts(const ir::SizeExpr& guard) {
  if (guard.op() != ir::SizeExpr::Op::kLe && guard.op() != ir::SizeExpr::Op::kLt) return false;
  const auto& low = guard.operands()[0].linear();
  const auto& high = guard.operands()[1].linear();
  if (!low || !high || low->scale < 0) return false;
  return high->scale == 0 || (low->scale == 0 && high->scale > 0 &&
                              guard.Evaluate([](std::string_view) { return 0; }) == 1);
}

// A guard says for which sizes the trace is the model: `if len(ids) < 4` leaves one. A request that
// fails it must not slip through in a larger batch, and get the other branch's answer.
absl::StatusOr<std::optional<InputBinder>> GuardsOf(const Model& model) {
  const Program& program = model.module().program();
  if (std::ranges::all_of(program.interface.guards, HoldsForParts)) return std::nullopt;
  if (swap::ModelInternals::Pads(model))
    return absl::FailedPreconditionError(
        "the export has a condition on its sizes that padded requests cannot be held to one by "
        "one");
  const Extensions& extensions = SparseExtensions();
  return InputBinder::Create(
      program.graph, program.interface, extensions,
      ir::SizeNames(program.graph, program.interface.inputs, extensions.container_sizes));
}

}  // namespace

absl::StatusOr<Joiner> Joiner::Create(const Model& model) {
  ABSL_ASSIGN_OR_RETURN(swap::SampleLayout layout,
                        swap::ProveSampleLayout(model.module().program(), model.findings()));
  const Signature& signature = model.signature();
  if (signature.batch->min == signature.batch->max) {
    return absl::FailedPreconditionError(
        "the export fixed the batch size; export with a dynamic one, or set LoadOptions::pad");
  }
  for (size_t i = 0; const Port* port : swap::LeafPorts(signature.inputs)) {
    const swap::Placement& placement = layout.inputs[i++];
    if (placement.kind != Kind::kRows) continue;
    const Signature::Axis& axis = port->shape[placement.axis];
    if (axis.scale != 1 || axis.constant != 0)
      return absl::FailedPreconditionError("'" + port->name +
                                           "' has not just one row for each sample");
  }
  if (!layout.whole_batch_assertion.empty())
    return absl::FailedPreconditionError(layout.whole_batch_assertion +
                                         " checks the batch as a whole");
  if (swap::ModelInternals::Pads(model)) {  // The graph then never sees a single sample.
    layout.holds_for_one = true;
    for (swap::Placement& output : layout.outputs) output.is_squeezed = false;
  }
  ABSL_ASSIGN_OR_RETURN(std::optional<InputBinder> guards, GuardsOf(model));
  return Joiner(signature, std::move(layout), std::move(guards));
}

Joiner::Joiner(Signature signature, swap::SampleLayout layout, std::optional<InputBinder> guards)
    : signature_(std::move(signature)), layout_(std::move(layout)), guards_(std::move(guards)) {
  for (const Port* port : swap::LeafPorts(signature_.inputs)) {
    const swap::Placement& placement = layout_.inputs[keys_.size()];
    std::vector<std::string> keys = port->keys;
    if (placement.kind == Kind::kIds)
      keys = placement.keys.empty() ? std::vector{port->name} : placement.keys;
    keys_.emplace_back(std::move(keys));
  }
}

std::optional<Part> Joiner::TakeApart(const Arguments& request) const {
  std::optional<Value::List> leaves = swap::RequestLeaves(signature_, request);
  if (!leaves) return std::nullopt;
  Part part{.leaves = *std::move(leaves)};
  std::optional<int64_t> agreed;
  for (size_t input = 0; input < part.leaves.size(); ++input, part.form += ';') {
    const absl::StatusOr<std::optional<int64_t>> samples = Admit(input, part);
    if (!samples.ok() || (*samples && agreed && *samples != agreed)) return std::nullopt;
    if (*samples) agreed = *samples;
  }
  part.samples = agreed.value_or(0);
  if (part.samples < std::max<int64_t>(signature_.batch->min, layout_.holds_for_one ? 1 : 2))
    return std::nullopt;
  if (guards_ && !guards_->Bind(request).ok()) return std::nullopt;
  return part;
}

absl::StatusOr<std::optional<int64_t>> Joiner::Admit(size_t input, Part& part) const {
  const swap::Placement& placement = layout_.inputs[input];
  Value& leaf = part.leaves[input];
  if (placement.holds_bounds()) return std::nullopt;
  if (placement.kind == Kind::kWhole) {
    ABSL_RETURN_IF_ERROR(AppendWhole(leaf, part.form));
    return std::nullopt;
  }
  if (placement.kind == Kind::kRows) {
    const at::Tensor* rows = RowsOf(leaf, placement.axis);
    if (!rows) return Unfit();
    if (const auto* keyed = leaf.As<KeyedTensor>()) {
      if (keyed->keys() != keys_[input] || keyed->key_dim() == placement.axis) return Unfit();
      absl::StrAppend(&part.form, "k", absl::StrJoin(keyed->length_per_key(), ","));
    }
    AppendForm(*rows, placement.axis, part.form);
    return rows->size(placement.axis);
  }
  if (placement.kind == Kind::kIds) {
    ABSL_ASSIGN_OR_RETURN(leaf, AsBags(keys_[input], leaf, part.leaves[placement.bounds],
                                       layout_.inputs[placement.bounds].kind));
  }
  if (const auto* bags = leaf.As<JaggedTensor>()) {
    part.form += bags->has_weights() ? "jw" : "j";
    AppendForm(bags->values(), 0, part.form);
    return bags->batch_size();
  }
  const auto* given = leaf.As<Kjt>();
  if (!given || given->variable_stride()) return Unfit();
  ABSL_ASSIGN_OR_RETURN(const Kjt kjt, given->Select(keys_[input]));
  part.form += kjt.has_weights() ? "w" : "";
  if (!IsIndexType(kjt.values().scalar_type())) AppendForm(kjt.values(), 0, part.form);
  leaf = kjt;
  return kjt.batch_size();
}

absl::StatusOr<Arguments> Joiner::Join(Parts parts) const {
  Value::List leaves(layout_.inputs.size());
  for (size_t input = 0; input < leaves.size(); ++input) {
    ABSL_ASSIGN_OR_RETURN(leaves[input], JoinLeaf(parts, input, layout_.inputs[input]));
  }
  for (size_t input = 0; input < leaves.size(); ++input) {
    const swap::Placement& placement = layout_.inputs[input];
    if (placement.kind != Kind::kIds) continue;
    const Kjt bags = *leaves[input].As<Kjt>();
    leaves[input] = bags.values();
    leaves[placement.bounds] = BoundsOf(bags, layout_.inputs[placement.bounds].kind);
  }
  return swap::RequestOf(signature_, std::move(leaves));
}

absl::StatusOr<std::vector<Value>> Joiner::Split(const Value& answer, Parts parts) const {
  const std::optional<Value::List> whole = swap::AnswerLeaves(signature_, answer);
  if (!whole) return Unfit();
  int64_t total = 0;
  for (const Part* part : parts) total += part->samples;
  std::vector<Value> answers;
  for (int64_t first = 0; const Part* part : parts) {
    Value::List leaves(whole->size());
    for (size_t i = 0; i < leaves.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(
          leaves[i], SliceLeaf((*whole)[i], layout_.outputs[i], first, part->samples, total));
    }
    answers.push_back(swap::AnswerOf(signature_, std::move(leaves)));
    first += part->samples;
  }
  return answers;
}

}  // namespace regraft::batching
