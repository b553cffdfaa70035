//===- Timeline.cpp - What the stages of a pipeline do when ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A send never waits, and a receive names its sender. So whether all stages
// finish does not depend on their timing, and one run decides it for all.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Timeline.h"

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "ParallelDevice/Transforms/Costs.h"
#include "ParallelDevice/Transforms/Sharding/Layout.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <deque>
#include <map>
#include <set>

namespace mlir::pdev {
#define GEN_PASS_DEF_VERIFYSCHEDULEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static bool hasMessages(Operation *op) {
  return op
      ->walk([](Operation *nested) {
        return isa<MarkOp, RecvOp, SendOp>(nested) ? WalkResult::interrupt()
                                                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {

/// A send, a receive or a mark, and the work before it. The last has no op.
struct ScheduledOp {
  Operation *op;
  double work;
  /// Of the loop around it.
  int64_t tick = 0;
};

/// Writes out the loops of a body.
class TickUnroller {
public:
  LogicalResult add(Block &block, std::optional<int64_t> tick = {});

  std::vector<ScheduledOp> ops;
  double work = 0;

private:
  ArrayRef<ScheduledOp> summarize(Block &block);

  /// Here an op may also be control flow that has some.
  std::map<Block *, std::vector<ScheduledOp>> summaries;
};

/// For each stage, how many of its ops are sure to have run.
using Clock = SmallVector<size_t, 4>;

struct MessageQueue {
  struct Message {
    Operation *send;
    double time;
    Clock clock;
  };

  std::deque<Message> waiting;
  /// Where the receiver took each earlier message, among its ops.
  std::vector<size_t> receipts;
  size_t depth = 0;
  double bytes = 0;
};

class Simulation {
public:
  Simulation(ArrayRef<ReplicateOp> regions, int64_t position)
      : regions(regions), position(position) {}

  FailureOr<std::vector<StageTimeline>> run();

private:
  struct Stage {
    std::vector<ScheduledOp> ops;
    Clock clock;
    bool isInSpan = false;
  };

  MessageQueue &getQueue(size_t from, size_t to, uint32_t channel) {
    return queues[{from, to, channel}];
  }
  LogicalResult send(size_t index, SendOp op);
  /// Returns false if there is nothing yet.
  bool receive(size_t index, RecvOp op);
  void mark(size_t index, MarkOp op, int64_t tick);
  /// Returns whether the stage got any further.
  FailureOr<bool> advance(size_t index);
  LogicalResult verifyEnd();

  ArrayRef<ReplicateOp> regions;
  int64_t position;
  DenseMap<Attribute, size_t> indices;
  std::vector<Stage> stages;
  std::vector<StageTimeline> timelines;
  std::map<std::tuple<size_t, size_t, uint32_t>, MessageQueue> queues;
};

} // namespace

ArrayRef<ScheduledOp> TickUnroller::summarize(Block &block) {
  auto [entry, isNew] = summaries.try_emplace(&block, 1, ScheduledOp{});
  std::vector<ScheduledOp> &summary = entry->second;
  for (Operation &op : isNew ? block.without_terminator()
                             : llvm::make_range(block.end(), block.end())) {
    if (hasMessages(&op)) {
      summary.back().op = &op;
      summary.emplace_back();
    } else {
      summary.back().work += countFlops(&op);
    }
  }
  return summary;
}

LogicalResult TickUnroller::add(Block &block, std::optional<int64_t> tick) {
  for (const ScheduledOp &each : summarize(block)) {
    work += each.work;
    if (!each.op)
      continue;
    if (each.op->getNumRegions() == 0) {
      ops.push_back({each.op, std::exchange(work, 0), tick.value_or(0)});
      continue;
    }
    std::optional<pd::Interval> ticks = getTicks(each.op);
    bool isLoop = isa<scf::ForOp>(each.op);
    if (!ticks || isLoop == tick.has_value() ||
        ticks->size > pd::maxMicrobatches + pd::maxStages ||
        (!isLoop && !each.op->getRegion(1).empty() &&
         llvm::any_of(each.op->getRegion(1).getOps(),
                      [](Operation &op) { return hasMessages(&op); })))
      return each.op->emitOpError(
          "has messages between stages, so when it runs them must be known");
    Block &body = each.op->getRegion(0).front();
    for (int64_t at :
         isLoop ? llvm::seq(ticks->offset, ticks->offset + ticks->size)
                : llvm::seq(*tick, *tick + 1))
      if (at >= ticks->offset && at < ticks->offset + ticks->size &&
          failed(add(body, at)))
        return failure();
  }
  return success();
}

LogicalResult Simulation::send(size_t index, SendOp op) {
  if (!indices.contains(op.getPeer()))
    return op.emitOpError("goes to a mesh that receives nothing");
  size_t to = indices[op.getPeer()];
  MessageQueue &queue = getQueue(index, to, op.getChannel());
  const Clock &clock = stages[index].clock;
  queue.waiting.push_back({op, timelines[index].end, clock});
  // With other timing, the receiver might have come only as far as is sure.
  size_t unsure =
      queue.receipts.end() - llvm::lower_bound(queue.receipts, clock[to]);
  queue.depth = std::max(queue.depth, queue.waiting.size() + unsure);
  if (queue.depth > 2 * stages.size())
    return op.emitOpError("can run ahead of its receiver by more than two "
                          "messages for each stage");
  std::optional<pd::TensorSpec> type = getTensorSpec(op.getInput().getType());
  if (pd::Result<size_t> bytes = type ? type->getByteSize() : size_t{0})
    queue.bytes = static_cast<double>(*bytes);
  return success();
}

bool Simulation::receive(size_t index, RecvOp op) {
  MessageQueue &queue =
      getQueue(indices.lookup_or(op.getPeer(), index), index, op.getChannel());
  if (queue.waiting.empty())
    return false;
  Stage &stage = stages[index];
  StageTimeline &timeline = timelines[index];
  const MessageQueue::Message &message = queue.waiting.front();
  double wait = std::max(message.time - timeline.end, 0.0);
  timeline.end += wait;
  if (stage.isInSpan)
    timeline.spans.back().start += wait;
  queue.receipts.push_back(stage.clock[index]);
  for (auto [own, other] : llvm::zip_equal(stage.clock, message.clock))
    own = std::max(own, other);
  queue.waiting.pop_front();
  return true;
}

void Simulation::mark(size_t index, MarkOp op, int64_t tick) {
  StageTimeline &timeline = timelines[index];
  if (std::exchange(stages[index].isInSpan, !op.getLabel().empty()))
    timeline.spans.back().end = timeline.end;
  if (auto lagging = op.getMicrobatch().getDefiningOp<arith::SubIOp>())
    tick -= getConstantIntValue(lagging.getRhs()).value_or(0);
  if (!op.getLabel().empty())
    timeline.spans.push_back({op.getLabel(), tick, timeline.end, timeline.end});
}

FailureOr<bool> Simulation::advance(size_t index) {
  Stage &stage = stages[index];
  size_t first = stage.clock[index];
  for (; stage.clock[index] < stage.ops.size(); ++stage.clock[index]) {
    auto &[op, work, tick] = stage.ops[stage.clock[index]];
    timelines[index].busy += work;
    timelines[index].end += std::exchange(work, 0);
    if (auto recv = dyn_cast_or_null<RecvOp>(op); recv && !receive(index, recv))
      break;
    if (auto own = dyn_cast_or_null<SendOp>(op);
        own && failed(send(index, own)))
      return failure();
    if (auto own = dyn_cast_or_null<MarkOp>(op))
      mark(index, own, tick);
  }
  return stage.clock[index] != first;
}

LogicalResult Simulation::verifyEnd() {
  SmallVector<Operation *> stuck;
  for (auto [index, stage] : llvm::enumerate(stages))
    if (stage.clock[index] < stage.ops.size())
      stuck.push_back(stage.ops[stage.clock[index]].op);
  if (!stuck.empty()) {
    InFlightDiagnostic error =
        stuck.front()->emitOpError("would wait for ever");
    for (Operation *other : llvm::drop_begin(stuck))
      error.attachNote(other->getLoc()) << "as would this one";
    return error;
  }
  for (const MessageQueue &queue : llvm::make_second_range(queues))
    if (!queue.waiting.empty())
      return queue.waiting.front().send->emitOpError("is never received");
  return success();
}

FailureOr<std::vector<StageTimeline>> Simulation::run() {
  for (ReplicateOp region : regions) {
    auto [entry, isNew] =
        indices.try_emplace(region.getMeshAttr(), stages.size());
    if (!isNew)
      return region.emitOpError("is a stage's second region with messages");
    TickUnroller unroller;
    if (failed(unroller.add(*region.getBody(region.getBodyIndex(position)))))
      return failure();
    unroller.ops.push_back({nullptr, unroller.work});
    stages.push_back({std::move(unroller.ops), Clock(regions.size())});
    timelines.push_back({region.getMeshAttr()});
  }
  for (bool isMoving = true; std::exchange(isMoving, false);) {
    for (size_t index : llvm::seq(stages.size())) {
      FailureOr<bool> moved = advance(index);
      if (failed(moved))
        return failure();
      isMoving |= *moved;
    }
  }
  if (failed(verifyEnd()))
    return failure();
  for (const auto &[key, queue] : queues)
    timelines[std::get<1>(key)].inboxBytes +=
        queue.bytes *
        static_cast<double>(std::min(queue.depth + 1, queue.receipts.size()));
  return std::move(timelines);
}

FailureOr<std::vector<StageTimeline>>
pdev::simulateStages(func::FuncOp function) {
  SmallVector<ReplicateOp> regions;
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    auto region =
        isa<RecvOp, SendOp>(op) ? op->getParentOfType<ReplicateOp>() : nullptr;
    if (!region || (!regions.empty() && regions.back() == region))
      return success();
    regions.push_back(region);
    if (region->getParentOp() != function ||
        llvm::any_of(region.getInputs(),
                     [](Value input) { return input.getDefiningOp(); }) ||
        getMesh(op, region.getMeshAttr()).getSize() !=
            getMesh(op, regions.front().getMeshAttr()).getSize())
      return region.emitOpError("is a stage, so it must have the others' size, "
                                "run once, and take only arguments");
    return success();
  });
  if (walk.wasInterrupted())
    return failure();
  std::vector<StageTimeline> first;
  if (regions.empty())
    return first;

  // Messages stay at one position, so each is a pipeline of its own.
  std::set<SmallVector<unsigned>> seen;
  for (int64_t position :
       llvm::seq(getMesh(function, regions.front().getMeshAttr()).getSize())) {
    if (!seen.insert(llvm::map_to_vector(regions,
                                         [&](ReplicateOp region) {
                                           return region.getBodyIndex(position);
                                         }))
             .second)
      continue;
    auto timelines = Simulation(regions, position).run();
    if (failed(timelines))
      return failure();
    if (position == 0)
      first = std::move(*timelines);
  }
  return first;
}

namespace {

struct VerifySchedule : pdev::impl::VerifySchedulePassBase<VerifySchedule> {
  void runOnOperation() override {
    for (func::FuncOp function : getPublicFunctions(getOperation()))
      if (failed(simulateStages(function)))
        return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
