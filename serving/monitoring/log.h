#ifndef REGRAFT_SERVING_MONITORING_LOG_H_
#define REGRAFT_SERVING_MONITORING_LOG_H_

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <variant>

namespace regraft::serving {

using LogField = std::pair<std::string_view, std::variant<std::string_view, int64_t, double>>;

// Writes one line of JSON to standard error, whatever the texts hold. Empty texts are left out.
// Thread-safe.
void Log(std::string_view event, std::initializer_list<LogField> fields = {});

// Thins out an event that clients can cause at any rate. Thread-safe.
class OnceASecond {
 public:
  // True for the first call in each second.
  bool IsDue();

 private:
  std::atomic<int64_t> last_second_ = 0;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_MONITORING_LOG_H_
