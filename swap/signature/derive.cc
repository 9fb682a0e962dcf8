#include "regraft/swap/signature/derive.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "regraft/swap/signature/batch_choice.h"
#include "regraft/swap/signature/graph_sizes.h"
#include "regraft/swap/signature/port_axes.h"
#include "regraft/swap/signature/size_solver.h"

namespace regraft::swap {
namespace {

using ir::SizeExpr;
using Axis = Signature::Axis;
using Op = SizeExpr::Op;
using Place = PlacedSize::Place;
using Port = Signature::Port;

bool MarkBatched(Port& port) {
  const auto is_batch = [](const Axis& axis) { return axis.kind == Axis::Kind::kBatch; };
  port.batched = is_batch(port.count) || std::ranges::any_of(port.shape, is_batch);
  for (Port& child : port.children) port.batched |= MarkBatched(child);
  return port.batched;
}

// Works out one signature. Its ports are made first, and their axes are filled in last.
class Deriver {
 public:
  Deriver(const ir::Graph& graph, const ir::Interface& interface,
          const std::optional<PadOptions>& pad)
      : pad_(pad),
        inputs_(ListInputs(graph, interface.inputs, arguments_, solver_)),
        outputs_(ListOutputs(graph, interface.outputs, signature_.output)) {
    if (pad) padded_batch_ = pad->max_batch ? pad->max_batch : interface.fixed_batch;
    AddGraphSizes(graph, solver_);
    std::vector<SizeExpr> seen;
    for (const PlacedSize& axis : outputs_.sizes) seen.push_back(axis.size);
    solver_.Require(interface.guards, seen);
  }

  const Signature& Derive() {
    Resolve();
    FindBareOffsets();
    // Padding to one sample changes nothing, but that it allows no first axis to be longer.
    const auto grows = [](const PlacedSize& axis) { return axis.leads() && IsVariable(axis.size); };
    is_padded_ = pad_ && (padded_batch_ != 1 || std::ranges::any_of(inputs_.sizes, grows));
    FindBatch();
    Describe();
    if (signature_.batch) CountWholeSamples(*signature_.batch);
    if (pad_) FreeTheIds(*pad_);
    MarkBatched(arguments_);
    MarkBatched(signature_.output);
    signature_.inputs = std::move(arguments_.children);
    return signature_;
  }

  // One of the graph's sizes in the signature's terms, once that is derived.
  SizeExpr InWords(const SizeExpr& size) { return Rename(solver_.Resolve(size)); }

 private:
  // Afterwards every axis of an input is linear in a free symbol, if need be one of its own.
  void Resolve() {
    for (PlacedSize& axis : inputs_.sizes) {
      axis.size = solver_.Resolve(axis.size);
      if (axis.size.linear()) continue;
      const SizeExpr own = solver_.NewSymbol();
      solver_.PreferEqual(own, std::exchange(axis.size, own));
    }
    for (PlacedSize& axis : outputs_.sizes) axis.size = solver_.Resolve(axis.size);
  }

  // Offsets that more than lookups read have no mark, but are one longer than a result.
  void FindBareOffsets() {
    std::set<std::string> lengths;
    for (const PlacedSize& axis : outputs_.sizes) lengths.insert(axis.size.ToString());
    for (size_t i = 0; i < inputs_.sizes.size(); ++i) {
      PlacedSize& axis = inputs_.sizes[i];
      if (inputs_.slots[i].may_be_offsets && IsVariable(axis.size) &&
          !lengths.contains(axis.size.ToString()) &&
          lengths.contains(SizeExpr::Apply(Op::kAdd, {axis.size, -1}).ToString())) {
        axis.place = Place::kOffsets;
      }
    }
  }

