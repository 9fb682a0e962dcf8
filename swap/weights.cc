#include "regraft/swap/weights.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/serialization/files/safetensors.h"
#include "regraft/serialization/model_file/mapped_pages.h"
#include "regraft/swap/deltas/traced_copies.h"
#include "regraft/swap/tensor_memory.h"
#include "regraft/swap/weight_readers.h"

namespace regraft::swap {
namespace {

using Weights = std::map<std::string, at::Tensor>;

// A weight that has data in the archive.
struct Stored {
  std::string name;
  at::Tensor own;
  at::Tensor supplied;  // Undefined if the file lacks it.
  uintptr_t begin = 0;  // Of `own` in memory.
  uintptr_t end = 0;
};

// Tables are compared a piece at a time, and none of their pages stay.
bool AreSame(const at::Tensor& a, const at::Tensor& b, const model_file::MappedPages& pages) {
  constexpr size_t kPieceBytes = 4 << 20;
  if (a.nbytes() > kPieceBytes) {
    if (a.size(0) == 1) return AreSame(a[0], b[0], pages);
    const int64_t half = a.size(0) / 2;
    return AreSame(a.slice(0, 0, half), b.slice(0, 0, half), pages) &&
           AreSame(a.slice(0, half), b.slice(0, half), pages);
  }
  const model_file::BorrowedPages first(pages, MemoryOf(a));
  const model_file::BorrowedPages second(pages, MemoryOf(b));
  return swap::AreSame(a, b);
}

// In the order of their addresses, and each before those that are views of it.
std::vector<Stored> ListStored(const Weights& weights, const Weights& supplied) {
  std::vector<Stored> stored;
  for (const auto& [name, weight] : weights) {
    if (!HasHostData(weight)) continue;
    const auto found = supplied.find(name);
    const auto begin = reinterpret_cast<uintptr_t>(weight.const_data_ptr());
    stored.push_back({name, weight, found == supplied.end() ? at::Tensor() : found->second, begin,
                      begin + MemoryOf(weight).size()});
  }
  std::ranges::stable_sort(stored, [](const Stored& a, const Stored& b) {
    return std::tuple(a.begin, b.end, b.own.is_contiguous()) <
           std::tuple(b.begin, a.end, a.own.is_contiguous());
  });
  return stored;
}

// `part` as the same view of what is supplied for `whole`. Undefined if it is none.
at::Tensor ViewOfSupplied(const Stored& whole, const Stored& part) {
  if (!whole.supplied.defined() || whole.own.dtype() != part.own.dtype()) return {};
  if (whole.begin == part.begin && whole.own.sizes() == part.own.sizes() &&
      whole.own.strides() == part.own.strides()) {
    return whole.supplied;
  }
  if (!whole.own.is_contiguous() || part.begin < whole.begin || part.end > whole.end) return {};
  const int64_t offset = (part.begin - whole.begin) / part.own.element_size();
  return whole.supplied.as_strided(part.own.sizes(), part.own.strides(),
                                   whole.supplied.storage_offset() + offset);
}

// What `weight` becomes when those of `tied`, which it is one of, are supplied.
absl::StatusOr<at::Tensor> Follow(const Stored& weight, absl::Span<const Stored> tied,
                                  const model_file::MappedPages& pages) {
  for (const Stored& other : tied) {
    at::Tensor view = ViewOfSupplied(other, weight);
    if (!view.defined()) continue;
    if (&other == &weight || !weight.supplied.defined() || AreSame(view, weight.supplied, pages)) {
      return view;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("'", other.name, "' and '", weight.name,
                     "' are tied in the model, but differ here; give the same values, or only '",
                     other.name, "'"));
  }
  for (const Stored& other : tied) {
    if (other.supplied.defined() && Overlap(other.own, weight.own) &&
        !AreSame(other.own, other.supplied, pages)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", other.name, "' is tied to '", weight.name,
                       "', which shares its memory in the model; give both"));
    }
  }
  return weight.own;
}

