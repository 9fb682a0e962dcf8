#include "regraft/graph/picture/overview.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/picture/flow.h"
#include "regraft/graph/picture/module_tree.h"

namespace regraft::picture {
namespace {

using Box = Overview::Box;
using ir::NodeKind;

// What a screen holds.
constexpr size_t kMostRows = 15;
constexpr size_t kMostColumns = 6;
constexpr size_t kMostBoxes = 32;
constexpr size_t kMostCharacters = 28;  // In a list of names.

constexpr int kMostAttempts = 64;  // To open a module. Each walks all steps.

// As many as fit, and then "+3".
std::string List(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0 && text.size() + names[i].size() > kMostCharacters)
      return absl::StrCat(text, " +", names.size() - i);
    absl::StrAppend(&text, i > 0 ? ", " : "", names[i]);
  }
  return text;
}

std::string TitleOf(const ModuleTree::Module& module) {
  if (module.names.size() == 1) return *module.names.begin();
  if (module.pattern == "*" && !absl::ascii_isdigit(module.names.begin()->c_str()[0]))
    return List({module.names.begin(), module.names.end()});
  return absl::StrCat(module.pattern, " ×", module.names.size());
}

// Draws the steps with some modules open. Each step gets a key, and equal keys share a box.
class Drawing {
 public:
  // With `one_box_of_operators`, all of an open module's own operators share one.
  Drawing(absl::Span<const Step> steps, const ModuleTree& tree, const std::set<size_t>& open,
          bool one_box_of_operators)
      : steps_(steps), tree_(tree), open_(open), keys_(steps.size()) {
    for (size_t i = 0; i < steps.size(); ++i) Place(i);
    if (!one_box_of_operators) SeparateOperators();
    GroupInputs();
  }

  Overview Finish() const {
    Overview overview;
    std::map<size_t, size_t> frames;
    for (const size_t index : open_) {
      const ModuleTree::Module& module = tree_.modules[index];
      if (module.parent != 0 && module.steps == tree_.modules[module.parent].steps) {
        // One frame does for a module that is all of its parent.
        frames[index] = frames[module.parent];
        absl::StrAppend(&overview.frames[frames[index]].title, ".", TitleOf(module));
        continue;
      }
      frames[index] = overview.frames.size();
      overview.frames.push_back({frames[module.parent], index == 0 ? "" : TitleOf(module)});
    }
    std::map<Key, size_t> boxes;
    std::vector<size_t> box_of;
    std::vector<std::vector<size_t>> members;
    for (size_t i = 0; i < steps_.size(); ++i) {
      box_of.push_back(boxes.try_emplace(keys_[i], boxes.size()).first->second);
      members.resize(boxes.size());
      members[box_of[i]].push_back(i);
    }
    for (const std::vector<size_t>& steps : members)
      overview.boxes.push_back(Describe(steps, frames[keys_[steps[0]].frame]));
    Connect(box_of, overview);
    return overview;
  }

 private:
  struct Key {
    NodeKind kind = NodeKind::kCall;  // For a call of a module too.
    size_t frame = 0;                 // The innermost open module.
    size_t module = 0;                // The closed one in that, or 0.
    size_t part = 0;
    auto operator<=>(const Key&) const = default;
  };

  bool IsLoose(size_t step) const {
    return keys_[step].kind == NodeKind::kCall && keys_[step].module == 0;
  }

  void Place(size_t step) {
    Key& key = keys_[step];
    const NodeKind kind = steps_[step].node->kind();
    if (kind == NodeKind::kInput || kind == NodeKind::kOutput) {
      key.kind = kind;
      return;
    }
    for (const size_t module : tree_.stacks[step]) {
      (open_.contains(module) ? key.frame : key.module) = module;
      if (key.module != 0) break;
    }
  }

  // Joins an open module's own operators into runs, and gives the first step of each one's run. An
  // operator joins one that it reads if as many modules come before both. Otherwise a module may
  // lie between the two, and the picture would have a false loop.
  std::vector<size_t> FindRuns() const {
    std::vector<size_t> first(steps_.size());
    std::iota(first.begin(), first.end(), 0);
    const auto find = [&](size_t step) {
      while (first[step] != step) step = first[step] = first[first[step]];
      return step;
    };
    std::vector<size_t> boxes_above(steps_.size());
    for (size_t i = 0; i < steps_.size(); ++i) {
      for (const Step::Source& source : steps_[i].sources) {
        boxes_above[i] =
            std::max(boxes_above[i], boxes_above[source.step] +
                                         (!IsLoose(source.step) && keys_[source.step] != keys_[i]));
      }
      for (const auto [source, type] : steps_[i].sources) {
        if (!IsLoose(i) || keys_[source] != keys_[i] || boxes_above[source] != boxes_above[i])
          continue;
        const auto [earlier, later] = std::minmax({find(source), find(i)});
        first[later] = earlier;
      }
    }
    for (size_t i = 0; i < steps_.size(); ++i) first[i] = find(i);
    return first;
  }

