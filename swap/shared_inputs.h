#ifndef REGRAFT_SWAP_SHARED_INPUTS_H_
#define REGRAFT_SWAP_SHARED_INPUTS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::swap {

// The inputs and features that a request may give once, for all its samples. Thread-safe.
class SharedInputs {
 public:
  // Each name is that of a port, which stands for all that is in it, or a feature's key, with or
  // without its port's name and a dot in front.
  static absl::StatusOr<SharedInputs> Create(Signature signature,
                                             absl::Span<const std::string> names);

  // The request with what it gives once repeated for each sample. A tensor is not copied, but gets
  // a stride of 0, and a feature gets inverse indices.
  absl::StatusOr<Arguments> Spread(Arguments request) const;

  // The reverse: the request with only the first sample of all that is shared.
  absl::StatusOr<Arguments> KeepOnce(Arguments request) const;

 private:
  using Port = Signature::Port;
  using Keys = std::set<std::string, std::less<>>;
  // Takes a tensor or a jagged container that is shared, or of which some keys are.
  using Change = absl::FunctionRef<absl::StatusOr<Value>(const Port&, const Keys&, const Value&)>;

  // Whether `name` stands for something in `port`.
  bool Add(const Port& port, const std::string& name, bool is_inside);

  absl::StatusOr<Arguments> Apply(Change change, Arguments request) const;
  absl::StatusOr<Value> Apply(Change change, const Port& port, const Value& value) const;

  Signature signature_;
  std::map<std::string, Keys> shared_;  // By the port's name.
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SHARED_INPUTS_H_
