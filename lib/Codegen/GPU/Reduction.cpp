//===- Reduction.cpp - Kernels that reduce --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Threads that share a result combine their parts by shuffles within a warp,
// and through shared memory between warps. If there are too few results to fill
// the GPU, several blocks share each, and a second kernel combines theirs. The
// order depends on the shapes alone, so a result repeats bit for bit.
//
//===----------------------------------------------------------------------===//

#include "GPU/Kernels.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev;
using Loop = LoopNest::Loop;
using Values = KernelBuilder::Values;

/// About the blocks that keep the largest GPUs busy.
constexpr int64_t enoughBlocks = 1024;

namespace {
/// How threads divide the terms of each result.
struct Division {
  int64_t getResultsPerBlock() const { return blockThreads / slices; }

  /// The threads of a block that share a result; a power of two.
  int64_t slices = 1;
  /// The blocks that share it.
  int64_t splits = 1;
  /// Whether neighbouring threads take neighbouring terms, or neighbouring
  /// results.
  bool isAlongTerms = true;
  /// The neighbouring results that count as one, a vector.
  int64_t width = 1;
};

/// For each output, an associative op that adds a term to it.
class Combiner {
public:
  static std::optional<Combiner> match(const LoopNest &nest);

  Values getNeutral(GpuBuilder &b, int64_t width) const {
    return llvm::map_to_vector(ops, [&](Operation *op) -> Value {
      return b.widen(
          arith::ConstantOp::create(b, *arith::getNeutralElement(op)), width);
    });
  }
  Values combine(GpuBuilder &b, ValueRange lhs, ValueRange rhs) const;

  /// Of the lanes of each vector.
  Values combineLanes(GpuBuilder &b, Values values) const;

  /// From a result's number, the first term to take and the step to the next.
  using Accumulate = function_ref<Values(GpuBuilder &, Value, Value, int64_t)>;
  /// From a result's number, its split, and the values.
  using Finish = function_ref<void(GpuBuilder &, Value, Value, Values)>;
  void dispatch(Dispatcher &dispatcher, Value resultCount,
                const Division &division, Accumulate accumulate,
                Finish finish) const;

private:
  SmallVector<Operation *> ops;
};

/// An array for each output.
struct Partials {
  Values load(GpuBuilder &b, Value at) const {
    return llvm::map_to_vector(
        llvm::zip_equal(pointers, types), [&](auto array) {
          auto [pointer, type] = array;
          return b.load(b.advance(pointer, type, b.mul(at, b.index(width))),
                        type, b.index(1), width);
        });
  }
  void store(GpuBuilder &b, Value at, ValueRange values) const {
    for (auto [pointer, type, value] : llvm::zip_equal(pointers, types, values))
      b.store(value, b.advance(pointer, type, b.mul(at, b.index(width))),
              b.index(1));
  }

  int64_t width;
  SmallVector<Type> types = {};
  Values pointers = {};
};
} // namespace

