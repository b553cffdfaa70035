//===- Matmul.cpp - Packed, register-tiled matrix products ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tile of C, 6 rows by as many vectors as there are registers for, stays in
// registers while k advances. Around that:
//
//   for each block of columns, for each block of k:
//     pack the block of B into panels as wide as a tile     stays in L2
//     for each 6 rows of A                                  stays in L1
//       for each panel: update the tile
//
// Edge tiles are narrower kernels of the same kind, so nothing is padded or
// masked. Operands are read in place where packing would not pay.
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul.h"

#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;
using Values = KernelBuilder::Values;

enum : size_t { A, B, C };

constexpr int64_t tileRows = 6;
constexpr int64_t maxBlockDepth = 256;
constexpr int64_t depthUnroll = 4;

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

static bool addsProducts(const LoopNest &nest) {
  if (nest.numInputs != 2 || nest.operands.size() != 3 ||
      nest.body->getOperations().size() != 3)
    return false;
  auto multiply = dyn_cast<arith::MulFOp>(nest.body->front());
  auto add = nest.body->back().getOperand(0).getDefiningOp<arith::AddFOp>();
  auto takes = [](Operation *op, Value first, Value second) {
    return llvm::is_contained(op->getOperands(), first) &&
           llvm::is_contained(op->getOperands(), second);
  };
  return multiply && add && (add.getType().isF32() || add.getType().isF64()) &&
         takes(multiply, nest.operands[A].argument,
               nest.operands[B].argument) &&
         takes(add, multiply, nest.operands[C].argument);
}

/// Removes the longest loop that `fits`.
static std::optional<Loop> takeLoop(SmallVectorImpl<Loop> &loops,
                                    function_ref<bool(const Loop &)> fits) {
  auto getSize = [](const Loop &loop) {
    return getConstantIntValue(loop.size).value_or(INT64_MAX);
  };
  Loop *best = nullptr;
  for (Loop &loop : loops)
    if (fits(loop) && (!best || getSize(loop) >= getSize(*best)))
      best = &loop;
  if (!best)
    return std::nullopt;
  Loop taken = *best;
  loops.erase(best);
  return taken;
}

std::optional<Matmul> Matmul::match(const LoopNest &nest) {
  if (!addsProducts(nest))
    return std::nullopt;
  LoopNest outer = nest;
  auto isColumn = [](const Loop &loop) {
    return isOneInteger(loop.strides[C]) && isZeroInteger(loop.strides[A]);
  };
  if (llvm::none_of(outer.loops, isColumn)) {
    std::swap(outer.operands[A], outer.operands[B]);
    for (Loop &loop : outer.loops)
      std::swap(loop.strides[A], loop.strides[B]);
  }
  std::optional<Loop> n = takeLoop(outer.loops, isColumn);
  std::optional<Loop> m = takeLoop(outer.loops, [](const Loop &loop) {
    return !loop.isReduction && isZeroInteger(loop.strides[B]);
  });
  std::optional<Loop> k =
      takeLoop(outer.loops, [](const Loop &loop) { return loop.isReduction; });
  if (!m || !n || !k)
    return std::nullopt;
  return Matmul{outer, *m, *n, *k};
}

//===----------------------------------------------------------------------===//
// The tile kernel
//===----------------------------------------------------------------------===//

/// Calls `body` with the start and the width of each register of a row.
static void forEachRegister(int64_t columns, int64_t lanes,
                            function_ref<void(int64_t, int64_t)> body) {
  for (int64_t start = 0; start < columns; start += lanes)
    body(start, std::min(lanes, columns - start));
}

static int64_t getLanes(const CpuTarget &target, Type element) {
  return target.vectorBits / element.getIntOrFloatBitWidth();
}

static void buildTileKernel(KernelBuilder &b, ValueRange arguments,
                            Type element, int64_t rows, int64_t columns,
                            int64_t lanes) {
  Value a = arguments[0], bPanel = arguments[1], c = arguments[2];
  Value aRowStride = arguments[3], aDepthStride = arguments[4];
  Value bDepthStride = arguments[5], cRowStride = arguments[6];
  Value depth = arguments[7], one = b.index(1);
  auto getRow = [&](Value base, Value stride, int64_t row) {
    return b.advance(base, element, b.mul(stride, b.index(row)));
  };
  auto loadRow = [&](Value row, Values &into) {
    forEachRegister(columns, lanes, [&](int64_t start, int64_t width) {
      into.push_back(
          b.load(b.advance(row, element, b.index(start)), element, one, width));
    });
  };
  auto addOuterProduct = [&](Value k, Values &tile) {
    Values bRow;
    loadRow(b.advance(bPanel, element, b.mul(k, bDepthStride)), bRow);
    Value *sum = tile.begin();
    for (int64_t row : llvm::seq(rows)) {
      Value at = b.advance(getRow(a, aRowStride, row), element,
                           b.mul(k, aDepthStride));
      Value scalar = b.load(at, element, one, 1);
      for (Value vector : bRow) {
        Value factor = b.widen(scalar, getWidth(vector));
        *sum = LLVM::FMulAddOp::create(b, factor, vector, *sum);
        ++sum;
      }
    }
  };

  Values tile;
  for (int64_t row : llvm::seq(rows))
    loadRow(getRow(c, cRowStride, row), tile);
  for (const Segment &segment : b.segment(depth, depthUnroll)) {
    tile = b.loop(segment.begin, segment.end, segment.width, tile,
                  [&](Value k, ValueRange carried) {
                    Values next = carried;
                    for (int64_t step : llvm::seq(segment.width))
                      addOuterProduct(b.add(k, b.index(step)), next);
                    return next;
                  });
  }
  Value *sum = tile.begin();
  for (int64_t row : llvm::seq(rows))
    forEachRegister(columns, lanes, [&](int64_t start, int64_t) {
      b.store(*sum++,
              b.advance(getRow(c, cRowStride, row), element, b.index(start)),
              one);
    });
  func::ReturnOp::create(b);
}

