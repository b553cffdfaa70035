//===- MatmulBlocks.cpp - A product's way through the caches --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//   for each block of columns, for each block of the sums:
//     pack the block of B into panels as wide as a tile     stays in L2
//     for each strip of rows, as high as a tile             stays in L1
//       for each panel: update the tile, and prefetch from the next block of B
//       after the last block of the sums: apply the epilogue to the strip
//
// Edge tiles are narrower kernels of the same kind, so nothing is padded or
// masked. Operands are read in place where packing would not pay. The sums keep
// their order whatever the blocks are.
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul.h"
#include "Kernels/BodyEmitter.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;
using Values = KernelBuilder::Values;

constexpr size_t opA = Matmul::a, opB = Matmul::b;
constexpr int64_t lineBytes = 64;

/// The least size that covers `whole` in as few blocks as `most` does, so that
/// the last is not a sliver.
static int64_t evenOut(int64_t whole, int64_t most) {
  return llvm::divideCeilSigned(whole, llvm::divideCeilSigned(whole, most));
}

namespace {
class Blocker {
public:
  Blocker(KernelBuilder &b, const Matmul &matmul, TileKernels &tiles,
          const CpuTarget &target);

  void emit(WorkShare &share);
  int64_t getScratchBytes() const { return scratchBytes; }

private:
  /// A block of B, and the rows that it is multiplied with.
  struct Block {
    /// At row 0 and column 0, and at the block's place in the sums.
    Values pointers;
    Segment rows, columns;
    Value taps, depth;
    Value isFirst, isLast;
    /// The corner of the next block of B.
    Value next;
  };

  void chooseBlocks(const CpuTarget &target);
  void emitBlocks(ValueRange pointers, const Segment &rows,
                  const Segment &columns);
  void emitBlock(const Block &block);
  Values getRow(ValueRange pointers, Value row);
  /// Calls `body` for the part of the block that each width of tile covers.
  void forEachWidth(const Block &block,
                    function_ref<void(const Segment &)> body);
  Value getPanel(const Block &block, Value column);
  void copy(Value from, Value stride, Value to, int64_t count);
  void packB(const Block &block, Value from, Value packedOffset);
  void packA(const Block &block, TileRow &row);
  void emitStrip(const Block &block, Value first, int64_t height);
  void prefetch(const Block &block, Value call);
  void emitEpilogue(const Block &block, Value row);

  KernelBuilder &b;
  const Matmul &matmul;
  const LoopNest &nest;
  TileKernels &tiles;
  Type element;
  int64_t bytes, lanes, rowCount = 1;
  Value zero, one, allRows;
  Tile tile;
  int64_t blockColumns, blockTaps, blockDepth;
  /// The lines of the next block to prefetch with each tile.
  int64_t linesPerTile = 0;
  /// Null if the operand is read in place.
  Value packedA, packedB;
  int64_t scratchBytes = 0;
};
} // namespace

Blocker::Blocker(KernelBuilder &b, const Matmul &matmul, TileKernels &tiles,
                 const CpuTarget &target)
    : b(b), matmul(matmul), nest(matmul.nest), tiles(tiles),
      element(nest.operands.back().elementType), bytes(getByteWidth(element)),
      lanes(target.getLanes(element)), zero(b.index(0)), one(b.index(1)),
      allRows(countIterations(b, matmul.rows)) {
  rowCount = getConstantIntValue(allRows).value_or(INT32_MAX);
  tile = Tile::choose(rowCount, matmul.n.getSizeOrMost(), element, target);
  chooseBlocks(target);
}

