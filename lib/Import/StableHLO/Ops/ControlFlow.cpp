//===- ControlFlow.cpp - Calls, branches, loops and tuples ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

static Lowered forwardAll(OpImporter &op) { return op.operands; }

static Lowered lowerGetTupleElement(OpImporter &op) {
  auto tuple = dyn_cast<TupleType>(op.getSource()->getOperand(0).getType());
  if (failed(op.require(tuple != nullptr, "a tuple")))
    return failure();
  PDEV_TRY(index, op.getDim("index", static_cast<int64_t>(tuple.size())));
  return Tensors(
      ArrayRef(op.operands)
          .slice(getLeafTypes(tuple.getTypes().take_front(index)).size(),
                 getLeafTypes(tuple.getType(index)).size()));
}

static Lowered callFunction(OpImporter &op, StringRef attribute) {
  Region *body = op.state.findFunction(
      op.getSource(),
      op.getAttribute<Attribute>(attribute, /*isRequired=*/false));
  if (!body)
    return failure();
  return op.state.importCall(op, op.getSource(), *body, op.operands);
}

static Lowered lowerCall(OpImporter &op) {
  op.ignore({"arg_attrs", "no_inline", "res_attrs"});
  return callFunction(op, "callee");
}

/// Bytecode has CHLO's ops as composites. Our own lowerings are much faster.
static Lowered lowerComposite(OpImporter &op) {
  op.ignore({"decomposition", "version"});
  StringRef name = op.getString("name");
  auto options = op.getAttribute<DictionaryAttr>("composite_attributes",
                                                 /*isRequired=*/false);
  const OpRule *rule = name.starts_with("chlo.") ? findRule(name) : nullptr;
  if (rule && failed(verifySignature(op.getSource(), *rule)))
    return failure();
  if (auto count = options ? options.getAs<IntegerAttr>("k") : nullptr;
      count && name == "chlo.top_k")
    return findTopK(op, getConstantIntValue(count).value_or(-1));
  if (rule && rule->formula && (!options || options.empty()) &&
      llvm::all_equal(llvm::map_range(
          op.operands, [](const Tensor &x) { return x.getShape(); })))
    return op.map(op.operands,
                  [&](ArrayRef<Scalar> x) { return rule->formula(op, x); });
  return callFunction(op, "decomposition");
}

static SmallVector<Type> getTypes(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(
      tensors, [](const Tensor &tensor) -> Type { return tensor.getType(); });
}

/// An index out of range takes the last branch.
static Lowered lowerBranches(OpImporter &op) {
  bool isIf = isNamed(op.getSource(), "stablehlo.if");
  unsigned count = isIf ? 2 : std::max(op.getSource()->getNumRegions(), 1U);
  if (failed(op.requireShape(op.operands[0], {})) ||
      failed(op.getRegion(0, count)))
    return failure();
  MutableArrayRef<Region> bodies = op.getSource()->getRegions();
  Scalar selector = op.getElement(op.operands[0]);
  if (std::optional<int64_t> known = getConstantIntValue(selector.value);
      known || count == 1) {
    uint64_t index = isIf ? *known == 0 : known.value_or(0);
    return op.state.importRegion(
        op, bodies[std::min<uint64_t>(index, count - 1)], {});
  }

  OpBuilder::InsertPoint outside = op.saveInsertionPoint();
  std::vector<Region> branches(count);
  std::optional<SmallVector<Type>> types;
  for (auto [branch, body] : llvm::zip_equal(branches, bodies)) {
    op.createBlock(&branch);
    PDEV_TRY(results, op.state.importRegion(op, body, {}));
    if (failed(op.require(!types || *types == getTypes(results),
                          "results of the same types in all branches")))
      return failure();
    types = getTypes(results);
    scf::YieldOp::create(op, llvm::to_vector_of<Value>(results));
  }
  op.restoreInsertionPoint(outside);
  Operation *choice = nullptr;
  if (count == 2) {
    choice = scf::IfOp::create(op, *types, isIf ? selector : selector == 0,
                               /*addThenBlock=*/false, /*addElseBlock=*/false);
  } else {
    choice = scf::IndexSwitchOp::create(op, *types, op.toIndex(selector),
                                        op.getLoops(0, count - 1), count - 1);
    // Its default region comes first.
    choice->getRegion(0).takeBody(branches.back());
  }
  for (auto [region, branch] :
       llvm::zip(choice->getRegions().drop_front(count == 2 ? 0 : 1), branches))
    region.takeBody(branch);
  return llvm::map_to_vector(choice->getResults(),
                             [](Value result) { return Tensor{result}; });
}

/// What the body hands back as it is stays outside, so that weights and
/// constants are still known as such.
static Lowered lowerWhile(OpImporter &op) {
  PDEV_TRY(condition, op.getRegion(0, 2));
  PDEV_TRY(body, op.getRegion(1, 2));
  ValueRange yielded = body->front().back().getOperands();
  Shape carried;
  int64_t leaf = 0;
  for (auto [argument, next] : llvm::zip(body->getArguments(), yielded))
    for ([[maybe_unused]] Type type : getLeafTypes(argument.getType()))
      if (int64_t index = leaf++; argument != next)
        carried.push_back(index);
  if (failed(op.require(leaf == std::ssize(op.operands) &&
                            yielded.size() == body->getNumArguments(),
                        "a body that takes and gives its operands")))
    return failure();
  auto getCarried = [&](ArrayRef<Tensor> all) {
    return llvm::map_to_vector(carried,
                               [&](int64_t index) { return all[index].value; });
  };
  auto withCarried = [&](ValueRange values) {
    Tensors all = op.operands;
    for (auto [index, value] : llvm::zip_equal(carried, values))
      all[index].value = value;
    return all;
  };

  SmallVector<Value> first = getCarried(op.operands);
  SmallVector<Type> types(ValueRange(first).getTypes());
  auto loop = scf::WhileOp::create(op, types, first, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(op);
  op.setInsertionPointToEnd(loop.getBeforeBody());
  PDEV_TRY(answer, op.state.importRegion(
                       op, *condition, withCarried(loop.getBeforeArguments())));
  if (failed(op.require(answer.size() == 1 &&
                            answer[0].getType() ==
                                RankedTensorType::get({}, op.getI1Type()),
                        "a condition that gives one boolean")))
    return failure();
  scf::ConditionOp::create(op, op.extract(answer[0], {}),
                           loop.getBeforeArguments());
  op.setInsertionPointToEnd(loop.getAfterBody());
  PDEV_TRY(next, op.state.importRegion(op, *body,
                                       withCarried(loop.getAfterArguments())));
  if (failed(op.require(getTypes(next) == getTypes(op.operands),
                        "a body that keeps the types of its operands")))
    return failure();
  scf::YieldOp::create(op, getCarried(next));
  return withCarried(loop.getResults());
}

OpFamily hlo::getControlFlowOps() {
  return {"Control flow",
          {
              {"func.call", "?*->?*", AllTypes, lowerCall},
              {"composite", "?*->?*", AllTypes, lowerComposite},
              {"if", "b->?*", AllTypes, lowerBranches},
              {"case", "i->?*", AllTypes, lowerBranches},
              {"while", "?*->?*", AllTypes, lowerWhile},
              {"optimization_barrier", "?*->?*", AllTypes, forwardAll},
              {"tuple", "?*->?", AllTypes, forwardAll},
              {"get_tuple_element", "?->?", AllTypes, lowerGetTupleElement},
              {"after_all", "?*->?", AllTypes, forwardAll},
              {"create_token", "->?", AllTypes, forwardAll},
          }};
}
