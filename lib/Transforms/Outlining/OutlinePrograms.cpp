//===- OutlinePrograms.cpp - A program for each device --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One walk over the placed function appends to the programs of all devices, so
// each program is the function's order restricted to its device. Whatever a
// device needs and does not hold is sent at the same point of that order, which
// keeps the schedule free of deadlocks.
//
// A replicated body is cloned once, as a function that its devices call. Equal
// programs are therefore cheap to find, and only distinct ones are inlined.
//
//===----------------------------------------------------------------------===//

#include "Outlining/DeviceAnalysis.h"
#include "ParallelDevice/Dialect/Utils/FunctionUniquer.h"
#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

#include <deque>

namespace mlir::pdev {
#define GEN_PASS_DEF_OUTLINEPROGRAMSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
struct Program {
  explicit Program(Location loc)
      : function(func::FuncOp::create(
            loc, "program", FunctionType::get(loc.getContext(), {}, {}))),
        builder(OpBuilder::atBlockEnd(function->addEntryBlock())) {}

  OwningOpRef<func::FuncOp> function;
  OpBuilder builder;
  /// From a value of the entry function to this device's part of it.
  IRMapping values;
  SmallVector<Value> results;
};

class Outliner {
public:
  explicit Outliner(func::FuncOp entry)
      : entry(entry), symbols(entry->getParentOp()), devices(entry),
        nextChannel(getFreeChannel(entry)) {}

  /// Returns the number of distinct programs.
  FailureOr<unsigned> run();

private:
  Program &getProgram(int64_t device);
  Type getLocalType(Value value, int64_t position);
  /// Defines `value` on each of its holders, from a value of a similar type.
  LogicalResult
  define(Value value,
         function_ref<FailureOr<Value>(int64_t position, int64_t device)> get);
  FailureOr<Value> fetch(Value value, int64_t device);

  LogicalResult emit(Operation *op);
  LogicalResult emitLaunch(LaunchOp op);
  LogicalResult emitReplicate(ReplicateOp op);
  LogicalResult emitVariableAccess(Operation *op);
  LogicalResult emitControlFlow(Operation *op);
  func::FuncOp outlineBody(ReplicateOp op, Region &body);
  unsigned finish(ArrayAttr argumentDevices, ArrayAttr resultDevices);

  func::FuncOp entry;
  SymbolTable symbols;
  DeviceAnalysis devices;
  uint32_t nextChannel;
  std::deque<Program> programs;
  SmallVector<func::FuncOp> bodies;
};
} // namespace

Program &Outliner::getProgram(int64_t device) {
  while (std::ssize(programs) <= device)
    programs.emplace_back(entry.getLoc());
  return programs[device];
}

Type Outliner::getLocalType(Value value, int64_t position) {
  ParallelTensorType type = getParallelType(value.getType());
  if (!type)
    return value.getType();
  return pdev::getLocalType(value.getType(),
                            symbols.lookup<MeshOp>(type.getMesh().getAttr()),
                            position);
}

LogicalResult Outliner::define(
    Value value,
    function_ref<FailureOr<Value>(int64_t position, int64_t device)> get) {
  for (auto [position, device] : llvm::enumerate(devices.getHolders(value))) {
    FailureOr<Value> local = get(position, device);
    if (failed(local))
      return failure();
    Program &program = getProgram(device);
    program.values.map(value, castValue(program.builder, value.getLoc(),
                                        getLocalType(value, position), *local));
  }
  return success();
}

FailureOr<Value> Outliner::fetch(Value value, int64_t device) {
  Program &program = getProgram(device);
  if (Value local = program.values.lookupOrNull(value))
    return local;
  if (isCheapToRecompute(value))
    return recompute(program.builder, value);
  int64_t home = devices.getHolders(value).front();
  Program &owner = getProgram(home);
  Builder builder(value.getContext());
  return createTransfer(owner.builder, program.builder,
                        owner.values.lookup(value),
                        builder.getI64IntegerAttr(home),
                        builder.getI64IntegerAttr(device), nextChannel++);
}

