#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "regraft/graph/tiles/bound_step.h"

namespace regraft::tiles {
namespace {

using kernels::Element;

// A view's entries, for all samples of a tile and in row-major order.
class Entries {
 public:
  Entries(const Program& program, const View& view)
      : view_(view), places_(view.Places()), sample_stride_(program.BufferOf(view).sample_stride) {}

  int64_t per_sample() const { return std::ssize(places_); }

  template <typename Entry>
  void CopyTo(Entry* out, const Tile& tile) const {
    switch (view_.element) {
      case Element::kBool:
        return Copy<uint8_t>(out, tile, [](uint8_t entry) { return entry != 0; });
      case Element::kInt32:
        return Copy<int32_t>(out, tile, std::identity());
      case Element::kInt64:
        return Copy<int64_t>(out, tile, std::identity());
      case Element::kFloat:
        if constexpr (std::is_same_v<Entry, float>) return Copy<float>(out, tile, std::identity());
        [[fallthrough]];
      case Element::kTruncatedFloat:
        return Copy<float>(out, tile, [](float entry) { return kernels::Truncate(entry); });
    }
  }

 private:
  template <typename Stored, typename Entry, typename Convert>
  void Copy(Entry* out, const Tile& tile, Convert convert) const {
    const Stored* sample = tile.Start<Stored>(view_);
    for (int64_t left = tile.samples; left > 0; --left, sample += sample_stride_) {
      for (const int64_t place : places_) *out++ = static_cast<Entry>(convert(sample[place]));
    }
  }

  View view_;
  Dims places_;
  int64_t sample_stride_;
};

struct Feature {
  // Adds the tile's bags, whose ids start at `first_id`, in as few runs as have one stride.
  template <typename List>
  void AddBags(const Tile& tile, int64_t first_id, List& all) const {
    const int64_t bags = result.sizes[0];
    const int64_t width = result.sizes[1];
    float* out = tile.Start(result);
    if (bags == 1 || sample_stride == bags * width) {
      return all.push_back(
          {index, first_id, bags * tile.samples, bag_size, out, bags == 1 ? sample_stride : width});
    }
    for (int64_t sample = 0; sample < tile.samples; ++sample) {
      all.push_back({index, first_id + sample * ids.per_sample(), bags, bag_size,
                     out + sample * sample_stride, width});
    }
  }

  int64_t index;
  int64_t bag_size;
  Entries ids;
  std::optional<Entries> weights;
  View result;
  int64_t sample_stride;
};

}  // namespace

BoundStep BindLookups(const Program& program, absl::Span<const Step> steps) {
  std::vector<Feature> features;
  int64_t ids_per_sample = 0;
  const bool is_weighted = steps[0].inputs.size() > 1;
  for (const Step& step : steps) {
    features.push_back(
        {step.As<Lookup>()->feature, step.inputs[0].count() / step.result.sizes[0],
         Entries(program, step.inputs[0]),
         is_weighted ? std::optional(Entries(program, step.inputs[1])) : std::nullopt, step.result,
         program.BufferOf(step.result).sample_stride});
    ids_per_sample += step.inputs[0].count();
  }
  return [=, features = std::move(features),
          source = steps[0].As<Lookup>()->source](const Tile& tile) {
    absl::FixedArray<int64_t, 2048> ids(ids_per_sample * tile.samples);
    absl::FixedArray<float, 2048> weights(is_weighted ? ids.size() : 0);
    absl::InlinedVector<RowSource::Bags, 64> bags;
    int64_t next = 0;
    for (const Feature& feature : features) {
      feature.ids.CopyTo(&ids[next], tile);
      if (is_weighted) feature.weights->CopyTo(&weights[next], tile);
      feature.AddBags(tile, next, bags);
      next += feature.ids.per_sample() * tile.samples;
    }
    return source->Read(bags, ids.data(), is_weighted ? weights.data() : nullptr, tile.updates);
  };
}

}  // namespace regraft::tiles
