//===- ImportPass.cpp - Import a function, op by op -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// TensorFlow prints variables without their types, so most printed shapes are
// unknown. A function is therefore rebuilt from its actual argument types, and
// each lowering infers its results from operands that are already imported.
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Dialect/Utils/OpOrder.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_IMPORTTENSORFLOWPASS
#include "ParallelDevice/Import/TensorFlow/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

static bool needsImport(func::FuncOp function) {
  return function.isPublic() && !function.isExternal() &&
         (llvm::any_of(function.getArgumentTypes(), isResource) ||
          llvm::any_of(llvm::make_pointer_range(function.getOps()),
                       isTensorFlowOp));
}

/// Reports all unsupported ops at once, so that the user sees the whole gap.
static LogicalResult verifySupported(func::FuncOp function) {
  llvm::MapVector<OperationName, SmallVector<Operation *, 1>> unsupported;
  for (Operation &op : function.getOps())
    if (isTensorFlowOp(&op) ? !findRule(&op) : op.getNumRegions() != 0)
      unsupported[op.getName()].push_back(&op);
  if (unsupported.empty())
    return success();
  InFlightDiagnostic error =
      unsupported.front().second.front()->emitError("unsupported ops: ");
  llvm::interleaveComma(unsupported, error, [&](auto &entry) {
    error << entry.first.getStringRef() << " (" << entry.second.size() << ")";
  });
  for (auto &[name, ops] : llvm::drop_begin(unsupported))
    error.attachNote(ops.front()->getLoc())
        << "the first " << name.getStringRef();
  return error;
}

/// A Recv may precede its Send in the text, but needs its type.
static LogicalResult putSendsFirst(Block &block) {
  auto getTensorName = [](Operation &op, StringRef opName) {
    return op.getName().getStringRef() == opName
               ? getAllAttributes(&op).get("tensor_name")
               : Attribute();
  };
  DenseMap<Attribute, Operation *> sends;
  for (Operation &op : block)
    if (Attribute name = getTensorName(op, "tf.Send"))
      sends.try_emplace(name, &op);
  if (sends.empty())
    return success();

  OpOrder order(block);
  DenseMap<Value, Operation *> lastAccess;
  for (Operation &op : block.without_terminator()) {
    if (Operation *send = sends.lookup(getTensorName(op, "tf.Recv")))
      order.requireBefore(send, &op);
    for (Value operand : op.getOperands())
      if (isResource(operand.getType()))
        if (Operation *previous = std::exchange(lastAccess[operand], &op))
          order.requireBefore(previous, &op);
  }
  SmallVector<Operation *> cycle = order.apply();
  if (cycle.empty())
    return success();
  return cycle.front()->emitOpError(
      "would never finish: what it waits for depends on its own result");
}

/// Sets `device` to what `pdev.device` should be, or to null if it is unplaced.
static LogicalResult getDevice(Attribute printed, Location loc,
                               StringAttr &device) {
  device = dyn_cast_or_null<StringAttr>(printed);
  if (!device || device.empty()) {
    device = {};
    return success();
  }
  pd::Result<pd::DeviceName> name = pd::DeviceName::parse(device.strref());
  return name ? success() : emitError(loc, name.error().message);
}

static FailureOr<Type> getArgumentType(func::FuncOp function,
                                       BlockArgument argument) {
  Type declared = argument.getType();
  bool isVariable = isResource(declared);
  auto known = isVariable ? getResourceValueType(declared)
                          : dyn_cast<TensorType>(declared);
  SmallVector<RankedTensorType> inputs =
      getInputTypes(function, argument.getArgNumber());
  auto type = dyn_cast_or_null<RankedTensorType>(known);
  if (!inputs.empty()) {
    PDEV_TRY(refined, refineInputType(argument, known ? known : inputs.front(),
                                      inputs.front()));
    type = refined;
  }
  if (!type || (isVariable && !type.hasStaticShape()))
    return emitError(argument.getLoc(), "the shape of argument ")
           << argument.getArgNumber()
           << " is unknown; give each argument an input "
           << "or an input type";
  if (!getTensorSpec(type))
    return emitError(argument.getLoc(), "argument ")
           << argument.getArgNumber() << " has the unsupported type " << type;
  return isVariable ? VariableType::get(type.getContext(), type) : Type(type);
}

namespace {
class FunctionImporter {
public:
  explicit FunctionImporter(func::FuncOp function)
      : function(function), builder(function.getContext()) {}

  LogicalResult run();

private:
  LogicalResult importArgument(BlockArgument argument);
  LogicalResult importOp(Operation *op);
  LogicalResult cloneOp(Operation *op);
  /// The imported value, with the signedness that `value` has.
  Value getTyped(Value value);
  void define(Value value, Value imported);

