#include "regraft/graph/runtime/module.h"

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "c10/util/Type.h"

namespace regraft {

Arguments Arguments::Positional(Value::List by_position) {
  Arguments arguments;
  arguments.positional = std::move(by_position);
  return arguments;
}

const Value* Arguments::Find(size_t position, std::string_view name) const {
  if (position < positional.size()) return &positional[position];
  const auto found = std::ranges::find(named, name, &Value::Dict::value_type::first);
  return found == named.end() ? nullptr : &found->second;
}

absl::Status Arguments::WrongArgument(std::string_view name, const Value* given,
                                      const std::type_info& wanted) {
  return absl::InvalidArgumentError(absl::StrCat("the argument '", name, "' must be a ",
                                                 c10::demangle(wanted.name()), ", but is ",
                                                 given ? given->Describe() : "missing"));
}

absl::StatusOr<Value> Module::Call(const Arguments&) const {
  return absl::FailedPreconditionError(absl::StrCat(
      "this ", type_name_, " exists only as traced nodes of the model; call the model instead"));
}

const Module* Module::Find(std::string_view path) const {
  const Module* module = this;
  if (path.empty()) return module;
  for (const std::string_view name : absl::StrSplit(path, '.')) {
    const auto child = module->children_.find(name);
    if (child == module->children_.end()) return nullptr;
    module = child->second.get();
  }
  return module;
}

Module* Module::Find(std::string_view path) {
  return const_cast<Module*>(std::as_const(*this).Find(path));
}

at::Tensor Module::FindBuffer(std::string_view path) const {
  const size_t dot = path.rfind('.');
  const Module* owner = dot == std::string_view::npos ? this : Find(path.substr(0, dot));
  if (!owner) return {};
  const auto buffer = owner->buffers_.find(path.substr(dot + 1));
  return buffer == owner->buffers_.end() ? at::Tensor() : buffer->second;
}

void Module::SetChild(std::string_view path, ModulePtr child) {
  CHECK(child) << "the child '" << path << "' is null";
  Module& owner = MakeOwner(path);
  owner.children_[std::string(path)] = std::move(child);
}

void Module::SetBuffer(std::string_view path, at::Tensor buffer) {
  Module& owner = MakeOwner(path);
  owner.buffers_[std::string(path)] = std::move(buffer);
}

void Module::ForEach(absl::FunctionRef<void(const std::string&, const Module&)> visit) const {
  const auto walk = [&](auto& self, const std::string& path, const Module& module) -> void {
    visit(path, module);
    for (const auto& [name, child] : module.children_) self(self, JoinPath(path, name), *child);
  };
  walk(walk, "", *this);
}

Module& Module::MakeOwner(std::string_view& path) {
  Module* owner = this;
  for (size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.')) {
    ModulePtr& child = owner->children_[std::string(path.substr(0, dot))];
    if (!child) child = std::make_shared<Module>("");
    owner = child.get();
    path.remove_prefix(dot + 1);
  }
  return *owner;
}

std::string JoinPath(std::string_view parent, std::string_view child) {
  return absl::StrCat(parent, parent.empty() || child.empty() ? "" : ".", child);
}

}  // namespace regraft
