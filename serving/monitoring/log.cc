#include "regraft/serving/monitoring/log.h"

#include <cstdio>
#include <string>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft::serving {

void Log(std::string_view event, std::initializer_list<LogField> fields) {
  JsonWriter json;
  json.Object([&] {
    json.Key("time").Write(
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()));
    json.Key("event").Write(event);
    for (const auto& [key, value] : fields) {
      if (const auto* text = std::get_if<std::string_view>(&value); text && text->empty()) continue;
      std::visit([&](auto typed) { json.Key(key).Write(typed); }, value);
    }
  });
  const std::string line = std::move(json).Finish() + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

bool OnceASecond::IsDue() {
  const int64_t second = absl::ToUnixSeconds(absl::Now());
  return last_second_.exchange(second) != second;
}

}  // namespace regraft::serving
