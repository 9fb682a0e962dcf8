#ifndef REGRAFT_SERVING_ARROW_OWNED_ARRAY_H_
#define REGRAFT_SERVING_ARROW_OWNED_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "regraft/serving/arrow/c_data.h"

namespace regraft::columns {

// An Arrow array while it is being written, with its type.
struct OwnedArray {
  using Bytes = std::vector<uint8_t>;

  // Counts one more entry, whose contents the caller appends.
  void AddEntry(bool is_valid) {
    AppendBit(buffers[0], length++, is_valid);
    null_count += !is_valid;
  }

  void Append(size_t buffer, const void* data, size_t size) {
    const auto* first = static_cast<const uint8_t*>(data);
    buffers[buffer].insert(buffers[buffer].end(), first, first + size);
  }

  // `bits` holds `count` of them so far.
  static void AppendBit(Bytes& bits, int64_t count, bool bit) {
    if (count % 8 == 0) bits.push_back(0);
    bits.back() |= bit << count % 8;
  }

  std::string format;
  std::string name;
  std::vector<Bytes> buffers;  // The first tells which entries are valid.
  std::vector<OwnedArray> children;
  int64_t length = 0;
  int64_t null_count = 0;
};

// The caller must release `out`.
void ExportSchema(const OwnedArray& array, ArrowSchema& out);
void ExportArray(OwnedArray array, ArrowArray& out);

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_OWNED_ARRAY_H_
