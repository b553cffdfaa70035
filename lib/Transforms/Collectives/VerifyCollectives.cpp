//===- VerifyCollectives.cpp - Proves that groups meet --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Variance.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_VERIFYCOLLECTIVESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// The partitioner's own are left out: all its conditions come from whole
/// values.
static bool isCollective(Operation *op) {
  return isa<GroupedOpInterface, KeyedOpInterface>(op) &&
         !isa<DeviceIdOp>(op) && !op->hasAttr(PdevDialect::causeAttrName);
}

/// Those in `root`, and in the functions that it calls.
static SmallVector<Operation *> findCollectives(Operation *root) {
  SmallVector<Operation *> found;
  llvm::SetVector<Operation *> roots;
  roots.insert(root);
  for (size_t i = 0; i < roots.size(); ++i) {
    roots[i]->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isCollective(op))
        found.push_back(op);
      if (auto call = dyn_cast<func::CallOp>(op); call && findCallee(call))
        roots.insert(findCallee(call));
    });
  }
  return found;
}

static llvm::hash_code hashAlone(Operation *op) {
  return OperationEquivalence::computeHash(
      op, OperationEquivalence::ignoreHashValue,
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations);
}

/// Equal for two collectives that meet.
static llvm::hash_code hashMeeting(Operation *op, MeshOp mesh) {
  if (auto grouped = dyn_cast<GroupedOpInterface>(op)) {
    NamedAttrList properties(
        cast<DictionaryAttr>(op->getPropertiesAsAttribute()
                                 ? op->getPropertiesAsAttribute()
                                 : DictionaryAttr::get(op->getContext())));
    properties.erase("axes");
    properties.set("groups", getGroups(mesh, grouped.getAxesAttr(),
                                       grouped.getGroupsAttr()));
    return llvm::hash_combine(op->getName(),
                              properties.getDictionary(op->getContext()));
  }
  Attribute keys[3];
  for (auto [key, value] :
       llvm::zip_equal(keys, op->getOperands().take_back(3)))
    matchPattern(value, m_Constant(&key));
  StringRef name = isa<KeyedBroadcastRecvOp>(op)
                       ? KeyedBroadcastSendOp::getOperationName()
                       : op->getName().getStringRef();
  return llvm::hash_combine(name, op->getPropertiesAsAttribute(), keys[0],
                            keys[1], keys[2]);
}

/// Equal for two values that different bodies compute in the same way from what
/// they share.
static llvm::hash_code hashComputation(ValueRange roots) {
  llvm::SetVector<Value> values(roots.begin(), roots.end());
  llvm::hash_code hash(0);
  DenseMap<Value, size_t> numbers;
  auto use = [&](Value value) {
    values.insert(value);
    hash = llvm::hash_combine(
        hash, numbers.try_emplace(value, numbers.size()).first->second);
  };
  for (size_t next = 0; next < values.size();) {
    Value value = values[next++];
    auto argument = dyn_cast<BlockArgument>(value);
    Operation *op =
        argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    hash =
        llvm::hash_combine(hash, op->getName(), value.getType(),
                           argument ? argument.getArgNumber()
                                    : cast<OpResult>(value).getResultNumber());
    if (isa<VariableType>(value.getType()))
      for (Operation *user : value.getUsers())
        if (auto assign = dyn_cast<AssignVariableOp>(user))
          use(assign.getValue());
    if (canSpanDevices(op)) {
      for (OpOperand *control : getControlOperands(op))
        use(control->get());
      for (const CarriedValue &carried : getCarriedValues(op))
        if (llvm::is_contained(carried.values, value))
          for (OpOperand *source : carried.sources)
            use(source->get());
    } else if (isCollective(op)) {
      hash = llvm::hash_combine(
          hash,
          llvm::count_if(
              llvm::make_range(op->getBlock()->begin(), op->getIterator()),
              [](Operation &before) { return isCollective(&before); }));
    } else if (!argument) {
      op->walk([&](Operation *nested) {
        hash = llvm::hash_combine(hash, hashAlone(nested));
        for (Value operand : nested->getOperands())
          hash = llvm::hash_combine(
              hash, numbers.try_emplace(operand, numbers.size()).first->second);
      });
      for (OpOperand *input : getInputs(op))
        use(input->get());
    }
  }
  return hash;
}

