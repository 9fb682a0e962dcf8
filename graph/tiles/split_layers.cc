#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/builder.h"
#include "regraft/graph/tiles/optimize.h"
#include "regraft/graph/tiles/uses.h"

namespace regraft::tiles {
namespace {

using kernels::Function;

// Adding up two layers' results costs about as much as this many more inputs.
constexpr int64_t kMinSavedInputs = 8;

// A value of [rows..., width], and the rows of a layer's weights that it meets.
struct Term {
  struct Use {
    int64_t first_input;
    float sign = 1;
  };

  View value;
  std::vector<Use> uses;
};

// The step that computes all of `value` and nothing else, or null.
const Step* MakerOf(const Uses& uses, const View& value) {
  const std::vector<Step*>& writers = uses.WritersOf(value);
  return writers.size() == 1 && writers[0]->result == value.Squeeze() ? writers[0] : nullptr;
}

// `value`, or what it is a copy of, as after `repeat`.
View Original(const Uses& uses, const View& value) {
  const Step* maker = MakerOf(uses, value);
  return maker && maker->IsCopy() ? Original(uses, *maker->inputs[0].Reshape(value.sizes)) : value;
}

// The pieces of which `in` is a `cat` along its last axis. None if it is something else.
std::vector<Term> PiecesOf(const Uses& uses, const View& in) {
  const std::vector<Step*>& writers = uses.WritersOf(in);
  if (writers.size() < 2 || !uses.IsWhole(in) || !in.is_contiguous() ||
      in.element != kernels::Element::kFloat) {
    return {};
  }
  const int64_t depth = in.sizes.back();
  const int64_t rows = in.count() / depth;
  // The rows' axes are those that the `cat` had, since a piece's may not merge.
  Dims sizes;
  for (const int64_t size : writers[0]->result.sizes) {
    if (Count(sizes) < rows) sizes.push_back(size);
  }
  if (Count(sizes) != rows) return {};
  sizes.push_back(depth);
  const View whole = *in.Reshape(sizes);

  std::vector<Term> pieces;
  for (const Step* writer : writers) {
    if (!writer->IsCopy() || writer->result.count() % rows != 0) return {};
    const View place =
        whole.Slice(whole.rank() - 1, writer->result.offset, writer->result.count() / rows);
    const std::optional<View> piece = writer->inputs[0].Reshape(place.sizes);
    if (!piece || writer->result.Reshape(place.sizes) != place ||
        place.offset + place.sizes.back() > depth) {
      return {};
    }
    pieces.push_back({Original(uses, *piece), {{place.offset}}});
  }
  return pieces;
}

// Whether a sum or difference of `piece` and something else may be multiplied as those two. They
// may be far larger than it is, as two timestamps are. So it must meet weights of about the size
// that `piece` meets, in each row and each column, and then the error is no larger than before.
bool IsSafeToExpand(const Program& program, const View& weights, const Term& sum,
                    const Term& piece) {
  constexpr float kMaxRatio = 16;
  const int64_t width = sum.value.sizes.back();
  const int64_t outputs = weights.sizes[1];
  const auto totals_of = [&](const Term& term) {
    std::vector<float> totals(width + outputs);
    const std::vector<float> met = program.Read(weights.Slice(0, term.uses[0].first_input, width));
    for (int64_t i = 0; i < std::ssize(met); ++i) {
      totals[i / outputs] += std::abs(met[i]);
      totals[width + i % outputs] += std::abs(met[i]);
    }
    return totals;
  };
  return width >= kMinSavedInputs &&
         std::ranges::equal(totals_of(sum), totals_of(piece),
                            [](float own, float other) { return own <= kMaxRatio * other; });
}

// The distinct values among the pieces and the operands of those that can be expanded.
std::vector<Term> Collect(const Program& program, const Uses& uses, const View& weights,
                          const std::vector<Term>& pieces) {
  std::vector<Term> terms;
  const auto add = [&](const View& value, Term::Use use) {
    auto term = std::ranges::find(terms, value, &Term::value);
    if (term == terms.end()) term = terms.insert(term, {value});
    term->uses.push_back(use);
  };
  for (const Term& piece : pieces) {
    const auto& [value, places] = piece;
    const auto vouches = [&](const View& operand) {
      const auto other = std::ranges::find(pieces, operand, &Term::value);
      return other != pieces.end() && IsSafeToExpand(program, weights, piece, *other);
    };
    const Step* maker = MakerOf(uses, value);
    const std::optional<Function> function = maker ? maker->OnlyFunction() : std::nullopt;
    if (value.element == kernels::Element::kFloat &&
        (function == Function::kAdd || function == Function::kSub)) {
      const View left = Original(uses, *maker->inputs[0].Reshape(value.sizes));
      const View right = Original(uses, *maker->inputs[1].Reshape(value.sizes));
      if (vouches(left) || vouches(right)) {
        add(left, places[0]);
        add(right, {places[0].first_input, function == Function::kAdd ? 1.0f : -1.0f});
        continue;
      }
    }
    add(value, places[0]);
  }
  return terms;
}

// The terms of each layer to be, by the sizes of its rows. Their values keep only those rows.
using Groups = std::map<Dims, std::vector<Term>>;

Groups GroupByRows(const std::vector<Term>& terms) {
  const auto rows_of = [](const View& value) {
    return Dims(value.sizes.begin(), value.sizes.end() - 1);
  };
  std::map<Dims, int64_t> depths;
  for (const Term& term : terms) depths[rows_of(term.value.Distinct())] += term.value.sizes.back();
  Groups groups;
  for (Term term : terms) {
    const Dims distinct = rows_of(term.value.Distinct());
    const int64_t depth = depths[distinct];
    if (depth - depth * Count(distinct) / Count(rows_of(term.value)) >= kMinSavedInputs) {
      for (int64_t axis = 0; axis < std::ssize(distinct); ++axis)
        term.value = term.value.Slice(axis, 0, distinct[axis]);
    }
    groups[rows_of(term.value)].push_back(std::move(term));
  }
  return groups;
}

// The part of `whole` that `terms` meet, without its bias and its ReLU.
Layer PartOf(const Layer& whole, const std::vector<Term>& terms, Program& program) {
  const int64_t outputs = whole.weights.sizes[1];
  std::vector<float> weights;
  for (const auto& [value, uses] : terms) {
    const size_t first = weights.size();
    weights.resize(first + value.sizes.back() * outputs);
    for (const auto& [first_input, sign] : uses) {
      const std::vector<float> met =
          program.Read(whole.weights.Slice(0, first_input, value.sizes.back()));
      for (size_t i = 0; i < met.size(); ++i) weights[first + i] += sign * met[i];
    }
  }
  const int64_t depth = std::ssize(weights) / outputs;
  return {.weights = program.AddConstant(std::move(weights), {depth, outputs}),
          .scale = whole.scale,
          .bias = std::vector<float>(outputs),
          .precision = kernels::PrecisionFor(whole.precision, depth, outputs)};
}

class Splitter {
 public:
  explicit Splitter(Program& program) : uses_(program) {
    builder_.program().buffers = program.buffers;
    builder_.program().own_floats = program.own_floats;
    builder_.program().is_batched = program.is_batched;
  }

