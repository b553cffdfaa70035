//===- Bodies.cpp - A replicated region for uneven pieces -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Bodies.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include <deque>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

DeviceClasses::DeviceClasses(const Grid &grid)
    : grid(grid), classes(grid.getMesh().getSize()) {}

void DeviceClasses::add(Type type, const Layout &layout) {
  for (auto [size, split] : llvm::zip_equal(getShape(type), layout.dims)) {
    if (split.isWhole() || grid.isEven(split, size) ||
        !seen.emplace(size, split.block, split.axes).second)
      continue;
    DenseMap<std::pair<int64_t, int64_t>, int64_t> refined;
    for (auto [position, number] : llvm::enumerate(classes))
      number = refined
                   .try_emplace(
                       {number, grid.getInterval(split, size,
                                                 static_cast<int64_t>(position))
                                    .size},
                       refined.size())
                   .first->second;
  }
}

namespace {
/// The devices of one body, and what its offsets are on each of them.
class Body {
public:
  Body(const Grid &grid, SmallVector<int64_t> positions, Block *block,
       Location loc)
      : builder(grid, block, positions.front(), loc),
        positions(std::move(positions)) {}

  /// The most elements that a device gets from others, if its offsets are
  /// known.
  std::optional<int64_t> countRemote(PieceBuilder::Fetch fetch);
  bool knowsOrigin(PieceBuilder::Fetch fetch) {
    return llvm::none_of(fetch.op.getDestOrigin(),
                         [&](Value start) { return evaluate(start).empty(); });
  }

  /// Whether each device takes all of a dimension, if it takes anything.
  bool takesAll(PieceBuilder::Fetch fetch, size_t dim);

  PieceBuilder builder;

private:
  /// A number for each position, or none if it depends on the inputs.
  using Numbers = std::vector<int64_t>;
  Numbers evaluate(Value value);
  Numbers compute(Value value);

  SmallVector<int64_t> positions;
  DenseMap<Value, Numbers> known;
  unsigned depth = 0;
};
} // namespace

Body::Numbers Body::evaluate(Value value) {
  constexpr unsigned maxDepth = 128;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Numbers numbers = ++depth < maxDepth ? compute(value) : Numbers();
  --depth;
  return known[value] = numbers;
}

Body::Numbers Body::compute(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return Numbers(positions.size(), *constant);
  Operation *op = value.getDefiningOp();
  auto combine = [&](auto function) {
    Numbers left = evaluate(op->getOperand(0)),
            right = evaluate(op->getOperand(1));
    left.resize(std::min(left.size(), right.size()));
    for (auto [x, y] : llvm::zip(left, right))
      x = function(x, y);
    return left;
  };
  if (!op)
    return {};
  return llvm::TypeSwitch<Operation *, Numbers>(op)
      .Case([&](DeviceIdOp id) {
        Numbers coordinates;
        Axis axis = *builder.grid.find(id.getAxesAttr()[0]);
        for (int64_t position : positions)
          coordinates.push_back(builder.grid.getCoordinate(axis, position));
        return coordinates;
      })
      .Case([&](tensor::ExtractOp read) {
        DenseIntElementsAttr table;
        Numbers numbers =
            read.getIndices().size() == 1 &&
                    matchPattern(read.getTensor(), m_Constant(&table))
                ? evaluate(read.getIndices()[0])
                : Numbers();
        for (int64_t &number : numbers) {
          if (number < 0 || number >= table.size())
            return Numbers();
          number = table.getValues<APInt>()[number].getSExtValue();
        }
        return numbers;
      })
      .Case([&](arith::AddIOp) { return combine(std::plus<uint64_t>()); })
      .Case([&](arith::SubIOp) { return combine(std::minus<uint64_t>()); })
      .Case([&](arith::MulIOp) { return combine(std::multiplies<uint64_t>()); })
      .Case([&](arith::MinSIOp) { return combine(std::ranges::min); })
      .Case([&](arith::MaxSIOp) { return combine(std::ranges::max); })
      .Case([&](arith::FloorDivSIOp division) {
        return getConstantIntValue(division.getRhs()).value_or(0) <= 0
                   ? Numbers()
                   : combine([](int64_t x, int64_t y) {
                       return llvm::divideFloorSigned(x, y);
                     });
      })
      .Default(Numbers());
}

std::optional<int64_t> Body::countRemote(PieceBuilder::Fetch fetch) {
  Numbers wanted(positions.size(), 1), own = wanted;
  for (auto [from, to, whole, held, size] : llvm::zip_equal(
           fetch.op.getInputOrigin(), fetch.op.getDestOrigin(),
           fetch.wholeShape, fetch.op.getInput().getType().getShape(),
           fetch.op.getType().getShape())) {
    if (ShapedType::isDynamicShape({whole, size}))
      continue;
    Numbers froms = evaluate(from), tos = evaluate(to);
    if (tos.empty())
      return std::nullopt;
    for (size_t i : llvm::seq(positions.size())) {
      auto overlap = [&, size = size](int64_t start, int64_t length) {
        return std::max<int64_t>(std::min(start + length, tos[i] + size) -
                                     std::max(start, tos[i]),
                                 0);
      };
      wanted[i] *= overlap(0, whole);
      own[i] *= overlap(froms[i], held);
    }
  }
  int64_t most = 0;
  for (auto [all, local] : llvm::zip_equal(wanted, own))
    most = std::max(most, all - local);
  return most;
}

