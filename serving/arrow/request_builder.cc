#include "regraft/serving/arrow/request_builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ATen/ops/cat.h"
#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/swap/signature/leaves.h"
#include "regraft/swap/signature/text.h"

namespace regraft::columns {
namespace {

using Kind = swap::Placement::Kind;
using Port = Signature::Port;
using Rows = absl::Span<const int64_t>;

at::Tensor Copy(const at::Tensor& wide, at::ScalarType dtype) {
  return NewHostTensor(wide.sizes(), dtype).copy_(wide);
}

at::Tensor ToTensor(const std::vector<int64_t>& numbers) {
  at::Tensor tensor = NewHostTensor({std::ssize(numbers)}, at::kLong);
  absl::c_copy(numbers, MutableElements<int64_t>(tensor).begin());
  return tensor;
}

// The items of all the bags that were read.
at::Tensor ItemsOfBags(CellReader& reader, at::ScalarType dtype) {
  std::vector<int64_t> sizes = reader.sizes();
  sizes.insert(sizes.begin(), absl::c_accumulate(reader.bag_lengths(), int64_t{0}));
  return Copy(reader.numbers().Wide().view(sizes), dtype);
}

at::Tensor BoundsOf(const std::vector<int64_t>& lengths, Kind kind) {
  if (kind == Kind::kLengths) return ToTensor(lengths);
  std::vector<int64_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  if (kind == Kind::kStarts) offsets.pop_back();
  return ToTensor(offsets);
}

CellShape ShapeOfEachColumn(const Field& field) {
  CellShape shape = field.shape;
  if (field.gathered.size() > 1)
    shape.sizes.erase(shape.sizes.begin(), shape.sizes.begin() + GatheredAxis(field) + 1);
  return shape;
}

absl::Status UnequalBags() {
  return absl::InvalidArgumentError("the bag needs exactly one value for each of its ids");
}

}  // namespace

RequestBuilder::RequestBuilder(const Signature& signature,
                               absl::Span<const swap::Placement> placements,
                               absl::Span<const Field> fields, const Sources& sources,
                               const ArrowArray& batch)
    : signature_(signature),
      placements_(placements),
      fields_(fields),
      sources_(sources),
      batch_(batch),
      ports_(swap::LeafPorts(signature.inputs)),
      fields_of_(ports_.size()) {
  for (size_t i = 0; i < fields.size(); ++i) fields_of_[fields[i].input].push_back(i);
}

std::vector<std::vector<int64_t>> RequestBuilder::Groups() {
  const auto is_whole = [&](size_t i) {
    return placements_[fields_[i].input].kind == Kind::kWhole;
  };
  std::vector<size_t> deciding;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (is_whole(i) || absl::c_contains(fields_[i].shape.sizes, CellShape::kAny))
      deciding.push_back(i);
  }
  std::vector<std::vector<int64_t>> groups(1);
  absl::flat_hash_map<std::string, size_t> group_of;
  for (int64_t row = 0; row < batch_.length; ++row) {
    std::string key;
    for (const size_t field : deciding) {
      CellReader reader(ShapeOfEachColumn(fields_[field]));
      // Rows with a bad cell are kept apart, and fail again when their request is built.
      const bool is_good = absl::c_all_of(sources_[field], [&](const Column& column) {
        return reader.Read(column, batch_, {row}).ok();
      });
      absl::StrAppend(&key, is_good, ":", absl::StrJoin(reader.sizes(), ","), ":",
                      is_whole(field) ? reader.numbers().bytes() : "");
    }
    const size_t group = key.empty() ? 0 : group_of.try_emplace(key, group_of.size()).first->second;
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(row);
  }
  return groups;
}

absl::StatusOr<Arguments> RequestBuilder::Build(Rows rows, size_t live_columns) {
  live_columns_ = live_columns;
  columns_read_.clear();
  bag_lengths_.assign(ports_.size(), {});
  Value::List leaves(ports_.size());
  for (size_t i = 0; i < ports_.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(leaves[i], ReadInput(i, rows));
  }
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (placements_[i].holds_bounds()) leaves[i] = BoundsOf(bag_lengths_[i], placements_[i].kind);
  }
  return swap::RequestOf(signature_, std::move(leaves));
}

