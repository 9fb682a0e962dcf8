// Lets libFuzzer see the coverage of code that GCC compiled. GCC calls one function at each basic
// block, which libFuzzer's own version refuses; the linker sends those calls here.

#include <cstdint>

namespace {

constexpr uintptr_t kCounters = 1 << 18;

[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[kCounters];

}  // namespace

extern "C" [[gnu::no_sanitize("address", "undefined")]] void __wrap___sanitizer_cov_trace_pc() {
  // Relative to the counters, so that every process gives a block the same one.
  const uintptr_t block = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) -
                          reinterpret_cast<uintptr_t>(counters);
  uint8_t& counter = counters[(block ^ (block >> 18)) % kCounters];
  counter += counter != UINT8_MAX;
}
