//===- ReplicateOps.cpp - Ops on a mesh become regions --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A value is "local" if an op on a mesh or `pdev.to_local` defines it: it has a
// plain type, but stands for a component on each device. Each run of ops on one
// mesh becomes a region, and every local value that leaves its run gets a
// parallel value, through which later runs and users off the mesh reach it.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Replication/MergeReplicates.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_REPLICATEOPSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
struct Local {
  MeshOp mesh;
  /// Null until the value leaves its run.
  Value parallel = {};
};

/// Consecutive ops on one mesh.
struct Run {
  MeshOp mesh;
  llvm::SetVector<Operation *> ops = {};
};

class Replicator {
public:
  explicit Replicator(func::FuncOp function) : function(function) {}
  LogicalResult run();

private:
  LogicalResult findRuns(Block &block);
  FailureOr<MeshOp> findMesh(Operation *op);
  bool staysOffMesh(Operation *op);
  void markVarying(Operation *op);
  LogicalResult wrap(Run &run);
  FailureOr<Value> getParallel(Value value, MeshOp mesh, Operation *user);
  LogicalResult leaveMesh(OpOperand &use, const Local &local);

  func::FuncOp function;
  llvm::MapVector<Value, Local> locals;
  /// The local values that may differ between devices.
  DenseSet<Value> varying;
  SmallVector<Run> runs;
  SmallVector<ToLocalOp> views;
  DenseMap<std::pair<Value, Operation *>, Value> broadcasts;
};
} // namespace

static FlatSymbolRefAttr getRequestedMesh(Operation *op) {
  return op->getAttrOfType<FlatSymbolRefAttr>(PdevDialect::deviceAttrName);
}

bool Replicator::staysOffMesh(Operation *op) {
  auto isPlainVariable = [&](Value value) {
    return isa<VariableType>(value.getType()) && !locals.contains(value);
  };
  return getRequestedDevice(op) || isMeshLevel(op) ||
         isa<CopyOp, LaunchOp, RecvOp, SendOp>(op) ||
         (!getRequestedMesh(op) &&
          llvm::any_of(op->getOperands(), isPlainVariable));
}

/// The mesh that all of `op` runs on, or null.
FailureOr<MeshOp> Replicator::findMesh(Operation *op) {
  llvm::SmallSetVector<Attribute, 2> meshes;
  if (auto fromLocal = dyn_cast<FromLocalOp>(op)) {
    meshes.insert(fromLocal.getType().getMesh());
  } else {
    Operation *outsider = nullptr;
    op->walk([&](Operation *nested) {
      if (staysOffMesh(nested))
        outsider = nested;
      else if (FlatSymbolRefAttr mesh = getRequestedMesh(nested))
        meshes.insert(mesh);
    });
    if (outsider && getRequestedMesh(op))
      return outsider->emitOpError("cannot run on each device of ")
             << getRequestedMesh(op);
    if (outsider || !op->getNextNode())
      return MeshOp();
  }
  for (OpOperand *input : getInputs(op))
    if (auto *local = locals.find(input->get()); local != locals.end())
      meshes.insert(local->second.mesh.getRef());
  if (meshes.size() > 1)
    return op->emitOpError("cannot mix meshes ")
           << meshes[0] << " and " << meshes[1];
  if (meshes.empty())
    return MeshOp();
  return getMesh(op, cast<FlatSymbolRefAttr>(meshes.front()));
}

void Replicator::markVarying(Operation *op) {
  auto varies = [&](OpOperand *use) { return varying.contains(use->get()); };
  if (isa<AllGatherOp, AllReduceOp, BroadcastFromOp>(op)) {
    auto collective = cast<GroupedOpInterface>(op);
    if (!collective.getAxesAttr() && !collective.getGroupsAttr())
      return;
  }
  if (!canSpanDevices(op)) {
    if ((!isMemoryEffectFree(op) && !isa<ReadVariableOp>(op)) ||
        llvm::any_of(getInputs(op), varies))
      varying.insert_range(op->getResults());
    return;
  }

  SmallVector<CarriedValue> carriedValues = getCarriedValues(op);
  SmallVector<OpOperand *> controls = getControlOperands(op);
  for (size_t known = -1;
       std::exchange(known, varying.size()) != varying.size();) {
    for (Region &region : op->getRegions())
      for (Operation &nested : region.getOps())
        markVarying(&nested);
    for (const CarriedValue &carried : carriedValues)
      if (llvm::any_of(controls, varies) ||
          llvm::any_of(carried.sources, varies))
        varying.insert_range(carried.values);
  }
}

