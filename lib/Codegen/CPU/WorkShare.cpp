//===- WorkShare.cpp - One thread's part of a kernel ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/WorkShare.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;

SmallVector<Value> pdev::delinearize(KernelBuilder &b, ArrayRef<Loop> loops,
                                     Value iteration) {
  SmallVector<Value> positions(loops.size(), iteration);
  for (size_t i = loops.size(); i-- > 1;) {
    positions[i - 1] = b.div(positions[i], loops[i].size);
    positions[i] = b.sub(positions[i], b.mul(positions[i - 1], loops[i].size));
  }
  return positions;
}

Value pdev::countIterations(KernelBuilder &b, ArrayRef<Loop> loops) {
  Value count = b.index(1);
  for (const Loop &loop : loops)
    count = b.mul(count, loop.size);
  return count;
}

static void nest(KernelBuilder &b, ArrayRef<Loop> loops,
                 SmallVector<Value> positions,
                 function_ref<void(ValueRange)> body) {
  if (loops.empty())
    return body(positions);
  b.loop(b.index(0), loops.front().size, 1, [&](Value at) {
    positions.push_back(at);
    nest(b, loops.drop_front(), positions, body);
  });
}

void WorkShare::emit(KernelBuilder &b, ArrayRef<Loop> batches, Value size,
                     int64_t step, Body body) {
  if (!begin)
    return nest(b, batches, {}, [&](ValueRange positions) {
      body(positions, b.index(0), size);
    });
  Value perBatch =
      caller.max(caller.divideUp(size, caller.index(step)), caller.index(1));
  count = caller.mul(countIterations(caller, batches), perBatch);
  auto emitBatch = [&](ValueRange positions, Value first) {
    Value low = b.max(b.sub(begin, first), b.index(0)),
          high = b.sub(end, first);
    body(positions, b.mul(low, b.index(step)),
         b.min(b.mul(high, b.index(step)), size));
  };
  if (batches.empty())
    return emitBatch({}, b.index(0));
  b.loop(b.div(begin, perBatch), b.divideUp(end, perBatch), 1,
         [&](Value batch) {
           emitBatch(delinearize(b, batches, batch), b.mul(batch, perBatch));
         });
}
