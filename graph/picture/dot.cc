#include "regraft/graph/picture/dot.h"

#include <initializer_list>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/printable.h"
#include "regraft/graph/ir/text.h"

namespace regraft::picture {
namespace {

using Box = Overview::Box;

// Graphviz reads backslash escapes and HTML entities even in a quoted label.
std::string Label(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    absl::StrAppend(
        &text, text.empty() ? "" : "\\n",
        absl::StrReplaceAll(ir::Printable(line), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}));
  }
  return absl::StrCat("label=\"", text, "\"");
}

std::string_view StyleOf(Box::Kind kind) {
  switch (kind) {
    case Box::Kind::kPort:
      return "style=\"filled,rounded\", fillcolor=lightyellow";
    case Box::Kind::kModule:
      return "fillcolor=lightblue";
    case Box::Kind::kSwapped:
      return "fillcolor=palegreen";
    case Box::Kind::kOperators:
      break;
  }
  return "fillcolor=white, color=gray60";
}

void AppendFrame(const Overview& overview, size_t frame, const std::string& indent,
                 std::string& dot) {
  for (size_t i = 0; i < overview.boxes.size(); ++i) {
    const Box& box = overview.boxes[i];
    if (box.frame != frame) continue;
    absl::StrAppend(
        &dot, indent, "n", i, " [",
        Label({box.title, box.detail, box.contents, box.gives ? ir::Print(*box.gives) : ""}), ", ",
        StyleOf(box.kind), "];\n");
  }
  for (size_t i = frame + 1; i < overview.frames.size(); ++i) {
    if (overview.frames[i].parent != frame) continue;
    absl::StrAppend(&dot, indent, "subgraph cluster_", i, " {\n", indent, "  ",
                    Label({overview.frames[i].title}), ";\n");
    AppendFrame(overview, i, indent + "  ", dot);
    absl::StrAppend(&dot, indent, "}\n");
  }
}

}  // namespace

std::string ToDot(const Overview& overview) {
  std::string dot = R"(digraph model {
  graph [fontname=Helvetica, fontsize=10, labeljust=l, color=gray60, ranksep=0.2, newrank=true];
  node [fontname=Helvetica, fontsize=10, shape=box, style=filled, height=0.25, margin="0.1,0.03"];
  edge [arrowsize=0.6, color=gray30];
)";
  AppendFrame(overview, 0, "  ", dot);
  for (const auto& [from, to] : overview.edges) {
    absl::StrAppend(&dot, "  n", from, " -> n", to, ";\n");
  }
  return dot + "}\n";
}

}  // namespace regraft::picture
