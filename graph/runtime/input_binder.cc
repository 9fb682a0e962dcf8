#include "regraft/graph/runtime/input_binder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/text.h"

namespace regraft {
namespace {

template <typename... Ts>
bool EqualsAsOneOf(const Value& value, const ir::Argument& constant) {
  return ((value.As<Ts>() && constant.As<Ts>() && *value.As<Ts>() == *constant.As<Ts>()) || ...);
}

}  // namespace

absl::StatusOr<Value> ByName(const Arguments& arguments, absl::Span<const std::string> names) {
  if (arguments.positional.size() > names.size()) {
    return absl::InvalidArgumentError(absl::StrCat("got ", arguments.positional.size(),
                                                   " arguments, but the model takes only ",
                                                   absl::StrJoin(names, ", ")));
  }
  Value::Dict request;
  request.reserve(names.size());
  for (const Value& value : arguments.positional) {
    request.emplace_back(names[request.size()], value);
  }
  // Names that come in order need no index.
  auto next = arguments.named.begin();
  while (next != arguments.named.end() && request.size() < names.size() &&
         next->first == names[request.size()]) {
    request.push_back(*next++);
  }
  if (next == arguments.named.end()) return Value(std::move(request));

  absl::flat_hash_set<std::string_view> open(names.begin() + std::ssize(request), names.end());
  for (; next != arguments.named.end(); ++next) {
    const std::string& name = request.emplace_back(*next).first;
    if (open.erase(name)) continue;
    return absl::InvalidArgumentError(absl::c_linear_search(names, name)
                                          ? absl::StrCat("'", name, "' is given twice")
                                          : absl::StrCat("the model has no input '", name,
                                                         "'; it takes ",
                                                         absl::StrJoin(names, ", ")));
  }
  return Value(std::move(request));
}

absl::StatusOr<InputBinder> InputBinder::Create(const ir::Graph& graph,
                                                const ir::Interface& interface,
                                                const Extensions& extensions,
                                                ir::SizeNames size_names) {
  const std::vector<ir::Value*> inputs = graph.Inputs();
  if (inputs.size() != interface.inputs.CountLeaves()) {
    return absl::InvalidArgumentError(absl::StrCat("the graph has ", inputs.size(),
                                                   " inputs, but its interface describes ",
                                                   interface.inputs.CountLeaves()));
  }
  std::vector<ir::Type> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &ir::Value::type);
  ABSL_ASSIGN_OR_RETURN(TreeCodec codec, TreeCodec::Create(interface.inputs, extensions, types));

  InputBinder binder(std::move(codec), std::move(size_names));
  binder.names_ = interface.inputs.keys;
  binder.guards_ = interface.guards;
  binder.fixed_batch_ = interface.fixed_batch;
  for (size_t leaf = 0; leaf < inputs.size(); ++leaf) {
    const ir::Argument& constant = inputs[leaf]->producer().argument(0);
    if (!constant.is_none()) binder.constants_.push_back({leaf, constant});
    for (size_t dimension = 0; dimension < types[leaf].sizes.size(); ++dimension) {
      const ir::SizeExpr& size = types[leaf].sizes[dimension];
      if (size.linear() && !size.constant()) {
        binder.definitions_.try_emplace(size.linear()->symbol, binder.sizes_.size());
      }
      binder.sizes_.push_back({leaf, dimension, size});
    }
  }
  return binder;
}

absl::StatusOr<Value::List> InputBinder::Bind(const Arguments& arguments) const {
  ABSL_ASSIGN_OR_RETURN(const Value request, ByName(arguments, names_));
  Value::List leaves;
  leaves.reserve(codec_.leaf_count());
  ABSL_RETURN_IF_ERROR(codec_.Flatten(request, leaves));
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (const auto* tensor = leaves[leaf].As<at::Tensor>(); tensor && !tensor->is_cpu()) {
      return absl::InvalidArgumentError(absl::StrCat(codec_.DescribeLeaf(request, leaf), " on ",
                                                     tensor->device().str(),
                                                     "; give a CPU tensor"));
    }
  }
  for (const auto& [leaf, expected] : constants_) {
    if (!EqualsAsOneOf<int64_t, double, bool, std::string>(leaves[leaf], expected)) {
      return absl::InvalidArgumentError(absl::StrCat(codec_.DescribeLeaf(request, leaf),
                                                     ", but the export fixed it at ",
                                                     ir::Print(expected)));
    }
  }
  ABSL_RETURN_IF_ERROR(CheckSizes(request, leaves));
  return leaves;
}

absl::Status InputBinder::CheckSizes(const Value& request, absl::Span<const Value> leaves) const {
  const auto actual = [&](const Size& size) {
    const auto* tensor = leaves[size.leaf].As<at::Tensor>();
    return tensor ? tensor->size(static_cast<int64_t>(size.dimension))
                  : *leaves[size.leaf].As<int64_t>();
  };
  const auto value_of = [&](std::string_view symbol) -> std::optional<int64_t> {
    const auto definition = definitions_.find(symbol);
    if (definition == definitions_.end()) return std::nullopt;
    const Size& size = sizes_[definition->second];
    const ir::SizeExpr::Linear& linear = *size.expected.linear();
    int64_t scaled = 0;
    if (__builtin_sub_overflow(actual(size), linear.offset, &scaled)) return std::nullopt;
    return ir::FloorDivide(scaled, linear.scale);
  };
  for (const Size& size : sizes_) {
    const std::optional<int64_t> expected = size.expected.Evaluate(value_of);
    if (expected && *expected != actual(size)) {
      const bool may_be_shared =
          size.dimension == 0 && !size.expected.constant() && (*expected == 1 || actual(size) == 1);
      return Mismatch(
          request, size.leaf, size.expected,
          absl::StrCat(
              "a size of ", *expected, " where this gives ", actual(size),
              may_be_shared
                  ? " (an input may be given once for all samples if LoadOptions::shared names it)"
                  : ""));
    }
  }
  for (const ir::SizeExpr& guard : guards_) {
    if (guard.Evaluate(value_of) == 0) {
      return Mismatch(request, std::nullopt, guard, size_names_.Need(guard));
    }
  }
  return absl::OkStatus();
}

absl::Status InputBinder::Mismatch(const Value& request, std::optional<size_t> leaf,
                                   const ir::SizeExpr& condition, std::string_view need) const {
  std::set<std::string> inputs;
  if (leaf) inputs.insert(codec_.DescribeLeaf(request, *leaf));
  condition.ForEachSymbol([&](const std::string& symbol) {
    if (const auto definition = definitions_.find(symbol); definition != definitions_.end()) {
      inputs.insert(codec_.DescribeLeaf(request, sizes_[definition->second].leaf));
    }
  });
  const std::string described = absl::StrJoin(inputs, ", and ");
  if (inputs.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the inputs' batch or other sizes disagree: ", described, "; the export needs ", need));
  }
  const std::string cure =
      fixed_batch_
          ? absl::StrCat(
                "it fixed the batch size at ", *fixed_batch_,
                ", so pad smaller batches with LoadOptions::pad, or export with a dynamic batch")
          : "if this size should be allowed, export the model so that it is";
  return absl::InvalidArgumentError(
      absl::StrCat(described, ", but the export needs ", need, "; ", cure));
}

}  // namespace regraft
