//===- FillBorders.cpp - Pads that write each element once ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "Buffers/ReuseBuffers.h"
#include "PassDetail.h"

using namespace mlir;
using namespace mlir::pdev;

/// Filling the middle of a smaller buffer too costs less than a kernel for each
/// border.
constexpr int64_t largePadElements = 4096;

void pdev::fillOnlyBorders(memref::CopyOp copy, memref::SubViewOp middle) {
  Operation *previous = copy->getPrevNode();
  while (previous && isTransparent(previous))
    previous = previous->getPrevNode();
  auto fill = dyn_cast_or_null<linalg::LinalgOp>(previous);
  Value filler = fill ? getFillValue(fill) : Value(),
        whole = middle.getSource();
  if (!filler || fill.getDpsInits()[0] != whole ||
      getRootBuffer(copy.getSource()) == whole ||
      middle.getType().getNumElements() < largePadElements)
    return;
  ImplicitLocOpBuilder b(fill.getLoc(), copy);
  SmallVector<int64_t> sizes(middle.getSourceType().getShape()),
      starts(sizes.size()), ones(sizes.size(), 1);
  for (auto [dim, start, size] :
       llvm::enumerate(middle.getStaticOffsets(), middle.getStaticSizes())) {
    for (std::pair border : {std::pair<int64_t, int64_t>(0, start),
                             {start + size, sizes[dim] - start - size}}) {
      std::tie(starts[dim], sizes[dim]) = border;
      if (sizes[dim] > 0)
        linalg::FillOp::create(
            b, filler,
            memref::SubViewOp::create(b, whole, starts, sizes, ones)
                .getResult());
    }
    starts[dim] = start;
    sizes[dim] = size;
  }
  fill.erase();
}
