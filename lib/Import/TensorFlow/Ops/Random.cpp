//===- Random.cpp - Stateless random numbers ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <array>
#include <numbers>

using namespace mlir;
using namespace mlir::pdev::tf;

/// Four 32-bit words, as one step of the generator gives them.
using Words = std::array<Scalar, 4>;

static Scalar toBits(const Scalar &x, unsigned width) {
  return convert(x, x.builder->getIntegerType(width, /*isSigned=*/false));
}

static Scalar lowHalf(const Scalar &x) { return toBits(x, 32); }
static Scalar highHalf(const Scalar &x) { return toBits(x >> 32, 32); }
static Scalar join(const Scalar &low, const Scalar &high) {
  return toBits(low, 64) | (toBits(high, 64) << 32);
}

namespace {
/// Philox 4x32 with ten rounds (Salmon et al., 2011). Any step can be computed
/// alone, so a random tensor is a formula of the position.
struct Philox {
  /// The key, and the two halves of the counter, in 64 bits each.
  Scalar key, low, high;

  Words generate(const Scalar &step) const;
};
} // namespace

Words Philox::generate(const Scalar &step) const {
  Scalar first = low + toBits(step, 64);
  Scalar second = high + toBits(first < low, 64);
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

/// TensorFlow scrambles a seed with one step under a fixed key.
static FailureOr<Philox> getSeeded(OpImporter &op, unsigned index) {
  Tensor seed = op.operands[index];
  if (failed(requireSizes(op, seed, {op.getIndexAttr(2)})))
    return failure();
  Scalar zero = toBits(op.size(0), 64);
  Philox scrambler = {toBits(op.size(0x02461E293EC8F720), 64),
                      toBits(op.getElement(seed, 0), 64),
                      toBits(op.getElement(seed, 1), 64)};
  Words mix = scrambler.generate(zero);
  return Philox{join(mix[0], mix[1]), zero, join(mix[2], mix[3])};
}

constexpr int64_t philoxAlgorithm = 1, defaultAlgorithm = 3;

/// From the key, the counter and the algorithm in operands 1 to 3.
static FailureOr<Philox> getKeyed(OpImporter &op) {
  Tensor key = op.operands[1], counter = op.operands[2];
  PDEV_TRY(algorithm, getIndexOperand(op, 3));
  for (const Tensor &part : {key, counter})
    if (!part.getElementType().isUnsignedInteger(64))
      return op.error() << "needs a key and a counter of ui64";
  if (failed(requireSizes(op, key, {op.getIndexAttr(1)})) ||
      failed(op.requireRank(2, 1, 1)) ||
      failed(require(op, op.size(op.getSizes(counter)[0]) >= 2,
                     "needs a counter of two words")) ||
      failed(require(op,
                     (algorithm == op.size(philoxAlgorithm)) |
                         (algorithm == op.size(defaultAlgorithm)),
                     "supports only Philox, but has the algorithm {}",
                     algorithm)))
    return failure();
  return Philox{op.getElement(key, 0), op.getElement(counter, 0),
                op.getElement(counter, 1)};
}

static Tensor createTensor(OpImporter &op, ArrayRef<int64_t> shape,
                           ArrayRef<Scalar> elements) {
  return {op.createOrFold<tensor::FromElementsOp>(
      RankedTensorType::get(shape, elements[0].getType()),
      llvm::to_vector_of<Value>(elements))};
}

static Tensor getAlgorithm(OpImporter &op) {
  return createTensor(op, {},
                      convert(op.size(philoxAlgorithm), op.getI32Type()));
}

static Lowered lowerGetKeyCounter(OpImporter &op) {
  PDEV_TRY(philox, getSeeded(op, 0));
  SmallVector<Tensor> results = {
      createTensor(op, 1, philox.key),
      createTensor(op, 2, {philox.low, philox.high})};
  if (op.getNumResults() == 3)
    results.push_back(getAlgorithm(op));
  return results;
}

static Scalar pick(const Scalar &index, ArrayRef<Scalar> choices) {
  Scalar result = choices.front();
  for (size_t i : llvm::seq<size_t>(1, choices.size()))
    result = select(index == static_cast<double>(i), choices[i], result);
  return result;
}

namespace {
/// The random bits for one element of the result. A step of the generator
/// serves four elements, or two of 64 bits.
class Sampler {
public:
  Sampler(const Philox &philox, const Scalar &position, Type type)
      : philox(philox), type(type), isWide(type.getIntOrFloatBitWidth() == 64),
        group(position >> (isWide ? 1 : 2)), lane(position & (isWide ? 1 : 3)) {
  }

  Scalar getInteger() const { return pick(lane, getBits(group)); }
  Scalar getUniform() const { return toUnit(getInteger(), type); }
  Scalar getNormal() const;
  Scalar getTruncatedNormal() const;

private:
  SmallVector<Scalar> getBits(const Scalar &step) const;
  static Scalar toUnit(const Scalar &bits, Type type);
  std::array<Scalar, 2> toNormals(const Scalar &first,
                                  const Scalar &second) const;

  const Philox &philox;
  Type type;
  bool isWide;
  Scalar group, lane;
};
} // namespace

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

namespace {
/// Where an op has its generator: a seed, or a key, a counter and an algorithm.
enum class Source { Seed, Key };
} // namespace

static Lowered sample(OpImporter &op, Source source,
                      function_ref<Scalar(const Sampler &)> formula) {
  PDEV_TRY(sizes, getShapeOperand(op, 0));
  PDEV_TRY(philox, source == Source::Seed ? getSeeded(op, 1) : getKeyed(op));
  Type type = op.getResultType().getElementType();
  if (!type.isFloat() && type.getIntOrFloatBitWidth() < 32)
    return op.error() << "must give integers of 32 or 64 bits";
  return op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
    Scalar position = op.size(0);
    for (auto [axis, size] : llvm::enumerate(sizes))
      position = position * op.size(size) + op.position(axis);
    return formula(Sampler(philox, position, type));
  });
}

