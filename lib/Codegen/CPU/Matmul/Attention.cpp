//===- Attention.cpp - Attention with an online softmax -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A block of queries lies along the lanes, and meets the keys a block at a
// time. Each query keeps its greatest score so far, and its sums relative to
// that.
//
// The scores and the outputs are computed transposed. So the softmax combines
// no lanes, and the keys and the values are read where they are.
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Attention.h"

#include "Kernels/BodyEmitter.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;
using Values = KernelBuilder::Values;

FailureOr<Attention> Attention::get(KernelBuilder &b, exec::AttentionOp op) {
  auto roles = llvm::to_vector_of<unsigned>(
      ArrayRef({op.getQuery(), op.getKey(), op.getDepth(), op.getColumn()}));
  FailureOr<LoopNest> nest = LoopNest::get(b, cast<exec::FusedOp>(*op),
                                           op.getIndexingMapsArray(), roles);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  if (failed(nest) || ShapedType::isDynamic(sizes[op.getDepth()]) ||
      ShapedType::isDynamic(sizes[op.getColumn()]))
    return failure();
  SmallVector<Loop> loops = nest->loops;
  auto take = [&](size_t role) {
    return nest->takeLoop(b, loops, roles[role]);
  };
  return Attention{*nest,
                   take(0),
                   take(1),
                   take(2),
                   take(3),
                   loops,
                   getFormula(op.getScore()),
                   getFormula(op.getProbability())};
}

Value Attention::estimateWork(KernelBuilder &b, const CpuTarget &target) const {
  constexpr int64_t softmaxCost = 24;
  Value scores =
      b.mul(countIterations(b, batches), b.mul(query.size, key.size));
  return b.div(b.mul(scores, b.add(b.add(depth.size, column.size),
                                   b.index(softmaxCost))),
               b.index(2 * target.getLanes(b.getF32Type())));
}

namespace {
class AttentionEmitter {
public:
  AttentionEmitter(KernelBuilder &b, const Attention &attention,
                   TileKernels &tiles, const CpuTarget &target);

  void emit(WorkShare &share);
  int64_t getScratchBytes() const { return scratchBytes; }

private:
  Value getRow(Value buffer, Value row) {
    return b.advance(buffer, f32, b.mul(row, b.index(width)));
  }
  Value constant(float value) {
    return b.widen(arith::ConstantOp::create(b, b.getF32FloatAttr(value)),
                   queries);
  }
  /// The `rows` rows of `from` become the columns of `to`.
  void transpose(Type element, Value from, Value rowStride, Value columnStride,
                 int64_t rows, Value columns, Value to, int64_t toStride);
  /// Adds rows of `operand` along `rows` times `panel` to `sums`.
  void multiply(const Position &corner, size_t operand, const Loop &rows,
                Value rowCount, const Loop &along, Value depth, Value panel,
                Value sums, Value starts);
  /// From the running maxima, sums and NaNs, the next ones. The last are what
  /// the probabilities would add up to if the softmax gave NaNs.
  Values addKeys(const Position &corner, Value first, ValueRange state);
  void emitQueries(const Position &corner);

  KernelBuilder &b;
  const Attention &attention;
  const LoopNest &nest;
  TileKernels &tiles;
  const CpuTarget &target;
  Type f32;
  int64_t lanes, width, blockKeys, outputColumns;
  /// Of the block that is being emitted.
  int64_t queries = 0;
  Value zero, one;

  /// In scratch memory, with a row of `width` queries for each position.
  Value panel, scores, outputs;
  /// The same for operands that would be read across their rows, as a mask is.
  SmallVector<std::pair<size_t, Value>> masks;
  /// The outputs with a row for each query.
  Value finished;
  int64_t scratchBytes = 0;
};
} // namespace

AttentionEmitter::AttentionEmitter(KernelBuilder &b, const Attention &attention,
                                   TileKernels &tiles, const CpuTarget &target)
    : b(b), attention(attention), nest(attention.nest), tiles(tiles),
      target(target), f32(b.getF32Type()), lanes(target.getLanes(f32)),
      width(Tile::chooseColumns(attention.query.getSizeOrMost(), f32, target)),
      outputColumns(attention.column.getSizeOrMost()), zero(b.index(0)),
      one(b.index(1)) {
  // The scores of a block fill half of L1, in whole tiles.
  int64_t height = Tile::chooseRows(INT32_MAX, width, f32, target);
  blockKeys = std::min(
      attention.key.getSizeOrMost(),
      std::max<int64_t>(target.l1Bytes / 2 / (4 * width) / height, 1) * height);

  SmallVector<std::pair<Value *, int64_t>> parts = {
      {&panel, 4 * attention.depth.getSizeOrMost()},
      {&scores, 4 * blockKeys},
      {&outputs, 4 * outputColumns},
      {&finished, 4 * outputColumns}};
  for (size_t index : llvm::seq(Attention::v + 1, nest.numInputs)) {
    Value stride = attention.query.strides[index];
    if (!isZeroInteger(stride) && !isOneInteger(stride) &&
        isOneInteger(attention.key.strides[index]))
      masks.emplace_back(index, Value());
  }
  for (auto &[index, buffer] : masks)
    parts.emplace_back(&buffer, getByteWidth(nest.operands[index].elementType) *
                                    blockKeys);
  for (int64_t &bytes : llvm::make_second_range(parts))
    bytes *= width;
  scratchBytes = b.divideScratch(parts);
}

