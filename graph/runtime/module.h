#ifndef REGRAFT_GRAPH_RUNTIME_MODULE_H_
#define REGRAFT_GRAPH_RUNTIME_MODULE_H_

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ATen/core/Tensor.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/run_options.h"
#include "regraft/graph/runtime/value.h"

namespace regraft {

// What a module is called with. As in Python, any parameter may be given by position or by name.
struct Arguments {
  Arguments() = default;
  Arguments(std::initializer_list<Value::Dict::value_type> by_name) : named(by_name) {}
  static Arguments Positional(Value::List by_position);

  // The parameter that has this position and this name. Null if it was not given.
  const Value* Find(size_t position, std::string_view name) const;

  // The same, but an error unless it was given and is a `T`. Never null.
  template <typename T>
  absl::StatusOr<const T*> Get(size_t position, std::string_view name) const {
    const Value* value = Find(position, name);
    if (const T* typed = value ? value->As<T>() : nullptr) return typed;
    return WrongArgument(name, value, typeid(T));
  }

  Value::List positional;
  Value::Dict named;

 private:
  static absl::Status WrongArgument(std::string_view name, const Value* given,
                                    const std::type_info& wanted);
};

class Module;
using ModulePtr = std::shared_ptr<Module>;

// A node of a model's tree, with the children and weights it has in Python. Subclass it to run your
// own code in place of a traced module.
//
// A plain Module is a stand-in: it holds the weights of a module that exists only as traced nodes,
// and cannot be called. Nothing may change a tree while a call is running.
class Module {
 public:
  explicit Module(std::string type_name) : type_name_(std::move(type_name)) {}
  virtual ~Module() = default;

  // Must be thread-safe, and must not write to its arguments. The result may share memory with
  // them, but with nothing else that outlives the call, since the graph may write to it.
  virtual absl::StatusOr<Value> Call(const Arguments& arguments) const;

  // What a graph calls. It is Call, unless a module overrides this too in order to heed the
  // caller's deadline, or to hand it on.
  virtual absl::StatusOr<Value> CallWith(const Arguments& arguments, const CallContext&) const {
    return Call(arguments);
  }

  // The class name. A stand-in's is qualified, and is empty if the export did not record it.
  const std::string& type_name() const { return type_name_; }

  const std::map<std::string, ModulePtr, std::less<>>& children() const { return children_; }

  bool is_stand_in() const { return typeid(*this) == typeid(Module); }

  // Parameters, buffers and constants alike.
  const std::map<std::string, at::Tensor, std::less<>>& buffers() const { return buffers_; }

  // By dotted path from this module, which is itself at "". Null or undefined if there is none.
  const Module* Find(std::string_view path) const;
  Module* Find(std::string_view path);
  at::Tensor FindBuffer(std::string_view path) const;

  // By dotted path, making any stand-ins that are missing on the way.
  void SetChild(std::string_view path, ModulePtr child);
  void SetBuffer(std::string_view path, at::Tensor buffer);

  // Visits this module and all below it, parents first, with their paths from here.
  void ForEach(absl::FunctionRef<void(const std::string& path, const Module&)> visit) const;

 private:
  // The module that holds the last part of `path`, which is cut down to that part.
  Module& MakeOwner(std::string_view& path);

  std::string type_name_;
  std::map<std::string, ModulePtr, std::less<>> children_;
  std::map<std::string, at::Tensor, std::less<>> buffers_;
};

// "a.b", or just the one that is not empty.
std::string JoinPath(std::string_view parent, std::string_view child);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_MODULE_H_
