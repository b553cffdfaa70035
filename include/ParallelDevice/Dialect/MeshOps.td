//===- MeshOps.td - Meshes, and getting on and off ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_MESHOPS_TD
#define PARALLELDEVICE_DIALECT_MESHOPS_TD

include "ParallelDevice/Dialect/Types.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Most constraints need the mesh, so they are checked as symbol uses.
class Pdev_MeshUserOp<string mnemonic, list<Trait> traits = []>
    : Pdev_Op<mnemonic,
              traits # [DeclareOpInterfaceMethods<SymbolUserOpInterface>]>;

def Pdev_MeshOp : Pdev_MeshUserOp<"mesh", [Symbol]> {
  let summary = "Named axes over an ordered list of devices";
  let description = [{
    The devices fill the axes in row-major order, and a device's place in the
    list is its position. A device may appear twice. TensorFlow's parallel
    device is a mesh with one axis.

    ```mlir
    pdev.mesh @m <data = 2, model = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]
    ```

    Constraints:
    - C1: there is an axis; axes have distinct names and positive sizes.
    - C2: the number of devices is the product of the sizes, at most 4096.
    - C3: every device name is well formed.
    - C4: a value on the mesh is used only by `pdev` ops, calls and control
      flow, and never inside `pdev.launch`: nothing is copied off implicitly.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrArrayAttr:$axis_names,
                       DenseI64ArrayAttr:$axis_sizes, StrArrayAttr:$devices);
  let assemblyFormat = [{
    $sym_name custom<MeshAxes>($axis_names, $axis_sizes) `devices` $devices
    attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getSize() { return getDevices().size(); }
    ::mlir::StringAttr getDevice(int64_t position) {
      return ::llvm::cast<::mlir::StringAttr>(getDevices()[position]);
    }
    ::mlir::FlatSymbolRefAttr getRef() {
      return ::mlir::FlatSymbolRefAttr::get(getSymNameAttr());
    }
    std::optional<size_t> findAxis(::mlir::StringAttr name);
  }];
}

def Pdev_PackOp : Pdev_MeshUserOp<"pack", [Pure]> {
  let summary = "Makes a parallel tensor from one tensor per device";
  let description = [{
    Operand k becomes the component at position k, and is copied to that device
    if it is elsewhere. The operands may differ in shape.

    ```mlir
    %p = pdev.pack %a, %b : (tensor<2xf32>, tensor<3xf32>)
        -> !pdev.tensor<?xf32, @m, varying [x]>
    ```

    Constraints:
    - C1: there is an operand per device.
    - C2: no operand is a parallel tensor.
    - C3: the operands and the result have one element type.
    - C4: the result varies over every axis.
    - C5: each operand fits its component's shape.
  }];
  let arguments = (ins Variadic<Pdev_AnyTensor>:$components);
  let results = (outs Pdev_ParallelTensorType:$result);
  let assemblyFormat =
      "$components attr-dict `:` functional-type($components, $result)";
  let hasFolder = 1;
}

def Pdev_UnpackOp : Pdev_MeshUserOp<"unpack", [Pure]> {
  let summary = "Gives the components of a parallel tensor";
  let description = [{
    Result k lives on the device at position k. Nothing is copied.

    ```mlir
    %a, %b = pdev.unpack %p : (!pdev.tensor<?xf32, @m, varying [x]>)
        -> (tensor<2xf32>, tensor<3xf32>)
    ```

    Constraints:
    - C1: there is a result per device.
    - C2: the operand is a parallel tensor.
    - C3: each result fits its component's type.
  }];
  let arguments = (ins Pdev_AnyTensor:$input);
  let results = (outs Variadic<AnyTensor>:$components);
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "MeshOp":$mesh)>];
  let assemblyFormat =
      "$input attr-dict `:` functional-type($input, $components)";
  let hasFolder = 1;
}

class Pdev_ConversionOp<string mnemonic, Type from, Type to>
    : Pdev_MeshUserOp<mnemonic, [Pure]> {
  let arguments = (ins from:$input);
  let results = (outs to:$result);
  let assemblyFormat = [{
    $input attr-dict `:` qualified(type($input)) `->` qualified(type($result))
  }];
}

