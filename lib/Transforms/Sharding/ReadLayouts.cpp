//===- ReadLayouts.cpp - Finds the mesh and the layouts asked for ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Terms.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "ParallelDevice/Transforms/Sharding/Layout.h"
#include "Pipelining/Flags.h"
#include "Sharding/TranslateLayout.h"
#include "Utils/Devices.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_READLAYOUTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

static bool changesLayout(Operation *op) {
  return isa<AssembleOp, BroadcastOp, DistributeOp, ReshardOp>(op);
}

/// An op that gives the function a meaning on several devices that it lacks on
/// one.
static Operation *findObstacle(func::FuncOp function) {
  auto isPerDevice = [](Type type) {
    ParallelTensorType parallel = getParallelType(type);
    return parallel && !parallel.isGlobal();
  };
  Operation *obstacle = llvm::any_of(function.getArgumentTypes(), isPerDevice)
                            ? function
                            : nullptr;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ManualOp>(op))
      return WalkResult::skip();
    if (isa<FromLocalOp, GroupedOpInterface, KeyedOpInterface, PackOp, RecvOp,
            ReplicateOp, SendOp, ToLocalOp, UnpackOp>(op) ||
        llvm::any_of(op->getResultTypes(), isPerDevice) ||
        op->getAttrOfType<FlatSymbolRefAttr>(PdevDialect::deviceAttrName))
      obstacle = op;
    return obstacle ? WalkResult::interrupt() : WalkResult::advance();
  });
  return obstacle;
}

static void dropConstraints(func::FuncOp function) {
  function.walk(
      [](ConstrainOp op) { IRRewriter(op).replaceOp(op, op.getInput()); });
  for (unsigned index : llvm::seq(function.getNumArguments()))
    function.removeArgAttr(index, PdevDialect::layoutAttrName);
  for (unsigned index : llvm::seq(function.getNumResults()))
    function.removeResultAttr(index, PdevDialect::layoutAttrName);
  function->removeAttr(PdevDialect::meshAttrName);
}

/// Turns parallel types into plain ones with constraints. `convert` gives a
/// type's layout.
static void
convertTypes(func::FuncOp function, FlatSymbolRefAttr mesh,
             function_ref<LayoutAttr(ParallelTensorType, Location)> convert) {
  auto makePlain = [](ValueRange values) {
    for (Value value : values)
      if (ParallelTensorType type = getParallelType(value.getType()))
        value.setType(withValueType(value.getType(), type.getGlobalType()));
  };
  auto constrain = [&](OpOperand &use, ParallelTensorType type) {
    OpBuilder builder(use.getOwner());
    Location loc = use.getOwner()->getLoc();
    if (type && type.getGlobalType().hasRank())
      use.set(ConstrainOp::create(builder, loc, type.getGlobalType(), use.get(),
                                  convert(type, loc), mesh, {}, nullptr));
  };
  for (BlockArgument argument : function.getArguments())
    if (ParallelTensorType type = getParallelType(argument.getType()))
      function.setArgAttr(argument.getArgNumber(), PdevDialect::layoutAttrName,
                          convert(type, argument.getLoc()));
  for (OpOperand &result : function.front().back().getOpOperands())
    constrain(result, getParallelType(result.get().getType()));
  function.walk([&](Operation *op) {
    if (changesLayout(op)) {
      constrain(op->getOpOperand(0),
                getParallelType(op->getResult(0).getType()));
      IRRewriter(op).replaceOp(op, op->getOperand(0));
      return;
    }
    makePlain(op->getResults());
    for (Region &region : op->getRegions())
      makePlain(region.getArguments());
    if (auto cast = dyn_cast<CastOp>(op);
        cast && isa<TensorType>(cast.getType()))
      IRRewriter(op).replaceOpWithNewOp<tensor::CastOp>(op, cast.getType(),
                                                        cast.getInput());
  });
  updateFunctionType(function);
}

/// A list option is also cut at the commas between a layout's dimensions.
static SmallVector<std::string> rejoin(ArrayRef<std::string> items) {
  SmallVector<std::string> flags;
  for (StringRef item : items)
    if (flags.empty() || item == "auto" || item.contains('='))
      flags.push_back(item.str());
    else
      flags.back() += "," + item.str();
  return flags;
}

namespace {
class ReadLayouts : public pdev::impl::ReadLayoutsPassBase<ReadLayouts> {
public:
  using Base::Base;
  void runOnOperation() override;

private:
  FailureOr<MeshOp> createMesh(func::FuncOp function, ArrayRef<MeshOp> known);
  LogicalResult applyFlag(func::FuncOp function, MeshOp mesh, StringRef flag);
  LogicalResult read(func::FuncOp function, llvm::SetVector<MeshOp> &meshes);
};
} // namespace

