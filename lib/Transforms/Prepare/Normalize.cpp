//===- Normalize.cpp - Reduce a program to known ops ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static bool isSupported(Type type) {
  type = getValueType(type);
  if (auto tensor = dyn_cast<TensorType>(type)) {
    std::optional<pd::TensorSpec> spec = getTensorSpec(type);
    if (tensor.hasRank() && (!spec || spec->shape.size() > pd::maxRank ||
                             (spec->isStatic() && !spec->getByteSize())))
      return false;
    return getRuntimeElementType(tensor.getElementType()).has_value();
  }
  return type.isIntOrIndex() ||
         (!isEncoded(type) && getRuntimeElementType(type));
}

static bool isSupported(Operation *op) {
  if (isa<tensor::GatherOp, tensor::ScatterOp, affine::AffineForOp,
          affine::AffineIfOp, affine::AffineParallelOp, CopyOp, LaunchOp>(op))
    return false;
  return isa<func::FuncOp, func::ReturnOp, cf::AssertOp, ub::PoisonOp>(op) ||
         isa_and_nonnull<affine::AffineDialect, arith::ArithDialect,
                         linalg::LinalgDialect, math::MathDialect, PdevDialect,
                         scf::SCFDialect, tensor::TensorDialect>(
             op->getDialect());
}

/// Whether the op only moves its elements, and so may have encoded ones.
static bool movesElements(Operation *op) {
  return isa<func::ReturnOp, AllGatherOp, AllToAllOp, AssignVariableOp,
             ConstrainOp, FetchOp, PermuteOp, ReadVariableOp, RecvOp, SendOp,
             StorageCastOp, tensor::CastOp, tensor::ConcatOp, tensor::DimOp,
             tensor::EmptyOp, tensor::ExtractSliceOp, tensor::InsertSliceOp>(
      op);
}

static LogicalResult verifySupported(func::FuncOp program) {
  auto verifyValues = [](ValueRange values) -> WalkResult {
    for (Value value : values)
      if (!isSupported(value.getType()))
        return emitError(value.getLoc(), "cannot compile a value of type ")
               << value.getType();
    return WalkResult::advance();
  };
  if (verifyValues(program.getArguments()).wasInterrupted())
    return failure();
  WalkResult walk = program.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isSupported(op))
      return WalkResult(
          op->emitError("cannot compile '")
          << op->getName()
          << "'; lower it to linalg, tensor, arith, math and scf");
    for (Type type :
         llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
      if (auto tensor = dyn_cast<TensorType>(getValueType(type));
          tensor && isEncoded(tensor.getElementType()) && !movesElements(op))
        return WalkResult(op->emitError("cannot compile a value of type ")
                          << type);
    return verifyValues(op->getResults());
  });
  return failure(walk.wasInterrupted());
}

/// The executable's signature keeps the signedness and the encoded types for
/// the caller.
static void dropSignedness(func::FuncOp program) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](IntegerType type) -> Type {
    return IntegerType::get(type.getContext(), type.getWidth());
  });
  replacer.addReplacement([](RankedTensorType type) -> Type {
    return type.clone(getStorageType(type.getElementType()));
  });
  replacer.addReplacement([](DenseIntElementsAttr values) -> Attribute {
    auto type = dyn_cast<IntegerType>(values.getElementType());
    if (!type || type.isSignless())
      return values;
    return values.bitcast(IntegerType::get(type.getContext(), type.getWidth()));
  });
  replacer.recursivelyReplaceElementsIn(program, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

static void keepUnwrittenOutputs(RewriterBase &rewriter, linalg::GenericOp op) {
  Operation *yield = op.getBody()->getTerminator();
  rewriter.setInsertionPoint(yield);
  for (auto [init, old, yielded] :
       llvm::zip_equal(op.getDpsInitsMutable(), op.getRegionOutputArgs(),
                       yield->getOpOperands())) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    // A loop that the output does not follow may be empty, or dynamic.
    bool writesAll =
        map.isProjectedPermutation() &&
        llvm::all_of(llvm::enumerate(op.getStaticLoopRanges()), [&](auto loop) {
          return loop.value() > 0 || map.isFunctionOfDim(loop.index());
        });
    if (!writesAll && old.use_empty())
      yielded.set(exec::OverwriteOp::create(rewriter, op.getLoc(),
                                            old.getType(), old, yielded.get()));
  }
}

/// Upstream's lowering truncates the selector to 32 bits.
static LogicalResult narrowSelector(RewriterBase &rewriter,
                                    scf::IndexSwitchOp op) {
  if (!llvm::all_of(op.getCases(), llvm::isInt<32>))
    return failure();
  int64_t unused = 0;
  while (llvm::is_contained(op.getCases(), unused))
    ++unused;
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value shifted = arith::AddIOp::create(
      b, op.getArg(), arith::ConstantIndexOp::create(b, int64_t{1} << 31));
  Value fits =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ule, shifted,
                            arith::ConstantIndexOp::create(b, UINT32_MAX));
  op.getArgMutable().assign(arith::SelectOp::create(
      b, fits, op.getArg(), arith::ConstantIndexOp::create(b, unused)));
  return success();
}

static LogicalResult decompose(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](linalg::AggregatedOpInterface aggregate) -> LogicalResult {
        FailureOr<SmallVector<Value>> results =
            aggregate.decomposeOperation(rewriter);
        if (succeeded(results))
          rewriter.replaceOp(op, *results);
        return results;
      })
      .Case([&](linalg::PackOp pack) {
        return linalg::lowerPack(rewriter, pack);
      })
      .Case([&](linalg::UnPackOp unpack) {
        return linalg::lowerUnPack(rewriter, unpack);
      })
      .Case([&](linalg::GenericOp generic) {
        keepUnwrittenOutputs(rewriter, generic);
        return success();
      })
      .Case([&](scf::IndexSwitchOp choice) {
        return narrowSelector(rewriter, choice);
      })
      .Case([&](tensor::ReshapeOp reshape) {
        return success(reshape.getType().hasRank() &&
                       reshape.getSource().getType().hasRank());
      })
      .Case([&](tensor::BitcastOp bitcast) {
        if (llvm::any_of(
                std::array{bitcast.getType(), bitcast.getSource().getType()},
                [](TensorType type) {
                  return type.getElementType().isUnsignedInteger();
                }))
          return success();
        rewriter.replaceOp(
            op, rewriter.createOrFold<arith::BitcastOp>(
                    op->getLoc(), bitcast.getType(), bitcast.getSource()));
        return success();
      })
      .Case([&](cf::AssertOp assertion) {
        // A check would read "{}" as a placeholder.
        SmallVector<StringRef> parts;
        assertion.getMsg().split(parts, "{}");
        rewriter.replaceOpWithNewOp<CheckOp>(
            op, assertion.getArg(), llvm::join(parts, "{ }"), ValueRange());
        return success();
      })
      .Default([](Operation *) { return success(); });
}

namespace {
struct Normalize : pdev::impl::NormalizePassBase<Normalize> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (failed(verifySupported(program)))
      return signalPassFailure();
    if (!keepSignedness)
      dropSignedness(program);

    IRRewriter rewriter(&getContext());
    WalkResult walk = program.walk([&](Operation *op) -> WalkResult {
      if (failed(decompose(rewriter, op)))
        return op->emitOpError("cannot be compiled in this form");
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();

    RewritePatternSet patterns(&getContext());
    linalg::populateElementwiseToLinalgConversionPatterns(patterns);
    walkAndApplyPatterns(program, std::move(patterns));
  }
};
} // namespace
