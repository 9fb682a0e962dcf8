#include "regraft/swap/deltas/weight_names.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/deltas/traced_copies.h"
#include "regraft/swap/file/graph_uses.h"
#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

// Equal for tensors that view the same elements in the same way, and for tables under one key.
using View = std::tuple<std::string, const void*, at::ScalarType, std::vector<int64_t>,
                        std::vector<int64_t>>;

View ViewOf(const at::Tensor& tensor, const std::string& store_key = "") {
  return {store_key, MemoryOf(tensor).data(), tensor.scalar_type(), tensor.sizes().vec(),
          tensor.strides().vec()};
}

uintptr_t BeginOf(const at::Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(MemoryOf(tensor).data());
}

uintptr_t EndOf(const at::Tensor& tensor) { return BeginOf(tensor) + MemoryOf(tensor).size(); }

void ForEachBuffer(const std::string& path, const Module& top,
                   absl::FunctionRef<void(const std::string&, const at::Tensor&)> visit) {
  top.ForEach([&](const std::string& below, const Module& module) {
    for (const auto& [name, buffer] : module.buffers()) {
      if (name != kMetadataBuffer && buffer.defined() && buffer.layout() == at::kStrided)
        visit(JoinPath(JoinPath(path, below), name), buffer);
    }
  });
}

// The names that the weight of a table may have had, if its lookup was raised from a plain trace.
std::vector<std::string> FormerNames(const TableRef& table) {
  const size_t dot = table.module_path.rfind('.');
  if (!table.module_path.substr(dot + 1).starts_with("_lookup")) return {};
  const std::string& name = table.config.name;
  if (!table.pooled) return {name, name + ".weight"};
  const std::string owner = dot == std::string::npos ? "" : table.module_path.substr(0, dot);
  if (owner.empty() && name == "weight") return {name};
  if (("." + owner).ends_with("." + name)) return {owner + ".weight"};
  return {JoinPath(owner, name), JoinPath(owner, "embedding_bags." + name + ".weight")};
}

}  // namespace

absl::Status CannotChange(std::string_view name, std::string_view other) {
  return absl::UnimplementedError(absl::StrCat(
      "'", name, "' is a part, a copy or another view of '", other,
      "', so a delta cannot change it; leave it out, or give it contiguous memory of its own, have "
      "`forward` read it as an attribute, and export again with regraft.export"));
}

class WeightNames::Builder {
 public:
  Builder(const Program& program, const Lineage& lineage, WeightNames& names)
      : root_(*program.root), names_(names) {
    const GraphUses uses = FindUses(program.graph);
    for (const std::string& path : uses.modules) AddTables(path);
    for (const std::string& name : uses.weights) AddDense(name, root_.FindBuffer(name));
    for (const std::string& path : uses.modules) AddOwnWeights(path);
    FindOverlaps();
    if (!lineage.constants.empty()) AliasTracedCopies(lineage.constants);
    ForEachBuffer("", root_, std::bind_front(&Builder::AddAlias, this));
    if (lineage.lacks_names) GuessAliases();
  }

 private:
  void GuessAliases() {
    for (const auto& [name, tables] : former_names_) {
      if (tables.size() == 1 && !names_.Has(name)) Alias(name, *tables.begin());
    }
  }

  Weight& Add(const std::string& name, const at::Tensor& tensor, const std::string& store_key) {
    Weight*& weight = by_view_[ViewOf(tensor, store_key)];
    if (!weight) weight = &names_.weights_.emplace_back(tensor);
    if (names_.read_.emplace(name, weight).second) weight->buffers.push_back(name);
    if (absl::StrContains("." + name, ".tbes.")) packed_ = weight;
    return *weight;
  }

