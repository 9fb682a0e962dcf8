#include "regraft/serving/arrow/cell_reader.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "regraft/serving/arrow/quoted.h"

namespace regraft::columns {
namespace {

constexpr int64_t kMaxTextDepth = 64;

absl::Status WrongLength(int64_t wanted, int64_t given) {
  const auto describe = [](int64_t n) {
    return n == 1 ? "one value" : absl::StrCat("a list of ", n);
  };
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", describe(wanted), ", got ", describe(given)));
}

absl::Status NotAList(std::string_view rest) {
  return absl::InvalidArgumentError(
      absl::StrCat(rest.empty() ? "a list is not closed" : "a list goes wrong at " + Quoted(rest),
                   "; write it as [1, 2]"));
}

}  // namespace

absl::Status CellReader::Read(const Column& column, const ArrowArray& batch,
                              absl::Span<const int64_t> rows) {
  depth_ = std::ranges::count_if(column.layers, &Layer::is_list);
  const AxisList axes = AxesFor(depth_);
  for (size_t next = 0; next < rows.size();) {
    Range run{rows[next], 0};
    for (; next < rows.size() && rows[next] == run.end(); ++next) ++run.count;
    ABSL_RETURN_IF_ERROR(ReadRange(column.layers.data(), batch, run, axes));
  }
  return absl::OkStatus();
}

std::vector<int64_t> CellReader::sizes() const {
  std::vector<int64_t> found = sizes_;
  std::ranges::replace(found, CellShape::kAny, 0);  // Such an axis is inside empty lists only.
  return found;
}

CellReader::AxisList CellReader::AxesFor(int64_t depth) const {
  AxisList axes(shape_.is_bag ? 1 : 0, kBag);
  int64_t too_many = std::ssize(axes) + std::ssize(shape_.sizes) - depth;
  for (int64_t axis = 0; axis < std::ssize(shape_.sizes); ++axis) {
    if (too_many > 0 && shape_.sizes[axis] == 1) {
      --too_many;
    } else {
      axes.push_back(axis);
    }
  }
  if (too_many < 0) axes.resize(depth, kSingle);
  return axes;
}

absl::Status CellReader::CheckLength(int64_t axis, int64_t length) {
  if (axis == kBag) {
    bag_lengths_.push_back(length);
    return absl::OkStatus();
  }
  if (axis != kSingle && sizes_[axis] == CellShape::kAny) sizes_[axis] = length;
  const int64_t wanted = axis == kSingle ? 1 : sizes_[axis];
  if (length == wanted) return absl::OkStatus();
  return WrongLength(wanted, length);
}

absl::Status CellReader::TakeNull(Axes axes) {
  if (!axes.empty() && axes[0] == kBag) return CheckLength(kBag, 0);
  return absl::InvalidArgumentError("a value is null, which only a whole bag may be; fill it in");
}

absl::Status CellReader::TakeSingles(Axes axes, int64_t count) {
  if (depth_ > 0 && !axes.empty())
    return absl::InvalidArgumentError("expected a list of lists, got a list of numbers");
  for (const int64_t axis : axes) {
    if (axis == kBag) {
      bag_lengths_.insert(bag_lengths_.end(), count, 1);
    } else {
      ABSL_RETURN_IF_ERROR(CheckLength(axis, 1));
    }
  }
  return absl::OkStatus();
}

absl::Status CellReader::ReadRange(const Layer* layer, const ArrowArray& array, Range range,
                                   Axes axes) {
  const int64_t end = array.offset + range.end();
  Range valid{array.offset + range.first, 0};
  if (range.count > 0 && !MayHaveNulls(*layer, array)) valid.count = range.count;
  while (valid.first < end) {
    while (valid.end() < end && !IsNull(*layer, array, valid.end())) ++valid.count;
    if (valid.count > 0) {
      ABSL_RETURN_IF_ERROR(ReadValid(layer, array, valid, axes));
    }
    if (valid.end() < end) {
      ABSL_RETURN_IF_ERROR(TakeNull(axes));
    }
    valid = {valid.end() + 1, 0};
  }
  return absl::OkStatus();
}

absl::Status CellReader::ReadValid(const Layer* layer, const ArrowArray& array, Range range,
                                   Axes axes) {
  if (layer->kind == Layer::Kind::kField)
    return ReadRange(layer + 1, *array.children[layer->number], range, axes);
  if (layer->is_list()) return ReadLists(layer, array, range, axes);
  if (layer->kind != Layer::Kind::kDictionary && !layer->is_text()) {
    ABSL_RETURN_IF_ERROR(TakeSingles(axes, range.count));
    return numbers_.Append(*layer, array, range);
  }
  for (int64_t i = range.first; i < range.end(); ++i) {
    if (layer->is_text()) {
      ABSL_RETURN_IF_ERROR(ReadText(TextOf(*layer, array, i), axes));
      continue;
    }
    const int64_t entry = VisitIntegers(
        layer->index, array, [&](const auto* indices) { return static_cast<int64_t>(indices[i]); });
    ABSL_RETURN_IF_ERROR(ReadRange(layer + 1, *array.dictionary, {entry, 1}, axes));
  }
  return absl::OkStatus();
}

// As a rule the items of one list follow those of the last, and all are read in one go.
absl::Status CellReader::ReadLists(const Layer* layer, const ArrowArray& array, Range range,
                                   Axes axes) {
  const ArrowArray& child = *array.children[0];
  Range run;
  for (int64_t i = range.first; i < range.end(); ++i) {
    const Range items = ItemsOf(*layer, array, i);
    ABSL_RETURN_IF_ERROR(CheckLength(axes[0], items.count));
    if (items.first != run.end()) {
      ABSL_RETURN_IF_ERROR(ReadRange(layer + 1, child, run, axes.subspan(1)));
      run = {items.first, 0};
    }
    run.count += items.count;
  }
  return ReadRange(layer + 1, child, run, axes.subspan(1));
}

absl::Status CellReader::ReadText(std::string_view text, Axes axes) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return TakeNull(axes);
  if (text[0] == '(' || text[0] == '{') return NotAList(text);
  if (depth_ > 0 || text[0] != '[') {
    ABSL_RETURN_IF_ERROR(TakeSingles(axes, 1));
    return numbers_.Append(text);
  }
  const std::string_view opening = text.substr(0, text.find_first_not_of("[ \t\r\n"));
  depth_ = std::min<int64_t>(std::ranges::count(opening, '['), kMaxTextDepth);
  ABSL_RETURN_IF_ERROR(ReadTextItem(text, AxesFor(depth_)));
  depth_ = 0;
  return text.empty() ? absl::OkStatus() : NotAList(text);
}

absl::Status CellReader::ReadTextItem(std::string_view& rest, Axes axes) {
  if (axes.empty() || !absl::ConsumePrefix(&rest, "[")) {
    const std::string_view number = rest.substr(0, rest.find_first_of("[], \t\r\n"));
    if (number.empty()) return NotAList(rest);
    rest.remove_prefix(number.size());
    ABSL_RETURN_IF_ERROR(TakeSingles(axes, 1));
    return numbers_.Append(number);
  }
  int64_t length = 0;
  for (;; ++length) {
    rest = absl::StripLeadingAsciiWhitespace(rest);
    if (absl::ConsumePrefix(&rest, "]")) break;
    // NumPy prints no commas.
    if (length > 0 && absl::ConsumePrefix(&rest, ","))
      rest = absl::StripLeadingAsciiWhitespace(rest);
    ABSL_RETURN_IF_ERROR(ReadTextItem(rest, axes.subspan(1)));
  }
  return CheckLength(axes[0], length);
}

}  // namespace regraft::columns