void Blocker::chooseBlocks(const CpuTarget &target) {
  int64_t columns = llvm::alignTo(matmul.n.getSizeOrMost(), tile.columns),
          depth = matmul.k.getSizeOrMost(), taps = matmul.taps.getSizeOrMost();
  double bBytes = static_cast<double>(columns * bytes) * depth * taps;
  int64_t strips = llvm::divideCeilSigned(rowCount, tile.rows);
  bool isSmall = 2 * bBytes <= target.l1Bytes;
  bool packsB =
      !isOneInteger(matmul.n.strides[opB]) || (strips > 2 && !isSmall);

  // A block of B fills half of L2, and a strip of A a fifth of L1 unless that
  // saves a pass over C. B in place is read along its rows, a few at a time.
  int64_t room = target.l2Bytes / 2 / bytes,
          usualDepth = target.l1Bytes / 32 / bytes;
  constexpr int64_t streamedRows = 16, maxColumns = 1024;
  int64_t most = packsB ? std::clamp(room / columns, usualDepth, 4 * usualDepth)
                 : isSmall ? depth * taps
                           : streamedRows;
  blockDepth = evenOut(depth, most);
  blockTaps = evenOut(taps, std::max<int64_t>(most / blockDepth, 1));
  int64_t panels = std::max<int64_t>(
      std::min(room / (blockDepth * blockTaps), maxColumns) / tile.columns, 1);
  panels = evenOut(columns / tile.columns, panels);
  blockColumns = panels * tile.columns;

  int64_t bSize =
      packsB ? llvm::alignTo(blockColumns * blockTaps * blockDepth, lineBytes)
             : 0;
  int64_t aSize = (!isOneInteger(matmul.k.strides[opA]) && panels > 1)
                      ? tile.rows * blockTaps * blockDepth
                      : 0;
  scratchBytes = (aSize + bSize) * bytes;
  if (scratchBytes > 0) {
    Value scratch = b
                        .getPointerAndStrides(exec::ScratchOp::create(
                            b, MemRefType::get(scratchBytes, b.getI8Type()), 0))
                        .first;
    packedB = bSize ? scratch : Value();
    packedA = aSize ? b.advance(scratch, element, b.index(bSize)) : Value();
  }

  // With few rows, waiting for memory would take a large part of the time. A B
  // that is likely to be in L3 arrives sooner than prefetches pay.
  constexpr int64_t maxLinesPerTile = 64, manyStrips = 128;
  bool hasLines = isOneInteger(matmul.n.strides[opB]) ||
                  isOneInteger(matmul.k.strides[opB]);
  if (packsB && hasLines && bBytes >= 16.0 * target.l2Bytes &&
      strips < manyStrips)
    linesPerTile = std::min(
        llvm::divideCeilSigned(bSize * bytes / lineBytes, strips * panels),
        maxLinesPerTile);
}

Values Blocker::getRow(ValueRange pointers, Value row) {
  return nest.advance(b, pointers, matmul.rows,
                      delinearize(b, matmul.rows, row));
}

void Blocker::forEachWidth(const Block &block,
                           function_ref<void(const Segment &)> body) {
  SmallVector<int64_t> widths = {tile.columns};
  if (!getConstantIntValue(matmul.n.size))
    widths.push_back(lanes);
  for (const Segment &segment : b.segment(matmul.n.size, widths))
    body(b.clip(segment, block.columns.begin, block.columns.end));
}

Value Blocker::getPanel(const Block &block, Value column) {
  if (!packedB)
    return b.advance(block.pointers[opB], element, column);
  return b.advance(packedB, element,
                   b.mul(b.sub(column, block.columns.begin),
                         b.mul(block.taps, block.depth)));
}

void Blocker::copy(Value from, Value stride, Value to, int64_t count) {
  for (int64_t first = 0; first < count; first += lanes)
    b.store(b.load(b.advance(from, element, b.mul(stride, b.index(first))),
                   element, stride, std::min(lanes, count - first)),
            b.advance(to, element, b.index(first)), one);
}

/// One tap, which starts `packedOffset` steps into each panel. The inner loop
/// follows B through memory.
void Blocker::packB(const Block &block, Value from, Value packedOffset) {
  Value columnStride = matmul.n.strides[opB],
        depthStride = matmul.k.strides[opB];
  auto getSource = [&](Value k, Value column) {
    return b.advance(from, element,
                     b.add(b.mul(k, depthStride), b.mul(column, columnStride)));
  };
  auto getTarget = [&](Value k, Value column, int64_t width) {
    return b.advance(getPanel(block, column), element,
                     b.mul(b.add(packedOffset, k), b.index(width)));
  };
  if (isOneInteger(columnStride)) {
    b.loop(zero, block.depth, 1, [&](Value k) {
      forEachWidth(block, [&](const Segment &part) {
        b.loop(part, [&](Value column) {
          copy(getSource(k, column), one, getTarget(k, column, part.width),
               part.width);
        });
      });
    });
    return;
  }
  forEachWidth(block, [&](const Segment &part) {
    b.loop(part, [&](Value column) {
      int64_t line = lineBytes / bytes;
      Value rest = zero;
      if (isOneInteger(depthStride) && part.width % lanes == 0) {
        rest = b.mul(b.div(block.depth, b.index(line)), b.index(line));
        b.loop(zero, rest, line, [&](Value k) {
          for (int64_t first = 0; first < part.width; first += lanes)
            for (auto [step, vector] : llvm::enumerate(b.loadTransposed(
                     getSource(k, b.add(column, b.index(first))), element,
                     columnStride, lanes, line)))
              b.store(vector,
                      b.advance(getTarget(k, column, part.width), element,
                                b.index(step * part.width + first)),
                      one);
        });
      }
      b.loop(rest, block.depth, 1, [&](Value k) {
        copy(getSource(k, column), columnStride,
             getTarget(k, column, part.width), part.width);
      });
    });
  });
}

