//===- Tile.cpp - The registers of a matmul -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Tile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pdev;
using Values = KernelBuilder::Values;

/// For a step of the sum, on a core that starts two multiply-adds and two loads
/// in a cycle.
static double estimateCycles(int64_t rows, int64_t vectors) {
  constexpr double latency = 4, cyclesPerVectorOfB = 1.7, overhead = 0.2;
  if (rows == 0 || vectors == 0)
    return 0;
  return overhead + std::max({rows * vectors / 2.0, (rows + vectors) / 2.0,
                              latency, cyclesPerVectorOfB * vectors});
}

/// Each row also takes a pointer register.
static int64_t getMostRows(int64_t vectors, const CpuTarget &target) {
  return std::min<int64_t>((target.numVectorRegisters - vectors - 2) / vectors,
                           8);
}

int64_t Tile::chooseColumns(int64_t columns, Type sum,
                            const CpuTarget &target) {
  int64_t lanes = target.getLanes(sum),
          all = llvm::divideCeilSigned(columns, lanes);
  auto estimate = [&](int64_t vectors) {
    int64_t rows = getMostRows(vectors, target), whole = all / vectors;
    return (whole * estimateCycles(rows, vectors) +
            estimateCycles(rows, all % vectors)) /
           rows;
  };
  int64_t best = std::min(target.numVectorRegisters / 8, all);
  // A shape that other matmuls use too is worth a little.
  double least = 0.97 * estimate(best);
  for (int64_t vectors = best - 1; vectors > 0; --vectors) {
    if (estimate(vectors) < least) {
      least = estimate(vectors);
      best = vectors;
    }
  }
  return best * lanes;
}

int64_t Tile::chooseRows(int64_t rows, int64_t tileColumns, Type sum,
                         const CpuTarget &target) {
  int64_t vectors = llvm::divideCeilSigned(tileColumns, target.getLanes(sum));
  auto estimate = [&](int64_t height) {
    int64_t whole = rows / height;
    return whole * estimateCycles(height, vectors) +
           estimateCycles(rows % height, vectors);
  };
  int64_t best = std::min(getMostRows(vectors, target), rows);
  double least = 0.97 * estimate(best);
  for (int64_t height = best - 1; height > 0; --height) {
    if (estimate(height) < least) {
      least = estimate(height);
      best = height;
    }
  }
  return best;
}

namespace {
class RegisterTileBuilder {
public:
  RegisterTileBuilder(KernelBuilder &b, const TileRow &row,
                      const CpuTarget &target)
      : b(b), row(row), types(row.multiplier), target(target), one(b.index(1)) {
    int64_t lanes = target.getLanes(types.sum);
    for (int64_t first = 0; first < row.columns; first += lanes)
      registers.emplace_back(first, std::min(lanes, row.columns - first));
  }

  void emit();

private:
  Value getC(size_t index, Value column, int64_t first) {
    return b.advance(row.c, types.sum,
                     b.add(b.add(b.mul(row.cStride, b.index(index)), column),
                           b.index(first)));
  }
  Values getFirstSums(Value column);
  void addOuterProduct(Value aOffset, Value bOffset, Values &state);
  Values addTap(Value aOffset, Value bOffset, Values state);

  KernelBuilder &b;
  const TileRow &row;
  const Multiplier &types;
  const CpuTarget &target;
  Value one;
  /// The first column and the width of each register of a row.
  SmallVector<std::pair<int64_t, int64_t>> registers;
};
} // namespace

Values RegisterTileBuilder::getFirstSums(Value column) {
  auto yield = [&](bool starts) {
    Values sums;
    for (size_t index : llvm::seq(row.a.size()))
      for (auto [first, width] : registers)
        sums.push_back(
            starts ? arith::ConstantOp::create(
                         b, b.getZeroAttr(getWideType(types.sum, width)))
                   : b.load(getC(index, column, first), types.sum, one, width));
    scf::YieldOp::create(b, sums);
  };
  return scf::IfOp::create(
             b, row.starts, [&](OpBuilder &, Location) { yield(true); },
             [&](OpBuilder &, Location) { yield(false); })
      .getResults();
}

