#ifndef REGRAFT_TESTS_FUZZ_MUTATE_H_
#define REGRAFT_TESTS_FUZZ_MUTATE_H_

#include <random>
#include <string>

namespace regraft::fuzz {

// `input` with one change that most likely leaves it well-formed, and so reaches past the syntax
// checks. In text it drops, repeats or replaces a token, a bracketed group or an item of a list; in
// binary data, an aligned field.
std::string Mutate(std::string input, std::mt19937_64& random);

}  // namespace regraft::fuzz

#endif  // REGRAFT_TESTS_FUZZ_MUTATE_H_
