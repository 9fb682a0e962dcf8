#include "regraft/graph/planning/fusions/regions.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/EmptyTensor.h"
#include "ATen/Parallel.h"
#include "ATen/core/Tensor.h"
#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/planning/fusions/float_operands.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/profile.h"
#include "regraft/graph/tiles/plans.h"

namespace regraft {
namespace {

using kernels::Element;
using regions::Layout;
using Port = regions::RegionCall::Port;

regions::RowSources RowSourcesIn(const Module* root) {
  if (!root) return nullptr;
  return [root](std::string_view path) {
    return dynamic_cast<const tiles::RowSource*>(root->Find(path));
  };
}

// A tile program has all constants as floats.
std::optional<tiles::View> BringInConstant(const Value& value, tiles::Dims sizes,
                                           tiles::Builder& builder) {
  const at::Tensor* tensor = AsPlainTensor(value);
  if (!tensor || tensor->sizes() != sizes || tensor->is_complex()) return std::nullopt;
  const auto floats = std::make_shared<const at::Tensor>(tensor->to(at::kFloat));
  return builder.Constant({floats, floats->const_data_ptr<float>()}, std::move(sizes),
                          floats->strides().vec());
}

at::ScalarType DTypeOf(Element element) {
  if (element == Element::kFloat) return at::kFloat;
  return element == Element::kBool ? at::kBool : element == Element::kInt32 ? at::kInt : at::kLong;
}

// How many entries come before the batch, in row-major order. With more than one, the tensor is
// transposed, since a program has its samples one after another.
int64_t CountBeforeBatch(const Port& port) {
  if (port.layout.axis == Layout::kShared) return 1;
  return tiles::Count(absl::MakeSpan(port.sizes).first(port.layout.axis)) * port.layout.outer;
}

at::DimVector WholeSizes(const Port& port, int64_t samples) {
  at::DimVector sizes(port.sizes.begin(), port.sizes.end());
  if (port.layout.axis != Layout::kShared) sizes[port.layout.axis] *= samples;
  return sizes;
}

// [first, second, the rest] to [second, first, the rest], contiguous.
at::Tensor SwapLeading(const at::Tensor& tensor, int64_t first, int64_t second) {
  return tensor.reshape({first, second, -1}).transpose(0, 1).contiguous();
}

// With the samples one after another.
at::Tensor BySample(const Port& port, const at::Tensor& tensor, int64_t samples) {
  const int64_t before = CountBeforeBatch(port);
  return before > 1 && samples > 1 ? SwapLeading(tensor, before, samples) : tensor.contiguous();
}

bool IsWhole(const Port& port, const tiles::Runs& runs) {
  return runs.size() == 1 && runs[0].size() == tiles::Count(port.sizes);
}

void RunOnThreads(int64_t count, absl::FunctionRef<void(int64_t)> work) {
  at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) work(i);
  });
}

}  // namespace

class RegionKernel {
 public:
  explicit RegionKernel(CallSite& site) : body_(std::move(site.bodies()[0])) {
    const auto constants = [&](size_t index, tiles::Dims sizes, tiles::Builder& builder) {
      return BringInConstant(site.Known(index), std::move(sizes), builder);
    };
    const regions::RegionCall call(site.node());
    auto lowered = call.Lower(constants, RowSourcesIn(site.root()));
    if (!lowered) return;
    // A broadcast or shared weight is much larger packed than it is in its file.
    MemoryLimit::Charge(tiles::PackedSize(lowered->program) + lowered->program.own_floats,
                        sizeof(float));
    is_batched_ = lowered->program.is_batched;
    inputs_ = std::move(lowered->inputs);
    outputs_ = std::move(lowered->outputs);
    const std::vector<ir::Value*> operands = site.node().Operands();
    for (const Port& port : inputs_) input_names_.push_back(operands[port.index]->name());
    plans_ = tiles::Plans::Create(std::move(lowered->program), call.disabled_passes());
  }

  absl::Status operator()(Operands operands, absl::Span<Value> outputs,
                          const CallContext& context) const {
    const int64_t samples = plans_ ? CountSamples(operands) : 0;
    if (samples > 0 && RunTiles(operands, samples, outputs, context)) return absl::OkStatus();
    Value::List inputs;
    for (const Value* operand : operands) inputs.push_back(*operand);
    ABSL_ASSIGN_OR_RETURN(Value::List results, body_(std::move(inputs), context));
    return SetOutputs(absl::MakeSpan(results), outputs);
  }

 private:
  // 0 unless all tensors fit their ports and agree.
  int64_t CountSamples(Operands operands) const {
    int64_t samples = is_batched_ ? 0 : 1;
    for (const Port& port : inputs_) {
      const at::Tensor* tensor = AsPlainTensor(*operands[port.index]);
      if (!tensor || tensor->scalar_type() != DTypeOf(port.element) ||
          tensor->dim() != std::ssize(port.sizes) || tensor->numel() == 0) {
        return 0;
      }
      const int64_t axis = port.layout.axis;
      if (samples == 0 && axis != Layout::kShared) samples = tensor->size(axis) / port.sizes[axis];
      if (tensor->sizes() != at::IntArrayRef(WholeSizes(port, samples))) return 0;
    }
    return samples;
  }

