//===- FusedOpInterface.td - What the fused kernels share -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_EXEC_FUSEDOPINTERFACE_TD
#define PARALLELDEVICE_DIALECT_EXEC_FUSEDOPINTERFACE_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/IndexingMapOpInterface.td"

def Exec_FusedOpInterface
    : OpInterface<"FusedOp", [DestinationStyleOpInterface, IndexingMapOpInterface]> {
  let cppNamespace = "::mlir::pdev::exec";
  let description = [{
    A kernel with a fixed computation, into which elementwise ops are fused.
    As in linalg, each operand has a map from the op's loops. The op writes all
    of its output, and does not read it.

    Each region is a *formula* that changes one value of the computation, or is
    empty. The last is the *epilogue*, which gives the element of the output. A
    formula takes an element of each of its own inputs, and then the value. The
    formulas' inputs follow the fixed ones, in the order of the regions.
  }];
  let extraClassDeclaration = [{
    /// The inputs of a formula, without its value.
    MutableArrayRef<OpOperand> getFormulaInputs(Region &formula);
    MutableArrayRef<OpOperand> getFixedInputs();
    Region &getEpilogue() { return getOperation()->getRegions().back(); }
    OpOperand &getOutput() { return getOperation()->getOpOperands().back(); }
    bool isReduction(unsigned loop) {
      return !getIndexingMapsArray().back().isFunctionOfDim(loop);
    }
    void setIndexingMaps(ArrayRef<AffineMap> maps);
  }];
}

#endif // PARALLELDEVICE_DIALECT_EXEC_FUSEDOPINTERFACE_TD
