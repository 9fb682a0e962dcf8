#include "regraft/graph/runtime/tree_codec.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_builder.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/graph/runtime/module.h"

namespace regraft {
namespace {

absl::Status Expected(std::string_view wanted, const Value& given) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", wanted, ", got ", given.Describe()));
}

// Finds the children of a list by position, and those of a dict by the spec's keys.
class ChildFinder {
 public:
  ChildFinder(const Value& parent, absl::Span<const std::string> keys)
      : parent_(parent), keys_(keys) {}

  // Null if there is no such child.
  const Value* Find(size_t index) {
    if (const auto* list = parent_.As<Value::List>()) return &(*list)[index];
    const Value::Dict& dict = *parent_.As<Value::Dict>();
    if (index < dict.size() && dict[index].first == keys_[index]) return &dict[index].second;
    if (by_key_.empty()) {
      for (const auto& [key, child] : dict) by_key_.emplace(key, &child);
    }
    const auto found = by_key_.find(keys_[index]);
    return found == by_key_.end() ? nullptr : found->second;
  }

 private:
  const Value& parent_;
  absl::Span<const std::string> keys_;
  absl::flat_hash_map<std::string_view, const Value*> by_key_;  // Only for a dict out of order.
};

// A cast that changes only the sign, as from 2^63 to -2^63, can be undone.
bool ChangesSign(const at::Tensor& from, const at::Tensor& to) {
  if (from.is_signed() == to.is_signed() || to.is_complex() || from.is_complex()) return false;
  return (from.is_signed() ? from : to).lt(0).any().item<bool>();
}

absl::StatusOr<at::Tensor> Cast(const at::Tensor& tensor, at::ScalarType dtype) {
  if (tensor.scalar_type() == dtype) return tensor;
  at::Tensor cast = tensor.to(dtype);
  if (cast.is_floating_point() && !tensor.is_complex()) return cast;
  if (!tensor.is_floating_point() && cast.to(tensor.scalar_type()).equal(tensor) &&
      !ChangesSign(tensor, cast)) {
    return cast;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the model was exported for ", DTypeName(dtype), ", which cannot hold these ",
                   DTypeName(tensor.scalar_type()), " values; cast them first if that is meant"));
}

}  // namespace

absl::StatusOr<TreeCodec> TreeCodec::Create(const ir::TreeSpec& spec, const Extensions& extensions,
                                            absl::Span<const ir::Type> leaf_types,
                                            std::string name) {
  TreeCodec codec;
  codec.path_ = std::move(name);
  codec.leaf_count_ = spec.CountLeaves();
  if (spec.type == ir::TreeSpec::kList || spec.type == ir::TreeSpec::kDict) {
    codec.kind_ =
        spec.type == ir::TreeSpec::kDict || !spec.keys.empty() ? Kind::kDict : Kind::kList;
    codec.keys_ = spec.keys;
    for (const ir::TreeSpec& child : spec.children) {
      const size_t index = codec.children_.size();
      std::string path = codec.kind_ == Kind::kDict ? JoinPath(codec.path_, spec.keys[index])
                                                    : absl::StrCat(codec.path_, "[", index, "]");
      ABSL_ASSIGN_OR_RETURN(TreeCodec part, Create(child, extensions, leaf_types, std::move(path)));
      leaf_types.remove_prefix(std::min(leaf_types.size(), part.leaf_count_));
      codec.children_.push_back(std::move(part));
    }
    return codec;
  }
  if (spec.is_none()) {
    codec.kind_ = Kind::kNone;
  } else if (!spec.is_leaf()) {
    const auto factory = extensions.containers.find(spec.type);
    if (factory == extensions.containers.end()) {
      return absl::UnimplementedError(absl::StrCat("no container is registered as ", spec.type));
    }
    codec.kind_ = Kind::kContainer;
    ABSL_ASSIGN_OR_RETURN(codec.container_, factory->second(spec));
  }
  for (const ir::Type& type : leaf_types.subspan(0, codec.leaf_count_)) {
    LeafType& leaf = codec.leaf_types_.emplace_back(type.kind, at::kFloat, std::ssize(type.sizes));
    if (!type.is_tensor()) continue;
    ABSL_ASSIGN_OR_RETURN(leaf.dtype, ParseDType(type.dtype));
  }
  return codec;
}

