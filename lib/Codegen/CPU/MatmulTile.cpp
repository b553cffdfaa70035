//===- MatmulTile.cpp - The innermost loops of a product ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/MatmulTile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using Values = KernelBuilder::Values;

constexpr int64_t depthUnroll = 4;

/// For a step of the sum, on a core that starts two multiply-adds and two loads
/// in a cycle.
static double estimateCycles(int64_t rows, int64_t vectors) {
  constexpr double latency = 4, cyclesPerVectorOfB = 1.7, overhead = 0.2;
  if (rows == 0 || vectors == 0)
    return 0;
  return overhead + std::max({rows * vectors / 2.0, (rows + vectors) / 2.0,
                              latency, cyclesPerVectorOfB * vectors});
}

Tile Tile::choose(int64_t rows, int64_t columns, Type element,
                  const CpuTarget &target) {
  // Each row takes a pointer register.
  constexpr int64_t usualRows = 6, maxRows = 8, maxVectors = 8;
  int64_t lanes = target.getLanes(element),
          allVectors = llvm::divideCeilSigned(columns, lanes);
  auto estimate = [&](int64_t height, int64_t width) {
    auto across = [&](int64_t some) {
      int64_t whole = allVectors / width;
      return whole * estimateCycles(some, width) +
             estimateCycles(some, allVectors % width);
    };
    int64_t whole = rows / height;
    return whole * across(height) + across(rows % height);
  };
  Tile best{usualRows, target.numVectorRegisters / 8 * lanes};
  // A shape that other products use too is worth a little.
  double least = 0.97 * estimate(best.rows, best.columns / lanes);
  for (int64_t height = maxRows; height > 0; --height) {
    for (int64_t width = 1;
         width <= maxVectors &&
         height * width + std::min(height, width) < target.numVectorRegisters;
         ++width) {
      if (double cycles = estimate(height, width); cycles < least) {
        least = cycles;
        best = {height, width * lanes};
      }
    }
  }
  return best;
}

namespace {
class RegisterTileBuilder {
public:
  RegisterTileBuilder(KernelBuilder &b, const TileRow &row, int64_t lanes)
      : b(b), row(row), element(row.start.getType()), one(b.index(1)) {
    for (int64_t first = 0; first < row.columns; first += lanes)
      registers.emplace_back(first, std::min(lanes, row.columns - first));
  }
  void emit();

private:
  Value at(Value pointer, Value offset, int64_t more) {
    return b.advance(pointer, element, b.add(offset, b.index(more)));
  }
  Values getFirstSums(Value column);
  void addOuterProduct(Value aOffset, Value bOffset, Values &sums);
  Values addTap(Value aOffset, Value bOffset, Values sums);

  KernelBuilder &b;
  const TileRow &row;
  Type element;
  Value one;
  /// The first column and the width of each register of a row.
  SmallVector<std::pair<int64_t, int64_t>> registers;
};
} // namespace

Values RegisterTileBuilder::getFirstSums(Value column) {
  auto yield = [&](bool starts) {
    Values sums;
    for (Value c : row.c)
      for (auto [first, width] : registers)
        sums.push_back(starts
                           ? b.widen(row.start, width)
                           : b.load(at(c, column, first), element, one, width));
    scf::YieldOp::create(b, sums);
  };
  return scf::IfOp::create(
             b, row.starts, [&](OpBuilder &, Location) { yield(true); },
             [&](OpBuilder &, Location) { yield(false); })
      .getResults();
}

/// Of the two sides, the one that takes fewer registers stays in them.
void RegisterTileBuilder::addOuterProduct(Value aOffset, Value bOffset,
                                          Values &sums) {
  size_t height = row.a.size(), width = registers.size();
  Values scalars(height), vectors(width);
  for (size_t product : llvm::seq(sums.size())) {
    size_t i = height >= width ? product / width : product % height;
    size_t j = height >= width ? product % width : product / height;
    auto [first, lanes] = registers[j];
    if (!vectors[j])
      vectors[j] = b.load(at(row.b, bOffset, first), element, one, lanes);
    if (!scalars[i])
      scalars[i] = b.load(at(row.a[i], aOffset, 0), element, one, 1);
    Value &sum = sums[i * width + j];
    sum =
        LLVM::FMulAddOp::create(b, b.widen(scalars[i], lanes), vectors[j], sum);
  }
}

