//===- Blocks.cpp - A matmul's way through the caches ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
//   for each block of rows, of columns, and of the sums:
//     stage the block of B as panels, unless it is packed        stays in L2
//     for each strip of rows, as high as a tile                  stays in L1
//       for each panel: update the tile, and prefetch from the next block of B
//       after the last block of the sums: apply the epilogue to the strip
//
// The sums are in scratch memory, so the output is written once, in its own
// type. Their order does not depend on how threads divide the work.
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Staging.h"
#include "Kernels/BodyEmitter.h"
#include "ParallelDevice/Codegen/Arena.h"
#include <numeric>

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;
using Values = KernelBuilder::Values;

constexpr size_t opA = Matmul::a, opB = Matmul::b;

/// The least size that covers `whole` in as few blocks as `most` does, so that
/// the last is not a sliver.
static int64_t evenOut(int64_t whole, int64_t most) {
  return llvm::divideCeilSigned(
      whole, llvm::divideCeilSigned(whole, std::max<int64_t>(most, 1)));
}

namespace {
class Blocker {
public:
  Blocker(KernelBuilder &b, const Matmul &matmul, TileKernels &tiles,
          const CpuTarget &target);

  void emit(WorkShare &share);
  int64_t getScratchBytes() const { return scratchBytes; }

private:
  struct Block : MatmulBlock {
    Value isFirst, isLast;
    /// In a packed B, the corner of the next block.
    Value next;
  };

  void chooseBlocks(const CpuTarget &target);
  void placeScratch();
  void emitBlocks(const Position &corner, const Segment &rows,
                  const Segment &columns);
  void emitBlock(const Block &block);
  Position getRow(const Position &corner, Value row) {
    return nest.move(b, corner, matmul.rows, delinearize(b, matmul.rows, row));
  }
  /// Where the sums of a row are, in the strip that starts at `first`.
  Value getSums(const Block &block, Value first, Value row);
  Value getPackedPanel(Value pointer, Value column);
  void addPrefetch(const Block &block, Value first, TileRow &row);
  void emitStrip(const Block &block, Value stripSums, Value first,
                 int64_t height);
  void emitEpilogue(const Block &block, Value first, Value row);

  KernelBuilder &b;
  const Matmul &matmul;
  const LoopNest &nest;
  const Multiplier &types;
  TileKernels &tiles;
  Type stored;
  int64_t lanes, group, rowCount = 1, strips = 1;
  Value zero, one, allRows;

  Tile tile;
  int64_t blockRows = 0, blockColumns = 0, blockTaps = 0, blockDepth = 0;
  bool stagesA = false, stagesB = false, streamsB = false, prefetches = false;
  bool sharesRows = false, hasOneStep = false;

  Value sums, stagedA, stagedB;
  int64_t scratchBytes = 0;
};
} // namespace

Blocker::Blocker(KernelBuilder &b, const Matmul &matmul, TileKernels &tiles,
                 const CpuTarget &target)
    : b(b), matmul(matmul), nest(matmul.nest), types(matmul.multiplier),
      tiles(tiles), stored(nest.operands[opB].elementType),
      lanes(target.getLanes(types.sum)), group(types.getGroup()),
      zero(b.index(0)), one(b.index(1)),
      allRows(countIterations(b, matmul.rows)) {
  rowCount = getConstantIntValue(allRows).value_or(INT32_MAX);
  tile.columns = matmul.panel ? matmul.panel
                              : Tile::chooseColumns(matmul.n.getSizeOrMost(),
                                                    types.sum, target);
  tile.rows = Tile::chooseRows(rowCount, tile.columns, types.sum, target);
  strips = llvm::divideCeilSigned(rowCount, tile.rows);
  chooseBlocks(target);
  placeScratch();
}