  func::FuncOp function;
  Region body;
  OpBuilder builder;
  FunctionState state;
  DenseMap<Value, Tensor> values;
};
} // namespace

void FunctionImporter::define(Value value, Value imported) {
  Type type = imported.getType(), element = getElementTypeOrSelf(type);
  if (isa<TensorType>(type) && getSignless(type) != type)
    imported = tensor::BitcastOp::create(builder, value.getLoc(),
                                         getSignless(type), imported);
  values[value] = {imported,
                   element.isUnsignedInteger() || element.isInteger(1)};
}

Value FunctionImporter::getTyped(Value value) {
  Tensor imported = values.at(value);
  if (!getElementTypeOrSelf(value).isUnsignedInteger() ||
      !isa<TensorType>(value.getType()))
    return imported;
  return tensor::BitcastOp::create(
      builder, value.getLoc(),
      imported.getType().clone(imported.getElementType()), imported);
}

LogicalResult FunctionImporter::importArgument(BlockArgument argument) {
  PDEV_TRY(type, getArgumentType(function, argument));
  define(argument, body.addArgument(type, argument.getLoc()));
  unsigned index = argument.getArgNumber();
  StringAttr device;
  if (failed(getDevice(function.getArgAttr(index, "tf.device"),
                       argument.getLoc(), device)))
    return failure();
  function.setArgAttrs(index, ArrayRef<NamedAttribute>());
  if (device)
    function.setArgAttr(index, PdevDialect::deviceAttrName, device);
  return success();
}

/// Upstream ops among TensorFlow's keep their declared types.
LogicalResult FunctionImporter::cloneOp(Operation *op) {
  if (llvm::any_of(op->getOperandTypes(), isResource) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return op->emitOpError("cannot take a resource or give an unranked tensor");
  IRMapping mapping;
  for (Value operand : op->getOperands())
    mapping.map(operand, castValue(builder, op->getLoc(), operand.getType(),
                                   getTyped(operand)));
  for (auto [result, imported] : llvm::zip_equal(
           op->getResults(), builder.clone(*op, mapping)->getResults()))
    define(result, imported);
  return success();
}

LogicalResult FunctionImporter::importOp(Operation *op) {
  if (!isTensorFlowOp(op))
    return cloneOp(op);
  const OpRule &rule = *findRule(op);
  StringAttr device;
  if (failed(verifySignature(op, rule)) ||
      failed(
          getDevice(getAllAttributes(op).get("device"), op->getLoc(), device)))
    return failure();

  Block &block = body.front();
  Operation *previous = block.empty() ? nullptr : &block.back();
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return values.at(operand); });
  PDEV_TRY(results, OpImporter(op, builder, operands, state).run(rule.lower));
  for (auto [result, imported] : llvm::zip_equal(op->getResults(), results))
    values[result] = imported;
  // TensorFlow merges equal constants across devices, so theirs means nothing.
  for (Operation &added : llvm::reverse(block)) {
    if (&added == previous || !device)
      break;
    if (!added.hasTrait<OpTrait::ConstantLike>())
      added.setAttr(PdevDialect::deviceAttrName, device);
  }
  return success();
}

LogicalResult FunctionImporter::run() {
  Operation *terminator = &function.front().back();
  if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(terminator))
    return function.emitError(
        "a function must be one block that ends in 'return'");
  if (failed(verifySupported(function)) ||
      failed(putSendsFirst(function.front())))
    return failure();
  builder.createBlock(&body);
  for (BlockArgument argument : function.getArguments())
    if (failed(importArgument(argument)))
      return failure();
  for (Operation &op : function.front().without_terminator())
    if (failed(importOp(&op)))
      return failure();
  auto results =
      llvm::map_to_vector(terminator->getOperands(),
                          [&](Value result) { return getTyped(result); });
  func::ReturnOp::create(builder, terminator->getLoc(), results);

  // Most shape arithmetic has been evaluated, and is no longer needed.
  body.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           ValueRange(results).getTypes()));
  function.getBody().takeBody(body);
  function.removeResAttrsAttr();
  for (NamedAttribute attribute :
       llvm::to_vector(function->getDiscardableAttrs()))
    if (attribute.getName() != PdevDialect::replicasAttrName)
      function->removeDiscardableAttr(attribute.getName());
  return success();
}

namespace {
struct ImportTensorFlow
    : pdev::impl::ImportTensorFlowPassBase<ImportTensorFlow> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (needsImport(function) && failed(FunctionImporter(function).run()))
        return signalPassFailure();
    getOperation()->removeAttr("tf.versions");
  }
};
} // namespace
