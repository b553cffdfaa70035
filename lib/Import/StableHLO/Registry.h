//===- Registry.h - The table of supported ops ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_STABLEHLO_REGISTRY_H
#define PARALLELDEVICE_LIB_IMPORT_STABLEHLO_REGISTRY_H

#include "Common/Encoding.h"
#include "Common/OpReader.h"

namespace mlir::pdev::hlo {

using namespace frontend;

class OpImporter;

using Lowering = std::function<Lowered(OpImporter &)>;
/// An element of the result from those of the operands, all as they are stored.
using ElementFormula = std::function<Scalar(OpImporter &, ArrayRef<Scalar>)>;

/// The element types that an op takes as `T`.
enum TypeSet : unsigned {
  Bools = 1,
  Integers = 2,
  Floats = 4,
  Complexes = 8,
  Bits = Bools | Integers,
  Reals = Integers | Floats,
  Inexact = Floats | Complexes,
  Numbers = Integers | Inexact,
  AllTypes = Bools | Numbers,
};

struct OpRule {
  /// Without `stablehlo.`; the ops of other dialects have their full names. A
  /// custom call has `@` and its target.
  std::string name;
  /// A letter for each operand, `->`, and one for each result. A `*` repeats
  /// the letter before it any number of times.
  ///
  ///   T  the same element type, from `types`     b  booleans
  ///   r  the type of T's parts                   i  integers
  ///   c  complex numbers whose parts are T       a  any element type
  ///   ?  a tensor, a tuple or a token
  StringRef signature;
  TypeSet types;
  Lowering lower;
  /// An elementwise op has this in place of `lower`, and so can be in a region.
  ElementFormula formula = {};
};

struct OpFamily {
  StringRef title;
  std::vector<OpRule> rules;
};

/// What the table calls an op.
std::string getRuleName(Operation *op);
/// Null for an op that is not supported.
const OpRule *findRule(StringRef name);
/// Checks the counts and element types of the operands and results.
LogicalResult verifySignature(Operation *op, const OpRule &rule);

// One for each file in Ops/.
OpFamily getAlgebraOps();
OpFamily getCollectiveOps();
OpFamily getContractionOps();
OpFamily getControlFlowOps();
OpFamily getCustomCallOps();
OpFamily getElementwiseOps();
OpFamily getGatherOps();
OpFamily getMathOps();
OpFamily getNormalizationOps();
OpFamily getRandomOps();
OpFamily getReductionOps();
OpFamily getScatterOps();
OpFamily getShapeOps();
OpFamily getShardingOps();
OpFamily getSortOps();
OpFamily getWindowOps();

} // namespace mlir::pdev::hlo

#endif // PARALLELDEVICE_LIB_IMPORT_STABLEHLO_REGISTRY_H
