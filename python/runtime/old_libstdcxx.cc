// The symbols that the pinned GCC's code needs beyond the libstdc++ of GCC 12, which Debian 12
// and Ubuntu 22.04 have. Building the wheel fails if another appears.

#include <cxxabi.h>

#include <exception>
#include <ios>
#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception) abi::__cxa_begin_catch(exception);
  std::terminate();
}

// <iostream> refers to it in order to demand a libstdc++ that sets up the standard streams itself.
namespace std {
void ios_base_library_init() {}
}  // namespace std

static const std::ios_base::Init kStandardStreams;