void Blocker::packA(const Block &block, TileRow &row) {
  Value height = b.index(row.a.size());
  b.loop(zero, block.taps, 1, [&](Value tap) {
    b.loop(zero, block.depth, 1, [&](Value k) {
      Value offset = b.add(b.mul(tap, row.aTapStep), b.mul(k, row.aStep));
      Value to = b.advance(packedA, element,
                           b.mul(b.add(b.mul(tap, block.depth), k), height));
      if (matmul.rows.size() == 1)
        return copy(b.advance(row.a.front(), element, offset),
                    matmul.rows.front().strides[opA], to, std::ssize(row.a));
      for (auto [index, from] : llvm::enumerate(row.a))
        copy(b.advance(from, element, offset), one,
             b.advance(to, element, b.index(index)), 1);
    });
  });
  for (auto [index, pointer] : llvm::enumerate(row.a))
    pointer = b.advance(packedA, element, b.index(index));
  row.aStep = height;
  row.aTapStep = b.mul(block.depth, height);
}

/// The block is taken as runs of lines, along whichever of its sides is
/// contiguous.
void Blocker::prefetch(const Block &block, Value call) {
  bool isByRows = isOneInteger(matmul.n.strides[opB]);
  Value runStride = isByRows ? matmul.k.strides[opB] : matmul.n.strides[opB];
  Value linesPerRun = b.index(llvm::divideCeilSigned(
      (isByRows ? blockColumns : blockDepth) * bytes, lineBytes));
  Value first = b.mul(call, b.index(linesPerTile));
  Value all = b.mul(linesPerRun,
                    b.index(isByRows ? blockDepth * blockTaps : blockColumns));
  b.loop(first, b.min(b.add(first, b.index(linesPerTile)), all), 1,
         [&](Value line) {
           Value run = b.div(line, linesPerRun),
                 along = b.sub(line, b.mul(run, linesPerRun));
           Value address =
               b.advance(block.next, element,
                         b.add(b.mul(run, runStride),
                               b.mul(along, b.index(lineBytes / bytes))));
           LLVM::Prefetch::create(b, address, /*rw=*/0,
                                  /*hint=*/2, /*cache=*/1);
         });
}

void Blocker::emitStrip(const Block &block, Value first, int64_t height) {
  TileRow row{};
  Values c;
  for (int64_t index : llvm::seq(height)) {
    Values pointers = getRow(block.pointers, b.add(first, b.index(index)));
    row.a.push_back(pointers[opA]);
    c.push_back(pointers.back());
  }
  row.depth = block.depth;
  row.taps = block.taps;
  row.aStep = matmul.k.strides[opA];
  row.aTapStep = matmul.taps.strides[opA];
  row.starts = block.isFirst;
  row.start =
      nest.start
          ? nest.start
          : arith::ConstantOp::create(b, b.getZeroAttr(element)).getResult();
  if (packedA)
    packA(block, row);
  forEachWidth(block, [&](const Segment &part) {
    Value width = b.index(part.width);
    row.columns = part.width;
    row.bStep = packedB ? width : matmul.k.strides[opB];
    row.bTapStep =
        packedB ? b.mul(block.depth, width) : matmul.taps.strides[opB];
    row.panelStride = packedB ? b.mul(block.taps, row.bTapStep) : width;
    auto call = [&](Value column, Value panels) {
      row.b = getPanel(block, column);
      row.c = llvm::map_to_vector(c, [&](Value pointer) {
        return b.advance(pointer, element, column);
      });
      row.panels = panels;
      tiles.call(b, row);
    };
    if (linesPerTile == 0 || part.width != tile.columns || height != tile.rows)
      return call(part.begin,
                  b.div(b.max(b.sub(part.end, part.begin), zero), width));
    Value strip = b.div(b.sub(first, block.rows.begin), b.index(tile.rows));
    b.loop(part, [&](Value column) {
      prefetch(block, b.add(b.mul(strip, b.index(blockColumns / tile.columns)),
                            b.div(b.sub(column, part.begin), width)));
      call(column, one);
    });
  });
}

