//===- Staging.cpp - Copying blocks into the order of a tile --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Staging.h"

#include "Kernels/BodyEmitter.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pdev;
using Values = KernelBuilder::Values;

namespace {
/// Stages one tap of a block.
class PanelWriter {
public:
  PanelWriter(KernelBuilder &b, const Matmul &matmul, const MatmulBlock &block,
              Value tap, Value panels, int64_t width, int64_t lanes)
      : b(b), matmul(matmul), block(block),
        corner(matmul.nest.move(b, block.corner, matmul.taps, tap)),
        stored(
            Multiplier::getBits(matmul.nest.operands[Matmul::b].elementType)),
        staged(Multiplier::getBits(matmul.multiplier.left)),
        group(matmul.multiplier.getGroup()), width(width), lanes(lanes),
        panels(b.advance(panels, staged,
                         b.mul(b.mul(tap, block.depth), b.index(width)))),
        zero(b.index(0)), one(b.index(1)) {}

  void run();

private:
  void forEachWidth(ArrayRef<int64_t> widths,
                    function_ref<void(Value, int64_t)> body);
  Value getTarget(Value k, Value column);
  /// `count` columns, `first` after `column`. In a packed B, that starts a
  /// panel.
  Value loadRow(Value k, Value column, int64_t first, int64_t count);
  void copyGroup(Value k, Value column, int64_t count);
  /// Returns the depth that it has done.
  Value transpose(Value column);

  KernelBuilder &b;
  const Matmul &matmul;
  const MatmulBlock &block;
  Position corner;
  Type stored, staged;
  int64_t group, width, lanes;
  Value panels, zero, one;
};
} // namespace

void PanelWriter::forEachWidth(ArrayRef<int64_t> widths,
                               function_ref<void(Value, int64_t)> body) {
  for (const Segment &part : b.segment(matmul.n.size, widths))
    b.loop(b.clip(part, block.columns.begin, block.columns.end),
           [&](Value column) { body(column, part.width); });
}

Value PanelWriter::getTarget(Value k, Value column) {
  Value offset = b.sub(column, block.columns.begin),
        panel = b.div(offset, b.index(width));
  Value within = b.sub(offset, b.mul(panel, b.index(width)));
  Value row = b.add(b.mul(panel, b.mul(block.taps, block.depth)), k);
  return b.advance(
      panels, staged,
      b.add(b.mul(row, b.index(width)), b.mul(within, b.index(group))));
}

Value PanelWriter::loadRow(Value k, Value column, int64_t first,
                           int64_t count) {
  const LoopNest &nest = matmul.nest;
  Position at = nest.move(b, corner, {matmul.k, matmul.n},
                          {k, b.add(column, b.index(first))});
  Value pointer = at.pointers[Matmul::b];
  if (!matmul.panel)
    return b.load(pointer, stored, matmul.n.strides[Matmul::b], count);

  int64_t rowLength = matmul.hasNibbles ? width / 2 : width;
  pointer = b.advance(
      pointer, stored,
      b.add(b.mul(b.div(column, b.index(width)), b.index(matmul.panelStride)),
            b.index(first % rowLength * matmul.packedGroup)));
  Value row = b.load(pointer, stored, one, count * matmul.packedGroup);
  if (matmul.hasNibbles) {
    // Few CPUs shift bytes. LLVM drops the narrowing, since the users widen.
    auto word = [&](int64_t value) {
      return b.widen(arith::ConstantIntOp::create(b, value, 32), count);
    };
    Value top =
        arith::ExtUIOp::create(b, getWideType(b.getI32Type(), count), row);
    top = arith::ShLIOp::create(b, top, word(first < rowLength ? 28 : 24));
    Value code = matmul.areNibblesUnsigned
                     ? b.createOrFold<arith::ShRUIOp>(top, word(28))
                     : b.createOrFold<arith::ShRSIOp>(top, word(28));
    row = arith::TruncIOp::create(b, row.getType(), code);
  }
  if (!matmul.decode)
    return row;
  auto retype = [&](Value value, Type element) {
    return b.createOrFold<arith::BitcastOp>(getWideType(element, count), value);
  };
  row = retype(row, nest.operands[Matmul::b].elementType);
  row = emitFormula(b, nest, matmul.decode, at, &matmul.n, count, row);
  return retype(row, Multiplier::getBits(matmul.multiplier.right));
}

static Value interleave(KernelBuilder &b, ArrayRef<Value> rows) {
  if (rows.size() == 1)
    return rows.front();
  if (getWidth(rows.front()) == 1)
    return vector::FromElementsOp::create(
        b, getWideType(rows.front().getType(), rows.size()), rows);
  int64_t half = std::ssize(rows) / 2;
  Value low = interleave(b, rows.take_front(half)),
        high = interleave(b, rows.drop_front(half));
  int64_t length = getWidth(low);
  return vector::ShuffleOp::create(
      b, low, high, llvm::map_to_vector(llvm::seq(2 * length), [&](int64_t i) {
        return i / half % 2 * length + i / (2 * half) * half + i % half;
      }));
}

