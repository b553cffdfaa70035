//===- Gemm.cpp - Products and convolutions as a GEMM ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each loop belongs to the batch, the rows, the columns or the sum. An operand
// whose loops of one class do not walk it with one stride is copied into a
// dense matrix first. For the input of a convolution, that copy is im2col. The
// host cuts a product into blocks if its copies would be large.
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "Kernels/Products.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include <numeric>

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;

/// The nest's first operands. The sums are its last.
constexpr size_t left = 0, right = 1;
/// Enough for a block to fill a GPU.
constexpr int64_t maxCopyBytes = 64 << 20;

bool pdev::isGemm(linalg::LinalgOp op) {
  if (!SumOfProducts::match(op))
    return false;
  Block *body = op.getBlock();
  Type input = body->getArgument(left).getType(),
       output = body->getArguments().back().getType();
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

/// The x of `max(x, 0)` or of `x < 0 ? 0 : x`, or null.
static Value getReluOperand(Value result) {
  Value x, compared;
  if (matchPattern(result, m_Op<arith::MaximumFOp>(matchers::m_Any(&x),
                                                   m_PosZeroFloat())))
    return x;
  auto isNegative =
      m_Op<arith::CmpFOp>(matchers::m_Any(&compared), m_PosZeroFloat());
  if (!matchPattern(result, m_Op<arith::SelectOp>(isNegative, m_PosZeroFloat(),
                                                  matchers::m_Any(&x))))
    return {};
  auto comparison =
      result.getDefiningOp()->getOperand(0).getDefiningOp<arith::CmpFOp>();
  return x == compared && comparison.getPredicate() == arith::CmpFPredicate::OLT
             ? x
             : Value();
}

/// What the nest's epilogue does, if a GEMM can do that.
static std::optional<pdev_gpu_product_kind_t>
matchEpilogue(const LoopNest &nest) {
  if (!nest.epilogue)
    return PDEV_GPU_PRODUCT;
  // A library's bias has the type of its inputs.
  Type type = nest.operands[left].elementType;
  if (nest.numInputs != right + 2 || !type.isF32() ||
      nest.operands[right + 1].elementType != type)
    return std::nullopt;
  Value result = nest.epilogue->back().getOperand(0);
  Value relu = getReluOperand(result);
  result = relu ? relu : result;
  auto add = result.getDefiningOp<arith::AddFOp>();
  if (!add ||
      !llvm::is_contained(add->getOperands(),
                          nest.operands[right + 1].argument) ||
      !llvm::is_contained(add->getOperands(),
                          nest.epilogue->getArguments().back()))
    return std::nullopt;
  return relu ? PDEV_GPU_PRODUCT_BIAS_RELU : PDEV_GPU_PRODUCT_BIAS;
}

namespace {
class Gemm {
public:
  Gemm(Dispatcher &dispatcher, const LoopNest &whole, bool allowsTf32);
  FailureOr<bool> emit(bool overwrites);

private:
  enum Class { Batch, M, N, K };
  /// For a block whose loops have these sizes.
  LoopList getLoops(Class which, ArrayRef<Value> sizes) const;
  Matrix getMatrix(size_t operand, ArrayRef<Value> sizes) const;
  std::array<Class, 3> getClasses(size_t operand) const {
    return {Batch, operand == right ? K : M, operand == left ? K : N};
  }
  void chooseSteps();
  /// Shortens the steps, outermost first, until the operand's copy is small.
  void bound(size_t operand);
  bool isCut(size_t loop) const { return steps[loop] != nest.loops[loop].size; }
  bool canApplyEpilogue() const;
  /// Cuts the loops that `sizes` does not cover yet.
  void emitBlocks(const LoopNest &block, SmallVector<Value> sizes);
  void emitBlock(const LoopNest &block, ArrayRef<Value> sizes);

  Dispatcher &dispatcher;
  KernelBuilder &b;
  LoopNest nest;
  size_t sums;
  /// For each loop.
  SmallVector<Class> classes;
  SmallVector<Value> steps;
  bool allowsTf32, accumulates = false;
  pdev_gpu_product_kind_t kind = PDEV_GPU_PRODUCT;
};
} // namespace

Gemm::Gemm(Dispatcher &dispatcher, const LoopNest &whole, bool allowsTf32)
    : dispatcher(dispatcher), b(dispatcher.outer), nest(whole),
      sums(whole.numInputs), allowsTf32(allowsTf32) {
  LoopList terms;
  nest.loops.clear();
  for (const Loop &loop : sortByStride(whole.loops, sums))
    (loop.isReduction ? terms : nest.loops).push_back(loop);
  nest.loops.append(sortByStride(terms, right));
  for (const Loop &loop : nest.loops) {
    bool inLeft = !isZeroInteger(loop.strides[left]),
         inRight = !isZeroInteger(loop.strides[right]);
    classes.push_back(loop.isReduction    ? K
                      : inLeft == inRight ? Batch
                      : inLeft            ? M
                                          : N);
    steps.push_back(loop.size);
  }
}

LoopList Gemm::getLoops(Class which, ArrayRef<Value> sizes) const {
  LoopList loops;
  for (auto [loop, own, size] : llvm::zip_equal(nest.loops, classes, sizes))
    if (own == which && !isOneInteger(size))
      loops.emplace_back(loop).size = size;
  return loops;
}

Matrix Gemm::getMatrix(size_t operand, ArrayRef<Value> sizes) const {
  auto [batch, rows, columns] = getClasses(operand);
  return {operand,
          {getLoops(batch, sizes), getLoops(rows, sizes),
           getLoops(columns, sizes)}};
}

void Gemm::bound(size_t operand) {
  std::array order = getClasses(operand);
  auto measure = [&](Class which) {
    return getConstantIntValue(multiplyAll(b, getSizes(getLoops(which, steps))))
        .value_or(INT64_MAX);
  };
  // Cutting the longer side keeps the blocks nearer to squares.
  if (measure(order[1]) < measure(order[2]))
    std::swap(order[1], order[2]);
  Value one = b.index(1),
        room = b.index(maxCopyBytes /
                       getByteWidth(nest.operands[operand].elementType));
  for (Class which : llvm::reverse(order)) {
    for (size_t loop : llvm::reverse(llvm::seq(steps.size()))) {
      if (classes[loop] != which)
        continue;
      Value &step = steps[loop];
      std::optional<int64_t> size = getConstantIntValue(step),
                             most = getConstantIntValue(room);
      if (most == 1)
        step = one;
      else if (!size || !most)
        step = b.max(b.min(step, room), one);
      else if (*size > *most)
        step = b.index(llvm::divideCeilSigned(
            *size, llvm::divideCeilSigned(*size, *most)));
      room = b.div(room, step);
    }
  }
}

/// Cutting a loop for one operand may make another need a copy.
void Gemm::chooseSteps() {
  SmallVector<size_t> open = {left, right, sums};
  auto isCopied = [&](size_t operand) {
    return !getMatrix(operand, steps).getStrides(b);
  };
  for (size_t *next; (next = llvm::find_if(open, isCopied)) != open.end();
       open.erase(next))
    bound(*next);
}

bool Gemm::canApplyEpilogue() const {
  size_t bias = right + 1;
  LoopList columns = getLoops(N, steps);
  return getLoops(Batch, steps).empty() && columns.size() == 1 &&
         isOneInteger(columns[0].strides[bias]) &&
         isOneInteger(columns[0].strides[sums]) &&
         getMatrix(sums, steps).getStrides(b) &&
         llvm::all_of(llvm::seq(steps.size()), [&](size_t loop) {
           return classes[loop] == N ||
                  (isZeroInteger(nest.loops[loop].strides[bias]) &&
                   (classes[loop] != K || !isCut(loop)));
         });
}

void Gemm::emitBlock(const LoopNest &block, ArrayRef<Value> sizes) {
  // The buffers of one block must not outlast its loop.
  Dispatcher own = dispatcher;
  SmallVector<Value> operands = {block.operands[left].pointer,
                                 block.operands[right].pointer,
                                 block.operands[sums].pointer};
  for (Class which : {Batch, M, N, K})
    operands.push_back(multiplyAll(b, getSizes(getLoops(which, sizes))));
  bool copiesSums = false;
  for (auto [place, operand] : llvm::enumerate(std::array{left, right, sums})) {
    if (auto strides = getMatrix(operand, steps).getStrides(b)) {
      operands.append(*strides);
      continue;
    }
    Matrix matrix = getMatrix(operand, sizes);
    operands[place] = own.allocate(nest.operands[operand].elementType,
                                   getMatrix(operand, steps).getCount(b));
    if (operand == sums)
      copiesSums = true;
    else
      emitCopy(own, block, matrix, operands[place], Copy::ToDense);
    Value columns = multiplyAll(b, getSizes(matrix.classes[2]));
    operands.append(
        {b.mul(multiplyAll(b, getSizes(matrix.classes[1])), columns), columns,
         nest.one});
  }
  operands.push_back(b.index(accumulates && !copiesSums));
  if (kind != PDEV_GPU_PRODUCT)
    operands.push_back(block.operands[right + 1].pointer);

  Type input = nest.operands[left].elementType,
       output = nest.operands[sums].elementType;
  emitTiledProduct(own, operands, input, output, kind)
      .setProduct(ArrayRef<int32_t>{
          kind, static_cast<int32_t>(*getRuntimeElementType(input)),
          static_cast<int32_t>(*getRuntimeElementType(output)), allowsTf32});
  if (copiesSums)
    emitCopy(own, block, getMatrix(sums, sizes), operands[2],
             accumulates ? Copy::AddFromDense : Copy::FromDense);
}

void Gemm::emitBlocks(const LoopNest &block, SmallVector<Value> sizes) {
  while (sizes.size() < steps.size() && !isCut(sizes.size()))
    sizes.push_back(steps[sizes.size()]);
  if (sizes.size() == steps.size())
    return emitBlock(block, sizes);
  const Loop &loop = nest.loops[sizes.size()];
  Value step = steps[sizes.size()];
  std::optional<int64_t> known = getConstantIntValue(step),
                         whole = getConstantIntValue(loop.size);
  b.loop(b.index(0), b.divideUp(loop.size, step), 1, [&](Value number) {
    Value first = b.mul(number, step);
    LoopNest inner = block;
    for (auto [operand, stride] :
         llvm::zip_equal(inner.operands, loop.strides)) {
      operand.pointer =
          b.advance(operand.pointer, operand.elementType, b.mul(first, stride));
      operand.offsetFactor =
          std::gcd(operand.offsetFactor,
                   known.value_or(1) * getConstantIntValue(stride).value_or(1));
    }
    bool isEven = known == 1 || (known && whole && *whole % *known == 0);
    sizes.push_back(isEven ? step : b.min(step, b.sub(loop.size, first)));
    emitBlocks(inner, sizes);
  });
}

FailureOr<bool> Gemm::emit(bool overwrites) {
  chooseSteps();
  std::optional<pdev_gpu_product_kind_t> matched = matchEpilogue(nest);
  if (!matched || (nest.epilogue && !canApplyEpilogue()))
    return failure();
  kind = *matched;
  accumulates =
      !overwrites || llvm::any_of(llvm::seq(steps.size()), [&](size_t loop) {
        return classes[loop] == K && isCut(loop);
      });
  emitBlocks(nest, {});
  return !accumulates;
}

FailureOr<bool> pdev::emitGemm(Dispatcher &dispatcher, const LoopNest &nest,
                               bool overwrites, bool allowsTf32) {
  return Gemm(dispatcher, nest, allowsTf32).emit(overwrites);
}