absl::Status TreeCodec::Flatten(const Value& value, Value::List& leaves) const {
  const size_t first = leaves.size();
  switch (kind_) {
    case Kind::kList:
    case Kind::kDict:
      return FlattenChildren(value, leaves);
    case Kind::kNone:
      return value.is_none() ? absl::OkStatus()
                             : AtPath(Expected("None, as when the model was exported", value));
    case Kind::kLeaf:
      leaves.push_back(value);
      break;
    case Kind::kContainer:
      if (absl::Status status = container_->Flatten(value, leaves); !status.ok()) {
        return AtPath(status);
      }
  }
  for (size_t i = 0; i < leaf_types_.size(); ++i) {
    if (absl::Status status = Conform(leaf_types_[i], leaves[first + i]); !status.ok()) {
      return AtPath(status);
    }
  }
  return absl::OkStatus();
}

void TreeCodec::KeepRepeatedRows(absl::Span<const bool> keeps) {
  for (size_t i = 0; i < leaf_types_.size(); ++i) leaf_types_[i].keeps_repeated_rows = keeps[i];
  for (TreeCodec& child : children_) {
    child.KeepRepeatedRows(keeps.first(child.leaf_count_));
    keeps.remove_prefix(child.leaf_count_);
  }
}

absl::Status TreeCodec::FlattenChildren(const Value& value, Value::List& leaves) const {
  const auto* list = value.As<Value::List>();
  if (list ? list->size() != children_.size() : kind_ == Kind::kList || !value.As<Value::Dict>()) {
    return AtPath(Expected(kind_ == Kind::kList
                               ? absl::StrCat("a list of ", children_.size())
                               : absl::StrCat("a dict of ", absl::StrJoin(keys_, ", ")),
                           value));
  }
  ChildFinder finder(value, keys_);
  for (size_t i = 0; i < children_.size(); ++i) {
    if (const Value* child = finder.Find(i)) {
      ABSL_RETURN_IF_ERROR(children_[i].Flatten(*child, leaves));
    } else if (children_[i].kind_ != Kind::kNone) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", children_[i].path_, "' is missing; expected ", absl::StrJoin(keys_, ", ")));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> TreeCodec::Unflatten(absl::Span<const Value> leaves) const {
  if (kind_ == Kind::kLeaf) return leaves[0];
  if (kind_ == Kind::kNone) return Value();
  if (kind_ == Kind::kContainer) return container_->Unflatten(leaves);
  Value::List items;
  items.reserve(children_.size());
  for (const TreeCodec& child : children_) {
    ABSL_ASSIGN_OR_RETURN(items.emplace_back(), child.Unflatten(leaves.first(child.leaf_count_)));
    leaves.remove_prefix(child.leaf_count_);
  }
  if (kind_ == Kind::kList) return Value(std::move(items));
  Value::Dict entries;
  entries.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) entries.emplace_back(keys_[i], std::move(items[i]));
  return Value(std::move(entries));
}

std::string TreeCodec::DescribeLeaf(const Value& value, size_t leaf) const {
  for (size_t i = 0; i < children_.size(); ++i) {
    if (leaf < children_[i].leaf_count_) {
      return children_[i].DescribeLeaf(*ChildFinder(value, keys_).Find(i), leaf);
    }
    leaf -= children_[i].leaf_count_;
  }
  return absl::StrCat("'", path_, "' is ",
                      container_ ? container_->Describe(value) : value.Describe());
}

absl::Status TreeCodec::Conform(const LeafType& type, Value& leaf) {
  switch (type.kind) {
    case ir::Type::Kind::kAny:
      return absl::OkStatus();
    case ir::Type::Kind::kInt:
      return leaf.As<int64_t>() ? absl::OkStatus() : Expected("an integer", leaf);
    case ir::Type::Kind::kBool:
      return leaf.As<bool>() ? absl::OkStatus() : Expected("true or false", leaf);
    case ir::Type::Kind::kFloat:
      if (const auto* whole = leaf.As<int64_t>()) leaf = static_cast<double>(*whole);
      return leaf.As<double>() ? absl::OkStatus() : Expected("a number", leaf);
    case ir::Type::Kind::kTensor:
      break;
  }
  const auto* tensor = leaf.As<at::Tensor>();
  if (!tensor || tensor->dim() != type.rank) {
    return Expected(absl::StrCat("a tensor of ", type.rank, " dimensions"), leaf);
  }
  if (tensor->scalar_type() == type.dtype && tensor->is_contiguous()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const at::Tensor cast, Cast(*tensor, type.dtype));
  const bool repeats = type.keeps_repeated_rows && std::ranges::count(cast.strides(), 0) > 0;
  leaf = repeats ? cast : cast.contiguous();
  return absl::OkStatus();
}

absl::Status TreeCodec::AtPath(const absl::Status& error) const {
  if (path_.empty()) return error;
  return absl::StatusBuilder(error).SetPrepend() << "'" << path_ << "': ";
}

}  // namespace regraft
