#ifndef REGRAFT_GRAPH_RUNTIME_CATCH_EXCEPTIONS_H_
#define REGRAFT_GRAPH_RUNTIME_CATCH_EXCEPTIONS_H_

#include <exception>
#include <new>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "c10/util/Exception.h"

namespace regraft {

// Calls `body`, which returns a Status or StatusOr, and makes an error of whatever libtorch throws.
template <typename Body>
auto CatchExceptions(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const c10::OutOfMemoryError& error) {
    return absl::ResourceExhaustedError(error.what_without_backtrace());
  } catch (const c10::AcceleratorError& error) {
    return absl::InternalError(error.what_without_backtrace());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the process is out of memory");
  } catch (const c10::Error& error) {
    // The CPU allocator throws no OutOfMemoryError.
    const std::string_view message = error.what_without_backtrace();
    return absl::StrContains(message, "can't allocate memory")
               ? absl::ResourceExhaustedError(message)
               : absl::InvalidArgumentError(message);
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_CATCH_EXCEPTIONS_H_