  bool RunTiles(Operands operands, int64_t samples, absl::Span<Value> outputs,
                const CallContext& context) const {
    absl::InlinedVector<at::Tensor, 4> copies;
    absl::InlinedVector<const void*, 16> inputs;
    absl::InlinedVector<bool, 16> given_once;
    for (const Port& port : inputs_) {
      const at::Tensor* tensor = operands[port.index]->As<at::Tensor>();
      const int64_t axis = port.layout.axis;
      if (given_once.emplace_back(samples > 1 && axis != Layout::kShared &&
                                  tensor->stride(axis) == 0)) {
        tensor = &copies.emplace_back(BySample(port, tensor->narrow(axis, 0, port.sizes[axis]), 1));
      } else if (CountBeforeBatch(port) > 1 || !tensor->is_contiguous()) {
        tensor = &copies.emplace_back(BySample(port, *tensor, samples));
      }
      inputs.push_back(tensor->const_data_ptr());
    }
    const std::shared_ptr<const tiles::Plan> plan = plans_->For(inputs, given_once, samples);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = inputs_[i];
      if (!given_once[i] || (!plan->sharing().empty() && IsWhole(port, plan->sharing()[i])))
        continue;
      const at::Tensor& tensor = *operands[port.index]->As<at::Tensor>();
      inputs[i] = copies.emplace_back(BySample(port, tensor, samples)).const_data_ptr();
    }

    absl::InlinedVector<at::Tensor, 4> results;
    absl::InlinedVector<float*, 4> floats;
    for (const Port& port : outputs_) {
      floats.push_back(
          results.emplace_back(at::detail::empty_cpu(WholeSizes(port, samples), at::kFloat))
              .mutable_data_ptr<float>());
    }

    const auto is_live = [&] { return context.CheckLive().ok(); };
    const tiles::Team team{at::in_parallel_region() ? 1 : at::get_num_threads(), RunOnThreads};
    const tiles::Executable::Call call{inputs,  floats, samples,         team,
                                       is_live, {},     context.updates_};
    Profile* profile = context.options().profile;
    if (!(profile ? RunProfiled(*plan, call, *profile) : plan->Run(call))) return false;

    for (const Port& port : outputs_) {
      at::Tensor& result = results[port.index];
      const int64_t before = CountBeforeBatch(port);
      outputs[port.index] = before > 1 ? SwapLeading(result, samples, before).view(result.sizes())
                                       : std::move(result);
    }
    return true;
  }

  // The parts' times add up to the call's at most, however many threads shared them.
  bool RunProfiled(const tiles::Plan& plan, tiles::Executable::Call call, Profile& profile) const {
    using Clock = std::chrono::steady_clock;
    const auto& parts = plan.parts();
    if (!plan.sharing().empty()) profile.Add(&plan, Describe(plan.sharing()), "", {});
    std::vector<std::chrono::nanoseconds> times(parts.size());
    call.times = absl::MakeSpan(times);
    const Clock::time_point start = Clock::now();
    if (!plan.Run(call)) return false;
    const std::chrono::duration<double> whole = Clock::now() - start;
    const double share =
        std::min(1.0, whole / std::reduce(times.begin(), times.end(), std::chrono::nanoseconds(1)));
    for (size_t i = 0; i < parts.size(); ++i) {
      profile.Add(&parts[i], parts[i].label, parts[i].module_path,
                  std::chrono::duration_cast<std::chrono::nanoseconds>(times[i] * share));
    }
    return true;
  }

  // As "regraft.shared %user %dense[0:8]", where the numbers count a sample's entries.
  std::string Describe(const tiles::Sharing& sharing) const {
    std::string text = "regraft.shared";
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_whole =
          inputs_[i].layout.axis == Layout::kShared || IsWhole(inputs_[i], sharing[i]);
      if (is_whole || !sharing[i].empty()) absl::StrAppend(&text, " %", input_names_[i]);
      if (is_whole) continue;
      for (const auto [begin, end] : sharing[i]) absl::StrAppend(&text, "[", begin, ":", end, "]");
    }
    return text;
  }

  Body body_;  // It also keeps the modules alive that the program reads.
  bool is_batched_ = true;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<std::string> input_names_;
  std::shared_ptr<const tiles::Plans> plans_;
};

bool FuseRegions(ir::Graph& graph, Planning& planning) {
  const regions::Options options{
      planning.effects, RowSourcesIn(planning.root), planning.disabled_passes,
      !absl::c_contains(planning.disabled_passes, "fuse-linear"), planning.dense};
  return regions::OutlineRegions(graph, options, planning.packed_floats);
}

absl::StatusOr<Kernel> BindRegion(CallSite& site) { return RegionKernel(site); }

}  // namespace regraft
