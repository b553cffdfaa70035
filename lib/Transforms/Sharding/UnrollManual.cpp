//===- UnrollManual.cpp - Manual regions without their mesh ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_UNROLLMANUALPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// Builds each op of a region once for each device of its mesh.
class Unroller : ImplicitLocOpBuilder {
public:
  explicit Unroller(ManualOp op)
      : ImplicitLocOpBuilder(op.getLoc(), op),
        mesh(getMesh(op, op.getMeshAttr())), devices(mesh.getSize()) {}

  void unrollManual(ManualOp op);
  Value get(int64_t device, Value value) {
    return devices[device].lookupOrDefault(value);
  }

private:
  using Group = SmallVector<int64_t>;
  SmallVector<Group> getGroups(ArrayAttr axes, DenseIntElementsAttr table = {});
  /// None without axes.
  SmallVector<Group> getGroupsOver(ArrayRef<StringAttr> axes) {
    return axes.empty()
               ? SmallVector<Group>()
               : getGroups(getArrayAttr(llvm::to_vector_of<Attribute>(axes)));
  }
  SmallVector<Value> get(const Group &group, Value value) {
    return llvm::map_to_vector(
        group, [&](int64_t device) { return get(device, value); });
  }
  Value cut(Value tensor, size_t dim, size_t rank, size_t count);
  Value combine(ArrayRef<Value> terms, Reduction reduction);
  SmallVector<Value> exchange(Operation *op, ArrayRef<Value> inputs);
  void unrollCollective(GroupedOpInterface op);
  SmallVector<Value> joinOperands(Operation &op, size_t numShared);
  void partValues(ValueRange values, ValueRange joined);
  void unrollControlFlow(Operation &op);
  void unrollBlock(Block &block);

  MeshOp mesh;
  SmallVector<IRMapping, 0> devices;
};
} // namespace

SmallVector<Unroller::Group> Unroller::getGroups(ArrayAttr axes,
                                                 DenseIntElementsAttr table) {
  table = pdev::getGroups(mesh, axes, table);
  SmallVector<Group> groups(table.getType().getDimSize(0));
  for (auto [index, device] : llvm::enumerate(table.getValues<int64_t>()))
    groups[index / table.getType().getDimSize(1)].push_back(device);
  return groups;
}

Value Unroller::cut(Value tensor, size_t dim, size_t rank, size_t count) {
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> starts(type.getRank()), sizes(type.getShape()),
      steps(type.getRank(), 1);
  size_t share = sizes[dim] / count, spare = sizes[dim] % count;
  starts[dim] = static_cast<int64_t>(rank * share + std::min(rank, spare));
  sizes[dim] = static_cast<int64_t>(share + (rank < spare ? 1 : 0));
  if (llvm::is_contained(sizes, 0))
    return tensor::EmptyOp::create(*this, sizes, type.getElementType());
  return tensor::ExtractSliceOp::create(*this, type.clone(sizes), tensor,
                                        ValueRange(), ValueRange(),
                                        ValueRange(), starts, sizes, steps);
}

Value Unroller::combine(ArrayRef<Value> terms, Reduction reduction) {
  Value total = terms.front();
  for (Value next : terms.drop_front())
    total = arith::getReductionOp(
        getArithKind(reduction, getElementTypeOrSelf(next)), *this, getLoc(),
        total, next);
  return total;
}

/// The result of each rank of a group.
SmallVector<Value> Unroller::exchange(Operation *op, ArrayRef<Value> inputs) {
  size_t count = inputs.size();
  auto forAll = [&](Value result) { return SmallVector<Value>(count, result); };
  auto forEach = [&](function_ref<Value(size_t)> get) {
    return llvm::map_to_vector(llvm::seq(count), get);
  };
  return llvm::TypeSwitch<Operation *, SmallVector<Value>>(op)
      .Case([&](AllReduceOp own) {
        return forAll(combine(inputs, own.getReduction()));
      })
      .Case([&](BroadcastFromOp own) { return forAll(inputs[own.getRoot()]); })
      .Case([&](AllGatherOp own) {
        return forAll(tensor::ConcatOp::create(*this, own.getDim(), inputs));
      })
      .Case([&](ReduceScatterOp own) {
        Value total = combine(inputs, own.getReduction());
        return forEach(
            [&](size_t rank) { return cut(total, own.getDim(), rank, count); });
      })
      .Case([&](AllToAllOp own) {
        return forEach([&](size_t rank) {
          return tensor::ConcatOp::create(
              *this, own.getConcatDim(), forEach([&](size_t from) {
                return cut(inputs[from], own.getSplitDim(), rank, count);
              }));
        });
      })
      .Case([&](PermuteOp own) {
        Value zeros =
            arith::ConstantOp::create(*this, getZeroAttr(own.getType()));
        return forEach([&](size_t rank) {
          int64_t source = own.getSources()[rank];
          return source < 0 ? zeros : inputs[source];
        });
      })
      .DefaultUnreachable("the verifier allows no other collective");
}