/// A mesh of the program with the same axes lends its devices.
FailureOr<MeshOp> ReadLayouts::createMesh(func::FuncOp function,
                                          ArrayRef<MeshOp> known) {
  OpBuilder builder(&getContext());
  Location flags = builder.getUnknownLoc();
  pd::Result<pd::MeshShape> shape = pd::MeshShape::parse(
      mesh.empty() ? "x=" + std::to_string(std::max<size_t>(devices.size(), 1))
                   : mesh);
  if (!shape)
    return emitError(flags, shape.error().message);
  if (!devices.empty() && std::ssize(devices) != shape->getDeviceCount())
    return emitError(flags, "the mesh has ")
           << shape->getDeviceCount() << " devices, but --devices lists "
           << devices.size();
  ArrayAttr names =
      builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(shape->names));
  for (MeshOp same : known)
    if (devices.empty() && same.getAxisNames() == names &&
        same.getAxisSizes() == ArrayRef(shape->sizes))
      return same;
  SmallVector<Attribute> members;
  for (int64_t index : llvm::seq(shape->getDeviceCount()))
    members.push_back(builder.getStringAttr(
        devices.empty() ? "CPU:" + std::to_string(index) : devices[index]));
  auto created = MeshOp::create(builder, function.getLoc(), "mesh", names,
                                shape->sizes, builder.getArrayAttr(members));
  SymbolTable(getOperation())
      .insert(created, getOperation().getBody()->begin());
  return created;
}

LogicalResult ReadLayouts::applyFlag(func::FuncOp function, MeshOp mesh,
                                     StringRef flag) {
  MLIRContext *context = &getContext();
  pd::Result<pd::ArgumentLayout> given = pd::ArgumentLayout::parse(flag);
  if (!given)
    return emitError(UnknownLoc::get(context), given.error().message);
  if (given->argument >= function.getNumArguments())
    return function.emitError("--shard names argument ")
           << given->argument << ", but the function has "
           << function.getNumArguments();
  BlockArgument argument = function.getArgument(given->argument);
  auto reject = [&] {
    return emitError(argument.getLoc(), "--shard ") << flag << " ";
  };
  ArrayRef<int64_t> shape = getShape(argument.getType());
  if (given->dims.size() != shape.size())
    return reject() << "needs an entry for each dimension of "
                    << getValueType(argument.getType());
  SmallVector<SplitAttr> splits;
  for (auto [axes, size] : llvm::zip_equal(given->dims, shape)) {
    if (llvm::is_contained(axes, pipeline))
      return reject() << "names the axis of the stages, which splits no tensor";
    if (!axes.empty() && ShapedType::isDynamic(size))
      return reject() << "splits a dynamic dimension of " << argument.getType()
                      << "; give the argument an input type";
    splits.push_back(SplitAttr::get(
        context,
        llvm::map_to_vector(axes,
                            [&](const std::string &axis) {
                              return StringAttr::get(context, axis);
                            }),
        1));
  }
  LayoutAttr layout = LayoutAttr::get(context, splits);
  function.setArgAttr(given->argument, PdevDialect::layoutAttrName, layout);
  return verifyLayout(reject, layout, std::ssize(shape), mesh);
}