void PanelWriter::copyGroup(Value k, Value column, int64_t count) {
  Value target = getTarget(k, column);
  for (int64_t first = 0; first < count; first += lanes) {
    Values rows;
    for (int64_t member = 0; member < group; member += matmul.packedGroup)
      rows.push_back(loadRow(b.add(k, b.index(member)), column, first,
                             std::min(lanes, count - first)));
    b.store(matmul.multiplier.widen(b, interleave(b, rows)),
            b.advance(target, staged, b.index(first * group)), one);
  }
}

/// Narrow elements go through the transposition in words of the sum's size.
Value PanelWriter::transpose(Value column) {
  Type word = b.getIntegerType(8 * getByteWidth(matmul.multiplier.sum));
  int64_t perWord = getByteWidth(word) / getByteWidth(stored);
  Value stride = matmul.n.strides[Matmul::b];
  if (perWord > 1 && getConstantIntValue(stride).value_or(1) % perWord != 0)
    return zero;
  int64_t words = 16 / getByteWidth(word), step = words * perWord;
  Value end = b.mul(b.div(block.depth, b.index(step)), b.index(step));
  b.loop(zero, end, step, [&](Value k) {
    Value from = matmul.nest.move(b, corner, {matmul.k, matmul.n}, {k, column})
                     .pointers[Matmul::b];
    Value to = getTarget(k, column);
    for (Value vector : b.loadTransposed(
             from, word, b.div(stride, b.index(perWord)), lanes, words)) {
      vector = LLVM::BitcastOp::create(b, getWideType(stored, lanes * perWord),
                                       vector);
      for (int64_t first = 0; first < perWord; first += group) {
        auto picks =
            llvm::map_to_vector(llvm::seq(lanes * group), [&](int64_t i) {
              return i / group * perWord + first + i % group;
            });
        b.store(matmul.multiplier.widen(b, b.createOrFold<vector::ShuffleOp>(
                                               vector, vector, picks)),
                to, one);
        to = b.advance(to, staged, b.index(width * group));
      }
    }
  });
  return end;
}

/// The inner loop follows B through memory.
void PanelWriter::run() {
  auto copyDown = [&](Value from, Value column, int64_t count) {
    b.loop(from, block.depth, group,
           [&](Value k) { copyGroup(k, column, count); });
  };
  if (matmul.panel)
    return forEachWidth(width, [&](Value column, int64_t count) {
      copyDown(zero, column, count);
    });
  if (isOneInteger(matmul.n.strides[Matmul::b])) {
    SmallVector<int64_t> widths = {width};
    if (!getConstantIntValue(matmul.n.size))
      widths.push_back(lanes);
    return b.loop(zero, block.depth, group, [&](Value k) {
      forEachWidth(widths, [&](Value column, int64_t count) {
        copyGroup(k, column, count);
      });
    });
  }
  forEachWidth(lanes, [&](Value column, int64_t count) {
    bool transposes =
        count == lanes && isOneInteger(matmul.k.strides[Matmul::b]);
    copyDown(transposes ? transpose(column) : zero, column, count);
  });
}

void pdev::stageRight(KernelBuilder &b, const Matmul &matmul,
                      const MatmulBlock &block, Value panels, int64_t width,
                      int64_t lanes) {
  Value zero = b.index(0);
  // What was left in the spare lanes could be subnormal, and so slow.
  if (getConstantIntValue(matmul.n.size).value_or(1) % lanes != 0) {
    Type staged = Multiplier::getBits(matmul.multiplier.left);
    Value size = b.mul(b.mul(block.taps, block.depth), b.index(width));
    Value count = b.sub(block.columns.end, block.columns.begin);
    Value zeros =
        arith::ConstantOp::create(b, b.getZeroAttr(getWideType(staged, lanes)));
    b.loop(b.mul(b.div(count, b.index(width)), size),
           b.mul(b.divideUp(count, b.index(width)), size), lanes,
           [&](Value at) {
             b.store(zeros, b.advance(panels, staged, at), b.index(1));
           });
  }
  b.loop(zero, block.taps, 1, [&](Value tap) {
    PanelWriter(b, matmul, block, tap, panels, width, lanes).run();
  });
}

void pdev::stageLeft(KernelBuilder &b, const Matmul &matmul, TileRow &row,
                     Value strip) {
  Type element = Multiplier::getBits(matmul.multiplier.left);
  int64_t group = matmul.multiplier.getGroup(), height = std::ssize(row.a);
  Value zero = b.index(0), one = b.index(1), step = b.index(height * group);
  b.loop(zero, row.taps, 1, [&](Value tap) {
    b.loop(zero, row.depth, 1, [&](Value k) {
      Value offset = b.add(b.mul(tap, row.aTapStep), b.mul(k, row.aStep));
      Value to = b.advance(strip, element,
                           b.mul(b.add(b.mul(tap, row.depth), k), step));
      if (matmul.rows.size() == 1 && group == 1)
        return b.store(b.load(b.advance(row.a.front(), element, offset),
                              element, matmul.rows.front().strides[Matmul::a],
                              height),
                       to, one);
      for (auto [index, from] : llvm::enumerate(row.a))
        b.store(b.load(b.advance(from, element, offset), element,
                       matmul.k.strides[Matmul::a], group),
                b.advance(to, element, b.index(index * group)), one);
    });
  });
  for (auto [index, pointer] : llvm::enumerate(row.a))
    pointer = b.advance(strip, element, b.index(index * group));
  row.aStep = step;
  row.aTapStep = b.mul(row.depth, step);
}
