//===- Quantization.cpp - Rounding as a quantized model would -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

namespace {
/// Where an op has the ends of its range.
enum class Ends { InAttributes, InScalars, PerChannel };

/// The range, moved so that 0 is one of its levels.
struct Levels {
  Levels(const Scalar &least, const Scalar &most, double first, double last)
      : step((most - least) / (last - first)),
        perUnit(least.like(last - first) / (most - least)), low(least),
        high(most), isEmpty((least == 0) & (most == 0)) {
    Scalar zero = min(max(least.like(first) - least / step, first), last)
                      .apply<math::RoundOp>();
    low = (zero.like(first) - zero) * step;
    high = (zero.like(last) - zero) * step;
  }

  Scalar round(const Scalar &x) const {
    auto nearest = [](const Scalar &y) {
      return (y + 0.5).apply<math::FloorOp>();
    };
    Scalar clamped = max(min(x, high), low);
    return select(isEmpty, x.like(0),
                  nearest((clamped - low) * perUnit - nearest(-low * perUnit)) *
                      step);
  }

  Scalar step, perUnit, low, high, isEmpty;
};

/// Maps the operands before the ends, with the levels that apply to them.
class LevelMapper {
public:
  static FailureOr<LevelMapper> get(OpImporter &op, Ends ends, size_t count);
  Tensor map(function_ref<Scalar(ArrayRef<Scalar>, const Levels &)> formula);

private:
  explicit LevelMapper(OpImporter &op) : op(&op) {}

  OpImporter *op;
  SmallVector<Access> inputs;
  double first = 0, last = 0;
};
} // namespace

FailureOr<LevelMapper> LevelMapper::get(OpImporter &op, Ends ends,
                                        size_t count) {
  LevelMapper mapper(op);
  int64_t bits = op.getInt("num_bits", 8);
  if (bits < 2 || bits > 16)
    return op.error() << "needs 2 to 16 bits";
  mapper.first = op.getBool("narrow_range") ? 1 : 0;
  mapper.last = static_cast<double>((1 << bits) - 1);
  Tensor input = op.operands[count - 1];
  for (const Tensor &operand : ArrayRef(op.operands).take_front(count)) {
    if (failed(op.requireSameShape(operand, input)))
      return failure();
    mapper.inputs.push_back({operand, op.getLoops(0, input.getRank())});
  }
  if (ends == Ends::InAttributes) {
    auto getEnd = [&](StringRef name, double otherwise) {
      auto given = op.getAttribute<FloatAttr>(name, /*isRequired=*/false);
      return given ? given.getValueAsDouble() : otherwise;
    };
    double least = getEnd("min", -6), most = getEnd("max", 6);
    if (!(least < most))
      return op.error() << "needs a min below its max";
    for (double end : {least, most})
      mapper.inputs.push_back({op.fill({}, op.constant(input, end)), {}});
    return mapper;
  }
  bool isPerChannel = ends == Ends::PerChannel;
  if (isPerChannel && failed(op.requireRank(count - 1, 1)))
    return failure();
  Sizes sizes = op.getSizes(input);
  for (const Tensor &end : ArrayRef(op.operands).drop_front(count)) {
    if (failed(requireSizes(op, end, ArrayRef(sizes).take_back(isPerChannel))))
      return failure();
    mapper.inputs.push_back(
        {end, op.getLoops(input.getRank() - isPerChannel, input.getRank())});
  }
  return mapper;
}

Tensor LevelMapper::map(
    function_ref<Scalar(ArrayRef<Scalar>, const Levels &)> formula) {
  return op->generate(
      op->getSizes(inputs.front().tensor), inputs, [&](ArrayRef<Scalar> x) {
        return formula(x, Levels(x.end()[-2], x.back(), first, last));
      });
}

static Lowering fakeQuantization(Ends ends) {
  return [=](OpImporter &op) -> Lowered {
    PDEV_TRY(mapper, LevelMapper::get(op, ends, 1));
    return mapper.map([](ArrayRef<Scalar> x, const Levels &levels) {
      return levels.round(x[0]);
    });
  };
}

/// The gradient goes to the input within the range, and else to the near end.
static Lowering fakeQuantizationGradient(Ends ends) {
  return [=](OpImporter &op) -> Lowered {
    PDEV_TRY(mapper, LevelMapper::get(op, ends, 2));
    SmallVector<Tensor> results = {
        mapper.map([](ArrayRef<Scalar> x, const Levels &levels) {
          return select(levels.isEmpty |
                            ((x[1] >= levels.low) & (x[1] <= levels.high)),
                        x[0], 0);
        })};
    if (ends == Ends::InAttributes)
      return results;
    for (bool isHigh : {false, true}) {
      Tensor beyond = mapper.map([&](ArrayRef<Scalar> x, const Levels &levels) {
        return select((levels.isEmpty == 0) &
                          (isHigh ? x[1] > levels.high : x[1] < levels.low),
                      x[0], 0);
      });
      results.push_back(op.reduce(
          beyond, op.getLoops(0, beyond.getRank() - (ends == Ends::PerChannel)),
          Combiner::Sum));
    }
    return results;
  };
}

OpFamily tf::getQuantizationOps() {
  using enum Ends;
  return {"Quantization",
          {
              {"FakeQuantWithMinMaxArgs", "T->T", Floats,
               fakeQuantization(InAttributes)},
              {"FakeQuantWithMinMaxVars", "TTT->T", Floats,
               fakeQuantization(InScalars)},
              {"FakeQuantWithMinMaxVarsPerChannel", "TTT->T", Floats,
               fakeQuantization(PerChannel)},
              {"FakeQuantWithMinMaxArgsGradient", "TT->T", Floats,
               fakeQuantizationGradient(InAttributes)},
              {"FakeQuantWithMinMaxVarsGradient", "TTTT->TTT", Floats,
               fakeQuantizationGradient(InScalars)},
              {"FakeQuantWithMinMaxVarsPerChannelGradient", "TTTT->TTT", Floats,
               fakeQuantizationGradient(PerChannel)},
          }};
}
