//===- ReplicateFunction.cpp - Replicate the entry ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/Devices.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_REPLICATEFUNCTIONPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// Prepares a function's body to run on every device.
static LogicalResult prepare(func::FuncOp function) {
  if (failed(getReturn(function)))
    return failure();
  FunctionType type = function.getFunctionType();
  auto isPlain = [](Type type) { return isa<TensorType>(getValueType(type)); };
  if (!llvm::all_of(type.getInputs(), isPlain) ||
      !llvm::all_of(type.getResults(), llvm::IsaPred<TensorType>))
    return function.emitError("only a function of plain tensors and variables "
                              "can be replicated, not ")
           << type;

  WalkResult walk = function.walk([](Operation *op) -> WalkResult {
    if (isMeshLevel(op) || isa<SendOp, RecvOp>(op))
      return op->emitOpError("spreads the function over devices already, so it "
                             "cannot be replicated");
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  if (std::optional<Location> request = dropPlacement(function))
    emitWarning(*request, "the function is replicated, so the devices that its "
                          "ops ask for are ignored");
  return success();
}

/// The index of the variant that each position runs.
static FailureOr<SmallVector<int64_t>>
assignVariants(ArrayRef<func::FuncOp> variants, MeshOp mesh) {
  if (variants.size() == 1)
    return SmallVector<int64_t>(mesh.getSize(), 0);
  SmallVector<int64_t> variantOf(mesh.getSize(), -1);
  func::FuncOp first = variants.front();
  for (auto [index, function] : llvm::enumerate(variants)) {
    func::FuncOp variant = function;
    if (variant.getNumArguments() != first.getNumArguments() ||
        variant.getNumResults() != first.getNumResults())
      return variant.emitError("is not a variant of '")
             << first.getName() << "'";
    for (int64_t position :
         variant
             ->getAttrOfType<DenseI64ArrayAttr>(PdevDialect::replicasAttrName)
             .asArrayRef()) {
      if (position < 0 || position >= mesh.getSize())
        return variant.emitError("has inputs for more than the ")
               << mesh.getSize() << " devices of " << mesh.getRef();
      variantOf[position] = index;
    }
  }
  if (llvm::is_contained(variantOf, -1))
    return first.emitError("has inputs for fewer than the ")
           << mesh.getSize() << " devices of " << mesh.getRef();
  return variantOf;
}

/// The type of unrelated components; `getTypes` picks arguments or results.
static FailureOr<SmallVector<Type>>
getParallelTypes(MeshOp mesh, ArrayRef<FunctionType> signatures, Location loc,
                 ArrayRef<Type> (FunctionType::*getTypes)() const) {
  SmallVector<Type> types;
  for (auto [index, first] :
       llvm::enumerate((signatures.front().*getTypes)())) {
    SmallVector<TensorType> components;
    for (FunctionType signature : signatures) {
      auto type =
          cast<TensorType>(getValueType((signature.*getTypes)()[index]));
      components.push_back(type);
      if (type.getElementType() != components.front().getElementType())
        return emitError(loc, "the components of value ")
               << index << " must all have the same element type, but are "
               << components.front() << " and " << type;
    }
    types.push_back(withValueType(first, getVaryingType(mesh, components)));
  }
  return types;
}

namespace {
class ReplicateFunction
    : public pdev::impl::ReplicateFunctionPassBase<ReplicateFunction> {
public:
  using Base::Base;

  void runOnOperation() override {
    if (failed(replicate()))
      signalPassFailure();
  }

private:
  FailureOr<MeshOp> getOrCreateMesh(func::FuncOp entry);
  FailureOr<Value> addArgument(OpBuilder &builder, MeshOp mesh,
                               BlockArgument original, Type type);
  LogicalResult replicate();
};
} // namespace

FailureOr<MeshOp> ReplicateFunction::getOrCreateMesh(func::FuncOp entry) {
  ModuleOp module = getOperation();
  MeshOp mesh;
  if (auto meshes = module.getOps<MeshOp>(); llvm::hasSingleElement(meshes)) {
    mesh = *meshes.begin();
  } else {
    SmallVector<std::string> names(devices.begin(), devices.end());
    if (names.empty())
      for (int64_t index :
           llvm::seq(std::clamp<int64_t>(count, 1, pd::maxDeviceCount + 1)))
        names.push_back("CPU:" + std::to_string(index));
    OpBuilder builder(&getContext());
    mesh = MeshOp::create(
        builder, entry.getLoc(), "replicas",
        builder.getStrArrayAttr({"replica"}), {std::ssize(names)},
        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(names)));
    SymbolTable(module).insert(mesh, module.getBody()->begin());
    if (failed(mesh.verify()))
      return failure();
  }
  if (count != 0 && count != mesh.getSize())
    return entry.emitError("there are inputs for ")
           << count.getValue() << " devices, but the function runs on "
           << mesh.getSize();
  return mesh;
}

/// Adds the arguments that stand for `original`, and returns the parallel
/// value.
FailureOr<Value> ReplicateFunction::addArgument(OpBuilder &builder, MeshOp mesh,
                                                BlockArgument original,
                                                Type type) {
  Block *body = builder.getInsertionBlock();
  Location loc = original.getLoc();
  bool isBroadcast = llvm::is_contained(broadcast, original.getArgNumber());
  if (isa<VariableType>(type) && isBroadcast)
    return emitError(loc, "a variable cannot be broadcast");
  if (isBroadcast) {
    TensorType plain = getParallelType(type).getGlobalType();
    return BroadcastOp::create(
               builder, loc,
               ParallelTensorType::getReplicated(plain, mesh.getRef()),
               body->addArgument(plain, loc))
        .getResult();
  }
  if (!unpacked || isa<VariableType>(type))
    return Value(body->addArgument(type, loc));
  SmallVector<Value> components;
  for (int64_t position : llvm::seq(mesh.getSize()))
    components.push_back(
        body->addArgument(getLocalType(type, mesh, position), loc));
  return PackOp::create(builder, loc, type, components).getResult();
}

LogicalResult ReplicateFunction::replicate() {
  SmallVector<func::FuncOp> variants = getPublicFunctions(getOperation());
  bool areVariants =
      !variants.empty() && llvm::all_of(variants, [](func::FuncOp function) {
        return function->hasAttr(PdevDialect::replicasAttrName);
      });
  if (!areVariants && failed(getEntryFunction(getOperation())))
    return failure();
  for (func::FuncOp variant : variants)
    if (failed(prepare(variant)))
      return failure();
  func::FuncOp first = variants.front();
  FailureOr<MeshOp> mesh = getOrCreateMesh(first);
  if (failed(mesh))
    return failure();
  FailureOr<SmallVector<int64_t>> variantOf = assignVariants(variants, *mesh);
  if (failed(variantOf))
    return failure();

  Location loc = first.getLoc();
  auto signatures = llvm::map_to_vector(*variantOf, [&](int64_t index) {
    return variants[index].getFunctionType();
  });
  auto inputTypes =
      getParallelTypes(*mesh, signatures, loc, &FunctionType::getInputs);
  if (failed(inputTypes))
    return failure();
  auto resultTypes =
      getParallelTypes(*mesh, signatures, loc, &FunctionType::getResults);
  if (failed(resultTypes))
    return failure();

  OpBuilder builder(first);
  auto entry = func::FuncOp::create(builder, loc, first.getName(),
                                    builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(entry.addEntryBlock());
  SmallVector<Value> inputs;
  for (auto [original, type] :
       llvm::zip_equal(first.getArguments(), *inputTypes)) {
    FailureOr<Value> input = addArgument(builder, *mesh, original, type);
    if (failed(input))
      return failure();
    inputs.push_back(*input);
  }
  auto region = ReplicateOp::create(
      builder, loc, *resultTypes, mesh->getRef(), inputs,
      variants.size() > 1 ? builder.getDenseI64ArrayAttr(*variantOf) : nullptr,
      variants.size());
  SmallVector<Value> results;
  for (Value result : region.getResults()) {
    if (unpacked)
      llvm::append_range(
          results, UnpackOp::create(builder, loc, result, *mesh).getResults());
    else
      results.push_back(result);
  }
  func::ReturnOp::create(builder, first.front().back().getLoc(), results);
  updateFunctionType(entry);
  SmallVector<Attribute> initial = getInitialValues(first);
  for (auto [index, value] : llvm::enumerate(llvm::reverse(initial)))
    entry.setArgAttr(entry.getNumArguments() - 1 - index,
                     PdevDialect::initialAttrName, value);

  IRRewriter rewriter(&getContext());
  for (auto [variant, body] : llvm::zip_equal(variants, region.getBodies())) {
    body.takeBody(variant.getBody());
    Operation *terminator = body.front().getTerminator();
    rewriter.setInsertionPoint(terminator);
    rewriter.replaceOpWithNewOp<YieldOp>(terminator, terminator->getOperands());
    variant.erase();
  }
  return success();
}
