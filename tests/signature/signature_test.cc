// Real requests and answers fit the signatures of the models that take and give them.

#include "regraft/swap/signature/signature.h"

#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "gmock/gmock.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"

namespace regraft {
namespace {

using Axis = Signature::Axis;
using Port = Signature::Port;

// Takes one request and its answer apart by the signature alone, as a front end would.
class Fit {
 public:
  explicit Fit(const Signature& signature) : signature_(signature) {}

  void Check(const Port& port, const Value* value, bool is_result) {
    SCOPED_TRACE(port.name);
    if (port.kind == Port::Kind::kConstant) {
      const auto* number = std::get_if<int64_t>(&port.constant);
      if (number) {
        EXPECT_EQ(*value->As<int64_t>(), *number);
      }
      if (port.constant.index() == 0) {
        EXPECT_TRUE(!value || value->is_none());
      }
      return;
    }
    ASSERT_TRUE(value);
    if (const auto* tensor = value->As<at::Tensor>()) {
      EXPECT_EQ(port.kind, Port::Kind::kTensor);
      CheckTensor(port, *tensor, is_result);
    } else if (const auto* features = value->As<KeyedJaggedTensor>()) {
      EXPECT_EQ(port.kind, Port::Kind::kKeyedJaggedTensor);
      CheckAxis(port.count, features->batch_size());
      EXPECT_LE(port.weighted, features->has_weights());
      CheckTensor(port, features->Select(port.keys).value().values(), is_result);
    } else if (const auto* bags = value->As<JaggedTensor>()) {
      EXPECT_EQ(port.kind, Port::Kind::kJaggedTensor);
      CheckAxis(port.count, bags->batch_size());
      CheckTensor(port, bags->values(), is_result);
    } else if (const auto* keyed = value->As<KeyedTensor>()) {
      EXPECT_EQ(port.kind, Port::Kind::kKeyedTensor);
      EXPECT_EQ(keyed->keys(), KeyList(port.keys));
      EXPECT_EQ(keyed->length_per_key(), port.widths);
      CheckTensor(port, keyed->values(), is_result);
    } else if (const auto* items = value->As<Value::List>()) {
      EXPECT_EQ(port.kind, Port::Kind::kList);
      ASSERT_EQ(items->size(), port.children.size());
      for (size_t i = 0; i < items->size(); ++i) Check(port.children[i], &(*items)[i], is_result);
    } else {
      ASSERT_EQ(port.kind, Port::Kind::kDict);
      for (size_t i = 0; i < port.keys.size(); ++i) {
        Check(port.children[i], value->Find(port.keys[i]), is_result);
      }
    }
  }

 private:
  void CheckTensor(const Port& port, const at::Tensor& tensor, bool is_result) {
    if (is_result) {  // An argument may be cast.
      EXPECT_EQ(tensor.scalar_type(), port.dtype);
    }
    ASSERT_EQ(tensor.dim(), std::ssize(port.shape));
    for (int64_t i = 0; i < tensor.dim(); ++i) CheckAxis(port.shape[i], tensor.size(i));
  }

  void CheckAxis(const Axis& axis, int64_t length) {
    if (axis.kind == Axis::Kind::kUnknown) return;
    int64_t value = 0;
    if (axis.kind != Axis::Kind::kFixed) {
      const Signature::Size& size =
          axis.kind == Axis::Kind::kBatch ? signature_.batch.value() : signature_.sizes[axis.index];
      value = values_.emplace(size.name, (length - axis.constant) / axis.scale).first->second;
      EXPECT_GE(value, size.min);
      EXPECT_LE(value, size.max.value_or(value));
    }
    EXPECT_EQ(length, axis.scale * value + axis.constant);
  }

  const Signature& signature_;
  std::map<std::string, int64_t> values_;
};

void ExpectFit(const Model& model, const std::vector<std::string>& requests) {
  ASSERT_FALSE(requests.empty());
  const Signature& signature = model.signature();
  RequestParser parser(model.module().program());
  for (const std::string& json : requests) {
    const Arguments request = parser.Parse(json).value();
    Fit fit(signature);
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      fit.Check(signature.inputs[i], request.Find(i, signature.inputs[i].name), false);
    }
    const Value answer = model.Run(request).value();
    fit.Check(signature.output, &answer, true);
  }
}

TEST(SignatureTest, FitsEveryExport) {
  for (const std::string& name : Export::LoadableNames()) {
    SCOPED_TRACE(name);
    const Export fixture(name);
    const Model model = fixture.Load().value();
    ExpectFit(model, ReadLines(fixture.Path("requests.jsonl")));

    const Signature& signature = model.signature();
    ASSERT_TRUE(signature.batch);
    const bool is_fixed = signature.batch->min == signature.batch->max;
    EXPECT_EQ(is_fixed ? signature.batch->max : std::nullopt, fixture.fixed_batch);
    EXPECT_EQ(signature.output.name, "result");
    EXPECT_TRUE(signature.output.batched);
    // No fixture shares features between its samples.
    for (const Port& input : signature.inputs) {
      if (input.kind == Port::Kind::kKeyedJaggedTensor) {
        EXPECT_TRUE(input.batched) << input.name;
      }
    }
  }
}

TEST(SignatureTest, FitsEveryFileOfTheFirstFormat) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/format/v1")) {
    SCOPED_TRACE(entry.path());
    const Model model = Model::Load(entry.path()).value();
    std::vector<std::string> requests;
    for (const StoredRequest& stored : model.stored_requests()) requests.push_back(stored.request);
    ExpectFit(model, requests);
    EXPECT_TRUE(model.signature().inputs[0].batched);
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(SignatureTest, FitsTheSmallerBatchesThatPaddingAdmits) {
  const Export fixture("dlrm_ir_static");
  const Model model = fixture.Load({.pad = PadOptions{.max_ids = 500}}).value();
  ExpectFit(model, ReadLines(fixture.Path("smaller.jsonl")));
  EXPECT_EQ(model.signature().batch->min, 1);
  EXPECT_EQ(model.signature().batch->max, fixture.fixed_batch);
  EXPECT_EQ(model.signature().sizes.at(0).max, 500);

  const Export dynamic("dlrm_ir");
  EXPECT_EQ(dynamic.Load({.pad = PadOptions()})->signature().batch->max, std::nullopt);
  EXPECT_EQ(dynamic.Load({.pad = PadOptions{.max_batch = 13}})->signature().batch->max, 13);
}

}  // namespace
}  // namespace regraft
