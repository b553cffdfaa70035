//===- RegionOps.td - Where computations run ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_REGIONOPS_TD
#define PARALLELDEVICE_DIALECT_REGIONOPS_TD

include "ParallelDevice/Dialect/MeshOps.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

def Pdev_ReplicateOp : Pdev_MeshUserOp<"replicate", [
    IsolatedFromAbove, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs a region once on each device of a mesh";
  let description = [{
    Each device sees its own components as plain tensors and variables. The
    layouts of the results are taken on trust.

    ```mlir
    %s = pdev.replicate @m(%p) : (!pdev.tensor<4xf32, @m, varying [x]>)
        -> !pdev.tensor<4xf32, @m> body(%x: tensor<4xf32>) {
      %sum = pdev.all_reduce sum %x : tensor<4xf32>
      pdev.yield %sum : tensor<4xf32>
    }
    ```

    Devices whose shapes differ may have bodies of their own, each with its
    positions in the mesh:

    ```mlir
    body(%x: tensor<3xf32>) on [0] { ... } body(%x: tensor<2xf32>) on [1, 2] { ... }
    ```

    Constraints:
    - C1: every operand is parallel: nothing is copied on implicitly.
    - C2: all operands and results are on the op's mesh.
    - C3: each device has exactly one body.
    - C4: a body's arguments and yielded values fit its devices' components.
    - C5: it is not inside another `pdev.replicate` or a `pdev.launch`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$mesh,
                       Variadic<Pdev_TensorOrVariable>:$inputs,
                       OptionalAttr<DenseI64ArrayAttr>:$body_of_device);
  let results = (outs Variadic<Pdev_ParallelTensorType>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$bodies);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    unsigned getBodyIndex(int64_t position) {
      return getBodyOfDevice() ? (*getBodyOfDevice())[position] : 0;
    }
  }];
}

def Pdev_LaunchOp : Pdev_Op<"launch", [
    NoRegionArguments, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs a region on one device";
  let description = [{
    The region may use plain values from around it; `pdev-place` copies those
    that live on other devices.

    ```mlir
    %y = pdev.launch "CPU:1" -> tensor<4xf32> {
      %e = math.exp %x : tensor<4xf32>
      pdev.yield %e : tensor<4xf32>
    }
    ```

    Constraints:
    - C1: the device name is well formed.
    - C2: the results are the yielded values, and none is parallel.
    - C3: it is not inside a `pdev.replicate`.
  }];
  let arguments = (ins Pdev_DeviceNameAttr:$device);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$device (`->` type($results)^)? $region attr-dict";
  let hasRegionVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Pdev_ManualOp : Pdev_MeshUserOp<"manual", [
    IsolatedFromAbove, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs a region on each device's pieces, inside a function of whole tensors";
  let description = [{
    Along `axes`, the region sees the pieces that `from` gives it, and
    communicates with its own collectives. What it yields are the pieces of the
    results, as `to` says. Along an axis that a result's layout does not name,
    all devices must yield the same value. Along a `partial sum` axis, the
    pieces are terms that add up to the tensor. Along the mesh's other axes
    the region is partitioned as any other code.

    ```mlir
    %sums = pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x]]>]
        to [#pdev.layout<[]>] : (tensor<8xf32>) -> tensor<4xf32> {
    ^bb0(%piece: tensor<4xf32>):
      %sum = pdev.all_reduce sum %piece over [x] : tensor<4xf32>
      pdev.yield %sum : tensor<4xf32>
    }
    ```

    Constraints:
    - C1: the axes belong to the mesh, and none is named twice, here or by a
      `pdev.manual` around this one, which must be on the same mesh.
    - C2: each operand and result has a layout of those axes, whose pieces are
      equal, and have the type of the region's argument or yielded value.
    - C3: no constraint in the region names those axes.
    - C4: its collectives have static shapes, and none is a `pdev.fetch` or keyed.
  }];
  let arguments = (ins FlatSymbolRefAttr:$mesh, StrArrayAttr:$axes,
                       Variadic<AnyStaticShapeTensor>:$inputs,
                       TypedArrayAttrBase<Pdev_LayoutAttr, "layouts">:$input_layouts,
                       TypedArrayAttrBase<Pdev_LayoutAttr, "layouts">:$result_layouts);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $mesh `over` $axes ` ` `(` $inputs `)` `from` $input_layouts `to` $result_layouts
    attr-dict `:` functional-type($inputs, $results) $region
  }];
}

def Pdev_YieldOp : Pdev_Op<"yield", [
    Pure, ReturnLike, Terminator,
    ParentOneOf<["ReplicateOp", "LaunchOp", "ManualOp", "StageOp"]>]> {
  let summary = "Ends the region of a `pdev` op";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* Yields nothing. */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Pdev_ExecutableOp : Pdev_MeshUserOp<"executable"> {
  let summary = "Ties per-device programs into one callable function";
  let description = [{
    The result of `pdev-outline-programs`, and what a `.pdx` file records. It
    lists the devices, the function that each of them runs (or `unit`), the
    signature that callers see, and for each argument and result the indices of
    the devices that hold its components. A program takes and returns the
    components on its device, in the order of the signature. `initial` gives the
    values of the trailing arguments that take no input.

    Inside the programs, devices are indices into this list.

    Constraints:
    - C1: the lists have an entry per device, argument or result.
    - C2: a program is a function with an argument or result per component on
      its device.
  }];
  let arguments = (ins StrAttr:$function_name,
                       TypeAttrOf<FunctionType>:$signature,
                       StrArrayAttr:$devices, ArrayAttr:$programs,
                       TypedArrayAttrBase<DenseI64ArrayAttr, "device lists">:$argument_devices,
                       TypedArrayAttrBase<DenseI64ArrayAttr, "device lists">:$result_devices,
                       OptionalAttr<ArrayAttr>:$initial_values);
  let assemblyFormat = [{
    $function_name `:` $signature `devices` $devices `programs` $programs
    `arguments` $argument_devices `results` $result_devices
    (`initial` $initial_values^)? attr-dict
  }];
}

#endif // PARALLELDEVICE_DIALECT_REGIONOPS_TD
