//===- ReportFailedChecks.cpp - Checks that cannot hold -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_REPORTFAILEDCHECKSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// Nothing unless the check fails whatever the inputs, with the same message.
static std::optional<std::string> getCertainFailure(CheckOp op) {
  if (!matchPattern(op.getCondition(), m_Zero()))
    return std::nullopt;
  std::string text;
  StringRef rest = op.getMessage();
  for (Value value : op.getValues()) {
    std::optional<int64_t> number = getConstantIntValue(value);
    if (!number)
      return std::nullopt;
    auto [before, after] = rest.split("{}");
    text += before.str() + std::to_string(*number);
    rest = after;
  }
  return text + rest.str();
}

namespace {
struct ReportFailedChecks
    : pdev::impl::ReportFailedChecksPassBase<ReportFailedChecks> {
  void runOnOperation() override {
    for (auto check : getOperation().getOps<CheckOp>()) {
      if (std::optional<std::string> message = getCertainFailure(check)) {
        emitError(check.getLoc(), *message);
        return signalPassFailure();
      }
    }
  }
};
} // namespace