void Unroller::unrollCollective(GroupedOpInterface op) {
  for (const Group &group : getGroups(op.getAxesAttr(), op.getGroupsAttr())) {
    SmallVector<Value> results;
    if (!isa<DeviceIdOp>(op))
      results = exchange(op, get(group, op->getOperand(0)));
    while (results.size() < group.size())
      results.push_back(
          arith::ConstantIndexOp::create(*this, std::ssize(results)));
    for (auto [device, result] : llvm::zip_equal(group, results))
      devices[device].map(op->getResult(0), result);
  }
}

void Unroller::unrollManual(ManualOp op) {
  Block &body = *op.getBody();
  auto everyone = llvm::seq(mesh.getSize());
  for (auto [argument, input, layout] : llvm::zip_equal(
           body.getArguments(), op.getInputs(), op.getInputLayouts())) {
    for (int64_t device : everyone)
      devices[device].map(argument, get(device, input));
    for (auto [dim, split] :
         llvm::enumerate(cast<LayoutAttr>(layout).getSplits()))
      for (const Group &group : getGroupsOver(split.getAxes()))
        for (auto [rank, device] : llvm::enumerate(group))
          devices[device].map(
              argument, cut(get(device, argument), dim, rank, group.size()));
    for (const Group &group :
         getGroupsOver(cast<LayoutAttr>(layout).getPartialAxes()))
      for (int64_t device : llvm::drop_begin(group))
        devices[device].map(argument,
                            Value(arith::ConstantOp::create(
                                *this, getZeroAttr(argument.getType()))));
  }
  unrollBlock(body);
  setLoc(op.getLoc());
  for (auto [result, yielded, layout] : llvm::zip_equal(
           op.getResults(), body.back().getOperands(), op.getResultLayouts())) {
    for (int64_t device : everyone)
      devices[device].map(result, get(device, yielded));
    for (const Group &group :
         getGroupsOver(cast<LayoutAttr>(layout).getPartialAxes())) {
      Value total = combine(get(group, result), Reduction::Sum);
      for (int64_t device : group)
        devices[device].map(result, total);
    }
    for (auto [dim, split] :
         llvm::enumerate(cast<LayoutAttr>(layout).getSplits())) {
      for (const Group &group : getGroupsOver(split.getAxes())) {
        Value joined = tensor::ConcatOp::create(*this, dim, get(group, result));
        for (int64_t device : group)
          devices[device].map(result, joined);
      }
    }
  }
}

/// The first `numShared` operands steer, so all devices must agree on them. The
/// others follow for each device in turn.
SmallVector<Value> Unroller::joinOperands(Operation &op, size_t numShared) {
  SmallVector<Value> joined;
  for (Value operand : op.getOperands().take_front(numShared)) {
    joined.push_back(get(0, operand));
    for (int64_t device : llvm::seq<int64_t>(1, mesh.getSize()))
      CheckOp::create(
          *this,
          createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, joined.back(),
                                      get(device, operand)),
          "the devices of a manual computation take different paths around a "
          "collective, so it can run only on its own mesh",
          ValueRange());
  }
  for (int64_t device : llvm::seq(mesh.getSize()))
    for (Value operand : op.getOperands().drop_front(numShared))
      joined.push_back(get(device, operand));
  return joined;
}

void Unroller::partValues(ValueRange values, ValueRange joined) {
  for (auto [device, mapping] : llvm::enumerate(devices))
    mapping.map(values, joined.slice(device * values.size(), values.size()));
}

