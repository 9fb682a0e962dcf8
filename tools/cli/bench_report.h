#ifndef REGRAFT_TOOLS_CLI_BENCH_REPORT_H_
#define REGRAFT_TOOLS_CLI_BENCH_REPORT_H_

#include <cstdint>
#include <string>
#include <vector>

namespace regraft::cli {

// What `bench` measured on one set of requests. Times are in microseconds.
struct BenchReport {
  struct Part {
    std::string node;
    std::string module;
    double time = 0;  // The mean over the calls.
  };

  std::vector<double> latencies;  // Of every call, in rising order. Never empty.
  int64_t samples = 0;
  double seconds = 0;
  int callers = 1;
  int threads = 1;
  double load_ms = 0;
  int64_t private_bytes = 0;  // Just after loading.
  std::vector<Part> profile;
};

std::string ToText(const BenchReport& report);
std::string ToJson(const BenchReport& report);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_BENCH_REPORT_H_
