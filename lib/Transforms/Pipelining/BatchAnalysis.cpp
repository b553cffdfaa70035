//===- BatchAnalysis.cpp - Which ops can run on part of the batch ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/BatchAnalysis.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Pipelining/Dataflow.h"
#include "Pipelining/Linearity.h"
#include "Sharding/Rules/Shared.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

FactorRule pipelining::getRule(Operation *op) {
  return isa<ConstrainOp>(op)
             ? FactorRule::getIdentity(op->getOpOperand(0), op->getResult(0))
             : FactorRule::get(op);
}

std::optional<Cut> pipelining::getTensorCut(const TensorRule &tensor,
                                            Cut factor) {
  for (auto [index, dim] : llvm::enumerate(tensor.dims))
    if (dim.factor == factor.index)
      return Cut{static_cast<int>(index), factor.block * dim.scale};
  return std::nullopt;
}

std::optional<Cut> pipelining::getFactorCut(const FactorRule &rule,
                                            const TensorRule &tensor, Cut dim) {
  DimRule own = tensor.dims[dim.index];
  if (!own.isTied() || dim.block % own.scale != 0 ||
      rule.factors[own.factor].communicates)
    return std::nullopt;
  Cut factor{own.factor, dim.block / own.scale};
  DenseMap<Value, std::optional<Cut>> cuts;
  for (const TensorRule &other : rule.tensors) {
    std::optional<Cut> cut = getTensorCut(other, factor);
    if ((cut && other.dims[cut->index].isShifted) ||
        cuts.try_emplace(other.value, cut).first->second != cut)
      return std::nullopt;
  }
  return factor;
}

SmallVector<BlockArgument>
pipelining::getBatchArguments(func::FuncOp function) {
  auto batch =
      llvm::filter_to_vector(function.getArguments(), [&](BlockArgument each) {
        return function.getArgAttr(each.getArgNumber(),
                                   PdevDialect::batchAttrName) != nullptr;
      });
  if (batch.empty() && function.getNumArguments() > 0)
    batch.push_back(function.getArgument(0));
  return batch;
}