  void FindBatch() {
    const std::optional<SizeExpr> batch = ChooseBatch(inputs_.sizes, outputs_.sizes, is_padded_);
    if (!batch) return;
    const SizeExpr symbol = solver_.NewSymbol();
    batch_symbol_ = symbol.ToString();
    fixed_batch_ = batch->constant();
    if (fixed_batch_) {
      return MarkFixedBatch(*fixed_batch_, symbol, is_padded_, absl::MakeSpan(inputs_.sizes),
                            absl::MakeSpan(outputs_.sizes));
    }
    solver_.Equate(*batch, symbol);
    for (const PlacedSize& axis : inputs_.sizes) {
      // Padding takes every dynamic first axis for the batch.
      if (!is_padded_ || !axis.leads() || axis.size.constant()) continue;
      solver_.Equate(axis.size,
                     SizeExpr::Apply(Op::kAdd, {symbol, axis.place == Place::kOffsets ? 1 : 0}));
    }
    Resolve();
  }

  void Describe() {
    std::vector<std::string> symbols;
    std::set<std::string> lengths;  // The rest are only numbers, and may be negative.
    for (size_t i = 0; i < inputs_.sizes.size(); ++i) {
      const SizeExpr& size = inputs_.sizes[i].size;
      const PortAxes::Slot& slot = inputs_.slots[i];
      if (!IsVariable(size)) continue;
      const std::string& symbol = symbols.emplace_back(size.linear()->symbol);
      if (slot.port->kind != Port::Kind::kNumber) lengths.insert(symbol);
      if (symbol != batch_symbol_ && !indices_.contains(symbol)) indices_[symbol] = AddSize(slot);
    }
    for (const auto& [symbol, range] : solver_.Solve(symbols)) {
      Signature::Size& size = symbol == batch_symbol_ ? signature_.batch.emplace("batch")
                                                      : signature_.sizes[indices_[symbol]];
      size.min = std::max(range.min.value_or(INT64_MIN), lengths.contains(symbol) ? 0 : INT64_MIN);
      size.max = range.max;
      size.example = range.example;
    }
    if (signature_.batch) BoundBatch(*signature_.batch);
    for (const PortAxes* side : {&inputs_, &outputs_}) {
      for (size_t i = 0; i < side->sizes.size(); ++i) {
        *side->slots[i].axis = AxisOf(side->sizes[i].size);
      }
    }
  }

  void BoundBatch(Signature::Size& batch) const {
    if (fixed_batch_) batch = {batch.name, *fixed_batch_, fixed_batch_, *fixed_batch_};
    if (!is_padded_) return;
    batch.min = 1;
    if (!fixed_batch_) batch.max = padded_batch_;
    batch.example = std::min(batch.example, batch.max.value_or(batch.example));
  }

  // If every axis has `2 * half` entries, then that is the batch, and not `half`.
  void CountWholeSamples(Signature::Size& batch) {
    std::vector<Axis*> axes;
    int64_t factor = 0;
    for (const PortAxes* side : {&inputs_, &outputs_}) {
      for (const PortAxes::Slot& slot : side->slots) {
        if (slot.axis->kind != Axis::Kind::kBatch) continue;
        if (slot.axis->scale < 1) return;
        factor = std::gcd(factor, axes.emplace_back(slot.axis)->scale);
      }
    }
    if (factor <= 1) return;
    samples_for_each_ = factor;
    for (Axis* axis : axes) axis->scale /= factor;
    const auto times = [&](int64_t number) {
      return SizeExpr::Apply(Op::kMul, {number, factor}).constant();
    };
    batch = {batch.name, times(batch.min).value_or(0), batch.max ? times(*batch.max) : std::nullopt,
             times(batch.example).value_or(1)};
  }

  // Padding takes any number of ids up to its maximum, or to the number that the export fixed.
  void FreeTheIds(const PadOptions& pad) {
    for (const PortAxes::Slot& slot : inputs_.slots) {
      Axis& axis = *slot.axis;
      if (!slot.is_ids) continue;
      if (axis.kind == Axis::Kind::kFixed) {
        const int64_t fixed = axis.constant;
        axis = {Axis::Kind::kDynamic, AddSize(slot), 1};
        signature_.sizes.back().max = signature_.sizes.back().example = fixed;
      }
      if (axis.kind != Axis::Kind::kDynamic || axis.scale != 1 || !pad.max_ids) continue;
      Signature::Size& size = signature_.sizes[axis.index];
      size.max = std::min(size.max.value_or(INT64_MAX), *pad.max_ids);
      size.example = std::min(size.example, *pad.max_ids);
    }
  }