void Blocker::emitEpilogue(const Block &block, Value row) {
  Values pointers = getRow(block.pointers, row);
  forEachWidth(block, [&](const Segment &part) {
    b.loop(part, [&](Value column) {
      // Wider than this, a long body would run out of registers.
      int64_t most = 2 * lanes;
      for (int64_t first = 0; first < part.width; first += most) {
        Position at(
            nest.advance(b, pointers, matmul.n, b.add(column, b.index(first))));
        int64_t width = std::min(most, part.width - first);
        Value sums = b.load(at.pointers.back(), element, one, width);
        b.store(pdev::emitEpilogue(b, nest, at, &matmul.n, width, sums),
                at.pointers.back(), one);
      }
    });
  });
}

void Blocker::emitBlock(const Block &block) {
  if (packedB)
    b.loop(zero, block.taps, 1, [&](Value tap) {
      packB(block,
            b.advance(block.pointers[opB], element,
                      b.mul(tap, matmul.taps.strides[opB])),
            b.mul(tap, block.depth));
    });
  b.loop(block.rows, [&](Value first) {
    Value end = b.min(b.add(first, b.index(tile.rows)), block.rows.end);
    SmallVector<Segment> heights = b.segment(allRows, tile.rows);
    for (const Segment &strips : heights)
      b.loop(heights.size() == 1 ? Segment{first, end, strips.width}
                                 : b.clip(strips, first, end),
             [&](Value row) { emitStrip(block, row, strips.width); });
    if (nest.epilogue)
      b.loop(first, b.createOrFold<arith::SelectOp>(block.isLast, end, first),
             1, [&](Value row) { emitEpilogue(block, row); });
  });
}

void Blocker::emitBlocks(ValueRange pointers, const Segment &rows,
                         const Segment &columns) {
  // The blocks of the sums, as loops.
  SmallVector<Loop> steps = matmul.sums;
  for (auto [loop, size] :
       {std::pair(&matmul.taps, blockTaps), {&matmul.k, blockDepth}}) {
    Loop &step = steps.emplace_back(*loop);
    step.size = b.divideUp(loop->size, b.index(size));
    for (Value &stride : step.strides)
      stride = b.mul(stride, b.index(size));
  }
  Value count = countIterations(b, steps);
  auto isEqual = [&](Value x, Value y) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, x, y);
  };
  auto getRest = [&](const Loop &loop, Value position, int64_t size) {
    return loop.getSizeOrMost() % size == 0 && getConstantIntValue(loop.size)
               ? b.index(size)
               : b.min(b.sub(loop.size, b.mul(position, b.index(size))),
                       b.index(size));
  };
  b.loop(columns, [&](Value column) {
    Value end = b.min(b.add(column, b.index(blockColumns)), columns.end);
    b.loop(zero, count, 1, [&](Value step) {
      Values at = delinearize(b, steps, step);
      Value following = b.add(step, one), isLast = isEqual(following, count);
      Value next = nest.advance(b, pointers, steps,
                                delinearize(b, steps,
                                            b.createOrFold<arith::SelectOp>(
                                                isLast, zero, following)))[opB];
      next =
          b.advance(next, element,
                    b.mul(b.createOrFold<arith::SelectOp>(isLast, end, column),
                          matmul.n.strides[opB]));
      emitBlock({nest.advance(b, pointers, steps, at),
                 rows,
                 {column, end, blockColumns},
                 getRest(matmul.taps, at.end()[-2], blockTaps),
                 getRest(matmul.k, at.back(), blockDepth),
                 isEqual(step, nest.start ? zero : count),
                 isLast,
                 next});
    });
  });
}

void Blocker::emit(WorkShare &share) {
  // Threads that divide the rows each pack all of B, and those that divide the
  // columns each read all of A.
  constexpr int64_t costOfPacking = 4;
  bool sharesRows = rowCount > costOfPacking * matmul.n.getSizeOrMost() ||
                    matmul.n.getSizeOrMost() < 4 * tile.columns;
  share.emit(b, matmul.batches,
             sharesRows ? countIterations(share.getCaller(), matmul.rows)
                        : matmul.n.size,
             sharesRows ? tile.rows : tile.columns,
             [&](ValueRange positions, Value low, Value high) {
               Segment rows{sharesRows ? low : zero,
                            sharesRows ? high : allRows, tile.rows};
               Segment columns{sharesRows ? zero : low,
                               sharesRows ? matmul.n.size : high, blockColumns};
               emitBlocks(nest.advance(b, nest.getPointers(), matmul.batches,
                                       positions),
                          rows, columns);
             });
}

int64_t Matmul::emit(KernelBuilder &builder, WorkShare &share,
                     TileKernels &tiles, const CpuTarget &target) const {
  Blocker blocker(builder, *this, tiles, target);
  blocker.emit(share);
  return blocker.getScratchBytes();
}