LogicalResult Outliner::emitLaunch(LaunchOp op) {
  int64_t device = devices.getIndex(op.getDeviceAttr());
  IRMapping mapping;
  for (OpOperand *input : getInputs(op)) {
    if (mapping.contains(input->get()))
      continue;
    FailureOr<Value> local = fetch(input->get(), device);
    if (failed(local))
      return failure();
    mapping.map(input->get(), *local);
  }
  Program &program = getProgram(device);
  for (Operation &nested : op.getBody()->without_terminator()) {
    program.builder.clone(nested, mapping)->walk([&](Operation *clone) {
      llvm::TypeSwitch<Operation *>(clone).Case<RecvOp, SendOp>([&](auto end) {
        if (auto peer = dyn_cast<StringAttr>(end.getPeer()))
          end.setPeerAttr(
              program.builder.getI64IntegerAttr(devices.getIndex(peer)));
      });
    });
  }
  for (auto [result, yielded] : llvm::zip_equal(
           op.getResults(), op.getBody()->getTerminator()->getOperands()))
    program.values.map(result, mapping.lookup(yielded));
  return success();
}

func::FuncOp Outliner::outlineBody(ReplicateOp op, Region &body) {
  auto function = func::FuncOp::create(
      op.getLoc(), "body", FunctionType::get(op.getContext(), {}, {}));
  function.getBody().takeBody(body);
  IRRewriter rewriter(function.front().getTerminator());
  Operation *yield = function.front().getTerminator();
  rewriter.replaceOpWithNewOp<func::ReturnOp>(yield, yield->getOperands());
  updateFunctionType(function);
  symbols.insert(function);

  // Programs know nothing of meshes: groups become tables of device indices.
  auto mesh = symbols.lookup<MeshOp>(op.getMesh());
  ArrayRef<int64_t> indices = devices.getDevices(op.getMeshAttr());
  DenseMap<std::pair<Attribute, Attribute>, DenseIntElementsAttr> tables;
  auto getTable = [&](ArrayAttr axes, DenseIntElementsAttr groups) {
    DenseIntElementsAttr &table = tables[{axes, groups}];
    if (table)
      return table;
    groups = getGroups(mesh, axes, groups);
    auto members =
        llvm::map_to_vector(groups.getValues<int64_t>(), [&](int64_t position) {
          return indices[position];
        });
    return table = DenseIntElementsAttr::get(groups.getType(), members);
  };
  function.walk([&](Operation *nested) {
    if (auto user = dyn_cast<GroupedOpInterface>(nested))
      user.replaceGroups(getTable(user.getAxesAttr(), user.getGroupsAttr()));
    llvm::TypeSwitch<Operation *>(nested).Case<RecvOp, SendOp>([&](auto end) {
      SmallVector<int64_t> peers(*llvm::max_element(indices) + 1, -1);
      for (auto [own, other] : llvm::zip_equal(
               indices,
               devices.getDevices(cast<FlatSymbolRefAttr>(end.getPeer()))))
        peers[own] = other;
      end.setPeerAttr(rewriter.getDenseI64ArrayAttr(peers));
    });
  });
  return bodies.emplace_back(function);
}

LogicalResult Outliner::emitReplicate(ReplicateOp op) {
  auto callees = llvm::map_to_vector(
      op.getBodies(), [&](Region &body) { return outlineBody(op, body); });
  SmallVector<func::CallOp> calls;
  for (auto [position, device] :
       llvm::enumerate(devices.getDevices(op.getMeshAttr()))) {
    Program &program = getProgram(device);
    func::FuncOp callee = callees[op.getBodyIndex(position)];
    SmallVector<Value> inputs;
    for (auto [input, type] :
         llvm::zip_equal(op.getInputs(), callee.getArgumentTypes()))
      inputs.push_back(castValue(program.builder, op.getLoc(), type,
                                 program.values.lookup(input)));
    calls.push_back(func::CallOp::create(
        program.builder, program.builder.getUnknownLoc(), callee, inputs));
  }
  for (OpResult result : op.getResults())
    (void)define(result, [&](int64_t position, int64_t) {
      return calls[position].getResult(result.getResultNumber());
    });
  return success();
}