/// One op carries the values of all devices.
void Unroller::unrollControlFlow(Operation &op) {
  bool isCounted = isa<scf::ForOp>(op);
  auto repeat = [&](TypeRange types) {
    SmallVector<Type> all;
    while (all.size() < types.size() * devices.size())
      llvm::append_range(all, types);
    return all;
  };
  OperationState state(op.getLoc(), op.getName(),
                       joinOperands(op, isCounted               ? 3
                                        : isa<scf::WhileOp>(op) ? 0
                                                                : 1),
                       repeat(op.getResultTypes()),
                       op.getAttrDictionary().getValue());
  for (Region &region : op.getRegions()) {
    Region *copy = state.addRegion();
    if (region.empty())
      continue;
    InsertionGuard guard(*this);
    ValueRange carried =
        ValueRange(region.getArguments()).drop_front(isCounted ? 1 : 0);
    SmallVector<Type> types = repeat(carried.getTypes());
    Block *block = createBlock(
        copy, {}, types, SmallVector<Location>(types.size(), op.getLoc()));
    partValues(carried, block->getArguments());
    if (isCounted) {
      Value counter = block->insertArgument(0U, region.getArgument(0).getType(),
                                            op.getLoc());
      for (IRMapping &mapping : devices)
        mapping.map(region.getArgument(0), counter);
    }
    unrollBlock(region.front());
    Operation &end = region.front().back();
    OpBuilder::create({end.getLoc(), end.getName(),
                       joinOperands(end, isa<scf::ConditionOp>(end) ? 1 : 0),
                       TypeRange()});
  }
  partValues(op.getResults(), OpBuilder::create(state)->getResults());
}

void Unroller::unrollBlock(Block &block) {
  auto findCommunication = [](Operation *op) {
    return isa<GroupedOpInterface, ManualOp>(op) && !isa<DeviceIdOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  for (Operation &op : block.without_terminator()) {
    setLoc(op.getLoc());
    if (auto manual = dyn_cast<ManualOp>(op)) {
      unrollManual(manual);
    } else if (auto collective = dyn_cast<GroupedOpInterface>(op)) {
      unrollCollective(collective);
    } else if (canSpanDevices(&op) &&
               op.walk(findCommunication).wasInterrupted()) {
      unrollControlFlow(op);
    } else {
      for (IRMapping &mapping : devices)
        clone(op, mapping);
    }
  }
}

/// Leaves in the region only what `Unroller` handles.
static LogicalResult prepareRegion(ManualOp manual) {
  constexpr int64_t maxOps = 1 << 20;
  int64_t count = 0;
  manual.getRegion().walk([&](Operation *op) {
    ++count;
    if (auto constraint = dyn_cast<ConstrainOp>(op))
      IRRewriter(op).replaceOp(op, constraint.getInput());
    else if (isa<DeviceIdOp>(op))
      op->moveBefore(&op->getParentOfType<ManualOp>().getBody()->front());
  });
  if (count * getMesh(manual, manual.getMeshAttr()).getSize() > maxOps)
    return manual.emitOpError("would become more than ")
           << maxOps << " ops without its own mesh";
  return success();
}

namespace {
struct UnrollManual : pdev::impl::UnrollManualPassBase<UnrollManual> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<ManualOp> all;
    module.walk<WalkOrder::PreOrder>([&](ManualOp op) {
      auto function = op->getParentOfType<func::FuncOp>();
      if (!function ||
          function->getAttr(PdevDialect::meshAttrName) != op.getMeshAttr())
        all.push_back(op);
      return WalkResult::skip();
    });
    if (all.empty())
      return markAllAnalysesPreserved();
    llvm::SetVector<MeshOp> meshes;
    for (ManualOp op : all) {
      if (failed(prepareRegion(op)))
        return signalPassFailure();
      meshes.insert(getMesh(op, op.getMeshAttr()));
      Unroller unroller(op);
      unroller.unrollManual(op);
      IRRewriter(op).replaceOp(
          op, llvm::map_to_vector(op.getResults(), [&](Value result) {
            return unroller.get(0, result);
          }));
    }
    eraseUnusedMeshes(module, meshes);
  }
};
} // namespace
