//===- PipelineOps.td - Stages and microbatches ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_PIPELINEOPS_TD
#define PARALLELDEVICE_DIALECT_PIPELINEOPS_TD

include "ParallelDevice/Dialect/RegionOps.td"
include "ParallelDevice/Dialect/StructuredOps.td"

def Pdev_StageOp : Pdev_Op<"stage", [
    NoRegionArguments, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs a region on one stage of a pipeline";
  let description = [{
    The number is a place in the function's `pdev.stages`. The region may use
    values of other stages; `pdev-schedule-microbatches` sends those. In a loop
    over microbatches a stage has a forward region, and may have a `backward`
    one, which the schedule runs later.

    ```mlir
    %y = pdev.stage 1 -> tensor<4xf32> {
      %e = math.exp %x : tensor<4xf32>
      pdev.yield %e : tensor<4xf32>
    }
    ```

    Constraints:
    - C1: the function has this stage.
    - C2: the results are the yielded values.
    - C3: it is not inside another `pdev.stage`.
    - C4: the variables that it uses are on this stage.
  }];
  let arguments = (ins I64Attr:$number, UnitAttr:$backward);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $number (`backward` $backward^)? (`->` type($results)^)? $region attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Pdev_MarkOp : Pdev_Op<"mark", [MemoryEffects<[MemWrite<Pdev_Failure>]>]> {
  let summary = "Tells the trace which microbatch the device works on";
  let description = [{
    It starts a span with this label, which lasts until the device's next mark.
    An empty label starts none.

    ```mlir
    pdev.mark "forward" %microbatch
    ```
  }];
  let arguments = (ins StrAttr:$label, Index:$microbatch);
  let assemblyFormat = "$label $microbatch attr-dict";
}

#endif // PARALLELDEVICE_DIALECT_PIPELINEOPS_TD
