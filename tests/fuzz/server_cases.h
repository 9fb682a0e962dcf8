#ifndef REGRAFT_TESTS_FUZZ_SERVER_CASES_H_
#define REGRAFT_TESTS_FUZZ_SERVER_CASES_H_

#include <vector>

#include "regraft/tests/fuzz/case.h"

namespace regraft::fuzz {

std::vector<Case> HttpInferCases();
std::vector<Case> GrpcInferCases();
std::vector<Case> ServerConfigCases();

}  // namespace regraft::fuzz

#endif  // REGRAFT_TESTS_FUZZ_SERVER_CASES_H_