void Blocker::chooseBlocks(const CpuTarget &target) {
  int64_t bytes = getByteWidth(types.left),
          allPanels =
              llvm::divideCeilSigned(matmul.n.getSizeOrMost(), tile.columns);
  int64_t columns = allPanels * tile.columns,
          depth = std::max<int64_t>(matmul.k.getSizeOrMost(), 1),
          taps = std::max<int64_t>(matmul.taps.getSizeOrMost(), 1);
  double wholeDepth = static_cast<double>(depth) * taps;
  for (const Loop &loop : matmul.sums)
    wholeDepth *= std::max<int64_t>(loop.getSizeOrMost(), 1);
  double bBytes = wholeDepth * columns * bytes;
  bool isSmall = 2 * bBytes <= target.l1Bytes, hasFewRows = strips <= 2;
  bool hasRows = isOneInteger(matmul.n.strides[opB]);
  // Widening in registers takes the ports that multiply.
  bool widensOften = types.left != types.right && !hasFewRows;
  stagesB = widensOften ||
            (matmul.panel ? matmul.decode || matmul.hasNibbles
                          : !hasRows || group > 1 || !(hasFewRows || isSmall));
  streamsB = !matmul.panel && hasRows && hasFewRows && !isSmall;

  // A block of B fills half of L2. A packed one is far smaller, since nothing
  // hides the wait for the first. A strip of A fills a fifth of L1, or more if
  // that saves a pass over the sums. With few rows, a B that is not packed is
  // read along its rows, and a staged block stays in L1.
  constexpr int64_t streamedRows = 16, maxColumns = 1024;
  int64_t usualDepth = target.l1Bytes / 32 / bytes,
          room =
              target.l2Bytes / (matmul.panel && !hasFewRows ? 16 : 2) / bytes,
          most = 0;
  if (streamsB) {
    most = streamedRows;
  } else if (stagesB && hasFewRows) {
    room = target.l1Bytes / 3 / bytes;
    most = matmul.panel ? room / tile.columns : 4 * usualDepth;
  } else if (matmul.panel) {

    most = std::min(3 * usualDepth, room / tile.columns);
  } else {
    most = isSmall ? depth * taps
                   : std::clamp(room / columns, usualDepth, 4 * usualDepth);
  }
  blockDepth =
      group * evenOut(llvm::divideCeilSigned(depth, group), most / group);
  blockTaps = evenOut(taps, most / blockDepth);
  int64_t panels =
      evenOut(allPanels, std::min(room / (blockDepth * blockTaps), maxColumns) /
                             tile.columns);
  blockColumns = panels * tile.columns;
  hasOneStep = matmul.sums.empty() && blockDepth >= depth && blockTaps >= taps;
  stagesA = !isOneInteger(matmul.k.strides[opA]) && (panels > 1 || group > 1);

  // Threads that divide the rows each read or stage all of B, and those that
  // divide the columns each read all of A.
  constexpr int64_t costOfStaging = 4, leastStrips = 24, mostStrips = 256;
  double activationBytes =
      rowCount * (wholeDepth / taps * bytes +
                  static_cast<double>(columns * getByteWidth(types.sum)));
  bool staysInCache = 2 * bBytes <= target.l2Bytes;
  sharesRows = stagesB
                   ? rowCount > costOfStaging * columns ||
                         (allPanels < 4 && strips > allPanels)
                   : staysInCache && (bBytes <= activationBytes ||
                                      (allPanels < 4 && strips > allPanels));
  prefetches = matmul.panel && (!hasFewRows || stagesB) && !isSmall;

  // A block of rows bounds the unfinished sums. For a B that is read in place,
  // it also keeps A in L2.
  int64_t rowsInCache =
      stagesB ? (hasOneStep ? INT32_MAX
                            : 2 * target.l2Bytes /
                                  (blockColumns * getByteWidth(types.sum)))
              : static_cast<int64_t>(target.l2Bytes / 2.0 /
                                     (wholeDepth / taps * bytes));
  int64_t blockStrips = std::max(rowsInCache / tile.rows, leastStrips);
  blockRows = tile.rows *
              evenOut(strips, hasOneStep ? blockStrips
                                         : std::min(blockStrips, mostStrips));
}

void Blocker::placeScratch() {
  int64_t depthBytes = blockTaps * blockDepth * getByteWidth(types.left);
  std::pair<Value *, int64_t> parts[] = {
      {&sums, (hasOneStep ? tile.rows : blockRows) * blockColumns *
                  getByteWidth(types.sum)},
      {&stagedB, stagesB ? blockColumns * depthBytes : 0},
      {&stagedA, stagesA ? tile.rows * depthBytes : 0}};
  scratchBytes = b.divideScratch(parts);
}

Value Blocker::getSums(const Block &block, Value first, Value row) {
  return b.advance(sums, types.sum,
                   b.mul(b.sub(row, hasOneStep ? first : block.rows.begin),
                         b.index(blockColumns)));
}

Value Blocker::getPackedPanel(Value pointer, Value column) {
  return b.advance(pointer, stored,
                   b.mul(b.divideUp(column, b.index(tile.columns)),
                         b.index(matmul.panelStride)));
}

/// Each strip prefetches its share of each panel of the next block.
void Blocker::addPrefetch(const Block &block, Value first, TileRow &row) {
  int64_t rowBytes =
      tile.columns * getByteWidth(stored) / (matmul.hasNibbles ? 2 : 1);
  Value sharers =
      b.divideUp(b.sub(block.rows.end, block.rows.begin), b.index(tile.rows));
  Value share = b.div(b.index(blockTaps * blockDepth * rowBytes), sharers);
  Value strip = b.div(b.sub(first, block.rows.begin), b.index(tile.rows));
  row.prefetch = b.advance(block.next, b.getI8Type(), b.mul(strip, share));
  row.prefetchStride = b.index(matmul.panelStride * getByteWidth(stored));
  row.prefetchStep = b.divideUp(
      b.index(rowBytes * group * TileRow::stepsPerPrefetch), sharers);
}