func::FuncOp MatmulEmitter::getTileKernel(Type element, int64_t rows,
                                          int64_t columns) {
  std::string name = llvm::formatv("tile_{0}x{1}x{2}", rows, columns, element);
  if (auto kernel = symbols.lookup<func::FuncOp>(name))
    return kernel;
  KernelBuilder b(UnknownLoc::get(element.getContext()), element.getContext());
  SmallVector<Type> types(3, b.getType<LLVM::LLVMPointerType>());
  types.append(5, b.getIndexType());
  auto kernel = func::FuncOp::create(b, name, b.getFunctionType(types, {}));
  kernel.setPrivate();
  symbols.insert(kernel);
  b.setInsertionPointToStart(kernel.addEntryBlock());
  buildTileKernel(b, kernel.getArguments(), element, rows, columns,
                  getLanes(target, element));
  return kernel;
}

//===----------------------------------------------------------------------===//
// The loops around it
//===----------------------------------------------------------------------===//

namespace {
class Blocker {
public:
  Blocker(KernelBuilder &b, const Matmul &matmul, MatmulEmitter &emitter,
          const CpuTarget &target, function_ref<Value(int64_t)> getScratch);

  void emit();

private:
  /// `columns` by `depth` elements of B, in panels of `width` columns.
  struct Block {
    Value columns, depth;
    int64_t width;
  };

  void walk(ArrayRef<Loop> loops, ValueRange pointers,
            function_ref<void(ValueRange)> body);
  void emitColumns(ValueRange pointers, const Segment &segment);
  void copyRow(Value from, Value stride, Value to, int64_t width);
  void packB(Value from, const Block &block);
  void emitRows(ValueRange pointers, const Block &block, int64_t rows);

  KernelBuilder &b;
  const Matmul &matmul;
  MatmulEmitter &emitter;
  Type element;
  int64_t lanes, tileColumns, blockDepth, blockColumns;
  /// The outer loops that change B, and those that can reuse a packed block.
  SmallVector<Loop> batchLoops, rowLoops;
  /// Null if the operand is read in place.
  Value packedA, packedB;
};
} // namespace

Blocker::Blocker(KernelBuilder &b, const Matmul &matmul, MatmulEmitter &emitter,
                 const CpuTarget &target,
                 function_ref<Value(int64_t)> getScratch)
    : b(b), matmul(matmul), emitter(emitter),
      element(matmul.outer.operands[C].elementType),
      lanes(getLanes(target, element)),
      tileColumns(lanes * (target.numVectorRegisters / 8)) {
  auto getSize = [](const Loop &loop) {
    return getConstantIntValue(loop.size).value_or(INT32_MAX);
  };
  double rows = getSize(matmul.m);
  for (const Loop &loop : matmul.outer.loops) {
    bool reusesB = isZeroInteger(loop.strides[B]);
    (reusesB ? rowLoops : batchLoops).push_back(loop);
    rows *= reusesB ? getSize(loop) : 1;
  }

  // Equal blocks, so that the last is not a sliver. One of B fills half of the
  // smallest L2 that comes with this vector width.
  int64_t bytes = getByteWidth(element);
  int64_t depth = getSize(matmul.k), columns = getSize(matmul.n);
  blockDepth = llvm::divideCeil(depth, llvm::divideCeil(depth, maxBlockDepth));
  int64_t blockBytes = target.vectorBits == 512 ? 512 << 10 : 256 << 10;
  blockColumns = std::min<int64_t>(
      llvm::alignDown(blockBytes / bytes / blockDepth, tileColumns),
      llvm::alignTo(columns, tileColumns));

  constexpr int64_t l1Bytes = 16 * 1024;
  bool isWorthPacking =
      rows > 2 * tileRows && depth * columns > l1Bytes / bytes;
  int64_t bSize = 0, aSize = 0;
  if (isWorthPacking || !isOneInteger(matmul.n.strides[B]))
    bSize = blockColumns * blockDepth;
  if (!isOneInteger(matmul.k.strides[A]) && columns > tileColumns)
    aSize = tileRows * blockDepth;
  if (aSize + bSize == 0)
    return;
  Value scratch = getScratch((aSize + bSize) * bytes);
  packedB = bSize ? scratch : Value();
  packedA = aSize ? b.advance(scratch, element, b.index(bSize)) : Value();
}