absl::Status RequestBuilder::Read(size_t field, Rows rows, CellReader& reader) {
  for (const Column& column : sources_[field]) {
    columns_read_.push_back(&column);
    const int64_t first = reader.numbers().size();
    ABSL_RETURN_IF_ERROR(reader.Read(column, batch_, rows));
    if (columns_read_.size() > live_columns_) reader.numbers().ZeroFrom(first);
  }
  return absl::OkStatus();
}

// With a first axis for the rows.
absl::StatusOr<at::Tensor> RequestBuilder::ReadTensor(size_t index, Rows rows) {
  const Field& field = fields_[index];
  CellReader reader(ShapeOfEachColumn(field));
  ABSL_RETURN_IF_ERROR(Read(index, rows, reader));
  std::vector<int64_t> sizes = reader.sizes();
  sizes.insert(sizes.begin(), {std::ssize(sources_[index]), std::ssize(rows)});
  const at::Tensor wide = reader.numbers().Wide().view(sizes);
  if (sizes[0] == 1) return Copy(wide[0], field.shape.dtype);
  at::Tensor tensor = Copy(wide.transpose(0, 1), field.shape.dtype);
  for (size_t axis = 0; axis < GatheredAxis(field); ++axis) tensor.unsqueeze_(1);
  return tensor;
}

absl::StatusOr<Value> RequestBuilder::ReadBags(size_t input, Rows rows) {
  const Port& port = *ports_[input];
  CellReader ids(fields_[fields_of_[input][0]].shape);
  CellReader weights({at::kFloat, true});
  for (const size_t field : fields_of_[input]) {
    ABSL_RETURN_IF_ERROR(Read(field, rows, fields_[field].is_weights ? weights : ids));
    const auto latest = [&](const CellReader& of) {
      return Rows(of.bag_lengths()).last(rows.size());
    };
    if (fields_[field].is_weights && latest(weights) != latest(ids)) return UnequalBags();
  }
  const at::Tensor values = ItemsOfBags(ids, port.dtype);
  const at::Tensor lengths = ToTensor(ids.bag_lengths());
  const at::Tensor per_id = port.weighted ? ItemsOfBags(weights, at::kFloat) : at::Tensor();
  if (port.kind == Port::Kind::kJaggedTensor)
    return JaggedTensor::FromLengths(values, lengths, per_id);
  return KeyedJaggedTensor::FromLengths(port.keys, values, lengths, per_id);
}

absl::StatusOr<Value> RequestBuilder::ReadIds(size_t input, Rows rows) {
  CellReader reader(fields_[fields_of_[input][0]].shape);
  std::vector<int64_t>& lengths = bag_lengths_[placements_[input].bounds];
  for (const size_t field : fields_of_[input]) {
    ABSL_RETURN_IF_ERROR(Read(field, rows, reader));
    const Rows own = Rows(reader.bag_lengths()).last(rows.size());
    const size_t first = reader.bag_lengths().size() - own.size();
    if (first < lengths.size() && Rows(lengths).subspan(first, own.size()) != own)
      return UnequalBags();
  }
  lengths = reader.bag_lengths();
  return ItemsOfBags(reader, ports_[input]->dtype);
}

absl::StatusOr<Value> RequestBuilder::ReadInput(size_t input, Rows rows) {
  const Port& port = *ports_[input];
  const Kind kind = placements_[input].kind;
  if (fields_of_[input].empty()) return swap::ConstantOf(port);
  if (kind == Kind::kBags) return ReadBags(input, rows);
  if (kind == Kind::kIds) return ReadIds(input, rows);
  std::vector<at::Tensor> parts;
  for (const size_t field : fields_of_[input]) {
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(),
                          ReadTensor(field, kind == Kind::kWhole ? rows.first(1) : rows));
  }
  if (port.kind == Port::Kind::kKeyedTensor)
    return KeyedTensor::Create(port.keys, port.widths, at::cat(parts, 1));
  if (port.kind == Port::Kind::kTensor)
    return kind == Kind::kWhole ? parts[0][0] : parts[0].movedim(0, placements_[input].axis);
  const at::Scalar number = parts[0].item();
  if (number.isBoolean()) return number.toBool();
  return number.isFloatingPoint() ? Value(number.toDouble()) : Value(number.toLong());
}

}  // namespace regraft::columns
