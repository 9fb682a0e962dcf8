#include "regraft/graph/runtime/value.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c10/util/Type.h"
#include "regraft/graph/runtime/dtype.h"

namespace regraft {

const Value* Value::Find(std::string_view key) const {
  const Dict* dict = As<Dict>();
  if (!dict) return nullptr;
  const auto found = std::ranges::find(*dict, key, &Dict::value_type::first);
  return found == dict->end() ? nullptr : &found->second;
}

std::string Value::Describe() const {
  if (is_none()) return "None";
  if (const auto* tensor = As<at::Tensor>()) {
    return absl::StrCat("a tensor of ", DTypeName(tensor->scalar_type()), " and shape [",
                        absl::StrJoin(tensor->sizes(), ", "), "]");
  }
  if (const auto* number = As<int64_t>()) return absl::StrCat(*number);
  if (const auto* number = As<double>()) return absl::StrCat(*number);
  if (const auto* truth = As<bool>()) return *truth ? "true" : "false";
  if (const auto* text = As<std::string>()) return absl::StrCat("'", *text, "'");
  if (const auto* list = As<List>()) return absl::StrCat("a list of ", list->size());
  if (const auto* dict = As<Dict>()) return absl::StrCat("a dict of ", dict->size());
  return "a " + c10::demangle(std::get<Object>(data_).type->name());
}

}  // namespace regraft
