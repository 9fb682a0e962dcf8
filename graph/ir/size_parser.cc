#include "regraft/graph/ir/size_parser.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace regraft::ir {
namespace {

using Op = SizeExpr::Op;

struct Infix {
  std::string_view token;
  int precedence;
  Op op;
  enum { kAsWritten, kSwapped, kNegated } operands = kAsWritten;
};

// A token comes before any that it starts with.
constexpr Infix kInfixes[] = {
    {"or", 0, Op::kOr},
    {"and", 1, Op::kAnd},
    {"==", 2, Op::kEq},
    {"!=", 2, Op::kNe},
    {"<=", 2, Op::kLe},
    {"<", 2, Op::kLt},
    {">=", 2, Op::kLe, Infix::kSwapped},
    {">", 2, Op::kLt, Infix::kSwapped},
    {"+", 3, Op::kAdd},
    {"-", 3, Op::kAdd, Infix::kNegated},
    {"*", 4, Op::kMul},
    {"//", 4, Op::kFloorDiv},
    {"%", 4, Op::kMod},
};

constexpr std::pair<std::string_view, Op> kFunctions[] = {
    {"Integer", Op::kAdd},       {"Add", Op::kAdd},           {"Mul", Op::kMul},
    {"FloorDiv", Op::kFloorDiv}, {"CleanDiv", Op::kFloorDiv}, {"Mod", Op::kMod},
    {"PythonMod", Op::kMod},     {"Min", Op::kMin},           {"min", Op::kMin},
    {"torch.sym_min", Op::kMin}, {"Max", Op::kMax},           {"max", Op::kMax},
    {"torch.sym_max", Op::kMax},
};

// How often the operator may change along one chain. Each change deepens the expression.
constexpr int kMaxChanges = 16;

SizeExpr Negate(SizeExpr expr) { return SizeExpr::Apply(Op::kMul, {-1, std::move(expr)}); }

// What follows `name(`.
absl::StatusOr<SizeExpr> ParseCall(Scanner& scanner, std::string_view name) {
  std::vector<SizeExpr> operands;
  ABSL_RETURN_IF_ERROR(scanner.List(")", [&]() -> absl::Status {
    if (scanner.Peek() == '\'') {
      ABSL_ASSIGN_OR_RETURN(std::string symbol, scanner.Quoted());
      operands.push_back(IsWord(symbol) ? SizeExpr::Symbol(std::move(symbol)) : SizeExpr());
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(SizeExpr operand, ParseSizeExpr(scanner));
    if (scanner.Consume("=")) return ParseSizeExpr(scanner).status();  // As in `integer=True`.
    operands.push_back(std::move(operand));
    return absl::OkStatus();
  }));
  if ((name.empty() || name == "Symbol") && operands.size() == 1) return operands[0];
  for (const auto& [function, op] : kFunctions) {
    if (name == function) return SizeExpr::Apply(op, std::move(operands));
  }
  return SizeExpr();
}

absl::StatusOr<SizeExpr> ParseOperand(Scanner& scanner) {
  if (scanner.Consume("?")) return SizeExpr();
  const bool negative = scanner.Consume("-");
  const std::string_view word = scanner.Word();
  SizeExpr operand;
  if (scanner.Consume("(")) {
    ABSL_ASSIGN_OR_RETURN(operand, ParseCall(scanner, word));
  } else if (int64_t constant = 0; absl::SimpleAtoi(word, &constant)) {
    operand = constant;
  } else if (!word.empty() && !absl::ascii_isdigit(word[0])) {
    operand = SizeExpr::Symbol(std::string(word));
  } else {
    return scanner.Error("expected a size");
  }
  return negative ? Negate(std::move(operand)) : operand;
}

const Infix* ConsumeInfix(Scanner& scanner, int precedence) {
  for (const Infix& infix : kInfixes) {
    if (infix.precedence >= precedence && scanner.Consume(infix.token)) return &infix;
  }
  return nullptr;
}

// Precedence climbing. A run of one operator becomes one node, so long sums stay shallow.
absl::StatusOr<SizeExpr> ParseChain(Scanner& scanner, int precedence) {
  std::vector<SizeExpr> run(1);
  ABSL_ASSIGN_OR_RETURN(run[0], ParseOperand(scanner));
  Op op = Op::kAdd;
  int changes = 0;
  while (const Infix* infix = ConsumeInfix(scanner, precedence)) {
    ABSL_ASSIGN_OR_RETURN(SizeExpr next, ParseChain(scanner, infix->precedence + 1));
    if (infix->op != op || infix->operands == Infix::kSwapped) {
      if (++changes > kMaxChanges) return scanner.Error("the expression is too long");
      run = {SizeExpr::Apply(op, std::move(run))};
      op = infix->op;
    }
    run.push_back(infix->operands == Infix::kNegated ? Negate(std::move(next)) : std::move(next));
    if (infix->operands == Infix::kSwapped) std::swap(run[0], run[1]);
  }
  return SizeExpr::Apply(op, std::move(run));
}

}  // namespace

absl::StatusOr<SizeExpr> ParseSizeExpr(Scanner& scanner) { return ParseChain(scanner, 0); }

absl::StatusOr<SizeExpr> ParseSizeExpr(std::string_view text) {
  Scanner scanner(text);
  ABSL_ASSIGN_OR_RETURN(SizeExpr expr, ParseSizeExpr(scanner));
  if (!scanner.AtEnd()) return scanner.Error("expected an operator");
  return expr;
}

}  // namespace regraft::ir
