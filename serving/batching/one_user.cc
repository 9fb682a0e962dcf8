#include "regraft/serving/batching/one_user.h"

#include <string_view>

#include "regraft/sparse/host_tensor.h"

namespace regraft::batching {
namespace {

// Regions look for sharing from this many.
constexpr int64_t kMinSamples = 4;

class Agreement {
 public:
  explicit Agreement(int64_t samples) : samples_(samples) {}

  void AddRows(const at::Tensor& tensor, int64_t axis) {
    const at::Tensor rows = tensor.movedim(axis, 0).contiguous();
    const int64_t width = rows.numel() / samples_;
    for (int64_t column = 0; column < width; ++column) {
      const auto entry = [&](int64_t sample) { return Bytes(rows, sample * width + column, 1); };
      if (entry(0).find_first_not_of('\0') != std::string_view::npos) Add(1, entry);
    }
  }

  void AddBags(const JaggedTensor& bags) {
    const at::Tensor values = bags.values().contiguous();
    const int64_t width = RowBytes(values) / values.element_size();
    const absl::Span<const int64_t> offsets = Elements<int64_t>(bags.offsets());
    Add(offsets[1] * width, [&](int64_t sample) {
      return Bytes(values, offsets[sample] * width,
                   (offsets[sample + 1] - offsets[sample]) * width);
    });
  }

  bool is_enough() const { return equal_ > 0 && 4 * equal_ >= all_; }

 private:
  static std::string_view Bytes(const at::Tensor& tensor, int64_t first, int64_t count) {
    const std::string_view all(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
    return all.substr(first * tensor.element_size(), count * tensor.element_size());
  }

  // `entries` of the first sample, whose bytes in any sample `of` gives.
  void Add(int64_t entries, auto of) {
    int64_t sample = 1;
    while (sample < samples_ && of(sample) == of(0)) ++sample;
    all_ += entries;
    if (sample == samples_) equal_ += entries;
  }

  int64_t samples_;
  int64_t all_ = 0;
  int64_t equal_ = 0;
};

}  // namespace

bool IsOneUsers(const Part& part, const swap::SampleLayout& layout) {
  if (part.samples < kMinSamples) return false;
  Agreement agreement(part.samples);
  for (size_t input = 0; input < part.leaves.size(); ++input) {
    const Value& leaf = part.leaves[input];
    if (const swap::Placement& placement = layout.inputs[input];
        placement.kind == swap::Placement::Kind::kRows) {
      const auto* keyed = leaf.As<KeyedTensor>();
      agreement.AddRows(keyed ? keyed->values() : *leaf.As<at::Tensor>(), placement.axis);
    } else if (const auto* bags = leaf.As<JaggedTensor>()) {
      agreement.AddBags(*bags);
    } else if (const auto* kjt = leaf.As<KeyedJaggedTensor>()) {
      for (int64_t key = 0; key < kjt->keys().size(); ++key) agreement.AddBags((*kjt)[key]);
    }
  }
  return agreement.is_enough();
}

}  // namespace regraft::batching