LogicalResult Replicator::findRuns(Block &block) {
  MeshOp previous;
  for (Operation &op : block) {
    FailureOr<MeshOp> mesh = findMesh(&op);
    if (failed(mesh))
      return failure();
    if (*mesh) {
      if (*mesh != previous)
        runs.push_back({*mesh});
      runs.back().ops.insert(&op);
      if (!isa<FromLocalOp>(op)) {
        markVarying(&op);
        for (Value result : op.getResults())
          locals[result] = {*mesh};
      }
    } else if (auto view = dyn_cast<ToLocalOp>(op)) {
      ParallelTensorType type = getParallelType(view.getInput().getType());
      locals[view] = {getMesh(view, type.getMesh()), view.getInput()};
      if (!type.isReplicated())
        varying.insert(view);
      views.push_back(view);
    } else if (canSpanDevices(&op)) {
      for (Region &region : op.getRegions())
        if (!region.empty() && failed(findRuns(region.front())))
          return failure();
    }
    previous = *mesh;
  }
  return success();
}

FailureOr<Value> Replicator::getParallel(Value value, MeshOp mesh,
                                         Operation *user) {
  if (auto *local = locals.find(value); local != locals.end())
    return local->second.parallel;
  Value &broadcast = broadcasts[{value, mesh}];
  if (broadcast)
    return broadcast;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Value tensor = wrapScalar(builder, value.getLoc(), value);
  auto type = dyn_cast<TensorType>(tensor.getType());
  if (!type)
    return user->emitOpError("runs on ")
           << mesh.getRef() << ", but uses a " << value.getType()
           << " that is not on it, and cannot be copied on";
  broadcast = BroadcastOp::create(
      builder, user->getLoc(),
      ParallelTensorType::getReplicated(type, mesh.getRef()), tensor);
  return broadcast;
}

LogicalResult Replicator::wrap(Run &run) {
  OpBuilder builder(run.ops.front());
  Location loc = run.ops.front()->getLoc();
  auto body = std::make_unique<Block>();
  OpBuilder inside(builder.getContext());
  inside.setInsertionPointToEnd(body.get());

  SmallVector<Value> inputs;
  DenseMap<Value, Value> imported;
  for (Operation *op : run.ops) {
    for (OpOperand *use : getInputs(op)) {
      Value value = use->get();
      if (run.ops.contains(value.getDefiningOp()))
        continue;
      Value &local = imported[value];
      if (!local && isCheapToRecompute(value))
        local = recompute(inside, value);
      if (!local) {
        FailureOr<Value> parallel = getParallel(value, run.mesh, op);
        if (failed(parallel))
          return failure();
        inputs.push_back(*parallel);
        Type type = value.getType();
        local = body->addArgument(
            type.isIntOrIndexOrFloat() ? RankedTensorType::get({}, type) : type,
            value.getLoc());
        local = unwrapScalar(inside, value.getLoc(), type, local);
      }
      use->set(local);
    }
  }

  // What the region returns, and the values that the results stand for.
  SmallVector<Value> yielded, exported;
  SmallVector<Type> resultTypes;
  for (Operation *op : run.ops) {
    op->walk([](Operation *nested) {
      nested->removeAttr(PdevDialect::deviceAttrName);
    });
    if (auto fromLocal = dyn_cast<FromLocalOp>(op)) {
      yielded.push_back(fromLocal.getInput());
      exported.push_back(fromLocal);
      resultTypes.push_back(fromLocal.getType());
      continue;
    }
    for (Value result : op->getResults()) {
      if (llvm::all_of(result.getUsers(), [&](Operation *user) {
            return run.ops.contains(
                op->getBlock()->findAncestorOpInBlock(*user));
          }))
        continue;
      exported.push_back(result);
      yielded.push_back(result);
      Type type = result.getType();
      auto tensor = type.isIntOrIndexOrFloat() ? RankedTensorType::get({}, type)
                                               : dyn_cast<TensorType>(type);
      if (!tensor)
        return op->emitOpError("result of type ")
               << type << " cannot leave " << run.mesh.getRef();
      resultTypes.push_back(
          varying.contains(result)
              ? getVaryingType(run.mesh, tensor)
              : ParallelTensorType::getReplicated(tensor, run.mesh.getRef()));
    }
  }

  auto region = ReplicateOp::create(builder, loc, resultTypes,
                                    run.mesh.getRef(), inputs, nullptr, 1);
  for (Operation *op : run.ops)
    if (!isa<FromLocalOp>(op))
      op->moveBefore(body.get(), body->end());
  for (Value &value : yielded)
    value = wrapScalar(inside, loc, value);
  YieldOp::create(inside, loc, yielded);
  region.getBodies().front().push_back(body.release());
  for (auto [value, result] : llvm::zip_equal(exported, region.getResults())) {
    if (auto fromLocal = value.getDefiningOp<FromLocalOp>()) {
      for (Operation *user : fromLocal->getUsers())
        if (auto view = dyn_cast<ToLocalOp>(user))
          locals[view].parallel = result;
      fromLocal.replaceAllUsesWith(result);
      fromLocal.erase();
    } else {
      locals[value].parallel = result;
    }
  }
  return success();
}

