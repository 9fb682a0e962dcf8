#include "regraft/serving/grpc/metadata_proto.h"

#include <cstdint>

#include "absl/strings/escaping.h"
#include "simdjson.h"

namespace regraft::serving::rpc {

void Describe(const ServedModel& model, inference::ModelFacts& facts) {
  const auto describe = [](const Metadata::Tensor& tensor, inference::Tensor& message) {
    message.set_name(tensor.name);
    message.set_datatype(tensor.datatype->name);
    message.mutable_shape()->Assign(tensor.shape.begin(), tensor.shape.end());
  };
  facts.set_name(model.name());
  facts.add_versions(model.version());
  facts.set_platform(kPlatform);
  for (const Metadata::Tensor& input : model.metadata()->inputs)
    describe(input, *facts.add_inputs());
  for (const Metadata::Tensor& output : model.metadata()->outputs)
    describe(output, *facts.add_outputs());
  for (const auto& [name, text] : model.metadata()->properties)
    (*facts.mutable_properties())[name] = text;
}

void Describe(const ServedModel& model, inference::ConfigAnswer& answer) {
  const Metadata& metadata = *model.metadata();
  const auto describe = [&](const Metadata::Tensor& tensor, auto& message) {
    message.set_name(tensor.name);
    message.set_data_type(tensor.datatype->config_number);
    for (const int64_t size : metadata.Dims(tensor)) message.add_dims(size);
  };
  inference::ConfigAnswer::Config& config = *answer.mutable_config();
  config.set_name(model.name());
  config.set_platform(kPlatform);
  config.set_max_batch_size(metadata.max_batch_size);
  for (const Metadata::Tensor& input : metadata.inputs) describe(input, *config.add_inputs());
  for (const Metadata::Tensor& output : metadata.outputs) describe(output, *config.add_outputs());
  for (const auto& [name, value] : metadata.parameters)
    (*config.mutable_parameters())[name].set_text(value);
}

void Describe(absl::Span<const Repository::Entry> entries, bool only_ready,
              inference::Index& index) {
  for (const Repository::Entry& entry : entries) {
    if (only_ready && !entry.refusal.empty()) continue;
    inference::Index::Entry& message = *index.add_entries();
    message.set_name(entry.model);
    message.set_version(entry.version);
    message.set_state(entry.state());
    // It may quote a damaged file, and a client drops a message whose text is not UTF-8.
    message.set_reason(simdjson::validate_utf8(entry.refusal) ? entry.refusal
                                                              : absl::CHexEscape(entry.refusal));
  }
}

}  // namespace regraft::serving::rpc