void AttentionEmitter::transpose(Type element, Value from, Value rowStride,
                                 Value columnStride, int64_t rows,
                                 Value columns, Value to, int64_t toStride) {
  Type bits = b.getIntegerType(8 * getByteWidth(element));
  int64_t side = 16 / getByteWidth(element), height = std::max(side, lanes);
  auto getSource = [&](Value row, Value column) {
    return b.advance(from, bits,
                     b.add(b.mul(row, rowStride), b.mul(column, columnStride)));
  };
  auto getTarget = [&](Value row, Value column) {
    return b.advance(to, bits, b.add(b.mul(column, b.index(toStride)), row));
  };
  Value squareRows =
            b.index(isOneInteger(columnStride) ? rows / height * height : 0),
        squareColumns = b.mul(b.div(columns, b.index(side)), b.index(side));
  auto copy = [&](Value firstRow, Value endRow, Value firstColumn) {
    b.loop(firstRow, endRow, 1, [&](Value row) {
      b.loop(firstColumn, columns, 1, [&](Value column) {
        b.store(b.load(getSource(row, column), bits, one, 1),
                getTarget(row, column), one);
      });
    });
  };
  b.loop(zero, squareRows, height, [&](Value row) {
    b.loop(zero, squareColumns, side, [&](Value column) {
      for (auto [index, vector] : llvm::enumerate(b.loadTransposed(
               getSource(row, column), bits, rowStride, height, side)))
        b.store(vector, getTarget(row, b.add(column, b.index(index))), one);
    });
  });
  copy(zero, squareRows, squareColumns);
  copy(squareRows, b.index(rows), zero);
}

void AttentionEmitter::multiply(const Position &corner, size_t operand,
                                const Loop &rows, Value rowCount,
                                const Loop &along, Value depth, Value right,
                                Value sums, Value starts) {
  TileRow row{};
  row.multiplier = Multiplier::get(f32);
  row.columns = llvm::alignTo(queries, lanes);
  row.b = right;
  row.bStep = row.cStride = b.index(width);
  row.panels = row.taps = one;
  row.panelStride = row.aTapStep = row.bTapStep = zero;
  row.depth = depth;
  row.aStep = along.strides[operand];
  row.starts = starts;
  // Blocks of keys are whole tiles, so only the last has rows left over.
  int64_t all = getConstantIntValue(rows.size).value_or(1),
          height = Tile::chooseRows(INT32_MAX, width, f32, target);
  Value whole = b.mul(b.div(rowCount, b.index(height)), b.index(height));
  for (Segment part :
       {Segment{zero, whole, height}, Segment{whole, rowCount, all % height}}) {
    if (part.width == 0)
      continue;
    b.loop(part, [&](Value first) {
      row.a = llvm::map_to_vector(llvm::seq(part.width), [&](int64_t index) {
        return b.advance(
            corner.pointers[operand], f32,
            b.mul(b.add(first, b.index(index)), rows.strides[operand]));
      });
      row.c = getRow(sums, first);
      tiles.call(b, row);
    });
  }
}

