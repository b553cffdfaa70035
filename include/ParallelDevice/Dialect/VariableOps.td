//===- VariableOps.td - Reading and assigning -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_VARIABLEOPS_TD
#define PARALLELDEVICE_DIALECT_VARIABLEOPS_TD

include "ParallelDevice/Dialect/Types.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Pdev_IsValueOfVariable<string value> : TypesMatchWith<
    "the value has the variable's type", "variable", value,
    "::llvm::cast<::mlir::pdev::VariableType>($_self).getValueType()">;

def Pdev_ReadVariableOp
    : Pdev_Op<"read_variable", [Pdev_IsValueOfVariable<"result">]> {
  let summary = "Gives the current value of a variable";
  let description = [{
    Later assignments do not change the result.

    ```mlir
    %w = pdev.read_variable %v : !pdev.variable<tensor<4xf32>>
    ```
  }];
  let arguments = (ins Arg<Pdev_VariableType, "", [MemRead]>:$variable);
  let results = (outs Pdev_AnyTensor:$result);
  let assemblyFormat = "$variable attr-dict `:` qualified(type($variable))";
  let hasCanonicalizeMethod = 1;
}

def Pdev_AssignVariableOp
    : Pdev_Op<"assign_variable", [Pdev_IsValueOfVariable<"value">]> {
  let summary = "Replaces the value of a variable";
  let description = [{
    A variable keeps its shape.

    ```mlir
    pdev.assign_variable %v, %w : !pdev.variable<tensor<4xf32>>
    ```
  }];
  let arguments = (ins Arg<Pdev_VariableType, "", [MemWrite]>:$variable,
                       Pdev_AnyTensor:$value);
  let assemblyFormat =
      "$variable `,` $value attr-dict `:` qualified(type($variable))";
  let hasCanonicalizeMethod = 1;
}

#endif // PARALLELDEVICE_DIALECT_VARIABLEOPS_TD
