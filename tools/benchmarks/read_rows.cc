// Times the least that any lookup must do: bring random rows of its tables into the cache. Nothing
// is checked, summed or written. Prints a JSON line for each number of rows.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <limits>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/status/status_macros.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/sparse/embedding/huge_pages.h"

namespace regraft {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLineBytes = 64;
constexpr size_t kPageBytes = 4096;
// The best distance depends on the rows' width and on the machine, so each is tried.
constexpr std::array<size_t, 5> kPrefetchDistances = {4, 8, 16, 32, 64};

struct Flags {
  std::string file;
  size_t tables = 0;
  size_t rows = 0;
  size_t row_bytes = 0;
  std::vector<size_t> reads;
  double seconds = 1;
  bool resident = false;
};

void Touch(const char* byte) { static_cast<void>(*static_cast<const volatile char*>(byte)); }

void Read(std::span<const char* const> rows, size_t row_bytes, size_t distance) {
  for (size_t i = 0; i < rows.size() + distance; ++i) {
    if (i < rows.size()) {
      for (size_t at = 0; at < row_bytes; at += kLineBytes) __builtin_prefetch(rows[i] + at);
    }
    if (i >= distance) {
      for (size_t at = 0; at < row_bytes; at += kLineBytes) Touch(rows[i - distance] + at);
    }
  }
}

// The median time of a call that reads `count` fresh rows, table by table, at the best distance.
double Microseconds(const char* tables, size_t count, const Flags& flags) {
  std::mt19937_64 random(std::random_device{}());
  std::uniform_int_distribution<size_t> id(0, flags.rows - 1);
  std::vector<const char*> rows(count);
  std::array<std::vector<double>, kPrefetchDistances.size()> times;

  const auto end = Clock::now() + std::chrono::duration<double>(flags.seconds);
  while (times[0].size() < 3 || Clock::now() < end) {
    for (size_t choice = 0; choice < times.size(); ++choice) {
      for (size_t i = 0; i < count; ++i) {
        const size_t table = i * flags.tables / count;
        rows[i] = tables + (table * flags.rows + id(random)) * flags.row_bytes;
      }
      const auto start = Clock::now();
      Read(rows, flags.row_bytes, kPrefetchDistances[choice]);
      const std::chrono::duration<double, std::micro> time = Clock::now() - start;
      times[choice].push_back(time.count());
    }
  }

  double best = std::numeric_limits<double>::infinity();
  for (std::vector<double>& sample : times) {
    std::ranges::sort(sample);
    best = std::min(best, sample[sample.size() / 2]);
  }
  return best;
}

absl::Status Run(const Flags& flags) {
  if (flags.row_bytes % kLineBytes != 0) {
    return absl::InvalidArgumentError("--row-bytes must be a multiple of 64, a cache line");
  }
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, MapFile(flags.file));
  if (file.bytes.size() / flags.tables / flags.rows < flags.row_bytes) {
    return absl::InvalidArgumentError("the file is smaller than the tables; give a larger one");
  }
  const size_t bytes = flags.tables * flags.rows * flags.row_bytes;
  const char* tables = file.bytes.data();
  std::shared_ptr<void> copy;
  if (flags.resident) {
    ABSL_ASSIGN_OR_RETURN(copy, AllocateHugePages(bytes));
    tables = static_cast<const char*>(std::memcpy(copy.get(), tables, bytes));
  }
  for (size_t at = 0; at < bytes; at += kPageBytes) Touch(tables + at);  // No fault is timed.

  for (const size_t count : flags.reads) {
    std::cout << "{\"p50_us\": " << Microseconds(tables, count, flags) << "}\n";
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace regraft

int main(int argc, char** argv) {
  regraft::Flags flags;
  CLI::App app("Times a bare read of random rows");
  app.add_option("FILE", flags.file, "Any file; its first bytes stand for the tables")->required();
  const auto add_size = [&](const char* name, auto& size, const char* description) {
    app.add_option(name, size, description)->required()->check(CLI::PositiveNumber);
  };
  add_size("--tables", flags.tables, "The number of tables");
  add_size("--rows", flags.rows, "Rows in each table");
  add_size("--row-bytes", flags.row_bytes, "Bytes in each row");
  add_size("--reads", flags.reads, "Rows that one call reads; may be repeated");
  app.add_option("--seconds", flags.seconds, "How long to time each number of rows");
  app.add_flag("--resident", flags.resident, "Copy the tables to huge pages instead of mapping");
  CLI11_PARSE(app, argc, argv);

  const absl::Status status = regraft::Run(flags);
  if (!status.ok()) std::cerr << "read_rows: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