bool pipelining::multiplies(Operation *op) {
  WalkResult walk = op->walk<WalkOrder::PreOrder>([](Operation *nested) {
    auto structured = dyn_cast<linalg::LinalgOp>(nested);
    if (isa<ConvolutionOp>(nested) ||
        (structured && structured.getNumReductionLoops() > 0 &&
         linalg::isaContractionOpInterface(structured)))
      return WalkResult::interrupt();
    return structured ? WalkResult::skip() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

template <typename... OpTys>
static bool contains(Operation *op) {
  return op
      ->walk([](Operation *nested) {
        return isa<OpTys...>(nested) ? WalkResult::interrupt()
                                     : WalkResult::advance();
      })
      .wasInterrupted();
}

static bool mustRunOnce(Operation *op) {
  return contains<AssignVariableOp, HostCallOp, ManualOp, PrintOp>(op);
}

static SmallVector<Value> getAddends(Operation *op) {
  FactorRule rule = FactorRule::get(op);
  SmallVector<Value> addends;
  for (const TensorRule &tensor : rule.getOperands())
    if (tensor.isAddend)
      addends.push_back(tensor.value);
  return addends;
}

/// Whether a sum of two takes the only result of `op`, perhaps reshaped.
static bool feedsSum(Operation *op) {
  while (op->hasOneUse()) {
    op = *op->user_begin();
    if (size_t count = getAddends(op).size(); count != 1)
      return count > 1;
  }
  return false;
}

static bool isSum(Value value) {
  Operation *op = value.getDefiningOp();
  return op && getAddends(op).size() > 1;
}

/// Whether a reduction starts from nothing.
static bool startsEmpty(Operation *op) {
  FactorRule rule = FactorRule::get(op);
  return llvm::all_of(rule.getOperands(), [](const TensorRule &tensor) {
    return !tensor.initializes || isNothing(tensor.value);
  });
}

LogicalResult BatchAnalysis::refuse(Operation *cause, Operation *user) const {
  InFlightDiagnostic error =
      emitError(cause->getLoc(), "this op needs all rows of the batch at once, "
                                 "so the batch cannot run in microbatches");
  if (user->getLoc() != cause->getLoc())
    error.attachNote(user->getLoc())
        << "the batch goes on from its result here";
  auto function = user->getParentOfType<func::FuncOp>();
  if (BlockArgument first = getBatchArguments(function).front();
      !function.getArgAttr(first.getArgNumber(), PdevDialect::batchAttrName))
    error.attachNote(first.getLoc())
        << "the batch is argument 0, unless --batch names others";
  return error;
}

/// What the inputs of an op have among them.
struct BatchAnalysis::Inputs {
  bool hasRows = false, hasUniform = false, isLate = false;
  /// All of them can be had before the loop.
  bool isEarly = true;
  bool hasAllRows = false, hasStatistic = false;
  Operation *cause = nullptr;
};

BatchAnalysis::Inputs BatchAnalysis::summarize(Operation *op) const {
  Inputs all;
  for (OpOperand *use : getInputs(op)) {
    Role role = getRole(use->get());
    bool isLate = role.kind == Role::Partial || role.kind == Role::After,
         isStatistic = role.kind == Role::Partial ? !isScalar(use->get())
                                                  : role.isStatistic;
    if (role.cause &&
        (!all.cause || (isLate && !all.isLate) ||
         (isStatistic && !all.hasStatistic) ||
         (role.hasAllRows && !all.hasAllRows && !all.hasStatistic)))
      all.cause = role.cause;
    all.hasRows |= role.kind == Role::Rows;
    all.hasUniform |= role.kind == Role::Uniform;
    all.isLate |= isLate;
    all.isEarly &= role.kind == Role::Before || role.isEarly;
    all.hasAllRows |= role.hasAllRows;
    all.hasStatistic |= isStatistic;
  }
  return all;
}

void BatchAnalysis::assign(Operation *op, Role::Kind time, Role role) {
  times[op] = time;
  for (Value result : op->getResults())
    roles[result] = role;
}

/// Fails unless the rows among the inputs are one factor of the op. Early rows
/// can be had whole, and so give way to others.
bool BatchAnalysis::followRule(Operation *op) {
  FactorRule rule = getRule(op);
  if (auto size = dyn_cast<tensor::DimOp>(op)) {
    assign(op, Role::Rows, {Role::Uniform});
    return size.getConstantIndex() &&
           getRole(size.getSource()).cut.index != *size.getConstantIndex();
  }
  std::optional<Cut> factor;
  for (bool isEarly : {false, true}) {
    if (factor)
      break;
    for (const TensorRule &tensor : rule.getOperands()) {
      Role role = getRole(tensor.value);
      if (role.kind != Role::Rows || role.isEarly != isEarly)
        continue;
      std::optional<Cut> own = getFactorCut(rule, tensor, role.cut);
      if (!own || (factor && factor != own))
        return false;
      factor = own;
    }
  }
  if (!factor || rule.getResults().size() != op->getNumResults())
    return false;
  for (const TensorRule &result : rule.getResults()) {
    if (std::optional<Cut> cut = getTensorCut(result, *factor))
      roles[result.value] = {Role::Rows, *cut};
    else if (rule.factors[factor->index].isReduced)
      roles[result.value] = {
          .kind = Role::Partial, .reduction = result.reduction, .cause = op};
    else
      return false;
  }
  times[op] = Role::Rows;
  factors[op] = *factor;
  return true;
}

/// A linear function of partial sums is one. Until it `isStrict`, what a loop
/// carries may yet turn out to be partial too.
bool BatchAnalysis::followTerms(Operation *op, bool isStrict) {
  Operation *cause = nullptr;
  for (OpOperand *use : getInputs(op)) {
    Role role = getRole(use->get());
    if (role.kind == Role::Partial && role.reduction == Reduction::Sum)
      cause = role.cause;
    else if (role.kind > Role::Uniform)
      return false;
  }
  auto isTerm = [&](Value value) {
    return getRole(value).kind == Role::Partial;
  };
  if (!isLinear(op, isTerm, /*ignoresOffsets=*/!isStrict))
    return false;
  assign(op, Role::Rows, {.kind = Role::Partial, .cause = cause});
  return true;
}

Operation *BatchAnalysis::visitNested(Operation *op, bool isStrict) {
  Inputs inputs = summarize(op);
  if (canSpanDevices(op) && (inputs.hasRows || inputs.isLate))
    return visitControlFlow(op, isStrict);
  if (!inputs.hasRows && !inputs.isLate) {
    assign(op, Role::Rows, {Role::Uniform});
    return nullptr;
  }
  if (auto size = dyn_cast<tensor::DimOp>(op);
      size && getRole(size.getSource()).kind == Role::Partial) {
    assign(op, Role::Rows, {Role::Uniform});
    return nullptr;
  }
  if (!inputs.hasRows)
    return followTerms(op, isStrict) ? nullptr : inputs.cause;
  if (!followRule(op))
    return op;

  // A sum over the rows may start from a partial sum, and nothing else takes
  // one.
  FactorRule rule = getRule(op);
  for (const TensorRule &tensor : rule.tensors) {
    Role role = getRole(tensor.value);
    bool isPartial = role.kind == Role::Partial,
         startsSum = getRole(tensor.initializes).kind == Role::Partial;
    if (isPartial &&
        (role.reduction != Reduction::Sum || (tensor.use && !startsSum)))
      return role.cause;
    if (startsSum && !isPartial && isStrict && !isNothing(tensor.value))
      return op;
  }
  return nullptr;
}

Operation *BatchAnalysis::visitControlFlow(Operation *op, bool isStrict) {
  entered.insert(op);
  SmallVector<CarriedValue> carriedValues = getCarriedValues(op);
  auto carry = [&](bool isLast) -> Operation * {
    for (const CarriedValue &carried : carriedValues) {
      Role held = getRole(carried.values.front());
      for (OpOperand *source : carried.sources) {
        Role given = getRole(source->get());
        if (given.kind > Role::Uniform && held.kind <= Role::Uniform) {
          held = given;
          hasChanged = true;
        }
        bool fits = given.kind > Role::Uniform
                        ? given.kind == held.kind && given.cut == held.cut
                        : held.kind != Role::Partial || !isStrict || !isLast ||
                              isNothing(source->get());
        if (!fits)
          return given.cause ? given.cause : held.cause ? held.cause : op;
      }
      held.kind = std::max(held.kind, Role::Uniform);
      held.isEarly = false;
      for (Value value : carried.values)
        roles[value] = held;
    }
    return nullptr;
  };
  if (Operation *obstacle = carry(/*isLast=*/false))
    return obstacle;
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Operation &nested : block.without_terminator())
        if (Operation *obstacle = visitNested(&nested, isStrict))
          return obstacle;
  for (OpOperand *control : getControlOperands(op))
    if (Role role = getRole(control->get()); role.kind > Role::Uniform)
      return role.cause ? role.cause : op;
  return carry(/*isLast=*/true);
}

/// A carried value only ever changes from uniform to rows or to partial.
Operation *BatchAnalysis::followControlFlow(Operation *op) {
  times[op] = Role::Rows;
  do {
    hasChanged = false;
    if (Operation *obstacle = visitControlFlow(op, /*isStrict=*/false))
      return obstacle;
  } while (hasChanged);
  return visitControlFlow(op, /*isStrict=*/true);
}

/// Light work may have all rows after the loop, as the clipping of a sparse
/// gradient does. Anything more would defeat the purpose.
LogicalResult BatchAnalysis::visitAfter(Operation *op, const Inputs &inputs,
                                        Operation *cause) {
  bool hasAllRows = inputs.hasRows || inputs.hasAllRows;
  cause = cause ? cause : op;
  if (op->getNumResults() > 0 && ((hasAllRows && multiplies(op)) ||
                                  (inputs.hasRows && inputs.hasStatistic)))
    return refuse(cause, op);
  bool areScalars = llvm::all_of(op->getResults(), isScalar);
  assign(op, Role::After,
         {.kind = Role::After,
          .hasAllRows = hasAllRows && !areScalars,
          .isStatistic = inputs.hasStatistic && !areScalars,
          .cause = cause});
  bool writes = contains<AssignVariableOp>(op);
  for (OpOperand *use : getInputs(op))
    if (isa<VariableType>(use->get().getType()))
      (writes ? lateWrites : lateReads).insert(use->get());
  hasLateEffect |= contains<HostCallOp, PrintOp>(op);
  return success();
}

/// Rows that are shuffled or joined before the loop are a batch again.
void BatchAnalysis::assignWhole(Operation *op, bool mixesRows) {
  assign(op, Role::Before, {});
  for (Value result : op->getResults()) {
    if (!mixesRows || isScalar(result))
      continue;
    ArrayRef<int64_t> shape = getShape(result.getType());
    const int64_t *size = llvm::find(shape, numRows);
    size = size == shape.end() ? shape.begin() : size;
    if (*size > 0 && *size % numRows == 0)
      roles[result] = {
          .kind = Role::Rows,
          .cut = {static_cast<int>(size - shape.begin()), *size / numRows},
          .isEarly = true};
    else
      roles[result] = {.hasAllRows = true, .cause = op};
  }
}

std::optional<BatchAnalysis> BatchAnalysis::cutControlFlow(OpResult result,
                                                           Cut cut) const {
  Operation *op = result.getOwner();
  if (outer || !canSpanDevices(op) || mustRunOnce(op) || contains<SeedOp>(op) ||
      !isa<func::FuncOp>(op->getParentOp()) || getTime(op) != Role::Before ||
      llvm::any_of(getInputs(op), [&](OpOperand *use) {
        return getRole(use->get()).kind != Role::Before;
      }))
    return std::nullopt;
  BatchAnalysis inner;
  inner.outer = this;
  for (const CarriedValue &carried : getCarriedValues(op))
    for (Value value : carried.values)
      if (getShape(value.getType()) == getShape(result.getType()))
        inner.roles[value] = {Role::Rows, cut};
  if (inner.followControlFlow(op))
    return std::nullopt;
  return inner;
}

LogicalResult BatchAnalysis::visit(Operation *op) {
  Inputs inputs = summarize(op);
  bool runsOnce = mustRunOnce(op),
       waits = (hasLateEffect && contains<HostCallOp, PrintOp>(op)) ||
               (hasLateCheck && isa<PrintOp>(op));
  for (OpOperand *use : getInputs(op))
    waits |= lateWrites.contains(use->get()) ||
             (runsOnce && lateReads.contains(use->get()));
  hasLateCheck |= isa<CheckOp>(op) && !inputs.isEarly;

  if (inputs.isLate && !inputs.hasRows) {
    // A tied weight's two terms may come from two stages, and then are best
    // added once. A recurrent cell's many terms are not.
    SmallVector<Value> addends = getAddends(op);
    bool pays = feedsSum(op) || (addends.size() > 1 &&
                                 (!hasStages || llvm::any_of(addends, isSum)));
    auto isWholeTerm = [&](Value addend) {
      Operation *source = addend.getDefiningOp();
      return addend.hasOneUse() &&
             (!factors.contains(source) || startsEmpty(source));
    };
    if (pays && !addends.empty() && llvm::all_of(addends, isWholeTerm) &&
        followTerms(op, /*isStrict=*/true))
      return success();
  }
  if (inputs.isLate || waits)
    return visitAfter(op, inputs, inputs.cause);

  if (!inputs.hasRows && inputs.hasUniform) {
    if (runsOnce)
      return visitAfter(op, inputs, nullptr);
    assign(op, Role::Rows, {Role::Uniform});
    return success();
  }
  if (!inputs.hasRows) {
    if (inputs.hasAllRows && multiplies(op))
      return refuse(inputs.cause, op);
    assign(op, Role::Before,
           {.hasAllRows =
                inputs.hasAllRows && !llvm::all_of(op->getResults(), isScalar),
            .cause = inputs.hasAllRows ? inputs.cause : nullptr});
    return success();
  }

  Operation *obstacle = runsOnce             ? op
                        : canSpanDevices(op) ? followControlFlow(op)
                        : followRule(op)     ? nullptr
                                             : op;
  bool isEarly = inputs.isEarly && !multiplies(op), hasOnlyRows = true;
  for (Value result : op->getResults()) {
    Role &role = roles[result];
    hasOnlyRows &= role.kind == Role::Rows;
    role.isEarly = isEarly && role.kind == Role::Rows;
    // An accumulator's size must be known before the loop.
    if (role.kind == Role::Partial && !obstacle &&
        ShapedType::isDynamicShape(getShape(result.getType())))
      obstacle = op;
  }
  bool isNeeded = !needed || llvm::any_of(op->getResults(), [&](Value result) {
    return needed->contains(result);
  });
  if (isEarly && (obstacle || (!hasOnlyRows && isNeeded))) {
    assignWhole(op, /*mixesRows=*/obstacle || isa<GatherOp>(op));
    return success();
  }
  return obstacle ? visitAfter(op, inputs, obstacle) : success();
}

LogicalResult BatchAnalysis::visitAll(func::FuncOp function,
                                      ArrayRef<BlockArgument> batch) {
  for (BlockArgument argument : batch)
    roles[argument] = {.kind = Role::Rows, .cut = {0, 1}, .isEarly = true};
  numRows = getShape(batch.front().getType()).front();
  hasStages = getNumStages(function) > 1;
  for (Operation &op : function.front().without_terminator())
    if (failed(visit(&op)))
      return failure();
  return success();
}

/// A total of the inputs alone, such as a count of tokens, goes before the loop
/// if the loop needs it. The first round puts all of them there, to find out.
LogicalResult BatchAnalysis::run(func::FuncOp function,
                                 ArrayRef<BlockArgument> batch) {
  BatchAnalysis first;
  if (failed(first.visitAll(function, batch)))
    return failure();
  needed.emplace();
  for (Operation &op : llvm::reverse(function.front().without_terminator())) {
    SmallVector<OpOperand *> inputs = getInputs(&op);
    auto isNeeded = [&](Value value) { return needed->contains(value); };
    bool writesNeeded =
        mustRunOnce(&op) && llvm::any_of(inputs, [&](OpOperand *use) {
          return isa<VariableType>(use->get().getType()) &&
                 isNeeded(use->get());
        });
    if (first.getTime(&op) == Role::Rows || writesNeeded ||
        llvm::any_of(op.getResults(), isNeeded))
      for (OpOperand *use : inputs)
        needed->insert(use->get());
  }
  return visitAll(function, batch);
}
