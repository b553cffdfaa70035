//===- FunctionImporter.cpp - Import a function, op by op -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FunctionImporter.h"

#include "Dialects.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Dialect/Utils/OpOrder.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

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
  for (Operation &op : llvm::drop_end(block)) {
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

static FailureOr<Type> getArgumentType(func::FuncOp function,
                                       BlockArgument argument) {
  Type declared = argument.getType();
  bool isVariable = isResource(declared);
  auto known =
      isVariable ? getSubtype(declared) : dyn_cast<TensorType>(declared);
  SmallVector<RankedTensorType> inputs =
      getInputTypes(function, argument.getArgNumber());
  auto type = dyn_cast_or_null<RankedTensorType>(known);
  if (auto value = function.getArgAttrOfType<ElementsAttr>(
          argument.getArgNumber(), PdevDialect::initialAttrName))
    inputs = {cast<RankedTensorType>(value.getType())};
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
  if (!getTensorSpec(type) || !isSupportedElement(type.getElementType()))
    return emitError(argument.getLoc(), "argument ")
           << argument.getArgNumber() << " has the unsupported type " << type;
  return isVariable ? VariableType::get(type.getContext(), type) : Type(type);
}

/// The location of an argument, with its name if TensorFlow gives one.
static Location locate(func::FuncOp function, unsigned index) {
  Location loc = function.getArgument(index).getLoc();
  auto name =
      function.getArgAttrOfType<StringAttr>(index, "tf._user_specified_name");
  if (auto variable = function.getArgAttrOfType<FlatSymbolRefAttr>(
          index, "tf_saved_model.bound_input"))
    name = variable.getAttr();
  // These are its words for a captured variable, and for a captured tensor.
  if (!name || !getName(loc).empty() || name == "resource" ||
      llvm::all_of(name.strref(), llvm::isDigit))
    return loc;
  return NameLoc::get(name, loc);
}

/// Whether the importer holds values of this type in a form of its own.
static bool isHeldApart(Type type) {
  return isHandle(type) || isEncoded(getElementTypeOrSelf(type));
}

/// Gives `device` to the ops after `previous` that have none.
static void stamp(Block &block, Operation *previous, Attribute device) {
  auto isParallel = [](Type type) { return getParallelType(type) != nullptr; };
  for (Operation &op : llvm::reverse(block)) {
    if (&op == previous || !device)
      break;
    // TensorFlow merges equal constants across devices, so theirs means
    // nothing.
    if (!op.hasAttr(PdevDialect::deviceAttrName) &&
        !op.hasTrait<OpTrait::ConstantLike>() &&
        llvm::none_of(op.getOperandTypes(), isParallel) &&
        llvm::none_of(op.getResultTypes(), isParallel))
      op.setAttr(PdevDialect::deviceAttrName, device);
  }
}

static Operation *getLastOp(Block &block) {
  return block.empty() ? nullptr : &block.back();
}

FailureOr<Attribute> FunctionImporter::getDevice(Attribute printed,
                                                 Location loc) const {
  auto text = dyn_cast_or_null<StringAttr>(printed);
  if (!text || text.empty() || settings.ignoreDevices ||
      text.strref().contains("TPU_REPLICATED_"))
    return Attribute();
  pd::Result<pd::DeviceName> name = pd::DeviceName::parse(text.strref());
  if (!name)
    return emitError(loc, name.error().message);
  // DTensor and ParallelDevice put their own ops on a custom device.
  return name->type == "CUSTOM" ? Attribute() : text;
}

Region *FunctionImporter::findFunction(FlatSymbolRefAttr name) {
  auto callee = symbols.lookup<func::FuncOp>(name.getAttr());
  return callee && !callee.isExternal() ? &callee.getBody() : nullptr;
}

Value FunctionImporter::getVariable(StringRef name,
                                    DenseElementsAttr initialValue,
                                    Location loc) {
  Value &variable = variables[name];
  if (!variable) {
    variable = body.addArgument(
        VariableType::get(loc.getContext(), initialValue.getType()), loc);
    argumentAttributes.push_back(DictionaryAttr::get(
        loc.getContext(),
        NamedAttribute(PdevDialect::initialAttrName, initialValue)));
  }
  return variable;
}

FailureOr<MeshOp> FunctionImporter::getMesh(int64_t size, Location loc) {
  std::string name = "replicas_" + std::to_string(size);
  if (auto mesh = symbols.lookup<MeshOp>(name))
    return mesh;
  int64_t most = settings.devices.empty() ? pd::maxDeviceCount
                                          : std::ssize(settings.devices);
  if (size < 1 || size > most)
    return emitError(loc, "cannot run ")
           << size << " replicas on " << most << " devices";
  return createMesh(name,
                    Builder(loc.getContext()).getStrArrayAttr({"replica"}),
                    size, {}, loc);
}

MeshOp FunctionImporter::getLayoutMesh(ArrayRef<StringAttr> axes,
                                       ArrayRef<int64_t> sizes,
                                       ArrayRef<StringRef> devices,
                                       Location loc) {
  int64_t count = ShapedType::getNumElements(sizes);
  if (!settings.devices.empty() && count > std::ssize(settings.devices)) {
    emitWarning(loc, "this layout is for ")
        << count << " devices, and there are " << settings.devices.size()
        << ", so it is ignored";
    return {};
  }
  ArrayAttr names =
      ArrayAttr::get(loc.getContext(), llvm::to_vector_of<Attribute>(axes));
  for (auto mesh : symbols.getOp()->getRegion(0).getOps<MeshOp>())
    if (mesh.getAxisNames() == names && mesh.getAxisSizes() == sizes)
      return mesh;
  return createMesh("mesh", names, sizes, devices, loc);
}

MeshOp FunctionImporter::createMesh(StringRef name, ArrayAttr axes,
                                    ArrayRef<int64_t> sizes,
                                    ArrayRef<StringRef> devices, Location loc) {
  OpBuilder builder(loc.getContext());
  int64_t count = ShapedType::getNumElements(sizes);
  bool keepsNames = std::ssize(devices) == count && !settings.ignoreDevices;
  SmallVector<Attribute> members;
  for (int64_t index : llvm::seq(count))
    members.push_back(builder.getStringAttr(
        !settings.devices.empty() ? settings.devices[index]
        : keepsNames              ? devices[index].str()
                                  : "CPU:" + std::to_string(index)));
  auto mesh = MeshOp::create(builder, loc, name, axes, sizes,
                             builder.getArrayAttr(members));
  symbols.insert(mesh, function->getIterator());
  return mesh;
}

void FunctionImporter::define(OpBuilder &builder, Value value, Value imported) {
  TensorBuilder b(function, builder);
  b.setLoc(value.getLoc());
  values[value] =
      isa<RankedTensorType>(imported.getType())
          ? toStorage(b, imported)
          : Tensor{imported, isStoredUnsigned(getElementTypeOrSelf(imported))};
}

Value FunctionImporter::getTyped(OpBuilder &builder, Value value) {
  Tensor imported = values.at(value);
  if (!isa<TensorType>(value.getType()))
    return imported;
  TensorBuilder b(function, builder);
  b.setLoc(value.getLoc());
  return fromStorage(b, imported, getElementTypeOrSelf(value));
}

LogicalResult FunctionImporter::importArgument(OpBuilder &builder,
                                               BlockArgument argument) {
  PDEV_TRY(type, getArgumentType(function, argument));
  unsigned index = argument.getArgNumber();
  define(builder, argument, body.addArgument(type, locate(function, index)));
  PDEV_TRY(device, getDevice(function.getArgAttr(index, "tf.device"),
                             argument.getLoc()));
  NamedAttrList attributes;
  if (device)
    attributes.set(PdevDialect::deviceAttrName, device);
  if (Attribute value =
          function.getArgAttr(index, PdevDialect::initialAttrName))
    attributes.set(PdevDialect::initialAttrName, value);
  argumentAttributes.push_back(attributes.getDictionary(builder.getContext()));
  return success();
}

/// Upstream ops among TensorFlow's keep their declared types.
LogicalResult FunctionImporter::cloneOp(OpBuilder &builder, Operation *op) {
  llvm::SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  if (llvm::any_of(ValueRange(inputs.getArrayRef()).getTypes(), isHeldApart) ||
      llvm::any_of(op->getResultTypes(), isHeldApart) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return op->emitOpError("cannot use handles, complex numbers, f8 or 4-bit "
                           "integers, or give an unranked tensor");
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, castValue(builder, op->getLoc(), input.getType(),
                                 getTyped(builder, input)));
  for (auto [result, imported] : llvm::zip_equal(
           op->getResults(), builder.clone(*op, mapping)->getResults()))
    define(builder, result, imported);
  return success();
}

LogicalResult FunctionImporter::importOp(OpBuilder &builder, Operation *op) {
  const OpRule *rule = findRule(op);
  if (!rule)
    return cloneOp(builder, op);
  if (failed(verifySignature(op, *rule)))
    return failure();
  NamedAttrList attributes = getAllAttributes(op);
  PDEV_TRY(device, getDevice(attributes.get("device"), op->getLoc()));
  // A lookup is pinned to its table's device, and here the table is a tensor.
  if (op->getName().getStringRef().starts_with("tf.LookupTable"))
    device = nullptr;
  if (MeshOp mesh = clusters.lookup(attributes.get("_tpu_replicate")))
    device = mesh.getRef();

  Block &block = *builder.getInsertionBlock();
  Operation *previous = getLastOp(block);
  SmallVector<Tensor> operands;
  for (Value operand : op->getOperands()) {
    auto known = values.find(operand);
    if (known == values.end())
      return op->emitOpError("uses a value before its definition");
    operands.push_back(known->second);
  }
  PDEV_TRY(results, OpImporter(op, builder, operands, *this).run(rule->lower));
  for (auto [result, imported] : llvm::zip_equal(op->getResults(), results))
    values[result] = imported;
  stamp(block, previous, device);
  return success();
}

FailureOr<SmallVector<Tensor>>
FunctionImporter::importRegion(OpBuilder &builder, Region &region,
                               ArrayRef<Tensor> arguments, Attribute device) {
  Operation *owner = region.getParentOp();
  if (!region.hasOneBlock() || region.front().empty() ||
      region.getNumArguments() != arguments.size())
    return owner->emitOpError("needs a body of one block with ")
           << arguments.size() << " arguments";
  if (!active.insert(&region).second)
    return owner->emitError("recursive call; use a loop instead");
  llvm::scope_exit leave([&] { active.erase(&region); });
  for (auto [argument, value] :
       llvm::zip_equal(region.getArguments(), arguments)) {
    if (!fitsKind(value, argument.getType()))
      return owner->emitOpError("argument ")
             << argument.getArgNumber() << " gets a value that is no "
             << argument.getType();
    values[argument] = value;
  }

  Block &source = region.front(), &target = *builder.getInsertionBlock();
  Operation *previous = getLastOp(target);
  if (failed(putSendsFirst(source)))
    return failure();
  for (Operation &op : llvm::drop_end(source))
    if (failed(importOp(builder, &op)))
      return failure();
  stamp(target, previous, device);
  return llvm::map_to_vector(source.back().getOperands(), [&](Value result) {
    return values.lookup(result);
  });
}

LogicalResult FunctionImporter::run() {
  OpBuilder builder(function.getContext());
  builder.createBlock(&body);
  SmallVector<Tensor> arguments;
  for (BlockArgument argument : function.getArguments()) {
    if (failed(importArgument(builder, argument)))
      return failure();
    arguments.push_back(values.at(argument));
  }
  if (failed(importRegion(builder, function.getBody(), arguments)))
    return failure();
  Operation *terminator = &function.front().back();
  if (llvm::any_of(terminator->getOperandTypes(), isHandle))
    return terminator->emitError("the function can only return tensors of "
                                 "booleans and numbers");
  auto results =
      llvm::map_to_vector(terminator->getOperands(), [&](Value result) {
        return getTyped(builder, result);
      });
  func::ReturnOp::create(builder, terminator->getLoc(), results);

  // Most shape arithmetic has been evaluated, and is no longer needed.
  body.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           ValueRange(results).getTypes()));
  function.getBody().takeBody(body);
  function.setAllArgAttrs(argumentAttributes);
  function.removeResAttrsAttr();
  for (NamedAttribute attribute :
       llvm::to_vector(function->getDiscardableAttrs()))
    if (attribute.getName() != PdevDialect::replicasAttrName)
      function->removeDiscardableAttr(attribute.getName());
  return success();
}
