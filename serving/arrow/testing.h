#ifndef REGRAFT_SERVING_ARROW_TESTING_H_
#define REGRAFT_SERVING_ARROW_TESTING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "regraft/serving/arrow/column.h"
#include "regraft/serving/arrow/owned_array.h"

namespace regraft::columns {

// A schema or an array, which it releases.
template <typename Exported>
struct Owned : Exported {
  Owned() : Exported{} {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (this->release) this->release(this);
  }
};

// A record batch of text, from lines whose cells end at '|'. The first line names the columns, and
// a cell that a line lacks is null.
struct TextBatch {
  explicit TextBatch(std::string_view text) {
    const std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
    OwnedArray batch{.format = "+s", .buffers = {{}}, .length = std::ssize(lines) - 1};
    for (const std::string_view name : absl::StrSplit(lines[0], '|')) {
      OwnedArray column{"u", std::string(name), {{}, OwnedArray::Bytes(sizeof(int32_t)), {}}};
      for (size_t line = 1; line < lines.size(); ++line) {
        const std::vector<std::string_view> cells = absl::StrSplit(lines[line], '|');
        const size_t index = batch.children.size();
        if (index < cells.size()) column.Append(2, cells[index].data(), cells[index].size());
        const auto end = static_cast<int32_t>(column.buffers[2].size());
        column.Append(1, &end, sizeof end);
        column.AddEntry(index < cells.size());
      }
      batch.children.push_back(std::move(column));
    }
    ExportSchema(batch, schema);
    ExportArray(std::move(batch), rows);
  }

  Owned<ArrowSchema> schema;
  Owned<ArrowArray> rows;
};

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_TESTING_H_
