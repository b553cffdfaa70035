//===- Localize.cpp - From whole tensors to each device's pieces ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Sharding/Bodies.h"
#include "Sharding/Reshard.h"
#include "Sharding/Rules/Shared.h"
#include "Sharding/VerifyLayouts.h"
#include "Utils/ControlFlow.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOCALIZEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

static void localize(PieceBuilder &b, Block &block);

static void localizeCompute(PieceBuilder &b, Operation *op) {
  FactorRule rule = FactorRule::get(op);
  auto partitionable = dyn_cast<PartitionableOpInterface>(op);
  if (!partitionable ||
      llvm::all_of(rule.tensors, [&](const TensorRule &tensor) {
        return b.grid.getLayout(tensor.value).isWhole();
      })) {
    b.cloneOnPieces(op);
    return;
  }
  for (const TensorRule &tensor : rule.getOperands())
    if (Layout layout = tensor.initializes
                            ? b.grid.getLayout(tensor.initializes)
                            : Layout();
        layout.partial)
      b.replace(*tensor.use, keepOnFirst(b, b.get(*tensor.use).local,
                                         layout.partial, layout.reduction));
  b.cause =
      b.getStringAttr("the op reads across the pieces of a split dimension");
  SmallVector<Value> locals = partitionable.buildPiece(b);
  for (auto [result, local] : llvm::zip_equal(op->getResults(), locals))
    b.pieces.map(result, castValue(b, op->getLoc(),
                                   b.getLocalType(b.get(result)), local));
}

static void localizeControlFlow(PieceBuilder &b, Operation *op) {
  Operation *copy = b.cloneWithoutRegions(*op, b.pieces);
  copy->removeAttr(PdevDialect::layoutsAttrName);
  for (auto [result, local] :
       llvm::zip_equal(op->getResults(), copy->getResults()))
    local.setType(b.getLocalType(b.get(result)));
  OpBuilder::InsertionGuard guard(b);
  for (auto [region, local] :
       llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    if (region.empty())
      continue;
    Block *block = b.createBlock(&local);
    for (BlockArgument argument : region.getArguments())
      b.pieces.map(argument, block->addArgument(b.getLocalType(b.get(argument)),
                                                argument.getLoc()));
    localize(b, region.front());
    b.clone(region.front().back(), b.pieces);
  }
}

/// Its region already works on pieces along the manual axes.
static void localizeManual(PieceBuilder &b, ManualOp op) {
  Block &body = *op.getBody();
  for (auto [argument, input] :
       llvm::zip_equal(body.getArguments(), op.getInputs()))
    b.pieces.map(argument, b.get(input).local);
  localize(b, body);
  for (auto [result, yielded] :
       llvm::zip_equal(op.getResults(), body.back().getOperands()))
    b.pieces.map(result, b.get(yielded).local);
}

/// Several all-reduces as one, on their elements end to end.
static void localizeJoined(PieceBuilder &b, ArrayRef<ConstrainOp> steps) {
  SmallVector<Value> parts;
  auto getLocalType = [&](ConstrainOp step) {
    return cast<RankedTensorType>(b.getLocalType(b.get(step)));
  };
  for (ConstrainOp step : steps)
    if (int64_t count = getLocalType(step).getNumElements(); count > 0)
      parts.push_back(
          reshape(b, b.get(step.getInput()).local, {b.getIndexAttr(count)}));
  ConstrainOp first = steps.front();
  Value all = parts.empty()
                  ? tensor::EmptyOp::create(b, ArrayRef<int64_t>{0},
                                            first.getType().getElementType())
                        .getResult()
                  : b.createOrFold<tensor::ConcatOp>(0, parts);
  Layout from = b.grid.getLayout(first.getInput());
  b.setLoc(b.getFusedLoc(llvm::map_to_vector(
      steps, [](ConstrainOp step) { return step.getLoc(); })));
  b.cause = b.getStringAttr(llvm::formatv("{0}; it is combined with {1} more",
                                          b.cause ? b.cause.strref() : "",
                                          steps.size() - 1)
                                .str());
  all = b.explain(AllReduceOp::create(
      b, all, from.reduction,
      b.grid.getNames(toList(from.partial & ~b.grid.getLayout(first).partial)),
      nullptr));
  int64_t start = 0;
  for (ConstrainOp step : steps) {
    RankedTensorType type = getLocalType(step);
    int64_t count = type.getNumElements();
    if (count == 0) {
      b.pieces.map(step.getResult(), b.get(step.getInput()).local);
      continue;
    }
    Value part = tensor::ExtractSliceOp::create(
        b, all, Sizes{b.getIndexAttr(start)}, Sizes{b.getIndexAttr(count)},
        Sizes{b.getIndexAttr(1)});
    b.pieces.map(
        step.getResult(),
        reshape(b, part,
                getAsIndexOpFoldResult(b.getContext(), type.getShape())));
    start += count;
  }
}

/// All devices must draw the same random tensor.
static void localizeSeed(PieceBuilder &b, SeedOp op) {
  b.cause = b.getStringAttr("all devices need the same seed");
  Value own = wrapScalar(b, op.getLoc(), SeedOp::create(b));
  Value shared =
      b.explain(BroadcastFromOp::create(b, own, 0, nullptr, nullptr));
  b.pieces.map(op.getResult(),
               unwrapScalar(b, op.getLoc(), op.getType(), shared));
}