/// Gives a user off the mesh what it may have of a local value.
LogicalResult Replicator::leaveMesh(OpOperand &use, const Local &local) {
  Operation *user = use.getOwner();
  Value value = use.get();
  MeshOp mesh = local.mesh;
  if (varying.contains(value) || isa<VariableType>(value.getType())) {
    if (isa<func::ReturnOp>(user) && function.isPublic()) {
      use.set(local.parallel);
      return success();
    }
    InFlightDiagnostic error =
        user->emitOpError("is not on ")
        << mesh.getRef() << ", but uses a value that may differ between its "
        << "devices; unpack it explicitly, after 'pdev.from_local'";
    error.attachNote(value.getLoc()) << "the value is computed here";
    return error;
  }
  // The component on the user's own device needs no copy.
  StringAttr wanted = getRequestedDevice(user);
  int64_t position = 0;
  for (int64_t candidate : llvm::reverse(llvm::seq(mesh.getSize())))
    if (wanted &&
        normalizeDevice(mesh.getDevice(candidate)) == normalizeDevice(wanted))
      position = candidate;
  OpBuilder builder(user->getContext());
  builder.setInsertionPointAfterValue(local.parallel);
  Location loc = value.getLoc();
  Value component =
      UnpackOp::create(builder, loc, local.parallel, mesh).getResult(position);
  use.set(castValue(builder, loc, value.getType(),
                    unwrapScalar(builder, loc, value.getType(), component)));
  return success();
}

LogicalResult Replicator::run() {
  if (failed(getReturn(function)) || failed(findRuns(function.front())))
    return failure();
  if (runs.empty() && views.empty())
    return success();
  for (Run &run : runs)
    if (failed(wrap(run)))
      return failure();

  for (auto &[value, local] : locals)
    for (OpOperand &use : llvm::make_early_inc_range(value.getUses()))
      if (!use.getOwner()->getParentOfType<ReplicateOp>() &&
          failed(leaveMesh(use, local)))
        return failure();
  for (ToLocalOp view : views)
    view.erase();
  updateFunctionType(function);
  eraseUnusedCheapOps(function);
  mergeReplicates(function);
  return success();
}

namespace {
struct ReplicateOps : pdev::impl::ReplicateOpsPassBase<ReplicateOps> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(Replicator(function).run()))
        return signalPassFailure();
  }
};
} // namespace