  void Add(const Step& step) {
    builder_.set_origin(step.origin);
    if (!step.As<Layer>() || !Split(step)) builder_.program().steps.push_back(step);
  }

  Program Finish() && { return std::move(builder_.program()); }

 private:
  bool Split(const Step& step) {
    const std::vector<Term> pieces = PiecesOf(uses_, step.inputs[0]);
    if (pieces.empty()) return false;
    const Layer& whole = *step.As<Layer>();
    const std::vector<Term> terms = Collect(builder_.program(), uses_, whole.weights, pieces);
    const Groups groups = GroupByRows(terms);
    Dims sizes = pieces[0].value.sizes;
    const bool is_one_layer =
        groups.size() == 1 && groups.contains(Dims(sizes.begin(), sizes.end() - 1));
    const bool is_as_before =
        is_one_layer && std::ranges::equal(terms, pieces, {}, &Term::value, &Term::value);
    sizes.back() = step.result.sizes.back();
    const std::optional<View> result = step.result.Reshape(sizes);
    if (is_as_before || !result) return false;

    std::optional<View> sum;
    for (const auto& [part_sizes, group] : groups) {
      Layer part = PartOf(whole, group, builder_.program());
      if (!sum) part.bias = whole.bias;
      const View in = Joined(step.inputs[0], group);
      if (is_one_layer) {
        part.relu = whole.relu;
        builder_.AddInto(std::move(part), {in}, *result);
        return true;
      }
      Dims out_sizes = part_sizes;
      out_sizes.push_back(sizes.back());
      const View out = builder_.Add(std::move(part), {in}, std::move(out_sizes));
      sum = sum ? builder_.Map(Function::kAdd, {*sum, out}) : out;
    }
    if (whole.relu) sum = builder_.Map(Function::kRelu, {*sum});
    builder_.CopyInto(*sum->Expand(sizes), *result);
    return true;
  }

  // Layers that read one `cat` go on reading one.
  View Joined(const View& cat, const std::vector<Term>& group) {
    std::vector<View> values;
    for (const Term& term : group) values.push_back(term.value);
    auto& known = joined_[cat.buffer];
    const auto same = std::ranges::find(known, values, &Joint::first);
    if (same != known.end()) return same->second;
    return known.emplace_back(values, builder_.AsRows(builder_.Join(values, values[0].rank() - 1)))
        .second;
  }

  const Uses uses_;
  Builder builder_;
  using Joint = std::pair<std::vector<View>, View>;  // Values, and their new `cat`.
  std::map<int, std::vector<Joint>> joined_;         // By the buffer of the old one.
};

void RemoveUnreadSteps(Program& program) {
  std::vector<bool> is_read(program.buffers.size());
  std::vector<Step> kept;
  for (Step& step : std::views::reverse(program.steps)) {
    // A lookup may still have a bad id to report.
    if (program.BufferOf(step.result).kind == Buffer::Kind::kScratch &&
        !is_read[step.result.buffer] && !step.As<Lookup>()) {
      continue;
    }
    for (const View& input : step.inputs) is_read[input.buffer] = true;
    kept.push_back(std::move(step));
  }
  program.steps.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
}

}  // namespace

void SplitLayers(Program& program) {
  Splitter splitter(program);
  for (const Step& step : program.steps) splitter.Add(step);
  program = std::move(splitter).Finish();
  RemoveUnreadSteps(program);
}

}  // namespace regraft::tiles
