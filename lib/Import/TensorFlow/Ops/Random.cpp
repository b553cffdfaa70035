//===- Random.cpp - Random ops --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Philox.h"
#include "FunctionImporter.h"
#include "Ops/Shared.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// TensorFlow scrambles a seed with one step under a fixed key.
static Philox scramble(OpImporter &op, const Scalar &first,
                       const Scalar &second) {
  return Philox::scramble(toBits(op.size(0x02461E293EC8F720), 64),
                          toBits(first, 64), toBits(second, 64));
}

static FailureOr<Philox> getSeeded(OpImporter &op, unsigned index) {
  Tensor seed = op.operands[index];
  if (failed(requireSizes(op, seed, {op.getIndexAttr(2)})))
    return failure();
  return scramble(op, op.getElement(seed, 0), op.getElement(seed, 1));
}

constexpr int64_t philoxAlgorithm = 1, defaultAlgorithm = 3;

/// The steps that TensorFlow sets aside for each element.
constexpr int64_t stepsPerElement = 256;

static LogicalResult requirePhilox(OpImporter &op, unsigned index) {
  PDEV_TRY(algorithm, getIndexOperand(op, index));
  return require(op,
                 (algorithm == op.size(philoxAlgorithm)) |
                     (algorithm == op.size(defaultAlgorithm)),
                 "supports only Philox, but has the algorithm {}", algorithm);
}

