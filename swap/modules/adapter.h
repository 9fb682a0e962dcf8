#ifndef REGRAFT_SWAP_MODULES_ADAPTER_H_
#define REGRAFT_SWAP_MODULES_ADAPTER_H_

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/metadata/module_metadata.h"

namespace regraft {

// A node of a module tree that can say what it is.
class DescribedModule : public Module {
 public:
  explicit DescribedModule(metadata::Module description)
      : Module(std::string(metadata::TypeOf(description).name)),
        description_(std::move(description)) {}

  const metadata::Module& description() const { return description_; }

 private:
  metadata::Module description_;
};

// A `T` of sparse/ in a module tree.
template <typename T>
class Adapter : public DescribedModule {
 public:
  using Forward = absl::StatusOr<Value> (*)(const T&, const Arguments&);

  Adapter(metadata::Module description, T module, Forward forward)
      : DescribedModule(std::move(description)), module_(std::move(module)), forward_(forward) {}

  absl::StatusOr<Value> Call(const Arguments& arguments) const override {
    return forward_(module_, arguments);
  }

  const T& get() const { return module_; }

 private:
  T module_;
  Forward forward_;
};

// The `T` that `module` adapts. Null if it is null or something else.
template <typename T>
const T* Unwrap(const Module* module) {
  const auto* adapter = dynamic_cast<const Adapter<T>*>(module);
  return adapter ? &adapter->get() : nullptr;
}

// The Forward of a module that takes one `Input`, called `features`.
template <typename T, typename Input>
absl::StatusOr<Value> ForwardFeatures(const T& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Input* features, arguments.Get<Input>(0, "features"));
  return module.Forward(*features);
}

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_ADAPTER_H_