Values AttentionEmitter::addKeys(const Position &start, Value first,
                                 ValueRange state) {
  Position corner = nest.move(b, start, attention.key, first);
  Value count = b.min(b.sub(attention.key.size, first), b.index(blockKeys));
  multiply(corner, Attention::k, attention.key, count, attention.depth,
           attention.depth.size, panel, scores,
           arith::ConstantIntOp::create(b, 1, 1));

  Loop query = attention.query, key = attention.key;
  for (auto [index, buffer] : masks) {
    transpose(nest.operands[index].elementType, corner.pointers[index],
              query.strides[index], one, queries, count, buffer, width);
    corner.pointers[index] = buffer;
    query.strides[index] = one;
    key.strides[index] = b.index(width);
  }
  auto apply = [&](Block *formula, Value at, Value value) {
    return emitFormula(b, nest, formula, nest.move(b, corner, key, at), &query,
                       queries, value);
  };
  auto load = [&](Value pointer) { return b.load(pointer, f32, one, queries); };

  // This maximum skips NaNs, which reach the sum through their exponentials.
  Value maxima =
      b.loop(
           zero, count, 1, state[0],
           [&](Value at, ValueRange greatest) -> Values {
             Value score = apply(attention.score, at, load(getRow(scores, at)));
             b.store(score, getRow(scores, at), one);
             Value isGreater = arith::CmpFOp::create(
                 b, arith::CmpFPredicate::OGT, score, greatest[0]);
             return {arith::SelectOp::create(b, isGreater, score, greatest[0])};
           })
          .front();
  // While all keys so far are masked, their exponentials must be 0 and not NaN.
  Value isMasked = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, maxima,
                                         constant(-INFINITY));
  Value shift = arith::SelectOp::create(b, isMasked, constant(0), maxima);
  auto exponentiate = [&](Value value) -> Value {
    return math::ExpOp::create(b, arith::SubFOp::create(b, value, shift));
  };

  // Only a select can make a NaN a number again.
  bool selects = attention.probability &&
                 !attention.probability->getOps<arith::SelectOp>().empty();
  Values added =
      b.loop(zero, count, 1, {constant(0), selects ? state[2] : constant(NAN)},
             [&](Value at, ValueRange sums) -> Values {
               Value weight = exponentiate(load(getRow(scores, at))),
                     nans = sums[1];
               b.store(apply(attention.probability, at, weight),
                       getRow(scores, at), one);
               if (selects)
                 nans = arith::AddFOp::create(
                     b, nans, apply(attention.probability, at, constant(NAN)));
               return {arith::AddFOp::create(b, sums[0], weight), nans};
             });
  Value isFirst =
      b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, first, zero);
  // After an infinite score, the sum alone carries the NaN.
  Value decay = exponentiate(state[0]);
  decay = arith::SelectOp::create(
      b, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, decay, decay),
      decay, constant(0));
  b.loop(zero,
         b.createOrFold<arith::SelectOp>(isFirst, zero, attention.column.size),
         1, [&](Value at) {
           b.store(arith::MulFOp::create(b, load(getRow(outputs, at)), decay),
                   getRow(outputs, at), one);
         });
  multiply(corner, Attention::v, attention.column, attention.column.size,
           attention.key, count, scores, outputs, isFirst);
  return {maxima,
          arith::AddFOp::create(b, arith::MulFOp::create(b, state[1], decay),
                                added[0]),
          added[1]};
}

void AttentionEmitter::emitQueries(const Position &corner) {
  if (queries % lanes != 0) {
    Value zeros =
        arith::ConstantOp::create(b, b.getZeroAttr(getWideType(f32, width)));
    b.loop(zero, attention.depth.size, 1,
           [&](Value at) { b.store(zeros, getRow(panel, at), one); });
  }
  transpose(f32, corner.pointers[Attention::q],
            attention.query.strides[Attention::q],
            attention.depth.strides[Attention::q], queries,
            attention.depth.size, panel, width);
  Values last = b.loop(zero, attention.key.size, blockKeys,
                       {constant(-INFINITY), constant(0), constant(0)},
                       [&](Value first, ValueRange state) {
                         return addKeys(corner, first, state);
                       });

  // Without a positive sum all probabilities are NaN, unless a mask zeroes
  // them.
  Value hasSum =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, last[1], constant(0));
  Value scale = arith::SelectOp::create(
      b, hasSum, arith::DivFOp::create(b, constant(1), last[1]),
      arith::AddFOp::create(b, constant(1), last[2]));
  b.loop(zero, attention.column.size, 1, [&](Value at) {
    Value output = arith::MulFOp::create(
        b, b.load(getRow(outputs, at), f32, one, queries), scale);
    // A sum over no keys is 0.
    Value hasKeys = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                                  attention.key.size, zero);
    b.store(b.createOrFold<arith::SelectOp>(hasKeys, output, constant(0)),
            getRow(outputs, at), one);
  });
  transpose(f32, outputs, b.index(width), one, outputColumns, b.index(queries),
            finished, outputColumns);
  b.loop(zero, b.index(queries), 1, [&](Value row) {
    for (const Segment &part : b.segment(attention.column.size, lanes)) {
      b.loop(part, [&](Value column) {
        Position at = nest.move(b, corner, {attention.query, attention.column},
                                {row, column});
        Value output =
            b.load(b.advance(finished, f32,
                             b.add(b.mul(row, attention.column.size), column)),
                   f32, one, part.width);
        b.store(emitFormula(b, nest, nest.epilogue, at, &attention.column,
                            part.width, output),
                at.pointers.back(), attention.column.strides.back());
      });
    }
  });
}

void AttentionEmitter::emit(WorkShare &share) {
  SmallVector<int64_t> widths = {width};
  // Otherwise each query that is left over would cost as much as a vector.
  if (!getConstantIntValue(attention.query.size))
    widths.append({lanes, std::min<int64_t>(lanes, 4)});
  share.emit(b, attention.batches, attention.query.size, width,
             [&](ValueRange positions, Value low, Value high) {
               Position corner = nest.move(b, Position(nest.getPointers()),
                                           attention.batches, positions);
               for (const Segment &part :
                    b.segment(attention.query.size, widths)) {
                 queries = part.width;
                 b.loop(b.clip(part, low, high), [&](Value first) {
                   emitQueries(nest.move(b, corner, attention.query, first));
                 });
               }
             });
}

int64_t Attention::emit(KernelBuilder &builder, WorkShare &share,
                        TileKernels &tiles, const CpuTarget &target) const {
  AttentionEmitter emitter(builder, *this, tiles, target);
  emitter.emit(share);
  return emitter.getScratchBytes();
}
