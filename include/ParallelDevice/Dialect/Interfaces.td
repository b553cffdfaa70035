//===- Interfaces.td - Op interfaces of pdev ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_INTERFACES_TD
#define PARALLELDEVICE_DIALECT_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Pdev_GroupedOpInterface : OpInterface<"GroupedOpInterface"> {
  let cppNamespace = "::mlir::pdev";
  let description = "An op on groups of devices that are known at compile time.";
  let methods = [
    InterfaceMethod<"The axes that a group spans, or null.",
                    "::mlir::ArrayAttr", "getAxesAttr">,
    InterfaceMethod<"A row of devices per group, or null.",
                    "::mlir::DenseIntElementsAttr", "getGroupsAttr">,
    InterfaceMethod<"Replaces the axes or groups.", "void", "replaceGroups",
                    (ins "::mlir::DenseIntElementsAttr":$groups), [{
      $_op.removeAxesAttr();
      $_op.setGroupsAttr(groups);
    }]>,
  ];
}

def Pdev_KeyedOpInterface : OpInterface<"KeyedOpInterface"> {
  let cppNamespace = "::mlir::pdev";
  let description = "A collective whose group is found at run time.";
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getGroupSize">,
    InterfaceMethod<"", "::mlir::Value", "getGroupKey">,
    InterfaceMethod<"", "::mlir::Value", "getInstanceKey">,
  ];
}

#endif // PARALLELDEVICE_DIALECT_INTERFACES_TD