  // Runs are repeats if they have the same operators and read the same modules.
  void SeparateOperators() {
    using Outline = std::pair<std::set<std::string>, std::set<size_t>>;
    const std::vector<size_t> run_of = FindRuns();
    std::map<size_t, Outline> outlines;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (!IsLoose(i)) continue;
      auto& [operators, modules] = outlines[run_of[i]];
      operators.insert(steps_[i].name);
      for (const Step::Source& source : steps_[i].sources)
        modules.insert(keys_[source.step].module);
      modules.erase(0);
    }
    std::map<Outline, size_t> parts;
    for (const auto& [run, outline] : outlines)
      keys_[run].part = parts.try_emplace(outline, parts.size()).first->second;
    for (size_t i = 0; i < steps_.size(); ++i) keys_[i].part = keys_[run_of[i]].part;
  }

  // Inputs share a box if the same boxes read them.
  void GroupInputs() {
    std::map<size_t, std::set<Key>> readers;
    for (size_t i = 0; i < steps_.size(); ++i) {
      for (const Step::Source& source : steps_[i].sources) {
        if (keys_[source.step].kind == NodeKind::kInput) readers[source.step].insert(keys_[i]);
      }
    }
    std::map<std::set<Key>, size_t> parts;
    for (const auto& [input, keys] : readers)
      keys_[input].part = parts.try_emplace(keys, parts.size() + 1).first->second;
  }

  Box Describe(absl::Span<const size_t> members, size_t frame) const {
    const Key& key = keys_[members[0]];
    std::vector<std::string> names;
    std::set<std::string> seen = {""};
    for (const size_t step : members) {
      if (seen.insert(steps_[step].name).second) names.push_back(steps_[step].name);
    }
    if (key.kind == NodeKind::kOutput) return {Box::Kind::kPort, frame, "result"};
    if (key.kind == NodeKind::kInput) return {Box::Kind::kPort, frame, List(names)};
    if (key.module == 0) return {Box::Kind::kOperators, frame, List(names)};
    const ModuleTree::Module& module = tree_.modules[key.module];
    if (module.is_swapped)
      return {Box::Kind::kSwapped, frame, TitleOf(module), module.type, List(names)};
    // "Sequential" would tell nothing, so its operators stand in its place.
    return {Box::Kind::kModule, frame, TitleOf(module),
            module.type == "Sequential" ? List(names) : module.type};
  }

  void Connect(absl::Span<const size_t> box_of, Overview& overview) const {
    std::vector<bool> has_given(overview.boxes.size());
    for (size_t i = 0; i < steps_.size(); ++i) {
      for (const auto [source, type] : steps_[i].sources) {
        const size_t from = box_of[source];
        if (from == box_of[i]) continue;
        overview.edges.emplace(from, box_of[i]);
        std::optional<ir::Type>& gives = overview.boxes[from].gives;
        if (!has_given[from] && type->is_tensor()) gives = *type;
        if (gives != *type) gives.reset();
        has_given[from] = true;
      }
    }
  }

  absl::Span<const Step> steps_;
  const ModuleTree& tree_;
  const std::set<size_t>& open_;
  std::vector<Key> keys_;
};

// By the rows that Graphviz would put the boxes in. A frame's title takes half a row.
bool FitsAScreen(const Overview& overview) {
  if (overview.boxes.size() > kMostBoxes) return false;
  std::vector<size_t> row_of(overview.boxes.size());
  for (const auto& [from, to] : overview.edges) {
    if (from < to) row_of[to] = std::max(row_of[to], row_of[from] + 1);
  }
  std::map<size_t, size_t> columns;
  for (const size_t row : row_of) {
    if (++columns[row] > kMostColumns) return false;
  }
  return columns.size() + overview.frames.size() / 2 <= kMostRows;
}

// Opens modules, the largest first, for as long as the picture fits. One that holds only layers
// stays closed, unless it is nearly the whole model.
Overview OpenWhatFits(absl::Span<const Step> steps, const ModuleTree& tree, Overview overview,
                      bool one_box_of_operators) {
  std::vector<size_t> order(tree.modules.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return tree.modules[i].steps; });
  std::set<size_t> open = {0};
  int attempts = 0;
  for (const size_t index : order) {
    const ModuleTree::Module& module = tree.modules[index];
    const bool is_worth_it = module.height > 1 || (module.height > 0 && overview.boxes.size() < 6 &&
                                                   module.type != "Sequential");
    if (!is_worth_it || !open.contains(module.parent)) continue;
    if (++attempts > kMostAttempts) break;
    open.insert(index);
    Overview larger = Drawing(steps, tree, open, one_box_of_operators).Finish();
    if (FitsAScreen(larger)) {
      overview = std::move(larger);
    } else {
      open.erase(index);
    }
  }
  return overview;
}

}  // namespace

Overview Survey(const ir::Graph& graph, const ir::TreeSpec& inputs, const Contents& contents) {
  std::vector<Step> steps = FollowData(graph, inputs);
  for (Step& step : steps) {
    const auto held = contents.find(step.node->target());
    if (step.node->kind() == NodeKind::kCallModule && held != contents.end())
      step.name = List(held->second);
  }
  const std::set<size_t> only_root = {0};
  Overview overview;
  for (const auto [repeats, one_box_of_operators] :
       {std::pair(Repeats::kListed, false), std::pair(Repeats::kNumbered, false),
        std::pair(Repeats::kAlike, false), std::pair(Repeats::kAlike, true)}) {
    const ModuleTree tree(steps, repeats);
    overview = Drawing(steps, tree, only_root, one_box_of_operators).Finish();
    if (FitsAScreen(overview))
      return OpenWhatFits(steps, tree, std::move(overview), one_box_of_operators);
  }
  return overview;
}

}  // namespace regraft::picture
