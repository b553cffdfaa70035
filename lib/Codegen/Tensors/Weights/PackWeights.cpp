//===- PackWeights.cpp - Weights in the order that tiles read -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Tile.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "Tensors/Weights/WeightAnalysis.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

/// Bounds on the elements of a tensor of bytes, from the ops that compute it.
static ConstantIntRanges getByteRange(Value tensor, int depth = 0) {
  constexpr int maxDepth = 8;
  Operation *op = tensor.getDefiningOp();
  ConstantIntRanges any = ConstantIntRanges::maxRange(8);
  if (!op || depth == maxDepth)
    return any;
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
          tensor::ExtractSliceOp>(op))
    return getByteRange(op->getOperand(0), depth + 1);
  if (isa<tensor::ConcatOp>(op)) {
    ConstantIntRanges range = getByteRange(op->getOperand(0), depth + 1);
    for (Value input : op->getOperands().drop_front())
      range = range.rangeUnion(getByteRange(input, depth + 1));
    return range;
  }
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!ScalarCode::isElementwise(generic))
    return any;

  DenseMap<Value, ConstantIntRanges> ranges;
  auto getRange = [&](Value value) {
    if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
      return ConstantIntRanges::constant(constant);
    return ranges.lookup_or(
        value, ConstantIntRanges::maxRange(
                   ConstantIntRanges::getStorageBitwidth(value.getType())));
  };
  if (generic.getNumDpsInputs() == 1 &&
      getElementTypeOrSelf(op->getOperand(0)).isInteger(8))
    ranges.try_emplace(generic.getBody()->getArgument(0),
                       getByteRange(op->getOperand(0), depth + 1));
  for (auto inner : generic.getBody()->getOps<InferIntRangeInterface>())
    if (llvm::all_of(inner->getOperandTypes(), llvm::IsaPred<IntegerType>) &&
        isa<arith::ArithDialect>(inner->getDialect()))
      inner.inferResultRanges(
          llvm::map_to_vector(inner->getOperands(), getRange),
          [&](Value value, const ConstantIntRanges &range) {
            ranges.try_emplace(value, range);
          });
  return getRange(generic.getBody()->back().getOperand(0));
}

namespace {
class Packer {
public:
  Packer(exec::ContractOp op, const CpuTarget &target)
      : b(op.getLoc(), op), op(op), fused(cast<exec::FusedOp>(*op)),
        target(target), sizes(fused.getStaticLoopRanges()),
        right{op.getInputs()[1], fused.getIndexingMapsArray()[1],
              op.getRhsUnsigned()},
        column(op.getColumn()) {}

  bool run();

private:
  bool pays();
  /// Leaves a dequantization to the kernel, so that the codes stay narrow.
  void takeDecoding();
  void chooseNibbles();
  void pack();

  ImplicitLocOpBuilder b;
  exec::ContractOp op;
  exec::FusedOp fused;
  const CpuTarget &target;
  SmallVector<int64_t> sizes;
  Factor right;
  unsigned column;
  int64_t panel = 0;
};
} // namespace

bool Packer::pays() {
  if (!right.map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !right.map.isFunctionOfDim(column))
    return false;
  bool hasRows = false;
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    bool isRead = right.map.isFunctionOfDim(loop);
    if (isRead ? size <= 0 : fused.isReduction(loop))
      return false;
    hasRows |= !isRead && size != 1;
  }
  // Only the left side will tell the depth.
  if (!fused.getIndexingMapsArray()[0].getResultPosition(
          b.getAffineDimExpr(sizes.size() - 1)) &&
      getElementTypeOrSelf(op.getInputs()[0]) != op.getAccumulator())
    return false;
  // Padding to whole panels must not multiply a large weight's memory.
  constexpr int64_t smallWeight = 1 << 14;
  panel = Tile::chooseColumns(sizes[column], op.getAccumulator(), target);
  if (panel > 2 * sizes[column] &&
      ShapedType::getNumElements(right.getShape()) > smallWeight)
    return false;
  takeDecoding();
  // One row streams as well from the weight as it is.
  return hasRows || !op.getDecode().empty() ||
         right.getElementType() != op.getAccumulator();
}

void Packer::takeDecoding() {
  auto producer = right.value.getDefiningOp<linalg::GenericOp>();
  if (!right.getElementType().isFloat() ||
      !ScalarCode::isElementwise(producer, /*readsTables=*/true))
    return;
  // The codes are the one input that is as large as the weight.
  int64_t count = ShapedType::getNumElements(right.getShape());
  SmallVector<OpOperand *> large;
  for (OpOperand *use : getOuterUses(producer))
    if (auto type = dyn_cast<ShapedType>(use->get().getType()))
      if (use != producer.getDpsInitOperand(0) &&
          4 * type.getNumElements() > count)
        large.push_back(use);
  if (large.size() != 1 || large[0]->getOwner() != producer ||
      producer.payloadUsesValueFromOperand(producer.getDpsInitOperand(0)))
    return;
  Value codes = large[0]->get();
  Type element = getElementTypeOrSelf(codes);
  if (!element.isInteger(8) ||
      cast<ShapedType>(codes.getType()).getNumElements() != count)
    return;

  AffineMap loops = inversePermutation(producer.getIndexingMapsArray().back())
                        .compose(right.map);
  FormulaEditor(op, op.getDecode(), element).append({producer, codes, loops});
  right = {codes, producer.getMatchingIndexingMap(large[0]).compose(loops)};
}

