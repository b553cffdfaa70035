//===- BodyEmitter.cpp - A linalg body on several lanes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A value stays a scalar for as long as it is the same in all lanes, or counts
// up by one from lane to lane. A load at such an index is then a broadcast or a
// contiguous read, and only a truly varying one is a gather.
//
//===----------------------------------------------------------------------===//

#include "Kernels/BodyEmitter.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;

bool pdev::canVectorize(const LoopNest &nest) {
  return llvm::all_of(nest.body->without_terminator(), [](Operation &op) {
    return OpTrait::hasElementwiseMappableTraits(&op) ||
           isa<CheckOp, linalg::IndexOp, memref::LoadOp>(op);
  });
}

namespace {
class BodyEmitter {
public:
  BodyEmitter(KernelBuilder &b, const LoopNest &nest, const Position &position,
              const LoopNest::Loop *lanes, int64_t width)
      : b(b), nest(nest), position(position), lanes(lanes), width(width) {}

  SmallVector<Value> run(Block *body, ValueRange outputs);

private:
  Value get(Value value) { return values.lookupOrDefault(value); }
  bool isUniform(Value value) {
    return !isa<VectorType>(get(value).getType()) &&
           !consecutive.contains(value);
  }
  Value getLaneNumbers() {
    return arith::ConstantOp::create(
        b, b.getIndexVectorAttr(llvm::to_vector(llvm::seq(width))));
  }
  Value getWide(Value value);
  Value getIndex(Value result, unsigned dim);

  void emitLoad(memref::LoadOp op);
  void emitCheck(CheckOp op);
  void emitOther(Operation *op);

  KernelBuilder &b;
  const LoopNest &nest;
  const Position &position;
  const LoopNest::Loop *lanes;
  int64_t width;
  IRMapping values;
  /// These map to the value of their first lane.
  DenseSet<Value> consecutive;
};
} // namespace

Value BodyEmitter::getWide(Value value) {
  Value wide = b.widen(get(value), width);
  if (!consecutive.contains(value))
    return wide;
  return b.add(wide, getLaneNumbers());
}

Value BodyEmitter::getIndex(Value result, unsigned dim) {
  if (width > 1 && lanes->indexedDim == dim)
    consecutive.insert(result);
  Value index = position.indices.lookup(dim);
  return index ? index : b.index(0);
}

void BodyEmitter::emitLoad(memref::LoadOp op) {
  const LoopNest::Table &table = nest.tables.at(op.getMemRef());
  Value offset = b.index(0), step = offset, offsets;
  for (auto [index, stride] : llvm::zip_equal(op.getIndices(), table.strides)) {
    if (isa<VectorType>(get(index).getType())) {
      Value term = b.mul(get(index), b.widen(stride, width));
      offsets = offsets ? b.add(offsets, term) : term;
      continue;
    }
    offset = b.add(offset, b.mul(get(index), stride));
    if (consecutive.contains(index))
      step = b.add(step, stride);
  }
  Value pointer = b.advance(table.pointer, op.getType(), offset);
  if (!offsets) {
    values.map(op.getResult(), b.load(pointer, op.getType(), step,
                                      isZeroInteger(step) ? 1 : width));
    return;
  }
  offsets = b.add(offsets, b.mul(getLaneNumbers(), b.widen(step, width)));
  values.map(op.getResult(), b.gather(pointer, op.getType(), offsets));
}

/// Reports the values of the first lane that fails.
void BodyEmitter::emitCheck(CheckOp op) {
  Value holds = getWide(op.getCondition());
  Value all = vector::ReductionOp::create(b, vector::CombiningKind::AND, holds);
  SmallVector<Value> reported;
  if (!op.getValues().empty()) {
    auto numbers = llvm::to_vector(llvm::seq<int32_t>(width));
    Value lane = arith::SelectOp::create(
        b, holds,
        b.widen(arith::ConstantIntOp::create(b, width - 1, 32), width),
        arith::ConstantOp::create(b, b.getI32VectorAttr(numbers)));
    lane = vector::ReductionOp::create(b, vector::CombiningKind::MINUI, lane);
    lane = arith::IndexCastOp::create(b, b.getIndexType(), lane);
    for (Value value : op.getValues())
      reported.push_back(
          vector::ExtractOp::create(b, getWide(value), OpFoldResult(lane)));
  }
  CheckOp::create(b, op.getLoc(), all, op.getMessage(), reported);
}

void BodyEmitter::emitOther(Operation *op) {
  auto isUniformValue = [&](Value value) { return isUniform(value); };
  bool keepsConsecutive =
      isa<arith::AddIOp, arith::SubIOp>(op) &&
      ((consecutive.contains(op->getOperand(0)) &&
        isUniform(op->getOperand(1))) ||
       (isa<arith::AddIOp>(op) && isUniform(op->getOperand(0)) &&
        consecutive.contains(op->getOperand(1))));
  if (keepsConsecutive)
    consecutive.insert(op->getResult(0));
  if (keepsConsecutive || llvm::all_of(op->getOperands(), isUniformValue)) {
    b.clone(*op, values);
    return;
  }
  if (auto check = dyn_cast<CheckOp>(op))
    return emitCheck(check);
  OperationState state(op->getLoc(), op->getName(), {}, {}, op->getAttrs());
  for (Value operand : op->getOperands())
    state.addOperands(getWide(operand));
  for (Type type : op->getResultTypes())
    state.addTypes(getWideType(type, width));
  values.map(op->getResults(),
             b.insert(Operation::create(state))->getResults());
}

SmallVector<Value> BodyEmitter::run(Block *body, ValueRange outputs) {
  if (body != nest.body)
    values.map(body->getArguments().back(), outputs.front());
  for (auto [index, operand] : llvm::enumerate(nest.operands)) {
    if (!operand.argument || operand.argument.getOwner() != body)
      continue;
    if (index >= nest.numInputs) {
      values.map(operand.argument, outputs[index - nest.numInputs]);
      continue;
    }
    Value stride = lanes ? lanes->strides[index] : b.index(0);
    values.map(operand.argument,
               b.load(position.pointers[index], operand.elementType, stride,
                      isZeroInteger(stride) ? 1 : width));
  }
  for (Operation &op : body->without_terminator()) {
    llvm::TypeSwitch<Operation *>(&op)
        .Case<linalg::IndexOp, exec::IndexOp>([&](auto op) {
          values.map(op.getResult(), getIndex(op, op.getDim()));
        })
        .Case([&](memref::LoadOp op) { emitLoad(op); })
        .Default([&](Operation *op) { emitOther(op); });
  }
  return llvm::map_to_vector(body->getTerminator()->getOperands(),
                             [&](Value value) { return getWide(value); });
}

SmallVector<Value> pdev::emitBody(KernelBuilder &builder, const LoopNest &nest,
                                  const Position &position,
                                  const LoopNest::Loop *lanes, int64_t width,
                                  ValueRange outputs) {
  return BodyEmitter(builder, nest, position, lanes, width)
      .run(nest.body, outputs);
}

Value pdev::emitFormula(KernelBuilder &builder, const LoopNest &nest,
                        Block *formula, const Position &position,
                        const LoopNest::Loop *lanes, int64_t width,
                        Value value) {
  if (!formula)
    return value;
  return BodyEmitter(builder, nest, position, lanes, width)
      .run(formula, value)
      .front();
}