// A constant that was traced as a copy of a weight keeps the old values.
absl::Status CheckTracedCopies(const Weights& supplied, const std::set<std::string>& constant_names,
                               ExportedProgram& exported) {
  const std::set<std::string_view> read = ReadByTheGraph(exported);
  Weights replaced;
  Weights kept;
  for (const auto& [name, weight] : exported.weights) {
    if (constant_names.contains(name)) {
      if (!supplied.contains(name) && read.contains(name)) kept[name] = weight;
    } else if (supplied.contains(name) && !IsEncapsulated(name, exported)) {
      replaced[name] = weight;
    }
  }
  const model_file::MappedPages pages;
  for (const auto& [name, constant] : FindTracedCopies(replaced, kept)) {
    if (AreSame(replaced.at(name), supplied.at(name), pages)) continue;
    const std::string finding = absl::StrCat(
        "'", name, "' has changed, but the graph reads its old values from the constant '",
        constant,
        "'; if the model keeps that as a view of it, give the constant too, or export again");
    // One that is read itself may well equal a constant by chance, as zeros do.
    if (!read.contains(name)) return absl::InvalidArgumentError(finding);
    exported.warnings.push_back(finding);
  }
  return absl::OkStatus();
}

// Replaces the weights that have data, and tells whether that outdates the stored answers.
absl::StatusOr<bool> Override(const Weights& supplied, ExportedProgram& exported) {
  const std::vector<Stored> stored = ListStored(exported.weights, supplied);
  const model_file::MappedPages pages;
  const auto changes = [&](const Stored& weight) {
    return weight.supplied.defined() && !AreSame(weight.own, weight.supplied, pages);
  };
  const bool has_answers = !exported.stored_requests.empty();
  bool outdated = false;
  for (absl::Span<const Stored> rest = stored; !rest.empty();) {
    size_t count = 1;
    for (uintptr_t end = rest[0].end; count < rest.size() && rest[count].begin < end; ++count) {
      end = std::max(end, rest[count].end);
    }
    const absl::Span<const Stored> tied = rest.first(count);
    rest.remove_prefix(count);
    // Comparing may read a whole table, so it is done only where the outcome matters.
    if (count > 1 || (has_answers && !outdated)) {
      if (std::ranges::none_of(tied, changes)) continue;
      outdated = has_answers;
    }
    for (const Stored& weight : tied) {
      ABSL_ASSIGN_OR_RETURN(exported.weights[weight.name], Follow(weight, tied, pages));
    }
  }
  return outdated;
}

}  // namespace

absl::StatusOr<SuppliedWeights> SupplyWeights(const SharedBytes& file, const std::string& path,
                                              const std::set<std::string>& constants,
                                              ExportedProgram& exported) {
  ABSL_ASSIGN_OR_RETURN(const Safetensors contents, ReadSafetensors(file));
  const Weights& supplied = contents.tensors;
  std::vector<std::string> unknown;
  for (const auto& [name, tensor] : supplied) {
    const auto weight = exported.weights.find(name);
    if (weight == exported.weights.end()) {
      unknown.push_back(name);
    } else if (tensor.scalar_type() == at::kBits8) {
      return absl::UnimplementedError(absl::StrCat(
          "'", name, "' has a dtype that Regraft lacks; save it as it was exported, as ",
          Value(weight->second).Describe()));
    } else if (weight->second.sizes() != tensor.sizes() ||
               weight->second.dtype() != tensor.dtype()) {
      return absl::InvalidArgumentError(absl::StrCat("'", name, "' is ", Value(tensor).Describe(),
                                                     ", but was exported as ",
                                                     Value(weight->second).Describe()));
    }
  }
  ABSL_RETURN_IF_ERROR(CheckTracedCopies(supplied, constants, exported));
  SuppliedWeights outcome;
  ABSL_ASSIGN_OR_RETURN(outcome.outdate_answers, Override(supplied, exported));
  for (auto& [name, weight] : exported.weights) {
    if (!weight.is_meta() || !supplied.contains(name)) continue;
    weight = supplied.at(name);
    outcome.filled_in = true;
  }
  if (unknown.empty()) return outcome;
  const std::string names =
      absl::StrCat("'", unknown[0], "'", unknown.size() > 1 ? " and others" : "");
  if (unknown.size() == supplied.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it holds ", names,
                     ", but no weight of the model; name them as the model's state_dict does"));
  }
  exported.warnings.push_back(absl::StrCat("the model has no use for ", names, " of ", path));
  return outcome;
}

}  // namespace regraft::swap
