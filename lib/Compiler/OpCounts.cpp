//===- OpCounts.cpp - How many ops each pass finds and leaves -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpCounts.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;

static int64_t countOps(Operation *root) {
  int64_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

void OpCounts::runBeforePass(Pass *pass, Operation *op) {
  Row &row = rows[pass->getThreadingSiblingOrThis()];
  row.name = pass->getArgument();
  row.before += countOps(op);
}

void OpCounts::runAfterPass(Pass *pass, Operation *op) {
  rows[pass->getThreadingSiblingOrThis()].after += countOps(op);
}

OpCounts::~OpCounts() {
  constexpr const char *format = "{0,-44}{1,12}{2,12}\n";
  llvm::errs() << llvm::formatv(format, title, "ops before", "ops after");
  // The pass that nests others has no name.
  for (const Row &row : llvm::make_second_range(rows))
    if (!row.name.empty())
      llvm::errs() << llvm::formatv(format, "  " + row.name, row.before,
                                    row.after);
}
