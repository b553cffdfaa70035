//===- OpCounts.h - How many ops each pass finds and leaves ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_OPCOUNTS_H
#define PARALLELDEVICE_LIB_COMPILER_OPCOUNTS_H

#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pdev {

/// It prints to standard error when its pass manager ends. The counters that
/// passes declare are compiled out of a distribution's LLVM, and these are not.
class OpCounts : public PassInstrumentation {
public:
  explicit OpCounts(StringRef title) : title(title) {}
  ~OpCounts() override;

  void runBeforePass(Pass *pass, Operation *op) override;
  void runAfterPass(Pass *pass, Operation *op) override;

private:
  struct Row {
    std::string name;
    int64_t before = 0, after = 0;
  };

  StringRef title;
  /// The pass manager's lock guards it.
  llvm::MapVector<const Pass *, Row> rows;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_OPCOUNTS_H
