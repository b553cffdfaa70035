//===- Registry.h - The table of supported ops ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_REGISTRY_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_REGISTRY_H

#include "Common/Encoding.h"
#include "Common/OpReader.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::pdev::tf {

using namespace frontend;

class OpImporter;

using Lowering = std::function<Lowered(OpImporter &)>;

/// The element types that an op takes as `T`.
enum TypeSet : unsigned {
  Bools = 1,
  Integers = 2,
  Floats = 4,
  Complexes = 8,
  /// Floats of 8 bits, and integers of 4.
  Narrow = 16,
  Numbers = Integers | Floats,
  Inexact = Floats | Complexes,
  /// Those that a tensor holds as they are; see Encoding.h for the others.
  Plain = Bools | Numbers,
  PlainOrComplex = Plain | Complexes,
  AllTypes = PlainOrComplex | Narrow,
};

struct OpRule {
  /// Without `tf.`; the ops of other dialects have their full names.
  StringRef name;
  /// A letter for each operand, `->`, and one for each result. A `*` repeats
  /// the letter before it any number of times.
  ///
  ///   T  the same element type, from `types`     b  booleans
  ///   i  i32 or i64                              a  any element type
  ///   v  a variable                              l  a list
  ///   s  strings                                 ?  any of these
  ///   c  complex numbers whose parts are T
  ///
  /// `a` and `?` take encoded types only where `types` has them.
  StringRef signature;
  TypeSet types;
  Lowering lower;
};

struct OpFamily {
  StringRef title;
  std::vector<OpRule> rules;
};

/// Null for an op that is not supported. Of several rules with one name, the
/// first that takes the op's variables, lists, strings or complex numbers
/// applies.
const OpRule *findRule(Operation *op);
/// The one that would apply if the op's complex numbers were real.
const OpRule *findRealRule(Operation *op);

/// Checks the counts and element types of the operands and results.
LogicalResult verifySignature(Operation *op, const OpRule &rule);

// One for each file in Ops/.
OpFamily getActivationOps();
OpFamily getBlockOps();
OpFamily getCommunicationOps();
OpFamily getComplexOps();
OpFamily getContractionOps();
OpFamily getControlFlowOps();
OpFamily getConvolutionOps();
OpFamily getCropOps();
OpFamily getDeviceOps();
OpFamily getElementwiseOps();
OpFamily getGenerationOps();
OpFamily getHandleOps();
OpFamily getImageOps();
OpFamily getIndexingOps();
OpFamily getLayerOps();
OpFamily getLayoutOps();
OpFamily getListOps();
OpFamily getMathOps();
OpFamily getMatrixOps();
OpFamily getNormalizationOps();
OpFamily getOptimizerOps();
OpFamily getPoolingOps();
OpFamily getQuantizationOps();
OpFamily getRandomOps();
OpFamily getRearrangingOps();
OpFamily getReductionOps();
OpFamily getResizeOps();
OpFamily getScatterOps();
OpFamily getSearchOps();
OpFamily getShapeOps();
OpFamily getSliceOps();
OpFamily getSolverOps();
OpFamily getSpectrumOps();
OpFamily getSuppressionOps();
OpFamily getTextOps();
OpFamily getVariableOps();

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_REGISTRY_H
