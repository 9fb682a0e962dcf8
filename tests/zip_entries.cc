#include "regraft/tests/zip_entries.h"

#include "caffe2/serialize/inline_container.h"

namespace regraft {

ZipEntries Unzip(const std::string& path) {
  caffe2::serialize::PyTorchStreamReader reader(path);
  ZipEntries entries;
  for (const std::string& name : reader.getAllRecords()) {
    const auto [data, size] = reader.getRecord(name);
    entries[name].assign(static_cast<const char*>(data.get()), size);
  }
  return entries;
}

std::string Zip(const ZipEntries& entries) {
  std::string bytes;
  caffe2::serialize::PyTorchStreamWriter writer([&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  for (const auto& [name, data] : entries) writer.writeRecord(name, data.data(), data.size());
  writer.writeEndOfFile();
  return bytes;
}

}  // namespace regraft
