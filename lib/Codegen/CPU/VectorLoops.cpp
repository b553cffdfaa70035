//===- VectorLoops.cpp - Vectorised loops for any linalg op ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One loop is spread over the lanes. Parallel loops go outside and reductions
// inside, so that the outputs stay in registers. If the lanes are parallel,
// each runs the scalar computation, in its order. If they reduce, each keeps a
// partial result, and these combine at the end.
//
//===----------------------------------------------------------------------===//

#include "CPU/VectorLoops.h"

#include "Kernels/BodyEmitter.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;
using Values = KernelBuilder::Values;

/// The associative op by which an output takes in new values, or null.
static Operation *getCombiner(const LoopNest &nest, size_t output) {
  BlockArgument current = nest.getOutputs()[output].argument;
  if (!current || !current.hasOneUse())
    return nullptr;
  Operation *op = *current.user_begin();
  // An index has no known width, and so no neutral element for most ops.
  if (!op->hasOneUse() ||
      (current.getType().isIndex() && !isa<arith::AddIOp>(op)) ||
      nest.body->getTerminator()->getOperand(output).getDefiningOp() != op ||
      !linalg::getCombinerOpKind(op) || !arith::getNeutralElement(op))
    return nullptr;
  return op;
}

static bool isContiguous(Value stride) {
  return isZeroInteger(stride) || isOneInteger(stride);
}

static double estimateSize(const Loop &loop) {
  constexpr int64_t typicalDynamicSize = 64;
  return getConstantIntValue(loop.size).value_or(typicalDynamicSize);
}

/// About the instructions per element, with `loop` on the lanes.
static double estimateCost(const LoopNest &nest, const Loop &loop,
                           int64_t lanes) {
  double reduced = 1;
  for (const Loop &other : nest.loops)
    reduced *= other.isReduction ? estimateSize(other) : 1;
  double perVector = std::ceil(estimateSize(loop) / lanes) / estimateSize(loop);
  double cost = perVector * nest.body->getOperations().size();
  for (auto [index, stride] : llvm::enumerate(loop.strides))
    cost += (isContiguous(stride) ? perVector : 2) /
            (index < nest.numInputs &&
                     nest.operands[index].argument.getOwner() == nest.body
                 ? 1
                 : reduced);
  constexpr double horizontalCost = 8;
  return cost + (loop.isReduction ? horizontalCost / reduced : 0);
}

static const Loop *chooseVectorLoop(const LoopNest &nest, int64_t lanes) {
  if (!canVectorize(nest))
    return nullptr;
  bool canReduce = llvm::all_of(llvm::seq(nest.getOutputs().size()),
                                [&](size_t i) { return getCombiner(nest, i); });
  const Loop *best = nullptr;
  for (const Loop &loop : nest.loops)
    if ((canReduce || !loop.isReduction) &&
        (!best ||
         estimateCost(nest, loop, lanes) <= estimateCost(nest, *best, lanes)))
      best = &loop;
  return best;
}

namespace {
class LoopEmitter {
public:
  LoopEmitter(KernelBuilder &b, const LoopNest &nest, const CpuTarget &target);

  void emit(WorkShare &share);
  bool isVectorised() const { return vectorLoop != nullptr; }

private:
  using Body = function_ref<Values(const Position &, ValueRange)>;

  Values walk(const Loop &loop, const Segment &segment, const Position &from,
              ValueRange state, Body body);
  Values walk(ArrayRef<const Loop *> loops, const Position &from,
              ValueRange state, Body body);
  /// The outputs along the vector loop, or a range of them.
  void emitRow(const Position &row, Value low = {}, Value high = {});
  /// Computes `width` neighbouring elements of the outputs.
  void emitOutputs(const Position &position, int64_t width);
  Values reduceAcrossLanes(const Position &position, Values outputs);

  KernelBuilder &b;
  const LoopNest &nest;
  const Loop *vectorLoop;
  SmallVector<Segment> segments;
  /// Without the vector loop.
  SmallVector<const Loop *> parallel, reductions;
};
} // namespace

LoopEmitter::LoopEmitter(KernelBuilder &b, const LoopNest &nest,
                         const CpuTarget &target)
    : b(b), nest(nest) {
  int64_t widestBytes = 2;
  for (const LoopNest::Operand &operand : nest.operands)
    widestBytes = std::max(widestBytes, getByteWidth(operand.elementType));
  int64_t lanes = target.vectorBits / 8 / widestBytes;
  vectorLoop = chooseVectorLoop(nest, lanes);
  for (const Loop &loop : nest.loops)
    if (&loop != vectorLoop)
      (loop.isReduction ? reductions : parallel).push_back(&loop);
  if (!vectorLoop)
    return;

  // Several registers at once hide the latency of an accumulator, or of a
  // function's polynomial.
  constexpr size_t shortBody = 8, longBody = 32;
  bool accumulates = vectorLoop->isReduction || !reductions.empty();
  size_t opCount = nest.body->getOperations().size();
  bool hasPolynomial = llvm::any_of(*nest.body, [](Operation &op) {
    return isa<math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp>(op);
  });
  int64_t registers = (accumulates && opCount <= shortBody) ||
                              (hasPolynomial && opCount <= longBody)
                          ? 4
                          : 2;
  if (!llvm::all_of(vectorLoop->strides, isContiguous) || !nest.tables.empty())
    registers = 1;
  segments = b.segment(vectorLoop->size, {registers * lanes, lanes});
}

Values LoopEmitter::walk(const Loop &loop, const Segment &segment,
                         const Position &from, ValueRange state, Body body) {
  return b.loop(segment.begin, segment.end, segment.width, state,
                [&](Value at, ValueRange carried) {
                  return body(nest.move(b, from, loop, at), carried);
                });
}