void Blocker::walk(ArrayRef<Loop> loops, ValueRange pointers,
                   function_ref<void(ValueRange)> body) {
  if (loops.empty())
    return body(pointers);
  b.loop(b.index(0), loops.front().size, 1, [&](Value at) {
    walk(loops.drop_front(),
         matmul.outer.advance(b, pointers, loops.front(), at), body);
  });
}

void Blocker::copyRow(Value from, Value stride, Value to, int64_t width) {
  forEachRegister(width, lanes, [&](int64_t start, int64_t count) {
    Value source = b.advance(from, element, b.mul(stride, b.index(start)));
    b.store(b.load(source, element, stride, count),
            b.advance(to, element, b.index(start)), b.index(1));
  });
}

void Blocker::packB(Value from, const Block &block) {
  Value columnStride = matmul.n.strides[B], zero = b.index(0);
  auto copy = [&](Value k, Value column) {
    Value source =
        b.add(b.mul(k, matmul.k.strides[B]), b.mul(column, columnStride));
    Value target =
        b.add(b.mul(column, block.depth), b.mul(k, b.index(block.width)));
    copyRow(b.advance(from, element, source), columnStride,
            b.advance(packedB, element, target), block.width);
  };
  // The inner loop follows B through memory.
  if (isOneInteger(columnStride))
    b.loop(zero, block.depth, 1, [&](Value k) {
      b.loop(zero, block.columns, block.width,
             [&](Value column) { copy(k, column); });
    });
  else
    b.loop(zero, block.columns, block.width, [&](Value column) {
      b.loop(zero, block.depth, 1, [&](Value k) { copy(k, column); });
    });
}

void Blocker::emitRows(ValueRange pointers, const Block &block, int64_t rows) {
  Value a = pointers[A];
  Value aRowStride = matmul.m.strides[A], aDepthStride = matmul.k.strides[A];
  if (packedA && block.width == tileColumns) {
    b.loop(b.index(0), block.depth, 1, [&](Value k) {
      copyRow(b.advance(a, element, b.mul(k, aDepthStride)), aRowStride,
              b.advance(packedA, element, b.mul(k, b.index(rows))), rows);
    });
    a = packedA;
    aRowStride = b.index(1);
    aDepthStride = b.index(rows);
  }
  func::FuncOp kernel = emitter.getTileKernel(element, rows, block.width);
  b.loop(b.index(0), block.columns, block.width, [&](Value column) {
    Value panel = packedB
                      ? b.advance(packedB, element, b.mul(column, block.depth))
                      : b.advance(pointers[B], element, column);
    Value panelStride = packedB ? b.index(block.width) : matmul.k.strides[B];
    func::CallOp::create(b, kernel,
                         ValueRange{a, panel,
                                    b.advance(pointers[C], element, column),
                                    aRowStride, aDepthStride, panelStride,
                                    matmul.m.strides[C], block.depth});
  });
}

void Blocker::emitColumns(ValueRange pointers, const Segment &segment) {
  const LoopNest &nest = matmul.outer;
  auto emitBlock = [&](ValueRange corner, const Block &block) {
    if (packedB)
      packB(corner[B], block);
    walk(rowLoops, corner, [&](ValueRange top) {
      for (const Segment &rows : b.segment(matmul.m.size, tileRows))
        b.loop(rows.begin, rows.end, rows.width, [&](Value row) {
          emitRows(nest.advance(b, top, matmul.m, row), block, rows.width);
        });
    });
  };
  b.loop(segment.begin, segment.end, blockColumns, [&](Value column) {
    Value columns = b.min(b.sub(segment.end, column), b.index(blockColumns));
    Values left = nest.advance(b, pointers, matmul.n, column);
    b.loop(b.index(0), matmul.k.size, blockDepth, [&](Value k) {
      Value depth = b.min(b.sub(matmul.k.size, k), b.index(blockDepth));
      emitBlock(nest.advance(b, left, matmul.k, k),
                {columns, depth, segment.width});
    });
  });
}

void Blocker::emit() {
  SmallVector<int64_t> widths = {tileColumns};
  if (!getConstantIntValue(matmul.n.size))
    widths.push_back(lanes);
  walk(batchLoops, matmul.outer.getPointers(), [&](ValueRange pointers) {
    for (const Segment &segment : b.segment(matmul.n.size, widths))
      emitColumns(pointers, segment);
  });
}

void MatmulEmitter::emit(KernelBuilder &builder, const Matmul &matmul,
                         function_ref<Value(int64_t)> getScratch) {
  Blocker(builder, matmul, *this, target, getScratch).emit();
}