/// From the key, the counter and the algorithm in operands 1 to 3.
static FailureOr<Philox> getKeyed(OpImporter &op) {
  Tensor key = op.operands[1], counter = op.operands[2];
  for (const Tensor &part : {key, counter})
    if (!part.getElementType().isUnsignedInteger(64))
      return op.error() << "needs a key and a counter of ui64";
  if (failed(requireSizes(op, key, {op.getIndexAttr(1)})) ||
      failed(op.requireRank(2, 1, 1)) ||
      failed(require(op, op.size(op.getSizes(counter)[0]) >= 2,
                     "needs a counter of two words")) ||
      failed(requirePhilox(op, 3)))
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

/// An op with seeds keeps its counter in a variable of its own.
static Philox getStateful(OpImporter &op, const Scalar &steps) {
  int64_t seed = op.getInt("seed", 0), seed2 = op.getInt("seed2", 0);
  if (seed == 0 && seed2 == 0)
    return scramble(op, {&op, SeedOp::create(op)}, op.size(0));
  auto zero = DenseIntElementsAttr::get(
      RankedTensorType::get({}, op.getI64Type()), int64_t{0});
  Value counter = op.state.getVariable(
      llvm::formatv("{0}", op.getSource()).str(), zero, op.getLoc());
  Scalar used = op.getElement({ReadVariableOp::create(op, counter)}, {});
  AssignVariableOp::create(op, counter, op.fill({}, used + toBits(steps, 64)));
  return {toBits(op.size(seed), 64), toBits(used, 64),
          toBits(op.size(seed2), 64)};
}

/// `tf.random.Generator`'s state is the counter's two halves and the key.
static Lowered lowerReadAndSkip(OpImporter &op) {
  PDEV_TRY(state, readVariable(op, 0, op.getI64Type()));
  PDEV_TRY(count, op.getScalarOperand(2));
  if (failed(requirePhilox(op, 1)) ||
      failed(requireSizes(op, state, {op.getIndexAttr(3)})))
    return failure();
  auto get = [&](int64_t index) {
    return toBits(op.getElement(state, index), 64);
  };
  Philox next =
      Philox{get(2), get(0), get(1)}.skip(toBits(count, 64) * stepsPerElement);
  writeVariable(op, 0, createTensor(op, 3, {next.low, next.high, next.key}));
  return state;
}

namespace {
/// Where an op has its generator: in a seed, in a key, a counter and an
/// algorithm, or in itself.
enum class Source { Seed, Key, State };
} // namespace

/// `steps` is how far a stateful op's next run starts from this one's.
static FailureOr<Philox> getGenerator(OpImporter &op, Source source,
                                      const Scalar &steps,
                                      unsigned seedOperand = 1) {
  if (source == Source::State)
    return getStateful(op, steps);
  return source == Source::Seed ? getSeeded(op, seedOperand) : getKeyed(op);
}

/// Inside a formula: the row-major position along the loops from `first` on.
static Scalar getFlatPosition(OpImporter &op, ArrayRef<OpFoldResult> sizes,
                              int64_t first = 0) {
  Scalar position = op.size(0);
  for (auto [axis, size] : llvm::enumerate(sizes))
    position = position * op.size(size) + op.position(first + axis);
  return position;
}

static Lowered sample(OpImporter &op, Source source,
                      function_ref<Scalar(const Sampler &)> formula) {
  PDEV_TRY(sizes, getShapeOperand(op, 0));
  PDEV_TRY(philox,
           getGenerator(op, source, op.product(sizes) * stepsPerElement));
  Type type = op.getResultType().getElementType();
  if (!type.isFloat() && type.getIntOrFloatBitWidth() < 32)
    return op.error() << "must give integers of 32 or 64 bits";
  return op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
    return formula(Sampler(philox, getFlatPosition(op, sizes), type));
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

/// The result's last dimensions are those of the shape parameters.
static Lowering gamma(Source source) {
  return [=](OpImporter &op) -> Lowered {
    Tensor alphas = op.operands.back();
    PDEV_TRY(sizes, getShapeOperand(op, 0));
    if (source == Source::State)
      llvm::append_range(sizes, op.getSizes(alphas));
    int64_t numOuter = std::ssize(sizes) - alphas.getRank();
    if (numOuter < 0)
      return op.error() << "needs a shape that ends in that of alpha";
    ArrayRef<OpFoldResult> outer = ArrayRef(sizes).take_front(numOuter),
                           inner = ArrayRef(sizes).drop_front(numOuter);
    if (failed(requireSizes(op, alphas, inner)))
      return failure();
    PDEV_TRY(philox,
             getGenerator(op, source, op.product(sizes) * stepsPerElement));
    return op.generate(
        sizes, {{alphas, op.getLoops(numOuter, std::ssize(sizes))}},
        [&](ArrayRef<Scalar> x) {
          Scalar stream =
              getFlatPosition(op, inner, numOuter) * op.product(outer) +
              getFlatPosition(op, outer);
          Philox own = philox.skip(stream * stepsPerElement);
          Scalar value = Sampler(own, op.size(0), op.getF64Type())
                             .getGamma(convert(x[0], op.getF64Type()));
          return convert(value, x[0].getType());
        });
  };
}

/// A class is the number of running totals that a uniform number reaches.
static Lowering categorical(Source source) {
  return [=](OpImporter &op) -> Lowered {
    if (failed(op.requireRank(0, 2, 2)))
      return failure();
    Tensor logits = op.map(op.operands[0], [&](ArrayRef<Scalar> x) {
      Scalar logit = convert(x[0], op.getF64Type());
      return select(isFinite(logit), logit, -INFINITY);
    });
    PDEV_TRY(count, getIndexOperand(op, 1));
    Sizes sizes = op.getSizes(logits), drawn = {sizes[0], count.asSize()};
    if (failed(requireValidShape(op, drawn)) ||
        failed(require(op, op.size(sizes[1]) > 0, "needs a class")))
      return failure();
    Scalar steps =
        op.size(sizes[0]) * ((count + 3) / 4) * (8 * stepsPerElement);
    PDEV_TRY(philox, getGenerator(op, source, steps, /*seedOperand=*/2));
    Tensor weights = op.generate(
        sizes, {{logits, {0, 1}}, {op.reduce(logits, 1, Combiner::Max), {0}}},
        [](ArrayRef<Scalar> x) {
          return select(isFinite(x[0]), exp(x[0] - x[1]), 0);
        });
    Tensor totals = op.scan(weights, 1, Combiner::Sum, /*isExclusive=*/false,
                            /*isReverse=*/false);
    Tensor targets =
        op.generate(drawn, {{op.reduce(totals, 1, Combiner::Max), {0}}},
                    [&](ArrayRef<Scalar> x) {
                      return x[0] * Sampler(philox, getFlatPosition(op, drawn),
                                            op.getF64Type())
                                        .getUniform();
                    });
    drawn.push_back(sizes[1]);
    Tensor reached = op.generate(
        drawn, {{totals, {0, 2}}, {targets, {0, 1}}}, [&](ArrayRef<Scalar> x) {
          return convert(x[0] <= x[1], op.getResultType().getElementType());
        });
    return op.reduce(reached, 2, Combiner::Sum);
  };
}

/// Fisher and Yates's swaps are sequential, so they permute only the row
/// numbers.
static Lowering shuffle(Source source) {
  return [=](OpImporter &op) -> Lowered {
    Tensor input = op.operands[0];
    Scalar count =
        input.getRank() == 0 ? op.size(0) : op.size(op.getSizes(input)[0]);
    PDEV_TRY(philox, getGenerator(op, source, (count + 2) / 4));
    if (input.getRank() == 0)
      return input;
    Tensor partners = op.generate(count.asSize(), {}, [&](ArrayRef<Scalar>) {
      Scalar row = op.position(0),
             bits = Sampler(philox, row, op.getI32Type()).getInteger();
      return toBits(row, 64) + toBits(bits, 64) % toBits(count - row, 64);
    });
    Tensor rows = op.generate(count.asSize(), {}, [&](ArrayRef<Scalar>) {
      return toBits(op.position(0), 64);
    });
    auto swap = [&](OpBuilder &, Location, Value row, ValueRange state) {
      Value partner = convert(op.extract(partners, row), op.getIndexType());
      Value own = op.extract({state[0]}, row),
            other = op.extract({state[0]}, partner);
      Value next = tensor::InsertOp::create(op, other, state[0], row);
      scf::YieldOp::create(
          op, tensor::InsertOp::create(op, own, next, partner).getResult());
    };
    auto loop =
        scf::ForOp::create(op, op.size(0), count, op.size(1), rows.value, swap);
    return gather(op, input, {loop.getResult(0)}, 0, 0);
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
              {"StatelessRandomGammaV2", "iiT->T", Floats, gamma(Seed)},
              {"StatelessRandomGammaV3", "iaaiT->T", Floats, gamma(Key)},
              {"StatelessMultinomial", "Tii->i", Floats, categorical(Seed)},
              {"StatelessShuffle", "Taai->T", Plain, shuffle(Key)},
              {"RngReadAndSkip", "viT->i", Integers, lowerReadAndSkip},
              {"RandomUniform", "i->T", Floats,
               distribution(State, &Sampler::getUniform)},
              {"RandomStandardNormal", "i->T", Floats,
               distribution(State, &Sampler::getNormal)},
              {"TruncatedNormal", "i->T", Floats,
               distribution(State, &Sampler::getTruncatedNormal)},
              {"RandomUniformInt", "iTT->T", Integers, boundedIntegers(State)},
              {"RandomGamma", "iT->T", Floats, gamma(State)},
              {"Multinomial", "Ti->i", Floats, categorical(State)},
              {"RandomShuffle", "T->T", AllTypes, shuffle(State)},
          }};
}