/// Of the two sides, the one that takes fewer registers stays in them.
void RegisterTileBuilder::addOuterProduct(Value aOffset, Value bOffset,
                                          Values &state) {
  size_t height = row.a.size(), width = registers.size();
  int64_t group = types.getGroup();
  Type stored = Multiplier::getBits(types.right);
  Values scalars(height), vectors(width);
  for (size_t product : llvm::seq(height * width)) {
    size_t i = height >= width ? product / width : product % height;
    size_t j = height >= width ? product % width : product / height;
    auto [first, lanes] = registers[j];
    if (!vectors[j])
      vectors[j] = types.widen(
          b, b.load(b.advance(row.b, stored,
                              b.add(bOffset, b.index(first * group))),
                    stored, one, lanes * group));
    if (!scalars[i])
      scalars[i] = types.loadLeft(b, b.advance(row.a[i], types.left, aOffset));
    Value &sum = state[i * width + j];
    sum = types.multiplyAdd(b, scalars[i], vectors[j], sum, target);
  }
}

/// The state is the sums, and then the address to prefetch if there is one.
Values RegisterTileBuilder::addTap(Value aOffset, Value bOffset, Values state) {
  for (const Segment &segment :
       b.segment(row.depth, TileRow::stepsPerPrefetch)) {
    state =
        b.loop(segment.begin, segment.end, segment.width, state,
               [&](Value first, ValueRange carried) {
                 Values next = carried;
                 if (row.prefetch) {
                   LLVM::Prefetch::create(b, next.back(), /*rw=*/0, /*hint=*/2,
                                          /*cache=*/1);
                   next.back() =
                       b.advance(next.back(), b.getI8Type(), row.prefetchStep);
                 }
                 for (int64_t step : llvm::seq(segment.width)) {
                   Value k = b.add(first, b.index(step));
                   addOuterProduct(b.add(aOffset, b.mul(k, row.aStep)),
                                   b.add(bOffset, b.mul(k, row.bStep)), next);
                 }
                 return next;
               });
  }
  return state;
}

void RegisterTileBuilder::emit() {
  b.loop(b.index(0), row.panels, 1, [&](Value panel) {
    Value column = b.mul(panel, b.index(row.columns)),
          bOffset = b.mul(panel, row.panelStride);
    Values state = getFirstSums(column);
    if (row.prefetch)
      state.push_back(b.advance(row.prefetch, b.getI8Type(),
                                b.mul(panel, row.prefetchStride)));
    state = b.loop(
        b.index(0), row.taps, 1, state, [&](Value tap, ValueRange carried) {
          return addTap(b.mul(tap, row.aTapStep),
                        b.add(bOffset, b.mul(tap, row.bTapStep)), carried);
        });
    const Value *sum = state.begin();
    for (size_t index : llvm::seq(row.a.size()))
      for (auto [first, width] : registers)
        b.store(*sum++, getC(index, column, first), one);
  });
}

void TileKernels::call(KernelBuilder &builder, const TileRow &row) {
  // The usual steps are compiled in, and all else is an argument.
  TileRow inside = row;
  SmallVector<Value *> arguments = {
      &inside.b,           &inside.c,     &inside.cStride, &inside.panels,
      &inside.panelStride, &inside.depth, &inside.starts};
  for (Value &pointer : inside.a)
    arguments.push_back(&pointer);
  std::string name = llvm::formatv("tile_{0}x{1}x{2}", row.a.size(),
                                   row.columns, row.multiplier.getName());
  SmallVector<Value *> constants;
  auto specialize = [&](Value &value, char letter, ArrayRef<int64_t> usual) {
    int64_t known = getConstantIntValue(value).value_or(0);
    bool isUsual = llvm::is_contained(usual, known);
    (isUsual ? constants : arguments).push_back(&value);
    name += isUsual ? llvm::formatv("_{0}{1}", letter, known).str() : "";
  };
  int64_t group = row.multiplier.getGroup();
  specialize(inside.aStep, 'a', {group, std::ssize(row.a) * group});
  specialize(inside.bStep, 'b', row.columns * group);
  specialize(inside.taps, 't', 1);
  arguments.append({&inside.aTapStep, &inside.bTapStep});
  if (row.prefetch) {
    arguments.append(
        {&inside.prefetch, &inside.prefetchStride, &inside.prefetchStep});
    name += "_p";
  }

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
    RegisterTileBuilder(b, inside, target).emit();
    func::ReturnOp::create(b);
  }
  func::CallOp::create(builder, kernel, operands);
}