std::optional<Combiner> Combiner::match(const LoopNest &nest) {
  constexpr size_t maxOutputs = 3;
  // A thread that fails a check returns, and would miss the shuffles.
  if (nest.getOutputs().size() > maxOutputs ||
      nest.body->walk([](CheckOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return std::nullopt;
  Combiner combiner;
  for (auto [output, yielded] :
       llvm::zip_equal(nest.getOutputs(), nest.body->back().getOperands())) {
    Operation *op = yielded.getDefiningOp();
    if (!op || !op->hasOneUse() || !output.argument ||
        !output.argument.hasOneUse() ||
        !llvm::is_contained(op->getOperands(), output.argument) ||
        !yielded.getType().isIntOrFloat() || !arith::getNeutralElement(op))
      return std::nullopt;
    combiner.ops.push_back(op);
  }
  return combiner;
}

Values Combiner::combine(GpuBuilder &b, ValueRange lhs, ValueRange rhs) const {
  Values results;
  for (auto [op, x, y] : llvm::zip_equal(ops, lhs, rhs)) {
    Operation *copy = b.clone(*op);
    copy->setOperands({x, y});
    copy->getResult(0).setType(x.getType());
    results.push_back(copy->getResult(0));
  }
  return results;
}

Values Combiner::combineLanes(GpuBuilder &b, Values values) const {
  int64_t width = getWidth(values.front());
  auto getLane = [&](int64_t lane) {
    return llvm::map_to_vector(values, [&](Value vector) -> Value {
      return vector::ExtractOp::create(b, vector, lane);
    });
  };
  Values totals = width == 1 ? values : getLane(0);
  for (int64_t lane : llvm::seq<int64_t>(1, width))
    totals = combine(b, totals, getLane(lane));
  return totals;
}

void Combiner::dispatch(Dispatcher &dispatcher, Value resultCount,
                        const Division &division, Accumulate accumulate,
                        Finish finish) const {
  KernelBuilder &outer = dispatcher.outer;
  int64_t perBlock = division.getResultsPerBlock();
  int64_t lanes =
      division.isAlongTerms ? std::min(division.slices, warpThreads) : 1;
  int64_t parts = division.slices / lanes;
  Value grid[] = {outer.divideUp(resultCount, outer.index(perBlock)),
                  outer.index(division.splits)};

  dispatcher.dispatch(
      "reduction", multiplyAll(outer, grid), [&](GpuBuilder &b, Value block) {
        llvm::SaveAndRestore aligned(b.alignsVectors, true);
        Values place = b.delinearize(block, grid);
        Value minor =
            b.index(division.isAlongTerms ? division.slices : perBlock);
        Value slice = b.rem(b.getThread(), minor),
              local = b.div(b.getThread(), minor);
        if (!division.isAlongTerms)
          std::swap(slice, local);
        Value result = b.add(b.mul(place[0], b.index(perBlock)), local);
        Value exists = b.less(result, resultCount);
        Value first = b.add(b.mul(place[1], b.index(division.slices)), slice);
        Values values = b.choose(
            exists,
            [&] {
              return accumulate(b, result, first,
                                division.slices * division.splits);
            },
            getNeutral(b, division.width));

        for (int64_t mask = lanes / 2; mask > 0; mask /= 2)
          values =
              combine(b, values, llvm::map_to_vector(values, [&](Value value) {
                        return b.shuffle(value, mask);
                      }));
        Partials shared{division.width};
        auto getSlot = [&](Value part) {
          return b.add(b.mul(part, b.index(perBlock)), local);
        };
        if (parts > 1) {
          for (Value value : values) {
            Type type = shared.types.emplace_back(getElementTypeOrSelf(value));
            shared.pointers.push_back(
                b.allocateShared(type, parts * perBlock * division.width));
          }
          b.when(b.equal(b.rem(slice, b.index(lanes)), b.index(0)), [&] {
            shared.store(b, getSlot(b.div(slice, b.index(lanes))), values);
          });
          b.barrier();
        }
        b.when(b.both(exists, b.equal(slice, b.index(0))), [&] {
          finish(b, result, place[1],
                 b.loop(b.index(1), b.index(parts), 1, values,
                        [&](Value part, ValueRange state) {
                          return combine(b, state,
                                         shared.load(b, getSlot(part)));
                        }));
        });
      });
}

static int64_t countOrMost(Value count) {
  return getConstantIntValue(count).value_or(INT32_MAX);
}

static Division divide(int64_t results, int64_t terms, bool areTermsContiguous,
                       bool maySplit, int64_t width) {
  constexpr int64_t leastTermsPerThread = 4, termsPerSplit = 8;
  Division division{.isAlongTerms = areTermsContiguous || results < warpThreads,
                    .width = width};
  int64_t most = llvm::bit_floor<uint64_t>(
      std::max<int64_t>(terms / leastTermsPerThread, 1));
  int64_t wanted = llvm::bit_ceil<uint64_t>(llvm::divideCeilSigned(
      maySplit ? enoughBlocks * blockThreads : blockThreads,
      std::max<int64_t>(results, 1)));
  // A warp should read neighbouring elements.
  division.slices =
      std::min(most, division.isAlongTerms
                         ? std::clamp(wanted, warpThreads, blockThreads)
                         : std::min(wanted, blockThreads / warpThreads));
  if (maySplit)
    division.splits = std::max<int64_t>(
        1, std::min(wanted / division.slices,
                    terms / (division.slices * termsPerSplit)));
  return division;
}

/// One thread takes all the terms, in order.
static Values reduceInOrder(GpuBuilder &b, const LoopNest &nest,
                            const Position &position, ArrayRef<Loop> sums,
                            ValueRange state) {
  if (sums.empty())
    return emitBody(b, nest, position, nullptr, 1, state);
  return b.loop(
      b.index(0), sums[0].size, 1, state, [&](Value at, ValueRange carried) {
        return reduceInOrder(b, nest, advance(b, nest, position, sums[0], at),
                             sums.drop_front(), carried);
      });
}

void pdev::emitReduction(Dispatcher &dispatcher, const LoopNest &nest) {
  KernelBuilder &outer = dispatcher.outer;
  LoopList kept, sums;
  for (const Loop &loop : nest.loops)
    (loop.isReduction ? sums : kept).push_back(loop);
  kept = sortByStride(kept, nest.numInputs);
  Value results = multiplyAll(outer, getSizes(kept)),
        terms = multiplyAll(outer, getSizes(sums));
  Position start(nest.getPointers());
  std::optional<Combiner> combiner = Combiner::match(nest);
  LoopList sorted = sortByStride(sums, 0);
  bool areTermsContiguous = isOneInteger(sorted.back().strides[0]);

  // Vectors lie along the terms or along the results, whichever is contiguous.
  LoopList all = areTermsContiguous ? kept : sorted;
  all.append(areTermsContiguous ? sorted : kept);
  int64_t width = combiner && (areTermsContiguous || !kept.empty())
                      ? chooseWidth(nest, all)
                      : 1;
  // Results that threads share by shuffles must be scalars.
  if (!areTermsContiguous && countOrMost(results) / width < warpThreads)
    width = 1;
  int64_t termWidth = areTermsContiguous ? width : 1,
          resultWidth = width / termWidth;
  const Loop *lanes = width > 1 ? &all.back() : nullptr;
  auto locate = [&](GpuBuilder &b, const Position &from, ArrayRef<Loop> loops,
                    Value number, int64_t step) {
    return advance(
        b, nest, from, loops,
        b.delinearize(b.mul(number, b.index(step)), getSizes(loops)));
  };
  Value resultCount = outer.div(results, outer.index(resultWidth)),
        termCount = outer.div(terms, outer.index(termWidth));
  Division division =
      divide(countOrMost(resultCount), countOrMost(termCount),
             areTermsContiguous, dispatcher.isOnHost(), resultWidth);
  if (!combiner || (division.slices * division.splits == 1 && width == 1)) {
    dispatcher.dispatchThreads(
        "reduction", results, [&](GpuBuilder &b, Value result) {
          Position position = locate(b, start, kept, result, 1);
          storeOutputs(b, nest, position,
                       reduceInOrder(b, nest, position, sums,
                                     loadOutputs(b, nest, position)));
        });
    return;
  }

  auto takeTerms = [&](GpuBuilder &b, Value result, Value first, int64_t step) {
    Position position = locate(b, start, kept, result, resultWidth);
    Values totals = b.loop(
        first, termCount, step, combiner->getNeutral(b, width),
        [&](Value term, ValueRange state) {
          return emitBody(b, nest, locate(b, position, sorted, term, termWidth),
                          lanes, width, state);
        });
    return areTermsContiguous ? combiner->combineLanes(b, totals) : totals;
  };
  auto finish = [&](GpuBuilder &b, Value result, Value, const Values &values) {
    Position position = locate(b, start, kept, result, resultWidth);
    storeOutputs(b, nest, position,
                 combiner->combine(
                     b, loadOutputs(b, nest, position, resultWidth), values),
                 resultWidth > 1 ? lanes : nullptr, resultWidth);
  };
  if (division.splits == 1)
    return combiner->dispatch(dispatcher, resultCount, division, takeTerms,
                              finish);

  Value splits = outer.index(division.splits);
  Partials partials{resultWidth};
  for (const LoopNest::Operand &output : nest.getOutputs()) {
    partials.types.push_back(output.elementType);
    partials.pointers.push_back(
        dispatcher.allocate(output.elementType, outer.mul(results, splits)));
  }
  combiner->dispatch(
      dispatcher, resultCount, division, takeTerms,
      [&](GpuBuilder &b, Value result, Value split, const Values &values) {
        partials.store(b, b.add(b.mul(result, splits), split), values);
      });
  auto takePartials = [&](GpuBuilder &b, Value result, Value first,
                          int64_t step) {
    return b.loop(first, splits, step, combiner->getNeutral(b, resultWidth),
                  [&](Value split, ValueRange state) {
                    return combiner->combine(
                        b, state,
                        partials.load(b, b.add(b.mul(result, splits), split)));
                  });
  };
  combiner->dispatch(dispatcher, resultCount,
                     divide(countOrMost(resultCount), division.splits,
                            resultWidth == 1, /*maySplit=*/false, resultWidth),
                     takePartials, finish);
}