Values LoopEmitter::walk(ArrayRef<const Loop *> loops, const Position &from,
                         ValueRange state, Body body) {
  if (loops.empty())
    return body(from, state);
  // The taps of a small window would cost more in branches than in arithmetic.
  constexpr int64_t fewTaps = 3;
  if (const Loop &loop = *loops.front();
      loops.size() == 1 && reductions.size() > 1 && loop.isReduction &&
      vectorLoop && !vectorLoop->isReduction &&
      loop.getSizeOrMost() <= fewTaps) {
    Values next = state;
    for (int64_t tap : llvm::seq(loop.getSizeOrMost()))
      next = walk(loop, {b.index(tap), b.index(tap + 1), 1}, from, next, body);
    return next;
  }
  return walk(*loops.front(), {b.index(0), loops.front()->size, 1}, from, state,
              [&](const Position &position, ValueRange carried) {
                return walk(loops.drop_front(), position, carried, body);
              });
}

Values LoopEmitter::reduceAcrossLanes(const Position &position,
                                      Values outputs) {
  size_t count = outputs.size();
  Values partials;
  for (const Segment &segment : segments)
    for (size_t output : llvm::seq(count))
      partials.push_back(
          b.widen(arith::ConstantOp::create(
                      b, *arith::getNeutralElement(getCombiner(nest, output))),
                  segment.width));

  auto addRow = [&](const Position &row, ValueRange state) {
    Values next;
    for (auto [index, segment] : llvm::enumerate(segments)) {
      int64_t width = segment.width;
      next.append(
          walk(*vectorLoop, segment, row, state.slice(index * count, count),
               [&](const Position &at, ValueRange carried) {
                 return emitBody(b, nest, at, vectorLoop, width, carried);
               }));
    }
    return next;
  };
  for (auto [index, partial] :
       llvm::enumerate(walk(reductions, position, partials, addRow))) {
    vector::CombiningKind kind =
        *linalg::getCombinerOpKind(getCombiner(nest, index % count));
    Value total = partial;
    if (isa<VectorType>(total.getType()))
      total = vector::ReductionOp::create(b, kind, total,
                                          arith::FastMathFlags::reassoc);
    Value &output = outputs[index % count];
    output = vector::makeArithReduction(b, b.getLoc(), kind, total, output);
  }
  return outputs;
}

void LoopEmitter::emitOutputs(const Position &position, int64_t width) {
  auto getStride = [&](size_t output) {
    return width > 1 ? vectorLoop->strides[nest.numInputs + output]
                     : b.index(1);
  };
  ValueRange pointers =
      ValueRange(position.pointers).drop_front(nest.numInputs);
  bool reducesLanes = vectorLoop && vectorLoop->isReduction;
  Values outputs;
  for (auto [index, output] : llvm::enumerate(nest.getOutputs())) {
    // An output that is never read keeps its value if a reduction is empty.
    bool isNeeded = output.argument || !reductions.empty();
    outputs.push_back(nest.start ? b.widen(nest.start, width)
                      : isNeeded ? b.load(pointers[index], output.elementType,
                                          getStride(index), width)
                                 : pointers[index]);
  }
  if (reducesLanes)
    outputs = reduceAcrossLanes(position, outputs);
  else
    outputs = walk(reductions, position, outputs,
                   [&](const Position &at, ValueRange carried) {
                     return emitBody(b, nest, at, vectorLoop, width, carried);
                   });
  if (nest.epilogue)
    outputs = {emitFormula(b, nest, nest.epilogue, position,
                           reducesLanes ? nullptr : vectorLoop, width,
                           outputs.front())};
  for (auto [index, value] : llvm::enumerate(outputs))
    b.store(value, pointers[index], getStride(index));
}

void LoopEmitter::emitRow(const Position &row, Value low, Value high) {
  if (!vectorLoop || vectorLoop->isReduction)
    return emitOutputs(row, 1);
  for (const Segment &segment : segments)
    walk(*vectorLoop, low ? b.clip(segment, low, high) : segment, row, {},
         [&](const Position &at, ValueRange) {
           emitOutputs(at, segment.width);
           return Values();
         });
}

void LoopEmitter::emit(WorkShare &share) {
  Position start(nest.getPointers());
  SmallVector<const Loop *> outer = parallel;
  if (vectorLoop && !vectorLoop->isReduction && !segments.empty())
    outer.push_back(vectorLoop);
  if (outer.empty())
    return emitRow(start);

  // Threads divide the outermost loops that are long enough together.
  constexpr double enoughUnits = 64;
  SmallVector<Loop> batches;
  double units = 1;
  for (const Loop *loop : llvm::drop_end(outer)) {
    units *= estimateSize(*loop);
    if (units >= enoughUnits)
      break;
    batches.push_back(*loop);
  }
  const Loop &divided = *outer[batches.size()];
  share.emit(b, batches, divided.size,
             &divided == vectorLoop ? segments.front().width : 1,
             [&](ValueRange positions, Value low, Value high) {
               Position corner = nest.move(b, start, batches, positions);
               if (&divided == vectorLoop)
                 return emitRow(corner, low, high);
               walk(divided, {low, high, 1}, corner, {},
                    [&](const Position &at, ValueRange) {
                      return walk(
                          ArrayRef(parallel).drop_front(batches.size() + 1), at,
                          {}, [&](const Position &row, ValueRange) {
                            emitRow(row);
                            return Values();
                          });
                    });
             });
}

bool pdev::emitVectorLoops(KernelBuilder &builder, const LoopNest &nest,
                           WorkShare &share, const CpuTarget &target) {
  LoopEmitter emitter(builder, nest, target);
  emitter.emit(share);
  return emitter.isVectorised() || nest.loops.empty();
}