  void AddTables(const std::string& path) {
    for (TableRef& ref : ListTables(*root_.Find(path))) {
      ref.module_path = JoinPath(path, ref.module_path);
      const EmbeddingTable& table = ref.config.table;
      Weight& weight = Add(JoinPath(path, ref.weight_name), table.data(), table.store_key());
      if (weight.table && RowsOf(*weight.table).encoding != RowsOf(table).encoding)
        weight.obstacle = weight.buffers.back();
      weight.table = table;
      for (const std::string& name : FormerNames(ref)) {
        raised_.insert(JoinPath(path, ref.weight_name));
        former_names_[name].insert(&weight);
        raised_by_sizes_[table.data().sizes().vec()] = &weight;
      }
    }
  }

  void AddDense(const std::string& name, const at::Tensor& tensor) {
    if (!tensor.defined() || tensor.layout() != at::kStrided) return;
    Weight& weight = Add(name, tensor, "");
    weight.dense_reader = name;
    if (const Weight* copy = CopyOf(tensor)) weight.obstacle = copy->buffers[0];
  }

  // One of our own modules reads a table only by its own name for it, whatever else it inherited.
  void AddOwnWeights(const std::string& path) {
    const Module& module = *root_.Find(path);
    const bool is_ours = dynamic_cast<const DescribedModule*>(&module) != nullptr;
    ForEachBuffer(path, module, [&](const std::string& name, const at::Tensor& buffer) {
      if (names_.Has(name) || buffer.is_meta()) return;
      if (is_ours) inherited_.insert(name);
      const auto same = by_view_.find(ViewOf(buffer));
      if (!is_ours || same == by_view_.end() || !same->second->table) AddDense(name, buffer);
    });
  }

  void FindOverlaps() {
    std::vector<Weight*> in_order;
    for (Weight& weight : names_.weights_) {
      if (HasHostData(weight.tensor)) in_order.push_back(&weight);
    }
    std::ranges::stable_sort(in_order, {},
                             [](const Weight* each) { return BeginOf(each->tensor); });
    Weight* furthest = nullptr;
    for (Weight* weight : in_order) {
      if (furthest && Overlap(furthest->tensor, weight->tensor)) {
        weight->obstacle = furthest->buffers[0];
        furthest->obstacle = weight->buffers[0];
      }
      if (!furthest || EndOf(weight->tensor) > EndOf(furthest->tensor)) furthest = weight;
      furthest_from_[BeginOf(weight->tensor)] = furthest;
    }
  }

  // A weight that is read, and overlaps the tensor. Null if there is none.
  const Weight* Overlapping(const at::Tensor& tensor) const {
    const auto after = furthest_from_.lower_bound(EndOf(tensor));
    if (after == furthest_from_.begin()) return nullptr;
    const Weight* weight = std::prev(after)->second;
    return Overlap(weight->tensor, tensor) ? weight : nullptr;
  }

  // A raised table has a copy of a weight whose rows are not contiguous. One that may be the
  // tensor's copy, or null.
  const Weight* CopyOf(const at::Tensor& tensor) const {
    const auto found = raised_by_sizes_.find(tensor.sizes().vec());
    if (found == raised_by_sizes_.end() || tensor.stride(1) == 1 || tensor.size(1) == 1)
      return nullptr;
    return found->second;
  }

  void AliasTracedCopies(const std::set<std::string>& constant_names) {
    std::map<std::string, at::Tensor> weights;
    std::map<std::string, at::Tensor> constants;
    ForEachBuffer("", root_, [&](const std::string& name, const at::Tensor& tensor) {
      if (!constant_names.contains(name)) {
        if (!raised_.contains(name)) weights[name] = tensor;
      } else if (!inherited_.contains(name) && Overlapping(tensor)) {
        constants[name] = tensor;
      }
    });
    for (const auto& [name, constant] : FindTracedCopies(weights, constants))
      names_.aliases_[name] = {constant, /*is_part=*/true};
  }

