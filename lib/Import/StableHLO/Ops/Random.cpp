//===- Random.cpp - Random numbers ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Philox.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// Inside a formula: the row-major position in a tensor of this shape.
static Scalar getFlatPosition(OpImporter &op, ArrayRef<int64_t> shape,
                              int64_t halvedDim = -1) {
  Scalar flat = op.size(0);
  for (auto [dim, size] : llvm::enumerate(shape)) {
    auto loop = static_cast<int64_t>(dim);
    flat = flat * op.size(size) +
           (loop == halvedDim ? op.position(loop) >> 1 : op.position(loop));
  }
  return toBits(flat, 64);
}

/// Threefry 2x32 with twenty rounds (Salmon et al., 2011).
static std::array<Scalar, 2> runThreefry(const Scalar &key,
                                         const Scalar &counter) {
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  Scalar low = toBits(key, 32), high = toBits(key >> 32, 32),
         keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
  Scalar x = toBits(counter, 32) + keys[0],
         y = toBits(counter >> 32, 32) + keys[1];
  for (int round : llvm::seq(20)) {
    int rotation = rotations[round % 8], injection = (round + 1) / 4;
    x = x + y;
    y = ((y << rotation) | (y >> (32 - rotation))) ^ x;
    if (round % 4 != 3)
      continue;
    x = x + keys[injection % 3];
    y = y + keys[(injection + 1) % 3] + injection;
  }
  return {x, y};
}

/// The specification leaves the order of the numbers open, so it is XLA's.
static Lowered lowerRandomBits(OpImporter &op) {
  bool isThreefry =
      op.getChoice("rng_algorithm", {"DEFAULT", "PHILOX", "THREE_FRY"},
                   /*isRequired=*/true) == 2;
  Tensor state = op.operands[0];
  Type type = op.getResultType(1);
  PDEV_TRY(shape, op.operands.size() > 1
                      ? op.getConstantOperand(
                            1,
                            cast<RankedTensorType>(
                                op.getSource()->getResult(1).getType())
                                .getRank(),
                            0)
                      : op.getResultShape(1));
  if (failed(op.requireValid(shape)))
    return failure();
  if (failed(op.require(op.getOperandType().isUnsignedInteger(64) &&
                            state.getRank() == 1 &&
                            (state.getShape()[0] == 2 ||
                             (state.getShape()[0] == 3 && !isThreefry)),
                        "a state of two ui64, or for Philox three")) ||
      failed(op.require(!isEncoded(type) && !type.isInteger(1),
                        "a result of 8 to 64 bits")))
    return failure();
  unsigned width = type.getIntOrFloatBitWidth();
  Philox philox{op.getElement(state, 0), op.getElement(state, 1),
                op.getElement(state, state.getShape()[0] == 3 ? 2 : 0)};

  // A step of Threefry serves two neighbours along one dimension: the first
  // whose size is even, or else the longest.
  Shape steps = shape;
  int64_t halved = -1;
  if (isThreefry && width < 64 && !shape.empty()) {
    const int64_t *even =
        llvm::find_if(shape, [](int64_t size) { return size % 2 == 0; });
    halved =
        (even != shape.end() ? even : llvm::max_element(shape)) - shape.begin();
    steps[halved] = llvm::divideCeilSigned(steps[halved], 2);
  }
  Tensor bits = op.generate(op.toSizes(shape), {}, [&](ArrayRef<Scalar>) {
    Scalar position = getFlatPosition(op, steps, halved), result = position;
    if (!isThreefry) {
      result = Sampler(philox, position, op.getIntegerType(width)).getInteger();
    } else {
      auto [x, y] = runThreefry(philox.key, philox.low + position);
      result = width == 64 ? toBits(x, 64) | (toBits(y, 64) << 32)
               : halved < 0
                   ? x
                   : select((op.position(halved) & 1) == 0, x, Operand(y));
    }
    return bitcast(toBits(result, width), type);
  });
  int64_t perStep = isThreefry ? 1 : width == 64 ? 2 : 4;
  Philox next = philox.skip(op.size(
      llvm::divideCeilSigned(ShapedType::getNumElements(steps), perStep)));
  SmallVector<Value> words = {next.key, next.low, next.high};
  words.truncate(state.getShape()[0]);
  return Tensors{{tensor::FromElementsOp::create(op, state.getType(), words)},
                 bits};
}

static Lowered lowerRandom(OpImporter &op) {
  bool isNormal = op.getChoice("rng_distribution", {"UNIFORM", "NORMAL"},
                               /*isRequired=*/true) == 1;
  Type type = op.getResultType();
  PDEV_TRY(shape,
           op.getConstantOperand(
               2,
               cast<RankedTensorType>(op.getSource()->getResult(0).getType())
                   .getRank(),
               0));
  if (failed(op.requireShape(op.operands[0], {})) ||
      failed(op.requireShape(op.operands[1], {})) ||
      failed(op.requireValid(shape)) ||
      failed(op.require(type.isFloat() || !isNormal,
                        "floats for a normal distribution")) ||
      failed(op.require(!op.state.manualMesh,
                        "to be outside a manual computation; use a key there")))
    return failure();
  Scalar seed{&op, SeedOp::create(op), /*isUnsigned=*/true};
  Philox philox{seed, seed.like(0), seed.like(0)};
  Scalar a = decode(op.getElement(op.operands[0]), type).re,
         b = decode(op.getElement(op.operands[1]), type).re;
  return op.generate(op.toSizes(shape), {}, [&](ArrayRef<Scalar>) {
    Sampler sampler(philox, getFlatPosition(op, shape),
                    type.isFloat() ? a.getType() : op.getI64Type());
    if (!type.isFloat())
      return encode(toBits(a, 64) + sampler.getInteger() %
                                        max(toBits(b, 64) - toBits(a, 64), 1),
                    type);
    if (isNormal)
      return encode(a + b * sampler.getNormal(), type);
    // Rounding must not reach the upper end.
    Scalar sample = encode(a + (b - a) * sampler.getUniform(), type);
    return select(decode(sample, type).re < b, sample,
                  Operand(encode(a, type)));
  });
}

OpFamily hlo::getRandomOps() {
  return {"Random numbers",
          {
              {"rng_bit_generator", "i->iT", Reals, lowerRandomBits},
              {"@stablehlo.dynamic_rng_bit_generator", "ii->iT", Reals,
               lowerRandomBits},
              {"rng", "TTi->T", TypeSet(Bools | Reals), lowerRandom},
          }};
}
