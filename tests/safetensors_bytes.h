#ifndef REGRAFT_TESTS_SAFETENSORS_BYTES_H_
#define REGRAFT_TESTS_SAFETENSORS_BYTES_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "ATen/core/Tensor.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft {

using Tensors = std::map<std::string, at::Tensor>;

// A safetensors file. Its tensors are int64, or else become float32.
inline std::string SafetensorsBytes(const Tensors& tensors,
                                    const std::map<std::string, std::string>& metadata = {}) {
  std::string data;
  JsonWriter json;
  json.Object([&] {
    json.Key("__metadata__").Object([&] {
      for (const auto& [key, text] : metadata) json.Key(key).Write(text);
    });
    for (const auto& entry : tensors) {
      const bool is_long = entry.second.scalar_type() == at::kLong;
      const at::Tensor tensor = entry.second.to(is_long ? at::kLong : at::kFloat).contiguous();
      json.Key(entry.first).Object([&] {
        json.Key("dtype").Write(is_long ? "I64" : "F32");
        json.Key("shape").Array(tensor.sizes());
        json.Key("data_offsets").Array(std::vector{data.size(), data.size() + tensor.nbytes()});
      });
      data.append(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
    }
  });
  const std::string header = std::move(json).Finish();
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

}  // namespace regraft

#endif  // REGRAFT_TESTS_SAFETENSORS_BYTES_H_
