//===- Philox.cpp - Random numbers as formulas ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Philox.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

Scalar frontend::toBits(const Scalar &x, unsigned width) {
  return convert(x, x.builder->getIntegerType(width, /*isSigned=*/false));
}

static Scalar lowHalf(const Scalar &x) { return toBits(x, 32); }
static Scalar highHalf(const Scalar &x) { return toBits(x >> 32, 32); }
static Scalar join(const Scalar &low, const Scalar &high) {
  return toBits(low, 64) | (toBits(high, 64) << 32);
}

Philox Philox::skip(const Scalar &steps) const {
  Scalar sum = low + toBits(steps, 64);
  return {key, sum, high + toBits(sum < low, 64)};
}

Words Philox::generate(const Scalar &step) const {
  Philox at = skip(step);
  Scalar first = at.low, second = at.high;
  Words x = {lowHalf(first), highHalf(first), lowHalf(second),
             highHalf(second)};
  Scalar key0 = lowHalf(key), key1 = highHalf(key);
  for ([[maybe_unused]] int round : llvm::seq(10)) {
    Scalar a = toBits(x[0], 64) * 0xD2511F53, b = toBits(x[2], 64) * 0xCD9E8D57;
    x = {highHalf(b) ^ x[1] ^ key0, lowHalf(b), highHalf(a) ^ x[3] ^ key1,
         lowHalf(a)};
    key0 = key0 + 0x9E3779B9;
    key1 = key1 + 0xBB67AE85;
  }
  return x;
}

Philox Philox::scramble(const Scalar &key, const Scalar &first,
                        const Scalar &second) {
  Scalar zero = key.like(0);
  Words mix = Philox{key, first, second}.generate(zero);
  return {join(mix[0], mix[1]), zero, join(mix[2], mix[3])};
}

static Scalar pick(const Scalar &index, ArrayRef<Scalar> choices) {
  Scalar result = choices.front();
  for (size_t i : llvm::seq<size_t>(1, choices.size()))
    result = select(index == static_cast<double>(i), choices[i], result);
  return result;
}

Sampler::Sampler(const Philox &philox, const Scalar &position, Type type)
    : philox(philox), type(type), isWide(type.getIntOrFloatBitWidth() == 64),
      group(position >> (isWide ? 1 : 2)), lane(position & (isWide ? 1 : 3)) {}

Scalar Sampler::getInteger() const { return pick(lane, getBits(group)); }

SmallVector<Scalar> Sampler::getBits(const Scalar &step) const {
  Words x = philox.generate(step);
  if (!isWide)
    return llvm::to_vector(x);
  // TensorFlow puts the high word first in a float, and last in an integer.
  if (type.isFloat())
    return {join(x[1], x[0]), join(x[3], x[2])};
  return {join(x[0], x[1]), join(x[2], x[3])};
}

/// The low bits are the mantissa of a number in [1, 2), less 1.
Scalar Sampler::toUnit(const Scalar &bits, Type type) {
  auto real = cast<FloatType>(type);
  Scalar one = convert(bits.like(1), type);
  Scalar mantissa = toBits(bits, real.getWidth());
  mantissa =
      mantissa & ((mantissa.like(1) << (real.getFPMantissaWidth() - 1)) - 1);
  return bitcast(mantissa | bitcast(one, mantissa.getType()), type) - one;
}

/// The Box-Muller transform, in at least f32.
std::array<Scalar, 2> Sampler::toNormals(const Scalar &first,
                                         const Scalar &second) const {
  Type real = isWide ? type : first.builder->getF32Type();
  Scalar radius =
      (log(max(toUnit(first, real), 1e-7)) * -2).apply<math::SqrtOp>();
  Scalar angle =
      convert(convert(toUnit(second, real), first.builder->getF64Type()) *
                  (2 * std::numbers::pi),
              real);
  return {angle.apply<math::SinOp>() * radius,
          angle.apply<math::CosOp>() * radius};
}

Scalar Sampler::getNormal() const {
  SmallVector<Scalar> bits = getBits(group);
  if (!isWide)
    bits = {select(lane < 2, bits[0], bits[2]),
            select(lane < 2, bits[1], bits[3])};
  return convert(pick(lane & 1, toNormals(bits[0], bits[1])), type);
}

/// Each group has a stream of its own, from which it takes the samples within
/// two deviations. A formula cannot loop, so it allows for eight others; the
/// chance of needing more is below 1e-9, and the element is then 0.
Scalar Sampler::getTruncatedNormal() const {
  constexpr int spareSamples = 8, stepsPerElement = 64;
  int groupSize = isWide ? 2 : 4;
  Scalar result =
      convert(lane.like(0), isWide ? type : lane.builder->getF32Type());
  Scalar numTaken = lane.like(0);
  for (int step : llvm::seq(1 + spareSamples / groupSize)) {
    SmallVector<Scalar> bits =
        getBits(group * (groupSize * stepsPerElement) + step);
    for (int pair = 0; pair < groupSize; pair += 2) {
      for (const Scalar &sample : toNormals(bits[pair], bits[pair + 1])) {
        Scalar isTaken = abs(sample) < 2;
        result = select(isTaken & (numTaken == lane), sample, result);
        numTaken = select(isTaken, numTaken + 1, numTaken);
      }
    }
  }
  return convert(result, type);
}

/// Marsaglia and Tsang's rejection method (2000). An attempt fails less than
/// once in 20, so all eight fail less than once in 2e10, and the element is
/// then 0.
Scalar Sampler::getGamma(const Scalar &alpha) const {
  constexpr int attempts = 8;
  // A step gives two numbers, and TensorFlow uses the second one first.
  struct Stream {
    Scalar spare, hasSpare;
  };
  Scalar step = group.like(0), no = step != 0, zero = alpha.like(0);
  Stream normals{zero, no}, uniforms{zero, no};
  auto draw = [&](Stream &stream, const Scalar &isWanted) {
    SmallVector<Scalar> bits = getBits(step);
    std::array<Scalar, 2> pair =
        &stream == &normals
            ? toNormals(bits[0], bits[1])
            : std::array{toUnit(bits[0], type), toUnit(bits[1], type)};
    Scalar value = select(stream.hasSpare, stream.spare, pair[1]);
    Scalar refills = isWanted & (stream.hasSpare == 0);
    step = select(refills, step + 1, step);
    stream = {select(refills, pair[0], stream.spare),
              stream.hasSpare ^ isWanted};
    return value;
  };

  Scalar d = alpha + select(alpha < 1, alpha.like(2.0 / 3), -1.0 / 3);
  Scalar c = alpha.like(1.0 / 3) / d.apply<math::SqrtOp>();
  Scalar result = zero, isOpen = alpha != 1;
  for ([[maybe_unused]] int attempt : llvm::seq(attempts)) {
    Scalar x = draw(normals, isOpen), root = c * x + 1, v = root * root * root;
    Scalar isTried = isOpen & (root > 0), u = draw(uniforms, isTried);
    Scalar isTaken = isTried & (log(u) < x * x * 0.5 + d * (log(v) - v + 1));
    result = select(isTaken, d * v, result);
    isOpen = isOpen ^ isTaken;
  }
  Scalar u = draw(uniforms, no == 0);
  result = select(
      alpha < 1, result * u.apply<math::PowFOp>(alpha.like(1) / alpha), result);
  return select(alpha == 1, -(-u).apply<math::Log1pOp>(), result);
}