  size_t AddSize(const PortAxes::Slot& slot) {
    std::string name = absl::StrCat(slot.port->name, "_", slot.noun);
    std::erase(name, ']');
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    // No noun is all digits, so this name is free.
    if (!names_.insert(name).second) absl::StrAppend(&name, "_", signature_.sizes.size());
    signature_.sizes.push_back({std::move(name)});
    return signature_.sizes.size() - 1;
  }

  Axis AxisOf(const SizeExpr& size) const {
    if (!size.linear()) return {};
    const auto& [scale, symbol, offset] = *size.linear();
    if (scale == 0) return {.kind = Axis::Kind::kFixed, .constant = offset};
    if (symbol == batch_symbol_ && signature_.batch) return {Axis::Kind::kBatch, 0, scale, offset};
    const auto index = indices_.find(symbol);
    if (index == indices_.end()) return {};
    return {Axis::Kind::kDynamic, index->second, scale, offset};
  }

  SizeExpr Rename(const SizeExpr& size) const {
    if (size.op()) {
      std::vector<SizeExpr> operands;
      for (const SizeExpr& operand : size.operands()) operands.push_back(Rename(operand));
      return SizeExpr::Apply(*size.op(), std::move(operands));
    }
    const Axis axis = AxisOf(size);
    if (axis.kind != Axis::Kind::kBatch && axis.kind != Axis::Kind::kDynamic) return size;
    const bool is_batch = axis.kind == Axis::Kind::kBatch;
    const SizeExpr name =
        SizeExpr::Symbol((is_batch ? *signature_.batch : signature_.sizes[axis.index]).name);
    SizeExpr scaled = SizeExpr::Apply(Op::kMul, {name, axis.scale});
    if (is_batch) scaled = SizeExpr::Apply(Op::kFloorDiv, {scaled, samples_for_each_});
    return SizeExpr::Apply(Op::kAdd, {scaled, axis.constant});
  }

  std::optional<PadOptions> pad_;
  std::optional<int64_t> padded_batch_;
  bool is_padded_ = false;
  SizeSolver solver_;
  Signature signature_{.output = {.name = "result"}};
  Port arguments_;
  PortAxes inputs_;
  PortAxes outputs_;
  std::string batch_symbol_;
  int64_t samples_for_each_ = 1;  // The batch is this times its symbol.
  std::optional<int64_t> fixed_batch_;
  std::map<std::string, size_t> indices_;  // Into the signature's sizes, by symbol.
  std::set<std::string> names_;
};

ir::Graph CopyInWords(const ir::Graph& graph, Deriver& deriver) {
  ir::Graph copy;
  for (const ir::Node* node : graph.Nodes()) {
    ir::NodeDef def = node->ToDef();
    for (auto& [name, argument] : def.arguments) {
      const auto* subgraph = argument.As<ir::Argument::Subgraph>();
      argument = subgraph
                     ? std::make_shared<ir::Graph>(CopyInWords(**subgraph, deriver))
                     : argument.MapValues([&](ir::Value* old) { return copy.Find(old->name()); });
    }
    for (ir::ValueDef& output : def.outputs) {
      for (SizeExpr& size : output.type.sizes) size = deriver.InWords(size);
    }
    copy.Append(std::move(def));
  }
  return copy;
}

}  // namespace

Signature DeriveSignature(const ir::Graph& graph, const ir::Interface& interface,
                          const std::optional<PadOptions>& pad) {
  return Deriver(graph, interface, pad).Derive();
}

ir::Graph WithNamedSizes(const ir::Graph& graph, const ir::Interface& interface) {
  Deriver deriver(graph, interface, std::nullopt);
  deriver.Derive();
  return CopyInWords(graph, deriver);
}

}  // namespace regraft::swap