Values RegisterTileBuilder::addTap(Value aOffset, Value bOffset, Values sums) {
  for (const Segment &segment : b.segment(row.depth, depthUnroll)) {
    sums =
        b.loop(segment.begin, segment.end, segment.width, sums,
               [&](Value first, ValueRange carried) {
                 Values next = carried;
                 for (int64_t step : llvm::seq(segment.width)) {
                   Value k = b.add(first, b.index(step));
                   addOuterProduct(b.add(aOffset, b.mul(k, row.aStep)),
                                   b.add(bOffset, b.mul(k, row.bStep)), next);
                 }
                 return next;
               });
  }
  return sums;
}

void RegisterTileBuilder::emit() {
  b.loop(b.index(0), row.panels, 1, [&](Value panel) {
    Value column = b.mul(panel, b.index(row.columns)),
          bOffset = b.mul(panel, row.panelStride);
    Values sums = b.loop(
        b.index(0), row.taps, 1, getFirstSums(column),
        [&](Value tap, ValueRange carried) {
          return addTap(b.mul(tap, row.aTapStep),
                        b.add(bOffset, b.mul(tap, row.bTapStep)), carried);
        });
    const Value *sum = sums.begin();
    for (Value c : row.c)
      for (auto [first, width] : registers)
        b.store(*sum++, at(c, column, first), one);
  });
}

void TileKernels::call(KernelBuilder &builder, const TileRow &row) {
  // The usual steps are compiled in, and all else is an argument.
  TileRow inside = row;
  SmallVector<Value *> arguments = {&inside.b,           &inside.panels,
                                    &inside.panelStride, &inside.depth,
                                    &inside.starts,      &inside.start};
  for (Value &pointer : llvm::concat<Value>(inside.a, inside.c))
    arguments.push_back(&pointer);
  std::string name = llvm::formatv("tile_{0}x{1}x{2}", row.a.size(),
                                   row.columns, row.start.getType());
  SmallVector<Value *> constants;
  auto specialize = [&](Value &value, char letter, ArrayRef<int64_t> usual) {
    int64_t known = getConstantIntValue(value).value_or(0);
    bool isUsual = llvm::is_contained(usual, known);
    (isUsual ? constants : arguments).push_back(&value);
    name += isUsual ? llvm::formatv("_{0}{1}", letter, known).str() : "";
  };
  specialize(inside.aStep, 'a', {1, std::ssize(row.a)});
  specialize(inside.bStep, 'b', row.columns);
  specialize(inside.taps, 't', 1);
  arguments.append({&inside.aTapStep, &inside.bTapStep});
  auto operands =
      llvm::map_to_vector(arguments, [](Value *value) { return *value; });

  auto kernel = symbols.lookup<func::FuncOp>(name);
  if (!kernel) {
    KernelBuilder b(builder.getUnknownLoc(), builder.getContext());
    kernel = func::FuncOp::create(b, name,
                                  b.getFunctionType(ValueRange(operands), {}));
    kernel.setPrivate();
    symbols.insert(kernel);
    b.setInsertionPointToStart(kernel.addEntryBlock());
    for (auto [value, argument] :
         llvm::zip_equal(arguments, kernel.getArguments()))
      *value = argument;
    for (Value *value : constants)
      *value = b.index(*getConstantIntValue(*value));
    RegisterTileBuilder(b, inside, target.getLanes(row.start.getType())).emit();
    func::ReturnOp::create(b);
  }
  func::CallOp::create(builder, kernel, operands);
}
