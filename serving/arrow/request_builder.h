#ifndef REGRAFT_SERVING_ARROW_REQUEST_BUILDER_H_
#define REGRAFT_SERVING_ARROW_REQUEST_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serving/arrow/fields.h"

namespace regraft::columns {

// Makes requests of the rows of one record batch. All that it is given must outlive it.
class RequestBuilder {
 public:
  RequestBuilder(const Signature& signature, absl::Span<const swap::Placement> placements,
                 absl::Span<const Field> fields, const Sources& sources, const ArrowArray& batch);

  // The rows that can share a request, in order. They agree on the lengths that the model leaves
  // free, and on the inputs that it takes once for all samples.
  std::vector<std::vector<int64_t>> Groups();

  // `rows` are of one group, and may repeat. Only the first `live_columns` are given their values,
  // and the others get zeros.
  absl::StatusOr<Arguments> Build(absl::Span<const int64_t> rows, size_t live_columns = SIZE_MAX);

  // Those that the last Build read, in order. If it failed, the last is the one at fault.
  const std::vector<const Column*>& columns_read() const { return columns_read_; }

 private:
  using Port = Signature::Port;

  absl::Status Read(size_t field, absl::Span<const int64_t> rows, CellReader& reader);
  absl::StatusOr<at::Tensor> ReadTensor(size_t index, absl::Span<const int64_t> rows);
  absl::StatusOr<Value> ReadBags(size_t input, absl::Span<const int64_t> rows);
  absl::StatusOr<Value> ReadIds(size_t input, absl::Span<const int64_t> rows);
  absl::StatusOr<Value> ReadInput(size_t input, absl::Span<const int64_t> rows);

  const Signature& signature_;
  absl::Span<const swap::Placement> placements_;
  absl::Span<const Field> fields_;
  const Sources& sources_;
  const ArrowArray& batch_;
  std::vector<const Port*> ports_;
  std::vector<std::vector<size_t>> fields_of_;  // For each input.

  // Of the request that is being built.
  size_t live_columns_ = SIZE_MAX;
  std::vector<const Column*> columns_read_;
  std::vector<std::vector<int64_t>> bag_lengths_;  // For each input that holds bounds.
};

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_REQUEST_BUILDER_H_
