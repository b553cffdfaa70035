//===- TiledProduct.cpp - The matmul for machines without cuBLAS ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Sizes and strides are operands, so a program needs one for each element type.
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using Values = KernelBuilder::Values;

/// A block computes a square of `side`, `depth` terms at a time, and each of
/// its threads `own` rows of `own` columns that are `spacing` apart.
constexpr int64_t side = 64, depth = 16, own = 4, spacing = side / own,
                  pitch = side + 1;
static_assert(spacing * spacing == blockThreads);

#define FIELD(name) (offsetof(pdev_gpu_product_t, name) / sizeof(int64_t))

namespace {
/// The rows of A or the columns of B that a block needs.
struct Panel {
  /// Copies `depth` terms from `first` on to shared memory, with zeros outside.
  void stage(GpuBuilder &b, Value first, Value termCount, Value zero) const {
    Value isAlongTerms = b.equal(termStride, b.index(1));
    b.loop(
        b.getThread(), b.index(side * depth), blockThreads, [&](Value number) {
          auto pick = [&](Value ifAlongTerms, Value otherwise) {
            return arith::SelectOp::create(b, isAlongTerms, ifAlongTerms,
                                           otherwise)
                .getResult();
          };
          Value term =
              pick(b.rem(number, b.index(depth)), b.div(number, b.index(side)));
          Value line =
              pick(b.div(number, b.index(depth)), b.rem(number, b.index(side)));
          Value y = b.add(start, line), x = b.add(first, term);
          auto read = [&] {
            Value offset = b.add(b.mul(y, lineStride), b.mul(x, termStride));
            Value value =
                b.load(b.advance(pointer, element, offset), element, offset, 1);
            return Values{convertScalarToDtype(b, b.getLoc(), value,
                                               zero.getType(), false)};
          };
          Value value =
              b.choose(b.both(b.less(y, lineCount), b.less(x, termCount)), read,
                       zero)[0];
          b.store(value, getShared(b, term, line, zero.getType()), term);
        });
  }
  Value getShared(GpuBuilder &b, Value term, Value line, Type type) const {
    return b.advance(shared, type, b.add(b.mul(term, b.index(pitch)), line));
  }

  Type element;
  Value pointer, start, lineCount, lineStride, termStride, shared;
};
} // namespace

exec::GpuLaunchOp pdev::emitTiledProduct(Dispatcher &dispatcher,
                                         ValueRange operands, Type input,
                                         Type output,
                                         pdev_gpu_product_kind_t kind) {
  assert(operands.size() == sizeof(pdev_gpu_product_t) / sizeof(int64_t) +
                                (kind != PDEV_GPU_PRODUCT));
  auto getGrid = [](KernelBuilder &b, ValueRange fields) {
    return Values{fields[FIELD(batch)],
                  b.divideUp(fields[FIELD(m)], b.index(side)),
                  b.divideUp(fields[FIELD(n)], b.index(side))};
  };
  auto body = [&](GpuBuilder &b, Value block) {
    ValueRange fields = b.getInsertionBlock()->getArguments();
    Values place = b.delinearize(block, getGrid(b, fields));
    Type wide = output.isF64() ? output : b.getF32Type();
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(wide));
    ValueRange aStrides = fields.slice(FIELD(a_strides), 3),
               bStrides = fields.slice(FIELD(b_strides), 3),
               cStrides = fields.slice(FIELD(c_strides), 3);
    Panel rows{input,
               b.advance(fields[FIELD(a)], input, b.mul(place[0], aStrides[0])),
               b.mul(place[1], b.index(side)),
               fields[FIELD(m)],
               aStrides[1],
               aStrides[2],
               b.allocateShared(wide, depth * pitch)};
    Panel columns{
        input,
        b.advance(fields[FIELD(b)], input, b.mul(place[0], bStrides[0])),
        b.mul(place[2], b.index(side)),
        fields[FIELD(n)],
        bStrides[2],
        bStrides[1],
        b.allocateShared(wide, depth * pitch)};
    auto getLines = [&](Value first) {
      return llvm::map_to_vector(llvm::seq(own), [&](int64_t i) {
        return b.add(first, b.index(i * spacing));
      });
    };
    Values ys = getLines(b.div(b.getThread(), b.index(spacing))),
           xs = getLines(b.rem(b.getThread(), b.index(spacing)));

    auto addTerm = [&](Value term, ValueRange state) {
      auto read = [&](const Panel &panel, ValueRange lines) {
        return llvm::map_to_vector(lines, [&](Value line) {
          return b.load(panel.getShared(b, term, line, wide), wide, line, 1);
        });
      };
      Values left = read(rows, ys), right = read(columns, xs);
      return llvm::map_to_vector(llvm::seq(own * own), [&](int64_t i) -> Value {
        return math::FmaOp::create(b, left[i / own], right[i % own], state[i]);
      });
    };
    Value termCount = fields[FIELD(k)];
    Values totals =
        b.loop(b.index(0), termCount, depth, Values(own * own, zero),
               [&](Value first, ValueRange state) {
                 rows.stage(b, first, termCount, zero);
                 columns.stage(b, first, termCount, zero);
                 b.barrier();
                 Values next =
                     b.loop(b.index(0), b.index(depth), 1, state, addTerm);
                 b.barrier();
                 return next;
               });

    Value accumulates = b.less(b.index(0), fields[FIELD(accumulate)]);
    for (int64_t i : llvm::seq(own * own)) {
      Value y = b.add(rows.start, ys[i / own]),
            x = b.add(columns.start, xs[i % own]);
      b.when(
          b.both(b.less(y, rows.lineCount), b.less(x, columns.lineCount)), [&] {
            Value offset =
                b.add(b.mul(place[0], cStrides[0]),
                      b.add(b.mul(y, cStrides[1]), b.mul(x, cStrides[2])));
            Value pointer = b.advance(fields[FIELD(c)], output, offset);
            auto addOld = [&]() -> Values {
              return {arith::AddFOp::create(
                  b, totals[i],
                  convertScalarToDtype(b, b.getLoc(),
                                       b.load(pointer, output, offset, 1), wide,
                                       false))};
            };
            Value value = b.choose(accumulates, addOld, totals[i])[0];
            if (kind != PDEV_GPU_PRODUCT)
              value = arith::AddFOp::create(
                  b, value,
                  b.load(b.advance(fields.back(), wide, x), wide, x, 1));
            if (kind == PDEV_GPU_PRODUCT_BIAS_RELU)
              value = arith::MaximumFOp::create(b, value, zero);
            b.store(convertScalarToDtype(b, b.getLoc(), value, output, false),
                    pointer, offset);
          });
    }
  };
  KernelBuilder &outer = dispatcher.outer;
  return dispatcher.dispatch(
      "product", multiplyAll(outer, getGrid(outer, operands)), body, operands);
}
