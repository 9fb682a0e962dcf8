#include "regraft/serving/arrow/fields.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serving/arrow/quoted.h"
#include "regraft/swap/signature/text.h"

namespace regraft::columns {
namespace {

using Names = std::vector<std::string>;
using Port = Signature::Port;
using swap::Placement;

Names WithSuffix(Names names, std::string_view suffix) {
  for (std::string& name : names) name += suffix;
  return names;
}

Names WithKey(const Names& names, const std::string& key) {
  Names longer = WithSuffix(names, "." + key);
  longer.push_back(key);
  return longer;
}

// "'a', 'b' and 30 more".
std::string Several(const Names& names) {
  constexpr size_t kShown = 12;
  Names shown;
  for (const std::string& name : absl::MakeSpan(names).subspan(0, kShown))
    shown.push_back(Quoted(name));
  return absl::StrCat(
      absl::StrJoin(shown, ", "),
      names.size() > kShown ? absl::StrCat(" and ", names.size() - kShown, " more") : "");
}

// The port's shape without `skipped`, which may be no axis.
std::vector<int64_t> SizesOf(const Port& port, int64_t skipped) {
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < std::ssize(port.shape); ++i) {
    const bool is_fixed = port.shape[i].kind == Signature::Axis::Kind::kFixed;
    if (i != skipped) sizes.push_back(is_fixed ? port.shape[i].constant : CellShape::kAny);
  }
  return sizes;
}

bool HasColumnType(at::ScalarType dtype) {
  return dtype != at::ScalarType::Undefined && !c10::isComplexType(dtype) &&
         !c10::isFloat8Type(dtype);
}

class FieldLister {
 public:
  FieldLister(const Signature& signature, absl::Span<const Placement> placements)
      : signature_(signature), placements_(placements) {}

  absl::StatusOr<std::vector<Field>> List() && {
    for (const Port& input : signature_.inputs) ABSL_RETURN_IF_ERROR(Add(input, {input.name}));
    return std::move(fields_);
  }

 private:
  absl::Status Add(const Port& port, const Names& names) {
    if (port.kind != Port::Kind::kList && port.kind != Port::Kind::kDict) {
      const absl::Status status = AddLeaf(port, names);
      ++input_;
      return status;
    }
    for (size_t i = 0; i < port.children.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          Add(port.children[i], port.kind == Port::Kind::kDict
                                    ? WithKey(names, port.keys[i])
                                    : WithSuffix(names, absl::StrCat("[", i, "]"))));
    }
    return absl::OkStatus();
  }

  absl::Status AddLeaf(const Port& port, const Names& names) {
    using enum Placement::Kind;
    const Placement& placement = placements_[input_];
    const Placement::Kind kind = placement.kind;
    if (port.kind == Port::Kind::kConstant || placement.holds_bounds()) return absl::OkStatus();
    if (!HasColumnType(port.dtype)) {
      return absl::UnimplementedError(absl::StrCat(
          "no column can hold '", port.name, "', which is ", swap::DescribeType(signature_, port)));
    }
    const CellShape shape{port.dtype, kind == kBags || kind == kIds,
                          SizesOf(port, kind == kWhole ? -1 : placement.axis)};
    const auto add = [&](const Names& own) {
      fields_.push_back({own, input_, false, shape});
      if (port.weighted)
        fields_.push_back({WithSuffix(own, "_weights"), input_, true, {at::kFloat, true}});
    };
    if (port.keys.empty() && placement.keys.empty()) add(names);
    for (const std::string& key : placement.keys) {
      add(WithKey(names, key));
      if (c10::isFloatingType(port.dtype)) fields_.back().names.back() += "_weights";
    }
    for (size_t i = 0; i < port.keys.size(); ++i) {
      add(WithKey(names, port.keys[i]));
      if (port.kind == Port::Kind::kKeyedTensor) fields_.back().shape.sizes = {port.widths[i]};
    }
    return absl::OkStatus();
  }

  const Signature& signature_;
  absl::Span<const Placement> placements_;
  size_t input_ = 0;
  std::vector<Field> fields_;
};

absl::StatusOr<Field*> FieldNamed(std::vector<Field>& fields, const std::string& name) {
  std::vector<Field*> found;
  Names all;
  for (Field& field : fields) {
    if (field.names[0] == name) return &field;
    if (absl::c_contains(field.names, name)) found.push_back(&field);
    all.push_back(field.names[0]);
  }
  if (found.size() == 1) return found[0];
  return absl::InvalidArgumentError(absl::StrCat(
      "TableOptions::gather names ", Quoted(name), ", which is ",
      found.empty() ? "none" : "several", " of the model's inputs; choose from ", Several(all)));
}

