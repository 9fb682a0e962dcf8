#ifndef REGRAFT_SWAP_SIGNATURE_LEAVES_H_
#define REGRAFT_SWAP_SIGNATURE_LEAVES_H_

#include <optional>

#include "regraft/graph/runtime/module.h"
#include "regraft/swap/signature/signature.h"

// Requests and answers as flat lists, with a value for each of the signature's LeafPorts.
namespace regraft::swap {

// Nothing unless the lists and dicts are the signature's. A missing entry of a dict counts as None.
std::optional<Value::List> RequestLeaves(const Signature& signature, const Arguments& request);
std::optional<Value::List> AnswerLeaves(const Signature& signature, const Value& answer);

Arguments RequestOf(const Signature& signature, Value::List leaves);
Value AnswerOf(const Signature& signature, Value::List leaves);

// What a port of kind kConstant always holds.
Value ConstantOf(const Signature::Port& port);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_LEAVES_H_