namespace {
/// A collective, or an op with some inside, in the order of a body.
struct Event {
  Operation *op;
  llvm::hash_code hash;
};
using Events = SmallVector<Event>;

class Verifier {
public:
  explicit Verifier(ReplicateOp region)
      : region(region), mesh(getMesh(region, region.getMeshAttr())),
        variance(region) {}
  void run();

private:
  /// `controls` are the values that decide whether, and how often, the ops run.
  void check(Region &body, const SmallVector<Value> &controls);
  void check(Operation *op, SmallVector<Value> controls);
  bool canMeet(Operation *collective, size_t first, size_t second);
  void compareBodies();

  ReplicateOp region;
  MeshOp mesh;
  VarianceAnalysis variance;
  DenseSet<Operation *> activeCalls, reported;
};
} // namespace

static void addEvents(Region &body, MeshOp mesh, Events &events) {
  for (Operation &op : body.getOps()) {
    if (isCollective(&op)) {
      events.push_back({&op, hashMeeting(&op, mesh)});
    } else if ((op.getNumRegions() > 0 || isa<func::CallOp>(op)) &&
               !findCollectives(&op).empty()) {
      SmallVector<Value> controls =
          canSpanDevices(&op)
              ? llvm::map_to_vector(getControlOperands(&op),
                                    [](OpOperand *use) { return use->get(); })
              : SmallVector<Value>(op.getOperands());
      events.push_back(
          {&op, llvm::hash_combine(op.getName(), op.getPropertiesAsAttribute(),
                                   hashComputation(controls))});
      for (Region &nested : op.getRegions()) {
        addEvents(nested, mesh, events);
        events.push_back({&op, llvm::hash_code(0)});
      }
    }
  }
}

static Events getEvents(Region &body, MeshOp mesh) {
  Events events;
  addEvents(body, mesh, events);
  return events;
}

static bool isSameEvent(const Event &x, const Event &y) {
  return x.hash == y.hash;
}

/// For two collectives of one kind. What only the data decides is checked at
/// run time.
static bool canTypesAgree(Operation *x, Operation *y) {
  // The results of these have the same shape everywhere, and the inputs of the
  // others do, but where they are joined.
  bool byResult = isa<AllGatherOp, BroadcastFromOp, KeyedAllGatherOp,
                      KeyedBroadcastRecvOp, KeyedBroadcastSendOp>(x);
  auto getType = [&](Operation *op) {
    Value value = byResult ? op->getResult(0) : op->getOperand(0);
    while (auto loosened = value.getDefiningOp<tensor::CastOp>())
      value = loosened.getSource();
    return cast<ShapedType>(value.getType());
  };
  return getType(x).getElementType() == getType(y).getElementType() &&
         (isa<AllToAllOp, FetchOp, KeyedAllToAllOp, PermuteOp>(x) ||
          succeeded(verifyCompatibleShape(getType(x), getType(y))));
}

/// Then it does not matter which branch a device takes.
static bool haveSameCollectives(Operation *choice, MeshOp mesh) {
  Events first = getEvents(choice->getRegion(0), mesh);
  return llvm::all_of(
             first,
             [](const Event &event) { return isCollective(event.op); }) &&
         llvm::all_of(choice->getRegions(), [&](Region &branch) {
           return llvm::equal(getEvents(branch, mesh), first,
                              [](const Event &x, const Event &y) {
                                return isSameEvent(x, y) &&
                                       canTypesAgree(x.op, y.op);
                              });
         });
}

static InFlightDiagnostic warn(Operation *collective) {
  return emitWarning(collective->getLoc(),
                     "cannot prove that all devices of the group reach this ")
         << collective->getName();
}

