//===- VerifyCollectives.cpp - Proves that groups meet --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Events.h"
#include "Collectives/Variance.h"
#include "Utils/ControlFlow.h"
#include "Utils/PassDetail.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_VERIFYCOLLECTIVESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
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
