//===- Gemm.cpp - Products and convolutions as a GEMM ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each loop belongs to the batch, the rows, the columns or the sum. An operand
// whose loops of one class do not walk it with one stride is copied into a
// dense matrix first. For the input of a convolution, that copy is im2col.
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "Kernels/Products.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;

/// The nest's operands.
constexpr size_t left = 0, right = 1, sums = 2;
constexpr int64_t maxCopyBytes = int64_t{2} << 30;

bool pdev::isGemm(linalg::LinalgOp op) {
  if (!SumOfProducts::match(op))
    return false;
  Block *body = op.getBlock();
  Type input = body->getArgument(left).getType(),
       output = body->getArgument(sums).getType();
  bool widens = input != output;
  if (!input.isFloat() || body->getArgument(right).getType() != input ||
      (widens && (input.getIntOrFloatBitWidth() != 16 || !output.isF32())))
    return false;

  // A product with a vector is bound by memory, as any reduction is.
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return llvm::all_of(llvm::seq(maps.size()), [&](size_t absent) {
    return llvm::any_of(
        llvm::enumerate(op.getStaticLoopRanges()), [&](auto loop) {
          return loop.value() != 1 &&
                 llvm::all_of(llvm::enumerate(maps), [&](auto map) {
                   return map.value().isFunctionOfDim(loop.index()) ==
                          (map.index() != absent);
                 });
        });
  });
}

namespace {
/// One operand as a batch of matrices.
struct Matrix {
  /// Its one stride for each class of loops, if the loops walk it as one.
  std::optional<SmallVector<Value>> getStrides(KernelBuilder &b) const;
  Value getCount(KernelBuilder &b) const {
    return multiplyAll(b, getSizes(getLoops()));
  }
  LoopList getLoops() const {
    return llvm::to_vector(
        llvm::concat<const Loop>(classes[0], classes[1], classes[2]));
  }

  size_t operand;
  /// The batch, the rows and the columns.
  std::array<LoopList, 3> classes;
};
} // namespace

std::optional<SmallVector<Value>> Matrix::getStrides(KernelBuilder &b) const {
  SmallVector<Value> strides;
  for (ArrayRef<Loop> loops : classes) {
    for (auto [outer, inner] :
         llvm::zip(loops, loops.drop_front(!loops.empty())))
      if (!isEqualConstantIntOrValue(outer.strides[operand],
                                     b.mul(inner.strides[operand], inner.size)))
        return std::nullopt;
    strides.push_back(loops.empty() ? b.index(0)
                                    : loops.back().strides[operand]);
  }
  // BLAS takes lines that are contiguous, and that do not overlap.
  auto hasLinesAlong = [&](size_t along, size_t across) {
    return isOneInteger(strides[along]) &&
           getConstantIntValue(strides[across]).value_or(INT64_MAX) >=
               getConstantIntValue(multiplyAll(b, getSizes(classes[along])))
                   .value_or(0);
  };
  if (hasLinesAlong(1, 2) || hasLinesAlong(2, 1))
    return strides;
  return std::nullopt;
}

enum class Copy { ToDense, FromDense, AddFromDense };

static void emitCopy(Dispatcher &dispatcher, const LoopNest &product,
                     const Matrix &matrix, Value dense, Copy kind) {
  KernelBuilder &b = dispatcher.outer;
  LoopNest::Operand own = product.operands[matrix.operand];
  Block body;
  OpBuilder inside(b.getContext());
  inside.setInsertionPointToEnd(&body);
  BlockArgument from = body.addArgument(own.elementType, b.getLoc()),
                to = body.addArgument(own.elementType, b.getLoc());
  Value value = from;
  if (kind == Copy::AddFromDense)
    value = arith::AddFOp::create(inside, b.getLoc(), to, from);
  linalg::YieldOp::create(inside, b.getLoc(), value);

  LoopNest nest;
  nest.body = &body;
  nest.one = product.one;
  nest.numInputs = 1;
  nest.operands = {own, {dense, own.elementType}};
  nest.loops = matrix.getLoops();
  Value stride = b.index(1);
  for (Loop &loop : llvm::reverse(nest.loops)) {
    loop = {loop.size, {loop.strides[matrix.operand], stride}};
    stride = b.mul(stride, loop.size);
    if (kind != Copy::ToDense)
      std::swap(loop.strides[0], loop.strides[1]);
  }
  if (kind != Copy::ToDense)
    std::swap(nest.operands[0], nest.operands[1]);
  nest.operands[0].argument = from;
  nest.operands[1].argument = to;
  emitElementwise(dispatcher, nest);
}

LogicalResult pdev::emitGemm(Dispatcher &dispatcher, const LoopNest &nest,
                             bool overwrites, bool allowsTf32) {
  KernelBuilder &b = dispatcher.outer;
  LoopList batch, m, n, k;
  for (const Loop &loop : sortByStride(nest.loops, sums)) {
    bool inLeft = !isZeroInteger(loop.strides[left]),
         inRight = !isZeroInteger(loop.strides[right]);
    (loop.isReduction    ? k
     : inLeft == inRight ? batch
     : inLeft            ? m
                         : n)
        .push_back(loop);
  }
  k = sortByStride(k, right);
  Matrix matrices[] = {
      {left, {batch, m, k}}, {right, {batch, k, n}}, {sums, {batch, m, n}}};
  for (const Matrix &matrix : matrices)
    if (!matrix.getStrides(b) &&
        getConstantIntValue(matrix.getCount(b)).value_or(0) >
            maxCopyBytes /
                getByteWidth(nest.operands[matrix.operand].elementType))
      return failure();

  SmallVector<Value> operands = nest.getPointers();
  for (const LoopList *loops : {&batch, &m, &n, &k})
    operands.push_back(multiplyAll(b, getSizes(*loops)));
  bool copiesSums = false;
  for (const Matrix &matrix : matrices) {
    if (std::optional<SmallVector<Value>> strides = matrix.getStrides(b)) {
      operands.append(*strides);
      continue;
    }
    Value &pointer = operands[matrix.operand];
    pointer = dispatcher.allocate(nest.operands[matrix.operand].elementType,
                                  matrix.getCount(b));
    if (matrix.operand == sums)
      copiesSums = true;
    else
      emitCopy(dispatcher, nest, matrix, pointer, Copy::ToDense);
    Value columns = multiplyAll(b, getSizes(matrix.classes[2]));
    operands.append(
        {b.mul(multiplyAll(b, getSizes(matrix.classes[1])), columns), columns,
         nest.one});
  }
  operands.push_back(b.index(!overwrites && !copiesSums));

  Type input = nest.operands[left].elementType,
       output = nest.operands[sums].elementType;
  emitTiledProduct(dispatcher, operands, input, output)
      .setProduct(ArrayRef<int32_t>{
          static_cast<int32_t>(*getRuntimeElementType(input)),
          static_cast<int32_t>(*getRuntimeElementType(output)), allowsTf32});
  if (copiesSums)
    emitCopy(dispatcher, nest, matrices[sums], operands[sums],
             overwrites ? Copy::FromDense : Copy::AddFromDense);
  return success();
}
