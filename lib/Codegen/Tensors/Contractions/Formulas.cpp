//===- Formulas.cpp - Fusing elementwise ops into formulas ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Contractions/Formulas.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pdev;

bool ScalarCode::isElementwise(linalg::GenericOp op, bool readsTables) {
  auto isScalarOp = [&](Operation &inner) {
    // An integer power becomes a call, which takes no vectors.
    return (OpTrait::hasElementwiseMappableTraits(&inner) &&
            isMemoryEffectFree(&inner) &&
            !isa<math::FPowIOp, math::IPowIOp>(inner)) ||
           inner.hasTrait<OpTrait::ConstantLike>() ||
           isa<linalg::IndexOp>(inner) ||
           (readsTables && isa<tensor::ExtractOp>(inner));
  };
  return op && op.getNumResults() == 1 && op.hasPureTensorSemantics() &&
         op.getIndexingMapsArray().back().isPermutation() &&
         llvm::all_of(op.getIndexingMapsArray(),
                      [](AffineMap map) {
                        return map.isProjectedPermutation(
                            /*allowZeroInResults=*/true);
                      }) &&
         llvm::all_of(op.getBody()->without_terminator(), isScalarOp);
}

ScalarCode::ScalarCode(linalg::GenericOp op, Value chained, AffineMap loops)
    : body(op.getBody()), loops(loops) {
  for (auto [operand, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray())) {
    operands.push_back(operand == chained ? Value() : operand);
    maps.push_back(map.compose(loops));
  }
}

ScalarCode::ScalarCode(exec::FusedOp op, Region &formula, AffineMap loops)
    : body(formula.empty() ? nullptr : &formula.front()), loops(loops) {
  for (OpOperand &input : op.getFormulaInputs(formula)) {
    operands.push_back(input.get());
    maps.push_back(op.getMatchingIndexingMap(&input).compose(loops));
  }
  operands.emplace_back();
  maps.emplace_back();
}

FormulaEditor::FormulaEditor(Operation *op, Region &formula, Type valueType)
    : b(op->getLoc(), op->getContext()), op(op), formula(formula) {
  if (formula.empty())
    exec::YieldOp::create(
        b,
        b.createBlock(&formula, {}, valueType, op->getLoc())->getArgument(0));
  b.setInsertionPoint(&formula.front().back());
}

Value FormulaEditor::read(Value tensor, AffineMap map) {
  if (!isa<ShapedType>(tensor.getType()))
    return tensor;
  MutableArrayRef<OpOperand> inputs = op.getFormulaInputs(formula);
  for (auto [input, argument] : llvm::zip(inputs, formula.getArguments()))
    if (input.get() == tensor && op.getMatchingIndexingMap(&input) == map)
      return argument;
  unsigned count = inputs.size(),
           place = inputs.end() - op->getOpOperands().begin();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + place, map);
  op->insertOperands(place, tensor);
  op.setIndexingMaps(maps);
  return formula.front().insertArgument(count, getElementTypeOrSelf(tensor),
                                        tensor.getLoc());
}

Value FormulaEditor::clone(const ScalarCode &code) {
  if (!code.body)
    return getResult();
  IRMapping values;
  for (auto [argument, operand, map] :
       llvm::zip_equal(code.body->getArguments(), code.operands, code.maps))
    if (llvm::any_of(argument.getUsers(),
                     [&](Operation *user) { return user != code.chainedOp; }))
      values.map(argument, operand ? read(operand, map) : getResult());
  auto getIndex = [&](unsigned dim) -> Value {
    if (auto loop = dyn_cast<AffineDimExpr>(code.loops.getResult(dim)))
      return exec::IndexOp::create(b, b.getIndexType(), loop.getPosition());
    return arith::ConstantIndexOp::create(b, 0);
  };
  for (Operation &inner : code.body->without_terminator()) {
    if (&inner == code.chainedOp)
      values.map(inner.getResult(0), getResult());
    else if (auto index = dyn_cast<linalg::IndexOp>(inner))
      values.map(index.getResult(), getIndex(index.getDim()));
    else if (auto own = dyn_cast<exec::IndexOp>(inner))
      values.map(own.getResult(), getIndex(own.getDim()));
    else
      b.clone(inner, values);
  }
  return values.lookupOrDefault(code.body->back().getOperand(0));
}

void FormulaEditor::inlineProducers(
    function_ref<bool(linalg::GenericOp, AffineMap)> accepts) {
  OpBuilder::InsertionGuard guard(b);
  for (unsigned index :
       llvm::reverse(llvm::seq(formula.getNumArguments() - 1))) {
    OpOperand &input = op.getFormulaInputs(formula)[index];
    unsigned place = input.getOperandNumber();
    auto producer = input.get().getDefiningOp<linalg::GenericOp>();
    if (!ScalarCode::isElementwise(producer))
      continue;
    AffineMap loops = inversePermutation(producer.getIndexingMapsArray().back())
                          .compose(op.getMatchingIndexingMap(&input));
    if (!accepts(producer, loops))
      continue;
    b.setInsertionPointToStart(&formula.front());
    formula.getArgument(index).replaceAllUsesWith(
        clone({producer, Value(), loops}));
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.erase(maps.begin() + place);
    op->eraseOperand(place);
    op.setIndexingMaps(maps);
    formula.eraseArgument(index);
  }
}