/// Every device has the whole tensors. The first runs the op, and shares its
/// results.
static void localizeEffect(PieceBuilder &b, Operation *op) {
  Value isFirst = arith::CmpIOp::create(
      b, arith::CmpIPredicate::eq,
      b.getRank(llvm::to_vector_of<Axis>(llvm::seq(b.grid.getNumAxes()))),
      b.index(0));
  auto branch =
      scf::IfOp::create(b, op->getResultTypes(), isFirst, /*addThenBlock=*/true,
                        /*addElseBlock=*/op->getNumResults() > 0);
  b.setInsertionPointToStart(branch.thenBlock());
  b.cloneOnPieces(op);
  scf::YieldOp::create(b,
                       llvm::map_to_vector(op->getResults(), [&](Value result) {
                         return b.pieces.lookup(result);
                       }));
  if (op->getNumResults() > 0) {
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(
        b, llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Value {
          return tensor::EmptyOp::create(b, type, ValueRange());
        }));
  }
  b.setInsertionPointAfter(branch);
  b.cause = b.getStringAttr("one device calls the host for all");
  for (auto [result, own] :
       llvm::zip_equal(op->getResults(), branch.getResults()))
    b.pieces.map(result, b.explain(BroadcastFromOp::create(b, own, 0, nullptr,
                                                           nullptr)));
}

static void localize(PieceBuilder &b, Block &block) {
  SmallVector<ConstrainOp> joined;
  for (Operation &op : block.without_terminator()) {
    b.setLoc(op.getLoc());
    if (auto step = dyn_cast<ConstrainOp>(op)) {
      joined.push_back(step);
      if (step.getJoined())
        continue;
      b.cause =
          joined.front()->getAttrOfType<StringAttr>(PdevDialect::causeAttrName);
      if (joined.size() > 1)
        localizeJoined(b, joined);
      else
        b.pieces.map(step.getResult(),
                     buildStep(b, b.get(step.getInput()), *step.getStep(),
                               b.grid.getLayout(step)));
      joined.clear();
    } else if (canSpanDevices(&op) || isa<StageOp>(op)) {
      localizeControlFlow(b, &op);
    } else if (auto manual = dyn_cast<ManualOp>(op)) {
      localizeManual(b, manual);
    } else if (isa<HostCallOp, PrintOp>(op) &&
               !op.getParentOfType<ManualOp>()) {
      localizeEffect(b, &op);
    } else if (auto seed = dyn_cast<SeedOp>(op)) {
      localizeSeed(b, seed);
    } else {
      localizeCompute(b, &op);
    }
  }
}

static LogicalResult localize(func::FuncOp function) {
  if (failed(verifyLayouts(function, Stage::Collectives)))
    return failure();
  Block &whole = function.front();
  Operation *terminator = whole.getTerminator();
  if (!llvm::all_of(whole.getArgumentTypes(), hasLayout) ||
      !llvm::all_of(terminator->getOperandTypes(), llvm::IsaPred<TensorType>))
    return function.emitError(
        "only a function of tensors and variables can be partitioned");
  Grid grid(getPartitionMesh(function));
  DeviceClasses classes(grid);
  auto addClasses = [&](ValueRange values) {
    for (Value value : values)
      if (hasLayout(value.getType()))
        classes.add(value.getType(), grid.getLayout(value));
  };
  function.walk([&](Block *block) {
    addClasses(block->getArguments());
    for (Operation &op : *block)
      addClasses(op.getResults());
  });
  auto getParallelType = [&](Value value) {
    return grid.getParallelType(value.getType(), grid.getLayout(value));
  };

  auto parallel = std::make_unique<Block>();
  for (BlockArgument argument : whole.getArguments())
    parallel->addArgument(getParallelType(argument), argument.getLoc());
  OpBuilder builder(function.getContext());
  builder.setInsertionPointToEnd(parallel.get());
  auto build = [&](PieceBuilder &b, ValueRange arguments) {
    b.pieces.map(whole.getArguments(), arguments);
    localize(b, whole);
    return llvm::map_to_vector(terminator->getOperands(), [&](Value result) {
      return b.pieces.lookup(result);
    });
  };
  ReplicateOp region = classes.createRegion(
      builder, function.getLoc(),
      llvm::map_to_vector(terminator->getOperands(), getParallelType),
      parallel->getArguments(), build);
  func::ReturnOp::create(builder, terminator->getLoc(), region.getResults());

  whole.dropAllReferences();
  whole.erase();
  function.getBody().push_back(parallel.release());
  updateFunctionType(function);
  function->removeAttr(PdevDialect::meshAttrName);
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  for (DictionaryAttr &own : attributes) {
    NamedAttrList list(own);
    list.erase(PdevDialect::layoutAttrName);
    own = list.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(attributes);
  function.removeResAttrsAttr();
  return success();
}

namespace {
struct Localize : pdev::impl::LocalizePassBase<Localize> {
  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation()))
      if (failed(localize(function)))
        return signalPassFailure();
  }
};
} // namespace
