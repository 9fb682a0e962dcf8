#include "regraft/cuda/testing/host_launcher.h"

#include <cstdint>
#include <numeric>
#include <ranges>
#include <variant>

#include "absl/status/status.h"
#include "regraft/cuda/kernels/grid.h"

namespace regraft::cuda {
namespace {

// Blocks run backwards and their threads forwards, so that a kernel can rely on neither order.
template <typename Body>
void Run(const Body& body) {
  for (int64_t block = BlocksFor(body.threads) - 1; block >= 0; --block) {
    for (int thread = 0; thread < kThreadsPerBlock; ++thread) RunThread(body, block, thread);
  }
}

void Run(const Scan& scan) {
  const auto terms = std::views::iota(int64_t{0}, scan.count + 1) | std::views::transform(scan);
  std::exclusive_scan(terms.begin(), terms.end(), scan.sums, uint64_t{0});
}

}  // namespace

absl::Status LaunchOnHost(const Kernel& kernel, Stream& /*stream*/) {
  std::visit([](const auto& body) { Run(body); }, kernel);
  return absl::OkStatus();
}

}  // namespace regraft::cuda
