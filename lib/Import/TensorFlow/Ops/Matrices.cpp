//===- Matrices.cpp - Bands and diagonals ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev::tf;

static Lowered lowerBandPart(OpImporter &op) {
  if (failed(op.requireRank(0, 2)))
    return failure();
  Tensor input = op.operands[0];
  PDEV_TRY(below, getIndexOperand(op, 1));
  PDEV_TRY(above, getIndexOperand(op, 2));
  int64_t rank = input.getRank();
  return op.map(input, [&](ArrayRef<Scalar> x) {
    Scalar diagonal = op.position(rank - 1) - op.position(rank - 2);
    return select(((below < 0) | (-diagonal <= below)) &
                      ((above < 0) | (diagonal <= above)),
                  x[0], 0);
  });
}

namespace {
/// The diagonals `low` to `high` of a matrix. Packed, they are the rows of a
/// tensor, from the highest; a single one has no such axis.
struct Band {
  static FailureOr<Band> get(OpImporter &op, unsigned operand);

  bool isSingle() const { return low == high; }

  /// The sizes of the packed diagonals of matrices with these sizes.
  FailureOr<Sizes> getPackedSizes(Sizes sizes);
  /// Once the matrix is known.
  Scalar getLength(const Scalar &first, const Scalar &last) const {
    return min(op->size(rows) + min(last, 0),
               op->size(columns) - max(first, 0));
  }
  /// Where in its row a diagonal begins.
  Scalar getOffset(const Scalar &diagonal) const;

  OpImporter *op;
  int64_t low, high;
  bool isUpperLeft, isLowerLeft;
  OpFoldResult rows = nullptr, columns = nullptr;
};
} // namespace

FailureOr<Band> Band::get(OpImporter &op, unsigned operand) {
  PDEV_TRY(k, op.getConstantOperand(operand));
  if (k.empty() || k.size() > 2 || k.front() > k.back() ||
      !llvm::all_of(k, llvm::isInt<32>))
    return op.error() << "needs one diagonal, or two in ascending order";
  StringRef choices[] = {"RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT",
                         "RIGHT_RIGHT"};
  StringRef align = choices[op.getChoice("align", choices)];
  return Band{&op, k.front(), k.back(), align.starts_with("LEFT"),
              align.ends_with("LEFT")};
}

FailureOr<Sizes> Band::getPackedSizes(Sizes sizes) {
  if (sizes.size() < 2)
    return op->error() << "needs matrices";
  columns = sizes.pop_back_val();
  rows = sizes.pop_back_val();
  Scalar first = op->size(low), last = op->size(high);
  if (failed(require(*op,
                     (-first < max(op->size(rows), 1)) &
                         (last < max(op->size(columns), 1)) &
                         (-last < max(op->size(rows), 1)) &
                         (first < max(op->size(columns), 1)),
                     "has no diagonals {} to {} in a matrix of {} by {}",
                     {first, last, op->size(rows), op->size(columns)})))
    return failure();
  if (!isSingle())
    sizes.push_back(op->getIndexAttr(high - low + 1));
  sizes.push_back(max(getLength(first, last), 0).asSize());
  return sizes;
}

Scalar Band::getOffset(const Scalar &diagonal) const {
  Scalar slack =
      getLength(op->size(low), op->size(high)) - getLength(diagonal, diagonal);
  if (isUpperLeft)
    slack = select(diagonal < 0, slack, 0);
  return isLowerLeft ? select(diagonal > 0, slack, 0) : slack;
}

static Lowered setDiagonals(OpImporter &op, Band &band, const Tensor &input,
                            const Tensor &packed) {
  PDEV_TRY(sizes, band.getPackedSizes(op.getSizes(input)));
  if (failed(requireSizes(op, packed, sizes)))
    return failure();
  int64_t rank = input.getRank();
  return op.map(input, [&](ArrayRef<Scalar> x) {
    Scalar row = op.position(rank - 2), column = op.position(rank - 1),
           diagonal = column - row;
    Scalar isSet =
        (diagonal >= op.size(band.low)) & (diagonal <= op.size(band.high));
    SmallVector<Value> at = op.getPositions(rank - 2);
    if (!band.isSingle())
      at.push_back(select(isSet, op.size(band.high) - diagonal, 0));
    at.push_back(select(isSet, min(row, column) + band.getOffset(diagonal), 0));
    return select(isSet, op.extract(packed, at), x[0]);
  });
}

static Lowered lowerSetDiag(OpImporter &op) {
  PDEV_TRY(band, Band::get(op, 2));
  return setDiagonals(op, band, op.operands[0], op.operands[1]);
}

