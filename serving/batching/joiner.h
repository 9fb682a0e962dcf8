#ifndef REGRAFT_SERVING_BATCHING_JOINER_H_
#define REGRAFT_SERVING_BATCHING_JOINER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/runtime/input_binder.h"
#include "regraft/swap/model.h"
#include "regraft/swap/samples/sample_layout.h"

namespace regraft::batching {

// A request whose inputs were seen to agree on their samples, so that it cannot shift another's.
struct Part {
  int64_t samples = 0;
  std::string form;  // Parts can be joined if theirs are equal.
  // For each of the signature's LeafPorts. Bare ids are keyed jagged tensors here.
  Value::List leaves;
};

using Parts = absl::Span<const Part* const>;

// Makes one request of several, and several answers of one. Thread-safe. It may throw what
// libtorch does.
class Joiner {
 public:
  // Fails, and says why, unless the model's samples are proved to stay apart.
  static absl::StatusOr<Joiner> Create(const Model& model);

  const swap::SampleLayout& layout() const { return layout_; }

  // Nothing if the request must run as it is, for the model to answer or refuse.
  std::optional<Part> TakeApart(const Arguments& request) const;

  absl::StatusOr<Arguments> Join(Parts parts) const;

  // The answers are views of `answer`.
  absl::StatusOr<std::vector<Value>> Split(const Value& answer, Parts parts) const;

 private:
  Joiner(Signature signature, swap::SampleLayout layout, std::optional<InputBinder> guards);

  // Makes the leaf ready for joining, and adds to the form. Gives its samples, if it has any.
  absl::StatusOr<std::optional<int64_t>> Admit(size_t input, Part& part) const;

  Signature signature_;
  swap::SampleLayout layout_;
  std::optional<InputBinder> guards_;  // Nothing if no request need be held to any.
  std::vector<KeyList> keys_;          // For each input.
};

}  // namespace regraft::batching

#endif  // REGRAFT_SERVING_BATCHING_JOINER_H_