/// `meshes` gets those that the function's layouts name.
LogicalResult ReadLayouts::read(func::FuncOp function,
                                llvm::SetVector<MeshOp> &meshes) {
  if (auto name =
          function->getAttrOfType<FlatSymbolRefAttr>(PdevDialect::meshAttrName))
    meshes.insert(getMesh(function, name));
  DenseSet<Attribute> named;
  function.walk([&](ConstrainOp op) {
    if (op.getMeshAttr() && named.insert(op.getMeshAttr()).second)
      meshes.insert(getMesh(op, op.getMeshAttr()));
  });
  function.walk(
      [&](ManualOp op) { meshes.insert(getMesh(op, op.getMeshAttr())); });
  bool isAsked =
      !mesh.empty() || !shard.empty() || oneDevice || microbatches > 0;
  Operation *obstacle = findObstacle(function);
  if (isAsked && obstacle)
    return obstacle->emitOpError(
        "works on each device's own values, so the program cannot be "
        "partitioned or run on one device");
  if (!isAsked && (replicate || obstacle || meshes.empty())) {
    if (!meshes.empty())
      emitWarning(function.getLoc(), "the program runs on each device's own "
                                     "values, so its layouts are ignored");
    dropConstraints(function);
    return success();
  }
  if (failed(getReturn(function)))
    return failure();

  auto all = llvm::to_vector(getOperation().getOps<MeshOp>());
  FailureOr<MeshOp> target = MeshOp();
  if (!oneDevice && mesh.empty() && (!meshes.empty() || all.size() == 1))
    target = meshes.empty()
                 ? all.front()
                 : *llvm::max_element(meshes, [](MeshOp a, MeshOp b) {
                     return a.getSize() < b.getSize();
                   });
  else if (!oneDevice && mesh.empty() && devices.empty() && !shard.empty())
    return emitError(UnknownLoc::get(&getContext()),
                     "--shard needs a mesh, such as --mesh x=2");
  else if (!oneDevice)
    target = createMesh(function, all);
  if (failed(target))
    return failure();

  PipelineFlags flags{pipeline, stage, microbatches, batch};
  if (*target && failed(readPipeline(function, *target, flags)))
    return failure();
  std::optional<Location> request = dropPlacement(function);
  for (unsigned index : llvm::seq(function.getNumArguments()))
    function.removeArgAttr(index, PdevDialect::deviceAttrName);
  for (unsigned index : llvm::seq(function.getNumResults())) {
    auto layout = function.getResultAttrOfType<LayoutAttr>(
        index, PdevDialect::layoutAttrName);
    if (Type type = function.getResultTypes()[index];
        layout && !layout.getPartialAxes().empty() && !canBeTerm(type))
      return function.emitOpError("cannot make ") << type << " partial";
    // A layout means nothing on another mesh.
    NamedAttrList kept;
    if (layout && *target &&
        function->getAttr(PdevDialect::meshAttrName) == target->getRef())
      kept.set(PdevDialect::layoutAttrName, layout);
    function.setResultAttrs(index, kept.getAttrs());
  }
  auto convert = [&](LayoutAttr layout, FlatSymbolRefAttr from, Location loc) {
    return from && *target
               ? translateLayout(layout, getMesh(function, from), *target, loc)
               : layout;
  };
  FlatSymbolRefAttr name = *target ? target->getRef() : nullptr;
  function.walk([&](ManualOp op) {
    MeshOp own = getMesh(op, op.getMeshAttr());
    if (name && own.getAxisNames() == target->getAxisNames() &&
        own.getAxisSizes() == target->getAxisSizes())
      op.setMeshAttr(name);
  });
  if (auto own =
          function->getAttrOfType<FlatSymbolRefAttr>(PdevDialect::meshAttrName))
    for (BlockArgument argument : function.getArguments())
      if (auto layout = function.getArgAttrOfType<LayoutAttr>(
              argument.getArgNumber(), PdevDialect::layoutAttrName);
          layout && name && own != name) {
        if (failed(verifyLayout(
                [&] { return emitError(argument.getLoc(), "an argument "); },
                layout, std::ssize(getShape(argument.getType())),
                getMesh(function, own))))
          return failure();
        function.setArgAttr(argument.getArgNumber(),
                            PdevDialect::layoutAttrName,
                            convert(layout, own, argument.getLoc()));
      }
  WalkResult walk = function.walk([&](ConstrainOp op) -> WalkResult {
    if (!op.getLayout().getPartialAxes().empty() && !canBeTerm(op.getType()))
      return op.emitOpError("cannot make ") << op.getType() << " partial";
    op.setLayoutAttr(convert(op.getLayout(), op.getMeshAttr(), op.getLoc()));
    op.setMeshAttr(name);
    for (auto [dim, split] : llvm::enumerate(op.getLayout().getSplits()))
      if (!oneDevice && !split.getAxes().empty() &&
          op.getType().isDynamicDim(dim))
        emitWarning(op.getLoc(), "dimension ")
            << dim << " of " << op.getType()
            << " is dynamic, so it stays whole; give the arguments input types";
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  convertTypes(function, name, [&](ParallelTensorType type, Location loc) {
    return convert(getLayoutOf(type), type.getMesh(), loc);
  });
  meshes.insert_range(all);
  if (oneDevice) {
    dropConstraints(function);
    return success();
  }
  if (request && pipeline.empty())
    emitWarning(*request, "the function is partitioned, so the devices that "
                          "its ops ask for are ignored");
  function->setAttr(PdevDialect::meshAttrName, name);
  meshes.remove(*target);
  for (StringRef flag : rejoin(shard))
    if (flag != "auto" && failed(applyFlag(function, *target, flag)))
      return failure();
  if (!pipeline.empty())
    divideMesh(function, *target, pipeline);
  return success();
}

void ReadLayouts::runOnOperation() {
  llvm::SetVector<MeshOp> meshes;
  for (func::FuncOp function : getPublicFunctions(getOperation()))
    if (failed(read(function, meshes)))
      return signalPassFailure();
  eraseUnusedMeshes(getOperation(), meshes);
}
