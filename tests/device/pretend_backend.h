#ifndef REGRAFT_TESTS_DEVICE_PRETEND_BACKEND_H_
#define REGRAFT_TESTS_DEVICE_PRETEND_BACKEND_H_

#include <cstdint>
#include <optional>

#include "regraft/sparse/embedding/device_lookup.h"

// Linking this lets models load on the pretend device.
namespace regraft {

extern std::optional<BadId> planted_bad_id;  // The next check of a lookup finds it.
extern int64_t calls_at_last_check;          // PretendDeviceCalls at that time.

}  // namespace regraft

#endif  // REGRAFT_TESTS_DEVICE_PRETEND_BACKEND_H_