bool Body::takesAll(PieceBuilder::Fetch fetch, size_t dim) {
  ArrayRef<int64_t> box = fetch.op.getType().getShape();
  int64_t spare = box[dim] - fetch.wholeShape[dim];
  return llvm::is_contained(box, 0) ||
         (spare >= 0 &&
          llvm::all_of(evaluate(fetch.op.getDestOrigin()[dim]),
                       [&](int64_t to) { return -spare <= to && to <= 0; }));
}

/// A fetch is a gather if every device takes all of each dimension for which
/// it names a range. Pieces of one element do not count: there the least halo
/// is all of it.
static void warnIfGathered(std::deque<Body> &bodies, size_t index) {
  PieceBuilder::Fetch first = bodies.front().builder.fetches[index];
  // A microbatch's rows of a result belong on few devices, which take them all.
  Operation *around = first.op->getParentOp();
  if (isMicrobatchLoop(isa<StageOp>(around) ? around->getParentOp() : around) &&
      !bodies.front().knowsOrigin(first))
    return;
  std::optional<size_t> gathered;
  for (auto [dim, whole] : llvm::enumerate(first.wholeShape)) {
    if (ShapedType::isDynamic(whole))
      continue;
    bool isRanged = false, takesAll = true;
    int64_t longest = 0;
    for (Body &body : bodies) {
      PieceBuilder::Fetch fetch = body.builder.fetches[index];
      int64_t held = fetch.op.getInput().getType().getDimSize(dim);
      isRanged |=
          fetch.op.getType().getDimSize(dim) != held ||
          fetch.op.getDestOrigin()[dim] != fetch.op.getInputOrigin()[dim];
      takesAll &= body.takesAll(fetch, dim);
      longest = std::max(longest, held);
    }
    if (isRanged && !takesAll)
      return;
    if (isRanged && 1 < longest && longest < whole)
      gathered = dim;
  }
  if (gathered)
    emitWarning(first.op.getLoc())
        << "the op reads all of dimension " << *gathered
        << " of a split operand, so the operand is gathered";
}

/// Only with all bodies built is it known whether a fetch crosses devices.
static void settleFetch(std::deque<Body> &bodies, size_t index) {
  int64_t remote = 0;
  for (Body &body : bodies) {
    PieceBuilder::Fetch fetch = body.builder.fetches[index];
    int64_t all = 1;
    for (int64_t size : fetch.op.getType().getShape())
      all *= ShapedType::isDynamic(size) ? 1 : size;
    remote = std::max(remote, body.countRemote(fetch).value_or(all));
  }
  if (remote > 0)
    warnIfGathered(bodies, index);
  for (Body &body : bodies) {
    PieceBuilder &b = body.builder;
    auto [op, wholeShape, isInside] = b.fetches[index];
    if (remote > 0) {
      auto width = static_cast<int64_t>(
          b.grid.getBytes(op.getType().getElementType(), Layout()));
      op->setAttr(PdevDialect::bytesAttrName,
                  b.getI64IntegerAttr(remote * width));
      continue;
    }
    b.setInsertionPoint(op);
    b.setLoc(op.getLoc());
    b.fetchLocally(op, isInside);
  }
}

ReplicateOp DeviceClasses::createRegion(
    OpBuilder &builder, Location loc, TypeRange results, ValueRange inputs,
    function_ref<SmallVector<Value>(PieceBuilder &, ValueRange)> build) const {
  SmallVector<SmallVector<int64_t>> members(*llvm::max_element(classes) + 1);
  for (auto [position, number] : llvm::enumerate(classes))
    members[number].push_back(static_cast<int64_t>(position));
  MeshOp mesh = grid.getMesh();
  auto region = ReplicateOp::create(
      builder, loc, results, mesh.getRef(), inputs,
      members.size() > 1 ? builder.getDenseI64ArrayAttr(classes) : nullptr,
      members.size());
  std::deque<Body> bodies;
  for (auto [positions, body] : llvm::zip_equal(members, region.getBodies())) {
    Block &block = body.emplaceBlock();
    for (Value input : inputs)
      block.addArgument(getLocalType(input.getType(), mesh, positions.front()),
                        input.getLoc());
    PieceBuilder &b = bodies.emplace_back(grid, positions, &block, loc).builder;
    YieldOp::create(b, loc, build(b, block.getArguments()));
  }
  for (size_t index : llvm::seq(bodies.front().builder.fetches.size()))
    settleFetch(bodies, index);
  return region;
}