void Verifier::check(Operation *op, SmallVector<Value> controls) {
  if (auto keyed = dyn_cast<KeyedOpInterface>(op);
      keyed && getConstantIntValue(keyed.getGroupSize()) > mesh.getSize() &&
      reported.insert(op).second)
    warn(op).attachNote(keyed.getGroupSize().getLoc())
        << "the group is larger than the mesh";
  if (isCollective(op)) {
    const Value *culprit = llvm::find_if(controls, [&](Value control) {
      return !variance.isUniformIn(variance.get(control), op);
    });
    if (culprit == controls.end() || !reported.insert(op).second)
      return;
    InFlightDiagnostic warning = warn(op);
    warning.attachNote(culprit->getLoc())
        << "it depends on this value, which may differ between them";
    if (Value origin = variance.get(*culprit).origin;
        origin.getLoc() != culprit->getLoc())
      warning.attachNote(origin.getLoc()) << "the difference comes from here";
    return;
  }
  if (auto call = dyn_cast<func::CallOp>(op);
      call && findCallee(call) && activeCalls.insert(op).second) {
    check(findCallee(call).getBody(), controls);
    activeCalls.erase(op);
  }
  if (op->getNumRegions() == 0)
    return;
  if (!canSpanDevices(op))
    llvm::append_range(controls, op->getOperands());
  else if (isa<LoopLikeOpInterface>(op) || !haveSameCollectives(op, mesh))
    for (OpOperand *use : getControlOperands(op))
      controls.push_back(use->get());
  for (Region &nested : op->getRegions())
    check(nested, controls);
}

void Verifier::check(Region &body, const SmallVector<Value> &controls) {
  for (Operation &op : body.getOps())
    check(&op, controls);
}

/// Whether a group has devices of both bodies. Keys that do not say are taken
/// to keep them apart.
bool Verifier::canMeet(Operation *collective, size_t first, size_t second) {
  auto grouped = dyn_cast<GroupedOpInterface>(collective);
  if (!grouped)
    return getConstantIntValue(
               cast<KeyedOpInterface>(collective).getGroupSize()) ==
           mesh.getSize();
  DenseIntElementsAttr groups =
      getGroups(mesh, grouped.getAxesAttr(), grouped.getGroupsAttr());
  auto bodies = llvm::map_to_vector(groups.getValues<int64_t>(),
                                    [&](int64_t position) -> size_t {
                                      return region.getBodyIndex(position);
                                    });
  size_t size = groups.getType().getDimSize(1);
  for (ArrayRef<size_t> rest = bodies; !rest.empty();
       rest = rest.drop_front(size))
    if (llvm::is_contained(rest.take_front(size), first) &&
        llvm::is_contained(rest.take_front(size), second))
      return true;
  return false;
}

/// Devices with different shapes have different bodies, whose loops may differ
/// in length.
void Verifier::compareBodies() {
  auto all = llvm::map_to_vector(
      region.getBodies(), [&](Region &body) { return getEvents(body, mesh); });
  for (size_t second : llvm::seq(all.size())) {
    for (size_t first : llvm::seq(second)) {
      auto [x, y] = std::ranges::mismatch(
          all[first], all[second], [&](const Event &x, const Event &y) {
            return isSameEvent(x, y) &&
                   (!isCollective(x.op) || canTypesAgree(x.op, y.op) ||
                    !canMeet(x.op, first, second));
          });
      if (x == all[first].end() && y == all[second].end())
        continue;
      Operation *op = (x == all[first].end() ? y : x)->op;
      warn(findCollectives(op).front()).attachNote(op->getLoc())
          << "devices with different shapes differ here";
      return;
    }
  }
}

void Verifier::run() {
  for (Region &body : region.getBodies())
    check(body, {});
  if (reported.empty() && region.getBodies().size() > 1)
    compareBodies();
}

/// Control flow that spans devices gives all of them one condition. That inside
/// a launch is the device's own.
static void verify(LaunchOp launch) {
  launch.walk([&](KeyedOpInterface op) {
    if (op->getParentOp() != launch &&
        getConstantIntValue(op.getGroupSize()) != 1)
      warn(op).attachNote(op->getParentOp()->getLoc())
          << "only " << launch.getDevice() << " runs this";
  });
}

namespace {
struct VerifyCollectives
    : pdev::impl::VerifyCollectivesPassBase<VerifyCollectives> {
  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>([](Operation *op) {
      if (auto launch = dyn_cast<LaunchOp>(op))
        verify(launch);
      else if (auto region = dyn_cast<ReplicateOp>(op);
               region && !findCollectives(op).empty())
        Verifier(region).run();
      return isa<LaunchOp, ReplicateOp>(op) ? WalkResult::skip()
                                            : WalkResult::advance();
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
