#ifndef REGRAFT_SWAP_SIGNATURE_TEXT_H_
#define REGRAFT_SWAP_SIGNATURE_TEXT_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::swap {

// The ports that are no lists or dicts, at any depth and in order.
std::vector<const Signature::Port*> LeafPorts(absl::Span<const Signature::Port> ports);

// "3", "batch + 1", or "?" if it is not known.
std::string DescribeLength(const Signature& signature, const Signature::Axis& axis);

// "float32[batch, 3]", "KeyedJaggedTensor of user, item; with weights", "always 2".
std::string DescribeType(const Signature& signature, const Signature::Port& port);

// "dynamic", "dynamic, at least 2, at most 8", "fixed at 6".
std::string DescribeRange(const Signature::Size& size);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_TEXT_H_