LogicalResult Outliner::emitVariableAccess(Operation *op) {
  Value variable = op->getOperand(0);
  for (auto [position, device] :
       llvm::enumerate(devices.getHolders(variable))) {
    Program &program = getProgram(device);
    Operation *clone = program.builder.clone(*op, program.values);
    if (isa<ReadVariableOp>(op))
      clone->getResult(0).setType(getLocalType(op->getResult(0), position));
  }
  return success();
}

LogicalResult Outliner::emitControlFlow(Operation *op) {
  SmallVector<int64_t> participants = devices.getParticipants(op);
  // A device keeps what it holds of the carried values, and all the rest.
  DenseMap<OpOperand *, Value> destinations;
  for (const CarriedValue &carried : getCarriedValues(op))
    for (OpOperand *source : carried.sources)
      destinations[source] = carried.values.front();
  auto getKeptType = [&](Value value, int64_t device) -> Type {
    SmallVector<int64_t> holders = devices.getHolders(value);
    auto *found = llvm::find(holders, device);
    if (found == holders.end() && !holders.empty())
      return {};
    return getLocalType(value, found - holders.begin());
  };
  // All transfers come first: a sender must not have entered or left a region.
  auto cloneOnAll =
      [&](Operation *original) -> FailureOr<SmallVector<Operation *>> {
    SmallVector<SmallVector<Value>> operands(participants.size());
    for (auto [device, kept] : llvm::zip_equal(participants, operands)) {
      for (OpOperand &operand : original->getOpOperands()) {
        Value destination = destinations.lookup(&operand);
        if (destination && !getKeptType(destination, device))
          continue;
        FailureOr<Value> local = fetch(operand.get(), device);
        if (failed(local))
          return failure();
        kept.push_back(*local);
      }
    }
    SmallVector<Operation *> clones;
    for (auto [device, kept] : llvm::zip_equal(participants, operands)) {
      OperationState state(original->getLoc(), original->getName(), kept, {},
                           original->getAttrs());
      SmallVector<Value> results;
      for (Value result : original->getResults()) {
        if (Type type = getKeptType(result, device)) {
          state.addTypes(type);
          results.push_back(result);
        }
      }
      for ([[maybe_unused]] Region &region : original->getRegions())
        state.addRegion();
      Program &program = getProgram(device);
      clones.push_back(program.builder.create(state));
      program.values.map(results, clones.back()->getResults());
    }
    return clones;
  };

  FailureOr<SmallVector<Operation *>> clones = cloneOnAll(op);
  if (failed(clones))
    return failure();
  for (Region &region : op->getRegions()) {
    if (region.empty())
      continue;
    for (auto [device, clone] : llvm::zip_equal(participants, *clones)) {
      Program &program = getProgram(device);
      Block *block = program.builder.createBlock(
          &clone->getRegion(region.getRegionNumber()));
      for (BlockArgument argument : region.getArguments())
        if (Type type = getKeptType(argument, device))
          program.values.map(argument,
                             block->addArgument(type, argument.getLoc()));
    }
    for (Operation &nested : region.front().without_terminator())
      if (failed(emit(&nested)))
        return failure();
    if (failed(cloneOnAll(region.front().getTerminator())))
      return failure();
  }
  for (auto [device, clone] : llvm::zip_equal(participants, *clones))
    getProgram(device).builder.setInsertionPointToEnd(clone->getBlock());
  return success();
}