static Lowering distribution(Source source, Scalar (Sampler::*get)() const) {
  return [=](OpImporter &op) {
    return sample(op, source,
                  [&](const Sampler &sampler) { return (sampler.*get)(); });
  };
}

static Lowering boundedIntegers(Source source) {
  return [=](OpImporter &op) -> Lowered {
    PDEV_TRY(least, op.getScalarOperand(op.operands.size() - 2));
    PDEV_TRY(end, op.getScalarOperand(op.operands.size() - 1));
    if (failed(require(op, least < end,
                       "needs minval < maxval, but has {} and {}",
                       {least, end})))
      return failure();
    return sample(op, source, [&](const Sampler &sampler) {
      return least + sampler.getInteger() % (end - least);
    });
  };
}

OpFamily mlir::pdev::tf::getRandomOps() {
  using enum Source;
  return {"Random",
          {
              {"StatelessRandomGetAlg", "->i", Integers, getAlgorithm},
              {"StatelessRandomGetKeyCounter", "i->TT", Integers,
               lowerGetKeyCounter},
              {"StatelessRandomGetKeyCounterAlg", "i->TTi", Integers,
               lowerGetKeyCounter},

              {"StatelessRandomUniformV2", "iaai->T", Floats,
               distribution(Key, &Sampler::getUniform)},
              {"StatelessRandomNormalV2", "iaai->T", Floats,
               distribution(Key, &Sampler::getNormal)},
              {"StatelessTruncatedNormalV2", "iaai->T", Floats,
               distribution(Key, &Sampler::getTruncatedNormal)},
              {"StatelessRandomUniformFullIntV2", "iaai->T", Integers,
               distribution(Key, &Sampler::getInteger)},
              {"StatelessRandomUniformIntV2", "iaaiTT->T", Integers,
               boundedIntegers(Key)},

              {"StatelessRandomUniform", "ii->T", Floats,
               distribution(Seed, &Sampler::getUniform)},
              {"StatelessRandomNormal", "ii->T", Floats,
               distribution(Seed, &Sampler::getNormal)},
              {"StatelessTruncatedNormal", "ii->T", Floats,
               distribution(Seed, &Sampler::getTruncatedNormal)},
              {"StatelessRandomUniformFullInt", "ii->T", Integers,
               distribution(Seed, &Sampler::getInteger)},
              {"StatelessRandomUniformInt", "iiTT->T", Integers,
               boundedIntegers(Seed)},
          }};
}
