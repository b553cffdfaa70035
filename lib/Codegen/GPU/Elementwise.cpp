//===- Elementwise.cpp - Kernels without a reduction ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;

static void emitPoint(GpuBuilder &b, const LoopNest &nest,
                      const Position &position, const Loop *lanes = nullptr,
                      int64_t width = 1) {
  llvm::SaveAndRestore aligned(b.alignsVectors, true);
  storeOutputs(b, nest, position,
               emitBody(b, nest, position, lanes, width,
                        loadOutputs(b, nest, position, width)),
               lanes, width);
}

static void emitVectors(Dispatcher &dispatcher, const LoopNest &nest,
                        ArrayRef<Loop> loops) {
  KernelBuilder &outer = dispatcher.outer;
  int64_t width = chooseWidth(nest, loops);
  SmallVector<Value> sizes = getSizes(loops);
  if (width > 1)
    sizes.back() = outer.divideUp(sizes.back(), outer.index(width));
  dispatcher.dispatchThreads(
      "elementwise", multiplyAll(outer, sizes),
      [&](GpuBuilder &b, Value thread) {
        Position start(nest.getPointers());
        SmallVector<Value> at = b.delinearize(thread, sizes);
        if (width == 1)
          return emitPoint(b, nest, advance(b, nest, start, loops, at));
        const Loop &lanes = loops.back();
        at.back() = b.mul(at.back(), b.index(width));
        auto emitWhole = [&] {
          emitPoint(b, nest, advance(b, nest, start, loops, at), &lanes, width);
        };
        if (getConstantIntValue(lanes.size).value_or(1) % width == 0)
          return emitWhole();
        Value left = b.sub(lanes.size, at.back());
        b.when(b.less(b.index(width - 1), left), emitWhole);
        b.when(b.less(left, b.index(width)), [&] {
          b.loop(at.back(), lanes.size, 1, [&](Value element) {
            emitPoint(b, nest, advance(b, nest, start, loops, element));
          });
        });
      });
}

/// The output is contiguous along `columns`, and the `staged` inputs along
/// `rows`. A block reads a square of those into shared memory, so that both
/// sides coalesce.
static void emitTranspose(Dispatcher &dispatcher, const LoopNest &nest,
                          ArrayRef<Loop> others, const Loop &rows,
                          const Loop &columns, ArrayRef<size_t> staged) {
  // The odd pitch puts the elements of a column into different banks.
  constexpr int64_t side = warpThreads, pitch = side + 1,
                    step = blockThreads / side;
  KernelBuilder &outer = dispatcher.outer;
  SmallVector<Value> sizes = getSizes(others);
  for (const Loop *loop : {&rows, &columns})
    sizes.push_back(outer.divideUp(loop->size, outer.index(side)));

  dispatcher.dispatch(
      "transpose", multiplyAll(outer, sizes), [&](GpuBuilder &b, Value block) {
        SmallVector<Value> at = b.delinearize(block, sizes);
        Value left = b.mul(at.pop_back_val(), b.index(side)),
              top = b.mul(at.pop_back_val(), b.index(side));
        Position base =
            advance(b, nest, Position(nest.getPointers()), others, at);
        auto squares = llvm::map_to_vector(staged, [&](size_t operand) {
          return b.allocateShared(nest.operands[operand].elementType,
                                  side * pitch);
        });
        auto forEachElement = [&](bool lanesAreRows, auto visit) {
          Value lane = b.rem(b.getThread(), b.index(side));
          b.loop(b.div(b.getThread(), b.index(side)), b.index(side), step,
                 [&](Value line) {
                   Value row = lanesAreRows ? lane : line,
                         column = lanesAreRows ? line : lane;
                   Value y = b.add(top, row), x = b.add(left, column);
                   b.when(b.both(b.less(y, rows.size), b.less(x, columns.size)),
                          [&] {
                            Position own = advance(b, nest, base,
                                                   {rows, columns}, {y, x}),
                                     shared = own;
                            for (auto [operand, square] :
                                 llvm::zip_equal(staged, squares))
                              shared.pointers[operand] = b.advance(
                                  square, nest.operands[operand].elementType,
                                  b.add(b.mul(row, b.index(pitch)), column));
                            visit(own, shared);
                          });
                 });
        };
        forEachElement(true, [&](const Position &own, const Position &shared) {
          for (size_t operand : staged)
            b.store(b.load(own.pointers[operand],
                           nest.operands[operand].elementType, nest.one, 1),
                    shared.pointers[operand], nest.one);
        });
        b.barrier();
        forEachElement(false, [&](const Position &, const Position &shared) {
          emitPoint(b, nest, shared);
        });
      });
}

void pdev::emitElementwise(Dispatcher &dispatcher, const LoopNest &nest) {
  constexpr int64_t leastSide = 16;
  constexpr size_t maxStaged = 4;
  LoopList loops = sortByStride(nest.loops, nest.numInputs);
  // A thread that fails a check returns, and would miss the barrier.
  bool mayTranspose = loops.size() > 1 && dispatcher.isOnHost() &&
                      canVectorize(nest) &&
                      nest.body->getOps<CheckOp>().empty() &&
                      loops.back().getSizeOrMost() >= leastSide;
  for (size_t dim = 0; mayTranspose && dim + 1 < loops.size(); ++dim) {
    SmallVector<size_t> staged;
    for (size_t input : llvm::seq(nest.numInputs))
      if (Value across = loops.back().strides[input];
          isOneInteger(loops[dim].strides[input]) && !isZeroInteger(across) &&
          !isOneInteger(across) && staged.size() < maxStaged)
        staged.push_back(input);
    if (staged.empty() || loops[dim].getSizeOrMost() < leastSide)
      continue;
    Loop rows = loops[dim], columns = loops.pop_back_val();
    loops.erase(loops.begin() + dim);
    return emitTranspose(dispatcher, nest, loops, rows, columns, staged);
  }
  emitVectors(dispatcher, nest, loops);
}