LogicalResult Outliner::emit(Operation *op) {
  if (op->getNumResults() == 1 && isCheapToRecompute(op->getResult(0)))
    return success();
  if (canSpanDevices(op))
    return emitControlFlow(op);
  if (auto launch = dyn_cast<LaunchOp>(op))
    return emitLaunch(launch);
  if (!isMeshLevel(op))
    return op->emitOpError("has no device; run pdev-place first");
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](ReplicateOp replicate) { return emitReplicate(replicate); })
      .Case<AssignVariableOp, ReadVariableOp>(
          [&](Operation *) { return emitVariableAccess(op); })
      .Case<BroadcastOp, CastOp, PackOp>([&](Operation *) {
        return define(op->getResult(0), [&](int64_t position, int64_t device) {
          return fetch(op->getOperand(isa<PackOp>(op) ? position : 0), device);
        });
      })
      .Case([&](UnpackOp unpack) {
        for (Value result : unpack.getResults())
          (void)define(result, [&](int64_t, int64_t device) {
            return fetch(unpack.getInput(), device);
          });
        return success();
      })
      .Default([&](Operation *) {
        return op->emitOpError("on a mesh must be lowered before outlining");
      });
}

unsigned Outliner::finish(ArrayAttr argumentDevices, ArrayAttr resultDevices) {
  OpBuilder builder(entry);
  FunctionUniquer uniquer(symbols, OperationEquivalence::None);
  llvm::SetVector<func::FuncOp> distinct;
  SmallVector<Attribute> names;
  for (int64_t device : llvm::seq<int64_t>(devices.getNames().size())) {
    Program &program = getProgram(device);
    Block &body = program.function->front();
    if (body.empty() && body.args_empty() && program.results.empty()) {
      names.push_back(builder.getUnitAttr());
      continue;
    }
    func::ReturnOp::create(program.builder, entry.front().back().getLoc(),
                           program.results);
    updateFunctionType(*program.function);
    func::FuncOp function = uniquer.insert(program.function.release());
    distinct.insert(function);
    names.push_back(SymbolRefAttr::get(function));
  }
  for (func::FuncOp function : distinct) {
    function.walk([&](func::CallOp call) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (llvm::is_contained(bodies, callee))
        inlineCall(call, callee);
    });
  }
  for (func::FuncOp body : bodies)
    symbols.erase(body);

  SmallVector<Attribute> initial = getInitialValues(entry);
  ExecutableOp::create(
      builder, entry.getLoc(), entry.getName(), entry.getFunctionType(),
      builder.getArrayAttr(devices.getNames()), builder.getArrayAttr(names),
      argumentDevices, resultDevices,
      initial.empty() ? nullptr : builder.getArrayAttr(initial));
  entry->getParentOp()->removeAttr(PdevDialect::devicesAttrName);
  symbols.erase(entry);
  return distinct.size();
}

FailureOr<unsigned> Outliner::run() {
  Builder builder(entry.getContext());
  SmallVector<Attribute> argumentDevices, resultDevices;
  for (BlockArgument argument : entry.getArguments()) {
    argumentDevices.push_back(
        builder.getDenseI64ArrayAttr(devices.getHolders(argument)));
    (void)define(argument, [&](int64_t position, int64_t device) {
      return getProgram(device).function->front().addArgument(
          getLocalType(argument, position), argument.getLoc());
    });
  }
  for (Operation &op : entry.front().without_terminator())
    if (failed(emit(&op)))
      return failure();
  for (Value result : entry.front().back().getOperands()) {
    SmallVector<int64_t> holders = devices.getHolders(result);
    if (holders.empty())
      holders.push_back(0);
    resultDevices.push_back(builder.getDenseI64ArrayAttr(holders));
    for (int64_t device : holders)
      getProgram(device).results.push_back(*fetch(result, device));
  }
  return finish(builder.getArrayAttr(argumentDevices),
                builder.getArrayAttr(resultDevices));
}

namespace {
struct OutlinePrograms : pdev::impl::OutlineProgramsPassBase<OutlinePrograms> {
  void runOnOperation() override {
    FailureOr<func::FuncOp> entry = getEntryFunction(getOperation());
    if (failed(entry) || failed(getReturn(*entry)))
      return signalPassFailure();
    FailureOr<unsigned> count = Outliner(*entry).run();
    if (failed(count))
      return signalPassFailure();
    numPrograms += *count;
  }
};
} // namespace