static Lowered lowerDiag(OpImporter &op) {
  PDEV_TRY(band, Band::get(op, 1));
  PDEV_TRY(rows, getIndexOperand(op, 2));
  PDEV_TRY(columns, getIndexOperand(op, 3));
  PDEV_TRY(padding, op.getScalarOperand(4));
  if (failed(op.requireRank(0, band.isSingle() ? 1 : 2)))
    return failure();
  Sizes sizes = op.getSizes(op.operands[0]);
  Scalar length = op.size(sizes.pop_back_val());
  if (!band.isSingle())
    sizes.pop_back();
  // A size of -1 is the least that fits, and two of them make a square.
  Scalar leastRows = length - min(op.size(band.high), 0),
         leastColumns = length + max(op.size(band.low), 0);
  for (auto [given, least] :
       {std::pair(rows, leastRows), std::pair(columns, leastColumns)})
    sizes.push_back(select((rows == -1) & (columns == -1),
                           max(leastRows, leastColumns),
                           select(given == -1, least, given))
                        .asSize());
  if (failed(requireValidShape(op, sizes)))
    return failure();
  return setDiagonals(op, band, op.fill(sizes, padding), op.operands[0]);
}

static Lowered lowerDiagPart(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(band, Band::get(op, 1));
  PDEV_TRY(padding, op.getScalarOperand(2));
  PDEV_TRY(sizes, band.getPackedSizes(op.getSizes(input)));
  int64_t numBatch = input.getRank() - 2;
  return op.generate(sizes, {}, [&](ArrayRef<Scalar>) {
    Scalar diagonal = op.size(band.high) -
                      (band.isSingle() ? op.size(0) : op.position(numBatch));
    Scalar step = op.position(std::ssize(sizes) - 1) - band.getOffset(diagonal);
    Scalar exists = (step >= 0) & (step < band.getLength(diagonal, diagonal));
    SmallVector<Value> at = op.getPositions(numBatch);
    at.push_back(select(exists, step - min(diagonal, 0), 0));
    at.push_back(select(exists, step + max(diagonal, 0), 0));
    return select(exists, op.extract(input, at), padding);
  });
}

static Lowered lowerTensorDiag(OpImporter &op) {
  Tensor input = op.operands[0];
  Sizes sizes = op.getSizes(input);
  llvm::append_range(sizes, op.getSizes(input));
  return op.generate(sizes, {{input, op.getLoops(0, input.getRank())}},
                     [&](ArrayRef<Scalar> x) {
                       Scalar value = x[0];
                       for (int64_t dim : llvm::seq(input.getRank()))
                         value = select(op.position(dim) ==
                                            op.position(dim + input.getRank()),
                                        value, 0);
                       return value;
                     });
}

static Lowered lowerTensorDiagPart(OpImporter &op) {
  Tensor input = op.operands[0];
  Sizes sizes = op.getSizes(input);
  int64_t rank = input.getRank() / 2;
  sizes.truncate(rank);
  SmallVector<int64_t> loops = op.getLoops(0, rank);
  llvm::append_range(loops, op.getLoops(0, rank));
  if (failed(
          requireSizes(op, input, llvm::map_to_vector(loops, [&](int64_t loop) {
                         return sizes[loop];
                       }))))
    return failure();
  return op.generate(sizes, {{input, loops}},
                     [](ArrayRef<Scalar> x) { return x[0]; });
}

static Lowered lowerCross(OpImporter &op) {
  Tensor x = op.operands[0], y = op.operands[1];
  if (failed(op.requireRank(0, 1)) || failed(op.requireSameShape(x, y)) ||
      failed(op.requireEqual(op.getSizes(x).back(), op.getIndexAttr(3),
                             "vector lengths")))
    return failure();
  return op.generate(op.getSizes(x), {}, [&](ArrayRef<Scalar>) {
    auto read = [&](const Tensor &vectors, double shift) {
      SmallVector<Value> at = op.getPositions(x.getRank());
      at.back() = (op.size(at.back()) + shift) % 3;
      return op.extract(vectors, at);
    };
    return read(x, 1) * read(y, 2) - read(x, 2) * read(y, 1);
  });
}

OpFamily mlir::pdev::tf::getMatrixOps() {
  return {"Matrices",
          {
              {"Cross", "TT->T", Numbers, lowerCross},
              {"Diag", "T->T", Numbers, lowerTensorDiag},
              {"DiagPart", "T->T", Numbers, lowerTensorDiagPart},
              {"MatrixBandPart", "Tii->T", AllTypes, lowerBandPart},
              {"MatrixDiagV3", "TiiiT->T", AllTypes, lowerDiag},
              {"MatrixDiagPartV3", "TiT->T", AllTypes, lowerDiagPart},
              {"MatrixSetDiagV3", "TTi->T", AllTypes, lowerSetDiag},
          }};
}
