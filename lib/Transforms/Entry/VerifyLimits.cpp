//===- VerifyLimits.cpp - Refuse what would exhaust the compiler ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/TensorSpec.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_VERIFYLIMITSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// Regions and calls inside each other. Passes recurse through both.
static constexpr int64_t maxDepth = 128;
static constexpr int64_t maxOpCount = 1 << 20;

static LogicalResult verifyType(Type type, Location loc) {
  // Lowerings split the dimensions of an argument.
  constexpr int64_t maxInnerRank = 4 * pd::maxRank;
  constexpr int64_t maxIntegerWidth = 128, maxVectorElements = 4096;

  if (auto integer = dyn_cast<IntegerType>(type))
    if (integer.getWidth() < 1 || integer.getWidth() > maxIntegerWidth)
      return emitError(loc, "an integer must have from 1 to ")
             << maxIntegerWidth << " bits, unlike " << type;
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || !shaped.hasRank())
    return success();
  if (shaped.getRank() > maxInnerRank)
    return emitError(loc, "a tensor has rank ")
           << shaped.getRank() << ", and the limit is " << maxInnerRank;

  // An empty tensor is held to the limit too, so that no stride overflows.
  uint64_t count = 1;
  for (int64_t size : shaped.getShape())
    count =
        llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(size, 1));
  Type element = shaped.getElementType();
  uint64_t width =
      element.isIntOrFloat()
          ? llvm::divideCeil(std::max(element.getIntOrFloatBitWidth(), 1U), 8)
          : 8;
  if (count > pd::maxTensorBytes / width)
    return emitError(loc) << type << " exceeds the limit of "
                          << (pd::maxTensorBytes >> 40) << " TiB";
  if (isa<VectorType>(type) && count > maxVectorElements)
    return emitError(loc) << type << " exceeds the limit of "
                          << maxVectorElements << " elements";
  return success();
}

/// It is written out in full, however short its text.
static LogicalResult verifySparse(SparseElementsAttr constant, Location loc) {
  constexpr int64_t maxElements = 1 << 24;
  if (failed(verifyType(constant.getType(), loc)))
    return failure();
  if (constant.getNumElements() <= maxElements)
    return success();
  return emitError(loc, "a sparse constant exceeds the limit of ")
         << maxElements << " elements";
}

namespace {
/// Of an op, with its regions and the functions that it names.
struct Extent {
  int64_t ops = 1, depth = 1;
};

class Measurer {
public:
  explicit Measurer(ModuleOp module) : symbols(module) {
    types.addWalk([this](Type type) {
      return WalkResult(verifyType(type, current->getLoc()));
    });
    types.addWalk([this](SparseElementsAttr constant) {
      return WalkResult(verifySparse(constant, current->getLoc()));
    });
  }

  /// `level` ops and calls are around `op`.
  FailureOr<Extent> measure(Operation *op, int64_t level);

private:
  SmallVector<Operation *> getParts(Operation *op);

  SymbolTable symbols;
  /// It visits each type once.
  AttrTypeWalker types;
  Operation *current = nullptr;
  DenseMap<Operation *, Extent> functions;
};
} // namespace

SmallVector<Operation *> Measurer::getParts(Operation *op) {
  SmallVector<Operation *> parts;
  for (Region &region : op->getRegions())
    llvm::append_range(parts, llvm::make_pointer_range(region.getOps()));
  op->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
    if (auto callee = symbols.lookup<func::FuncOp>(name.getAttr()))
      parts.push_back(callee);
  });
  return parts;
}

FailureOr<Extent> Measurer::measure(Operation *op, int64_t level) {
  auto tooDeep = [&] {
    return emitError(op->getLoc(), "regions and calls are nested more than ")
           << maxDepth << " deep";
  };
  bool isFunction = isa<func::FuncOp>(op);
  // A recursive call counts as one op, and gets its own error later.
  if (isFunction)
    if (auto [known, isNew] = functions.try_emplace(op); !isNew)
      return known->second;
  if (level > maxDepth)
    return tooDeep();

  current = op;
  SmallVector<Type> own(op->getResultTypes());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(own, block.getArgumentTypes());
  if (types.walk(op->getAttrDictionary()).wasInterrupted() ||
      llvm::any_of(
          own, [&](Type type) { return types.walk(type).wasInterrupted(); }))
    return failure();

  // Folding would drop such a loop before its step is checked at run time.
  if (auto loop = dyn_cast<scf::ForOp>(op))
    if (std::optional<APInt> step = loop.getConstantStep();
        step &&
        (step->isZero() || (step->isNegative() && !loop.getUnsignedCmp())))
      return emitError(op->getLoc(), "the step of a loop must be positive");

  Extent extent;
  for (Operation *part : getParts(op)) {
    FailureOr<Extent> inner = measure(part, level + !isFunction);
    if (failed(inner))
      return failure();
    extent.ops += inner->ops;
    extent.depth = std::max(extent.depth, inner->depth + !isFunction);
    if (extent.ops > maxOpCount)
      return emitError(op->getLoc(),
                       "with its calls inlined, this has more than ")
             << maxOpCount << " ops";
  }
  if (level + extent.depth - 1 > maxDepth)
    return tooDeep();
  if (isFunction)
    functions[op] = extent;
  return extent;
}

namespace {
struct VerifyLimits : pdev::impl::VerifyLimitsPassBase<VerifyLimits> {
  void runOnOperation() override {
    Measurer measurer(getOperation());
    for (Operation &op : getOperation().getOps())
      if (failed(measurer.measure(&op, 0)))
        return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
