//===- Schedule.cpp - An order that cannot deadlock -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each device runs its own ops in the order of the block, a send never waits,
// and a receive or collective waits for its partners. Suppose that every send
// precedes its receive, and that the parts of a collective are adjacent. Then
// the first unfinished op of the block can always finish, since all that it
// waits for is done or is the next op of its device.
//
// Communication inside a device's own control flow happens an unknown number of
// times, so its constraints are only preferences. Should such a program block,
// the runtime reports where.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/OpOrder.h"
#include "Placement/Placement.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <map>

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// A communicating op, and the op of the block that is or contains it.
struct Party {
  Operation *op;
  Operation *outer;

  bool isNested() const { return op != outer; }
};

class Scheduler {
public:
  Scheduler(Block &block, bool withPreferences)
      : block(block), order(block), withPreferences(withPreferences) {}

  /// Returns ops that wait for each other, if there are any.
  SmallVector<Operation *> run();

private:
  void orderEffects(Operation *op, Operation *outer, StringAttr device);
  void addCollective(KeyedOpInterface op, Operation *outer, StringAttr device);
  void chain(Operation *&last, Operation *next);

  Block &block;
  OpOrder order;
  bool withPreferences;

  struct Accesses {
    Operation *write = nullptr;
    SmallVector<Operation *> reads;
  };
  DenseMap<Value, Accesses> variables;
  DenseMap<StringAttr, Operation *> lastOpaque, lastCheck;
  Operation *lastReplicate = nullptr;

  /// By sender, receiver and channel.
  struct Channel {
    SmallVector<Party> sends, recvs;
  };
  llvm::MapVector<std::tuple<Attribute, Attribute, uint32_t>, Channel> channels;

  /// By group key and instance key, then by device.
  using Keys = std::pair<int64_t, std::optional<int64_t>>;
  std::map<Keys, llvm::MapVector<StringAttr, SmallVector<Party>>> collectives;
};
} // namespace

void Scheduler::chain(Operation *&last, Operation *next) {
  if (last)
    order.requireBefore(last, next);
  last = next;
}

static Value getUnderlyingVariable(Value variable) {
  while (auto cast = variable.getDefiningOp<CastOp>())
    variable = cast.getInput();
  return variable;
}

void Scheduler::orderEffects(Operation *op, Operation *outer,
                             StringAttr device) {
  for (Value operand : op->getOperands()) {
    if (!isa<VariableType>(operand.getType()) || isa<CastOp>(op))
      continue;
    Accesses &accesses = variables[getUnderlyingVariable(operand)];
    if (isa<ReadVariableOp>(op)) {
      if (accesses.write)
        order.requireBefore(accesses.write, outer);
      accesses.reads.push_back(outer);
      continue;
    }
    for (Operation *read : std::exchange(accesses.reads, {}))
      order.requireBefore(read, outer);
    chain(accesses.write, outer);
    // A failed check should leave the variables that follow it untouched.
    if (Operation *check = lastCheck.lookup(device); check && withPreferences)
      order.requireBefore(check, outer);
  }
  if (isa<CheckOp, HostCallOp, PrintOp>(op) && withPreferences)
    chain(lastCheck[device], outer);
  // Static collectives match by their order.
  if (isa<ReplicateOp>(op) && !isMemoryEffectFree(op))
    chain(lastReplicate, outer);
  if (hasUnknownEffects(op))
    chain(lastOpaque[device], outer);
}

void Scheduler::addCollective(KeyedOpInterface op, Operation *outer,
                              StringAttr device) {
  // Without a group key the partners are unknown, and the text order stands.
  std::optional<int64_t> group = getConstantIntValue(op.getGroupKey());
  if (!group || !device)
    return chain(lastOpaque[device], outer);
  collectives[{*group, getConstantIntValue(op.getInstanceKey())}][device]
      .push_back({op, outer});
}

SmallVector<Operation *> Scheduler::run() {
  for (Operation &outer : block.without_terminator()) {
    outer.walk([&](Operation *op) {
      StringAttr device;
      for (Operation *at = op; !device && at != block.getParentOp();
           at = at->getParentOp())
        device = getRequestedDevice(at);
      orderEffects(op, &outer, device);
      // The stages of a pipeline have a proof of their own.
      if (isa<RecvOp, SendOp>(op) && op->getParentOfType<ReplicateOp>())
        return;
      if (auto send = dyn_cast<SendOp>(op))
        channels[{device, send.getPeer(), send.getChannel()}].sends.push_back(
            {op, &outer});
      else if (auto recv = dyn_cast<RecvOp>(op))
        channels[{recv.getPeer(), device, recv.getChannel()}].recvs.push_back(
            {op, &outer});
      else if (auto keyed = dyn_cast<KeyedOpInterface>(op))
        addCollective(keyed, &outer, device);
    });
  }

  auto keepOrder = [&](ArrayRef<Party> parties) {
    Operation *last = nullptr;
    for (const Party &party : parties)
      chain(last, party.outer);
  };
  llvm::SetVector<std::pair<Operation *, Operation *>> flows;
  for (Channel &channel : llvm::make_second_range(channels)) {
    keepOrder(channel.sends);
    keepOrder(channel.recvs);
    for (auto [send, recv] : llvm::zip(channel.sends, channel.recvs))
      if (withPreferences || (!send.isNested() && !recv.isNested()))
        flows.insert({send.outer, recv.outer});
  }
  // Two loops that send to each other have to run together.
  for (auto [from, to] : flows) {
    if (flows.contains({to, from}))
      order.join(from, to);
    else
      order.requireBefore(from, to);
  }
  // The n-th uses of the same keys on different devices are one collective.
  for (auto &byDevice : llvm::make_second_range(collectives)) {
    for (ArrayRef<Party> parties : llvm::make_second_range(byDevice)) {
      keepOrder(parties);
      for (auto [first, other] : llvm::zip(byDevice.front().second, parties))
        if (withPreferences || (!first.isNested() && !other.isNested()))
          order.join(first.outer, other.outer);
    }
  }
  return order.apply();
}

LogicalResult pdev::schedule(Block &block) {
  if (Scheduler(block, /*withPreferences=*/true).run().empty())
    return success();
  SmallVector<Operation *> cycle = Scheduler(block, false).run();
  if (cycle.empty())
    return success();
  SmallVector<Operation *> waits =
      llvm::filter_to_vector(cycle, llvm::IsaPred<KeyedOpInterface, RecvOp>);
  if (waits.empty())
    waits = cycle;
  InFlightDiagnostic error = waits.front()->emitOpError(
      "would never finish: what it waits for depends on its own result");
  for (Operation *op : llvm::drop_begin(waits))
    error.attachNote(op->getLoc()) << "by way of this op";
  return error;
}