  void AddAlias(const std::string& name, const at::Tensor& tensor) {
    if (!names_.Has(name)) {
      const auto same = by_view_.find(ViewOf(tensor));
      const auto tables = former_names_.find(name);
      if (same != by_view_.end()) {
        Alias(name, same->second);
      } else if (const Weight* other = Overlapping(tensor)) {
        Alias(name, other, /*is_part=*/true);
      } else if (const Weight* copy = CopyOf(tensor)) {
        const bool is_sure = tables != former_names_.end() && tables->second.size() == 1;
        Alias(name, is_sure ? *tables->second.begin() : copy, /*is_part=*/!is_sure);
      } else if (packed_ && tensor.scalar_type() == at::kByte) {
        Alias(name, packed_, /*is_part=*/true);
      } else {
        names_.aliases_[name] = {};
      }
    }
    // The exporter moves the parts of a fused quantized collection into a child of this name.
    const std::string trained = absl::StrReplaceAll("." + name, {{".unfused.", "."}}).substr(1);
    if (!names_.Has(trained) && !root_.FindBuffer(trained).defined())
      names_.aliases_[trained] = {name};
  }

  void Alias(const std::string& name, const Weight* weight, bool is_part = false) {
    names_.aliases_[name] = {weight->buffers[0], is_part};
  }

  const Module& root_;
  WeightNames& names_;
  std::map<View, Weight*> by_view_;
  std::set<std::string> inherited_;  // Buffers that only our own modules could read.
  std::set<std::string> raised_;     // Those of the tables of raised lookups.
  // If torchrec.quant was traced as it is, the graph reads its tables from packed copies like this.
  const Weight* packed_ = nullptr;
  std::map<std::string, std::set<const Weight*>> former_names_;
  std::map<std::vector<int64_t>, const Weight*> raised_by_sizes_;
  // For each address at which a weight begins, the one that ends last of those begun by then.
  std::map<uintptr_t, const Weight*> furthest_from_;
};

WeightNames::WeightNames(const Program& program, const Lineage& lineage)
    : aliases_(lineage.aliases) {
  const Builder builder(program, lineage, *this);
}

absl::StatusOr<const Weight*> WeightNames::Find(std::string_view name) const {
  std::string_view path = name;
  // A damaged file's aliases may go round in a circle.
  for (size_t steps = aliases_.size(); steps > 0 && aliases_.contains(path); --steps) {
    const model_file::Alias& alias = aliases_.find(path)->second;
    if (alias.target.empty()) return nullptr;
    if (alias.is_part) return CannotChange(name, alias.target);
    path = alias.target;
  }
  const auto found = read_.find(path);
  if (found == read_.end()) return Unknown(name);
  return found->second;
}

absl::Status WeightNames::Unknown(std::string_view name) const {
  const auto is_table = [&](std::string_view path) {
    const auto found = read_.find(path);
    return found != read_.end() && found->second->table;
  };
  // The likeliest mistakes are a module's path for its weight, and a prefix too many or too few. So
  // it suggests the name that ends most alike.
  const std::string meant = absl::StrCat(name, Has(absl::StrCat(name, ".weight")) ? ".weight" : "");
  std::string_view nearest;
  std::pair<ptrdiff_t, bool> best = {-1, false};
  const auto consider = [&](std::string_view other, std::string_view path) {
    const std::pair score(
        std::mismatch(meant.rbegin(), meant.rend(), other.rbegin(), other.rend()).first -
            meant.rbegin() + (other == meant),
        is_table(path));
    if (score > best) std::tie(best, nearest) = std::tuple(score, other);
  };
  for (const auto& [other, alias] : aliases_) consider(other, alias.target);
  for (const auto& [other, weight] : read_) consider(other, other);
  return absl::InvalidArgumentError(
      absl::StrCat("the model has no table or weight '", name, "'; name it as the state_dict does",
                   nearest.empty() ? "" : absl::StrCat(", such as '", nearest, "'")));
}

}  // namespace regraft::swap
