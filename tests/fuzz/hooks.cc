// What libFuzzer calls. An input's first byte picks one of the target's cases, and the rest is a
// variant of its seed. $REGRAFT_FUZZ_TARGET names the target; with $REGRAFT_FUZZ_SEEDS, the program
// only writes the seeds to that folder.

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "regraft/tests/fuzz/mutate.h"
#include "regraft/tests/fuzz/target.h"

namespace regraft::fuzz {
namespace {

std::vector<Case> MakeCases() {
  const char* name = std::getenv("REGRAFT_FUZZ_TARGET");
  const auto target = std::ranges::find(Targets(), name ? name : "", &Target::name);
  if (target != Targets().end()) return target->make_cases();
  std::cerr << "set REGRAFT_FUZZ_TARGET to one of:";
  for (const Target& each : Targets()) std::cerr << ' ' << each.name;
  std::cerr << '\n';
  std::exit(2);
}

const std::vector<Case>& Cases() {
  static const auto& cases = *new std::vector(MakeCases());
  return cases;
}

// ASan's own stack for signals can be too small for its report, and the input would be lost.
void EnlargeSignalStack() {
  static char bytes[1 << 20];
  const stack_t stack{.ss_sp = bytes, .ss_size = sizeof bytes};
  PCHECK(sigaltstack(&stack, nullptr) == 0);
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(int*, char***) {
  EnlargeSignalStack();
  const std::vector<Case>& cases = Cases();
  const char* folder = std::getenv("REGRAFT_FUZZ_SEEDS");
  if (!folder) return 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    std::ofstream(absl::StrCat(folder, "/seed-", i)) << static_cast<char>(i) << cases[i].seed;
  }
  std::exit(0);
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size == 0) return -1;
  Cases()[static_cast<uint8_t>(data[0]) % Cases().size()].run({data + 1, size - 1}).IgnoreError();
  return 0;
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  std::mt19937_64 random(seed);
  if (size < 2) return LLVMFuzzerMutate(data, size, max_size);
  if (random() % 8 == 0) return 1 + LLVMFuzzerMutate(data + 1, size - 1, max_size - 1);
  return 1 + Mutate({data + 1, size - 1}, random).copy(data + 1, max_size - 1);
}

}  // extern "C"

}  // namespace regraft::fuzz