absl::Status CheckGathered(const Field& field) {
  const auto count = std::ssize(field.gathered);
  const size_t axis = GatheredAxis(field);
  const int64_t wanted =
      field.shape.is_bag || axis == field.shape.sizes.size() ? 1 : field.shape.sizes[axis];
  if (count == 1 || count == wanted || (count > 1 && wanted == CellShape::kAny))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "TableOptions::gather has ", count, " columns for '", field.names[0], "', which takes ",
      wanted > 1 ? absl::StrCat(wanted, ", or one of lists") : "one"));
}

// The columns of one schema, by name.
class Finder {
 public:
  explicit Finder(const std::vector<Column>& columns) : columns_(columns) {
    for (const Column& column : columns) by_name_[column.name].push_back(&column);
  }

  // A column that is missing is left out, and noted for CheckNoneIsMissing.
  absl::StatusOr<std::vector<Column>> Find(const Field& field) {
    Names wanted = field.gathered;
    if (wanted.empty()) {
      const auto name =
          absl::c_find_if(field.names, [&](auto& own) { return by_name_.contains(own); });
      wanted.push_back(name == field.names.end() ? field.names.back() : *name);
      ABSL_RETURN_IF_ERROR(Claim(wanted[0], field));
    }
    std::vector<Column> found;
    for (const std::string& name : wanted) {
      const auto entry = by_name_.find(name);
      if (entry == by_name_.end()) {
        missing_.push_back(name);
        continue;
      }
      if (entry->second.size() > 1) {
        return absl::InvalidArgumentError(absl::StrCat("several columns are called ", Quoted(name),
                                                       "; rename or drop the others"));
      }
      if (!found.emplace_back(*entry->second[0]).is_readable) {
        return absl::InvalidArgumentError(absl::StrCat(
            "column ", Quoted(name), " holds neither numbers nor text nor lists of them; cast it"));
      }
    }
    return found;
  }

  absl::Status CheckNoneIsMissing() const {
    if (missing_.empty()) return absl::OkStatus();
    Names present;
    for (const Column& column : columns_) present.push_back(column.name);
    return absl::InvalidArgumentError(
        absl::StrCat("there is no column ", Several(missing_), ", only ",
                     present.empty() ? "none" : Several(present),
                     "; rename yours, or name them in TableOptions::gather"));
  }

 private:
  absl::Status Claim(const std::string& name, const Field& field) {
    const auto [claim, is_first] = claims_.try_emplace(name, &field);
    if (is_first || !by_name_.contains(name)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "column ", Quoted(name), " could be '", claim->second->names[0], "' or '", field.names[0],
        "'; give each a column of that whole name, or name its column in TableOptions::gather"));
  }

  const std::vector<Column>& columns_;
  absl::flat_hash_map<std::string_view, std::vector<const Column*>> by_name_;
  absl::flat_hash_map<std::string, const Field*> claims_;
  Names missing_;
};

}  // namespace

absl::StatusOr<std::vector<Field>> ListFields(const Signature& signature,
                                              absl::Span<const Placement> placements,
                                              const std::map<std::string, Names>& gather) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Field> fields, FieldLister(signature, placements).List());
  for (const auto& [name, columns] : gather) {
    ABSL_ASSIGN_OR_RETURN(Field * field, FieldNamed(fields, name));
    if (!std::exchange(field->gathered, columns).empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("TableOptions::gather names '", field->names[0], "' twice"));
    }
    ABSL_RETURN_IF_ERROR(CheckGathered(*field));
  }
  return fields;
}

absl::StatusOr<Sources> FindSources(absl::Span<const Field> fields, const ArrowSchema& schema) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Column> columns, ListColumns(schema));
  Finder finder(columns);
  Sources sources;
  for (const Field& field : fields) {
    ABSL_ASSIGN_OR_RETURN(sources.emplace_back(), finder.Find(field));
  }
  ABSL_RETURN_IF_ERROR(finder.CheckNoneIsMissing());
  return sources;
}

size_t GatheredAxis(const Field& field) {
  const std::vector<int64_t>& sizes = field.shape.sizes;
  return absl::c_find_if(sizes, [](int64_t size) { return size != 1; }) - sizes.begin();
}

}  // namespace regraft::columns