void Blocker::emitStrip(const Block &block, Value stripSums, Value first,
                        int64_t height) {
  TileRow row{};
  row.multiplier = stagesB ? types.onWidened() : types;
  for (int64_t index : llvm::seq(height))
    row.a.push_back(
        getRow(block.corner, b.add(first, b.index(index))).pointers[opA]);
  row.cStride = b.index(blockColumns);
  row.depth = b.div(block.depth, b.index(group));
  row.taps = block.taps;
  row.aStep = b.mul(matmul.k.strides[opA], b.index(group));
  row.aTapStep = matmul.taps.strides[opA];
  row.starts = block.isFirst;
  if (stagesA)
    stageLeft(b, matmul, row, stagedA);
  if (prefetches)
    addPrefetch(block, first, row);

  Value width = b.index(tile.columns);
  bool hasPanels = stagesB || matmul.panel;
  row.bStep = hasPanels ? b.index(tile.columns * group) : matmul.k.strides[opB];
  row.bTapStep = stagesB ? b.mul(block.depth, width) : matmul.taps.strides[opB];
  // Memory delivers more to several streams than to one, so a tile that waits
  // for it takes the parts of its sum in turns.
  constexpr int64_t leastStreamBytes = 6 << 10;
  int64_t mostStreams = llvm::bit_floor(std::clamp<uint64_t>(
      blockDepth * tile.columns * getByteWidth(stored) / leastStreamBytes, 1,
      8));
  if (int64_t streams =
          std::gcd(getConstantIntValue(row.depth).value_or(1), mostStreams);
      streams > 1 && matmul.panel && strips <= 2 && !stagesB &&
      isOneInteger(block.taps)) {
    row.taps = b.div(row.depth, b.index(streams));
    row.depth = b.index(streams);
    row.aTapStep = std::exchange(row.aStep, b.mul(row.aStep, row.taps));
    row.bTapStep = std::exchange(row.bStep, b.mul(row.bStep, row.taps));
  }
  auto call = [&](const Segment &part) {
    Value offset = b.sub(part.begin, block.columns.begin);
    row.columns = hasPanels ? llvm::alignTo(part.width, lanes) : part.width;
    row.panels = b.divideUp(b.max(b.sub(part.end, part.begin), zero),
                            b.index(part.width));
    row.c = b.advance(stripSums, types.sum, offset);
    if (stagesB) {
      row.panelStride = b.mul(block.taps, row.bTapStep);
      row.b = b.advance(stagedB, types.left,
                        b.mul(b.div(offset, width), row.panelStride));
    } else {
      row.panelStride = b.index(matmul.panel ? matmul.panelStride : part.width);
      row.b = matmul.panel
                  ? getPackedPanel(block.corner.pointers[opB], part.begin)
                  : b.advance(block.corner.pointers[opB], stored, part.begin);
    }
    tiles.call(b, row);
  };

  bool isDynamic = !getConstantIntValue(matmul.n.size);
  if (isDynamic && hasPanels)
    return call({block.columns.begin, block.columns.end, tile.columns});
  for (const Segment &part : b.segment(
           matmul.n.size, {tile.columns, isDynamic ? lanes : tile.columns}))
    call(b.clip(part, block.columns.begin, block.columns.end));
}

void Blocker::emitEpilogue(const Block &block, Value first, Value row) {
  Position start = getRow(block.corner, row);
  Value rowSums = getSums(block, first, row), stride = matmul.n.strides.back();
  // Wider than this, a long body would run out of registers.
  int64_t most = tile.columns % (2 * lanes) == 0 && isOneInteger(stride)
                     ? 2 * lanes
                     : lanes;
  for (const Segment &part : b.segment(matmul.n.size, {most, lanes})) {
    b.loop(b.clip(part, block.columns.begin, block.columns.end),
           [&](Value column) {
             Position at = nest.move(b, start, matmul.n, column);
             Value sum = b.load(b.advance(rowSums, types.sum,
                                          b.sub(column, block.columns.begin)),
                                types.sum, one, part.width);
             b.store(emitFormula(b, nest, nest.epilogue, at, &matmul.n,
                                 part.width, sum),
                     at.pointers.back(), stride);
           });
  }
}

