//===- Canonicalize.h - Canonicalizers that share their patterns ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_CANONICALIZE_H
#define PARALLELDEVICE_TRANSFORMS_CANONICALIZE_H

#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlir::pdev {

/// Makes the `pdev-canonicalize` passes of one pipeline. Collecting the
/// patterns takes longer than applying them to a small program, so only the
/// first does.
class Canonicalizers {
public:
  std::unique_ptr<Pass> create() const;

  struct Patterns {
    /// The dialects that they were collected from.
    std::vector<Dialect *> dialects;
    FrozenRewritePatternSet set;
  };

private:
  std::shared_ptr<Patterns> patterns = std::make_shared<Patterns>();
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TRANSFORMS_CANONICALIZE_H