void Packer::chooseNibbles() {
  // A vector's columns must all be in one half of the panel.
  if (!right.getElementType().isInteger(8) || !op.getAccumulator().isF32() ||
      panel % (2 * target.getLanes(op.getAccumulator())) != 0)
    return;
  ConstantIntRanges range = getByteRange(right.value);
  if (range.umax().ule(15))
    op.setRhsUnsigned(true);
  else if (right.isUnsigned || range.smin().slt(-8) || range.smax().sgt(7))
    return;
  op.setNibbles(true);
}

void Packer::pack() {
  int64_t group =
      op.getDecode().empty()
          ? getByteWidth(op.getAccumulator()) /
                getByteWidth(getElementTypeOrSelf(op.getInputs()[0]))
          : 1;
  int64_t rowLength = op.getNibbles() ? panel / 2 : panel;

  // For each packed dimension: its size, and the contraction's index.
  SmallVector<int64_t> shape;
  SmallVector<AffineExpr> indices;
  // For each of the contraction's loops: its position, from those dimensions.
  SmallVector<AffineExpr> loops(sizes.size(), b.getAffineConstantExpr(0));
  auto addDimension = [&](unsigned loop, int64_t size, AffineExpr index,
                          int64_t step) {
    loops[loop] = loops[loop] + b.getAffineDimExpr(shape.size()) * step;
    shape.push_back(size);
    indices.push_back(index);
  };
  unsigned depth = sizes.size() - 1;
  for (unsigned loop : llvm::seq(depth))
    if (loop != column && !fused.isReduction(loop) &&
        right.map.isFunctionOfDim(loop))
      addDimension(loop, sizes[loop], b.getAffineDimExpr(loop), 1);
  int64_t panels = llvm::divideCeilSigned(sizes[column], panel);
  addDimension(column, panels, b.getAffineDimExpr(column).floorDiv(panel),
               panel);
  for (unsigned loop : llvm::seq(depth))
    if (fused.isReduction(loop))
      addDimension(loop, sizes[loop], b.getAffineDimExpr(loop), 1);
  addDimension(depth, sizes[depth] / group,
               b.getAffineDimExpr(depth).floorDiv(group), group);
  addDimension(column, rowLength, b.getAffineDimExpr(column) % rowLength, 1);
  if (group > 1)
    addDimension(depth, group, b.getAffineDimExpr(depth) % group, 1);

  Type element = right.getElementType();
  Value source = right.value;
  if (int64_t spare = panels * panel - sizes[column]) {
    SmallVector<OpFoldResult> low(right.getShape().size(), b.getIndexAttr(0)),
        high = low;
    high[*right.map.getResultPosition(b.getAffineDimExpr(column))] =
        b.getIndexAttr(spare);
    source = tensor::PadOp::create(
        b, Type(), source, low, high,
        arith::ConstantOp::create(b, b.getZeroAttr(element)).getResult());
  }
  SmallVector<AffineMap> maps;
  for (int64_t first = 0; first < panel; first += rowLength) {
    maps.push_back(right.map.compose(
        AffineMap::get(shape.size(), 0, loops, b.getContext())));
    loops[column] = loops[column] + rowLength;
  }
  SmallVector<Value> inputs(maps.size(), source);
  maps.push_back(b.getMultiDimIdentityMap(shape.size()));
  auto body = [&](OpBuilder &, Location, ValueRange x) {
    Value packed = x[0];
    if (op.getNibbles()) {
      Value low = arith::AndIOp::create(
          b, x[0], arith::ConstantIntOp::create(b, element, 15));
      packed = arith::OrIOp::create(
          b, low,
          arith::ShLIOp::create(b, x[1],
                                arith::ConstantIntOp::create(b, element, 4)));
    }
    linalg::YieldOp::create(b, packed);
  };
  Value empty = tensor::EmptyOp::create(b, shape, element);
  op->setOperand(
      1, linalg::GenericOp::create(
             b, empty.getType(), inputs, empty, maps,
             SmallVector(shape.size(), utils::IteratorType::parallel), body)
             .getResult(0));

  maps = fused.getIndexingMapsArray();
  maps[1] = AffineMap::get(sizes.size(), 0, indices, b.getContext());
  fused.setIndexingMaps(maps);
  op.setPanel(panel);
  if (group > 1)
    op.setGroup(group);
}

bool Packer::run() {
  if (!pays())
    return false;
  chooseNibbles();
  pack();
  return true;
}

namespace {
struct PackWeights : pdev::impl::PackWeightsPassBase<PackWeights> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> target = CpuTarget::get(targetCpu, &getContext());
    if (failed(target))
      return signalPassFailure();
    WeightAnalysis weights(getOperation());
    getOperation().walk([&](exec::ContractOp op) {
      if (op.getResult() && !op.getPanel() &&
          weights.isWeight(op.getInputs()[1]) &&
          !weights.isWeight(op.getResult()))
        numPacked += Packer(op, *target).run();
    });
  }
};
} // namespace