void Blocker::emitBlock(const Block &block) {
  if (stagesB)
    stageRight(b, matmul, block, stagedB, tile.columns, lanes);
  b.loop(block.rows, [&](Value first) {
    Value end = b.min(b.add(first, b.index(tile.rows)), block.rows.end);
    SmallVector<Segment> heights = b.segment(allRows, tile.rows);
    for (const Segment &part : heights)
      b.loop(heights.size() == 1 ? Segment{first, end, part.width}
                                 : b.clip(part, first, end),
             [&](Value row) {
               emitStrip(block, getSums(block, first, row), row, part.width);
             });
    b.loop(first, b.createOrFold<arith::SelectOp>(block.isLast, end, first), 1,
           [&](Value row) { emitEpilogue(block, first, row); });
  });
}

void Blocker::emitBlocks(const Position &corner, const Segment &rows,
                         const Segment &columns) {
  SmallVector<Loop> loops = matmul.sums;
  loops.append({matmul.taps, matmul.k});
  auto isEqual = [&](Value x, Value y) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, x, y);
  };
  // An empty sum still takes a step, which starts it and applies the epilogue.
  Value isEmpty = isEqual(countIterations(b, loops), zero);
  SmallVector<Loop> steps = loops;
  for (auto [loop, size] :
       {std::pair(&steps.end()[-2], blockTaps), {&steps.back(), blockDepth}})
    loop->size = b.divideUp(loop->size, b.index(size));
  for (Loop &loop : steps)
    loop.size = b.max(loop.size, one);
  Value count = countIterations(b, steps);
  auto locate = [&](Value step) {
    Values at = delinearize(b, steps, step);
    at.end()[-2] = b.mul(at.end()[-2], b.index(blockTaps));
    at.back() = b.mul(at.back(), b.index(blockDepth));
    return at;
  };
  auto getRest = [&](const Loop &loop, Value start, int64_t size) {
    bool isEven =
        loop.getSizeOrMost() % size == 0 && getConstantIntValue(loop.size);
    Value rest =
        isEven ? b.index(size) : b.min(b.sub(loop.size, start), b.index(size));
    return b.createOrFold<arith::SelectOp>(isEmpty, zero, rest);
  };

  b.loop(columns, [&](Value column) {
    Value end = b.min(b.add(column, b.index(blockColumns)), columns.end);
    b.loop(zero, count, 1, [&](Value step) {
      Values at = locate(step);
      Value following = b.add(step, one), isLast = isEqual(following, count),
            next;
      if (prefetches) {
        next = nest.move(b, corner, loops,
                         locate(b.createOrFold<arith::SelectOp>(isLast, zero,
                                                                following)))
                   .pointers[opB];
        next = getPackedPanel(
            next, b.createOrFold<arith::SelectOp>(isLast, end, column));
      }
      emitBlock({{nest.move(b, corner, loops, at),
                  rows,
                  {column, end, blockColumns},
                  getRest(matmul.taps, at.end()[-2], blockTaps),
                  getRest(matmul.k, at.back(), blockDepth)},
                 isEqual(step, zero),
                 isLast,
                 next});
    });
  });
}

void Blocker::emit(WorkShare &share) {
  KernelBuilder &caller = share.getCaller();
  Value rows = countIterations(caller, matmul.rows);
  Position start(nest.getPointers());
  auto emitRows = [&](const Position &corner, Value first, Value limit,
                      Value low, Value high) {
    Value end = blockRows >= rowCount
                    ? limit
                    : b.min(b.add(first, b.index(blockRows)), limit);
    emitBlocks(corner, {first, end, tile.rows}, {low, high, blockColumns});
  };

  // A thread that stages or streams B does best with one long range.
  share.allowsPieces = !streamsB && (!stagesB || (matmul.panel && !sharesRows));
  if (sharesRows)
    return share.emit(b, matmul.batches, rows, tile.rows,
                      [&](ValueRange positions, Value low, Value high) {
                        Position corner =
                            nest.move(b, start, matmul.batches, positions);
                        b.loop(low, high, blockRows, [&](Value first) {
                          emitRows(corner, first, high, zero, matmul.n.size);
                        });
                      });
  SmallVector<Loop> outer = matmul.batches;
  outer.push_back({caller.divideUp(rows, caller.index(blockRows))});
  share.emit(b, outer, matmul.n.size, tile.columns,
             [&](ValueRange positions, Value low, Value high) {
               Value first = isOneInteger(outer.back().size)
                                 ? zero
                                 : b.mul(positions.back(), b.index(blockRows));
               emitRows(
                   nest.move(b, start, matmul.batches, positions.drop_back()),
                   first, allRows, low, high);
             });
}

int64_t Matmul::emit(KernelBuilder &builder, WorkShare &share,
                     TileKernels &tiles, const CpuTarget &target) const {
  Blocker blocker(builder, *this, tiles, target);
  blocker.emit(share);
  return blocker.getScratchBytes();
}