def Pdev_BroadcastOp
    : Pdev_ConversionOp<"broadcast", AnyTensor, Pdev_ParallelTensorType> {
  let summary = "Copies a tensor to every device of a mesh";
  let description = [{
    ```mlir
    %p = pdev.broadcast %a : tensor<4xf32> -> !pdev.tensor<4xf32, @m>
    ```

    Constraints:
    - C1: the result has the operand's shape and element type.
    - C2: the result is neither split nor partial.
  }];
}

def Pdev_DistributeOp
    : Pdev_ConversionOp<"distribute", AnyRankedTensor, Pdev_ParallelTensorType> {
  let summary = "Spreads a tensor over a mesh";
  let description = [{
    ```mlir
    // With x = 2, [1, 2, 3] becomes [1, 2] and [3].
    %p = pdev.distribute %a : tensor<3xf32> -> !pdev.tensor<3xf32, @m, split [[x]]>
    ```

    Constraints:
    - C1: the result has the operand's shape and element type.
    - C2: the result is neither partial nor varying.
  }];
}

def Pdev_AssembleOp
    : Pdev_ConversionOp<"assemble", Pdev_ParallelTensorType, AnyRankedTensor> {
  let summary = "Gives the tensor that a parallel tensor stands for";
  let description = [{
    Joins split pieces and combines partial ones. The result lives on the
    mesh's first device.

    ```mlir
    %a = pdev.assemble %p : !pdev.tensor<3xf32, @m, split [[x]]> -> tensor<3xf32>
    ```

    Constraints:
    - C1: the result has the operand's shape and element type.
    - C2: the operand is not varying.
  }];
  let hasFolder = 1;
}

def Pdev_ReshardOp : Pdev_ConversionOp<"reshard", Pdev_ParallelTensorType,
                                       Pdev_ParallelTensorType> {
  let summary = "Changes the layout of a parallel tensor, and not its value";
  let description = [{
    ```mlir
    %q = pdev.reshard %p : !pdev.tensor<8xf32, @m, partial sum [x]>
        -> !pdev.tensor<8xf32, @m, split [[x]]>
    ```

    Constraints:
    - C1: the operand and the result have one shape and element type.
    - C2: they are on one mesh, and vary over the same axes.
    - C3: the result is partial only where the operand is, in the same way.
  }];
  let hasFolder = 1;
}

def Pdev_CastOp : Pdev_ConversionOp<"cast", Pdev_TensorOrVariable,
                                    Pdev_TensorOrVariable> {
  let summary = "Changes what is known of a shape";
  let description = [{
    `tensor.cast` for parallel tensors and variables.

    ```mlir
    %q = pdev.cast %p : !pdev.tensor<8xf32, @m> -> !pdev.tensor<?xf32, @m>
    ```

    Constraints:
    - C1: the types differ only in their shapes, which are compatible.
  }];
  let hasFolder = 1;
}

def Pdev_ToLocalOp : Pdev_ConversionOp<"to_local", Pdev_TensorOrVariable,
                                       Pdev_TensorOrVariable> {
  let summary = "Lets ordinary ops work on a parallel value";
  let description = [{
    The result stands for each device's own component, and the ops that use it
    run on the mesh. `pdev-replicate-ops` moves them into `pdev.replicate`.

    ```mlir
    %x = pdev.to_local %p : !pdev.tensor<4xf32, @m, varying [x]> -> tensor<4xf32>
    %y = math.exp %x : tensor<4xf32>
    %q = pdev.from_local %y : tensor<4xf32> -> !pdev.tensor<4xf32, @m, varying [x]>
    ```

    Constraints:
    - C1: the operand is on a mesh, and the result fits every component.
  }];
}

def Pdev_FromLocalOp
    : Pdev_ConversionOp<"from_local", AnyTensor, Pdev_ParallelTensorType> {
  let summary = "Gives the parallel tensor that ops on a mesh have computed";
  let description = [{
    The counterpart of `pdev.to_local`. The result's layout is taken on trust.

    Constraints:
    - C1: the operand fits every component.
  }];
}

#endif // PARALLELDEVICE_DIALECT_MESHOPS_TD
