//===- Interfaces.td - What the partitioner asks of an op -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_SHARDING_INTERFACES_TD
#define PARALLELDEVICE_TRANSFORMS_SHARDING_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Pdev_PartitionableOpInterface : OpInterface<"PartitionableOpInterface"> {
  let cppNamespace = "::mlir::pdev::sharding";
  let description = [{
    An op that can run on pieces of its tensors. Elementwise ops need not
    implement it, and any other op gets its operands whole.
  }];
  let methods = [
    InterfaceMethod<"Says which dimensions are split together.",
                    "void", "declareFactors",
                    (ins "::mlir::pdev::sharding::FactorRule &":$rule)>,
    InterfaceMethod<[{
      Builds one device's pieces of the results. Every device must get the same
      collectives, also one whose pieces are empty. The default is the same op
      on the pieces.
    }], "::llvm::SmallVector<::mlir::Value>", "buildPiece",
        (ins "::mlir::pdev::sharding::PieceBuilder &":$builder), [{}], [{
      return builder.cloneOnPieces($_op)->getResults();
    }]>,
  ];
}

#endif // PARALLELDEVICE_TRANSFORMS_SHARDING_INTERFACES_TD
