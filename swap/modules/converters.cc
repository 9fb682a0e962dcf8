// The adapters of the two converters between a KeyedJaggedTensor and a dict.

#include <memory>

#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/jagged_dict_value.h"
#include "regraft/swap/modules/rebuild.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

absl::StatusOr<Value> ToDict(const ComputeKJTToJTDict& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor* features,
                        arguments.Get<KeyedJaggedTensor>(0, "keyed_jagged_tensor"));
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict dict, module.Forward(*features));
  return AsDictValue(dict);
}

absl::StatusOr<Value> FromDict(const ComputeJTDictToKJT& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict dict, GetJaggedDict(arguments, "jt_dict"));
  return module.Forward(dict);
}

}  // namespace

ModulePtr AsModule(ComputeKJTToJTDict module) {
  return std::make_shared<Adapter<ComputeKJTToJTDict>>(metadata::ComputeKJTToJTDict(), module,
                                                       ToDict);
}

Rebuilt Rebuild(const metadata::ComputeKJTToJTDict&, const Parts&) {
  return AsModule(ComputeKJTToJTDict());
}

ModulePtr AsModule(ComputeJTDictToKJT module) {
  return std::make_shared<Adapter<ComputeJTDictToKJT>>(metadata::ComputeJTDictToKJT(), module,
                                                       FromDict);
}

Rebuilt Rebuild(const metadata::ComputeJTDictToKJT&, const Parts&) {
  return AsModule(ComputeJTDictToKJT());
}

}  // namespace regraft
