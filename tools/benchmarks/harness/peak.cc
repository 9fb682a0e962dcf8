// Keeps one core's multiply-add units full, on the widest vectors that the compiler may use.
// peak.py compiles it for the machine at hand, which is why Bazel does not.

namespace {

// Each chain waits for its own last result, so there are as many as fit in the registers.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kChains = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8, kChains = 12;
#else
constexpr int kLanes = 4, kChains = 12;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

}  // namespace

// Returns how many multiply-adds it did. `sink` gets a sum of every result, so none can be dropped.
extern "C" double MultiplyAdd(int steps, float factor, float* sink) {
  const Vector factors = Vector{} + factor;
  Vector chains[kChains];
#pragma GCC unroll kChains
  for (int i = 0; i < kChains; ++i) chains[i] = factors + static_cast<float>(i);
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll kChains
    for (Vector& chain : chains) chain = chain * factors + factors;
  }
  Vector sum = {};
#pragma GCC unroll kChains
  for (const Vector& chain : chains) sum += chain;
  for (int lane = 0; lane < kLanes; ++lane) *sink += sum[lane];
  return static_cast<double>(steps) * kChains * kLanes;
}
