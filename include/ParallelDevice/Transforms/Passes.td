//===- Passes.td - Passes that distribute a program -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_PASSES_TD
#define PARALLELDEVICE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Pdev_Pass<string name, string op = "::mlir::ModuleOp">
    : Pass<"pdev-" # name, op> {
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::pdev::PdevDialect"];
}

//===----------------------------------------------------------------------===//
// The entry function
//===----------------------------------------------------------------------===//

def SelectEntryPass : Pdev_Pass<"select-entry"> {
  let summary = "Leave the entry function as the only public one";
  let options = [
    Option<"function", "function", "std::string", "",
           "Its name; optional when there is one public function">,
  ];
}

def BindInputsPass : Pdev_Pass<"bind-inputs"> {
  let summary = "Record the actual argument types of the entry function";
  let description = [{
    Sets `pdev.input` on each argument, for a front end or `pdev-specialize` to
    act on. With `replicate`, the function is cloned for each distinct signature
    among the devices, and `pdev.replicas` says which devices run each clone.
  }];
  let options = [
    ListOption<"types", "types", "std::string",
               "A type per argument, such as 8x4xf32; '|' separates the types "
               "of different devices">,
    Option<"replicate", "replicate", "bool", "false",
           "The whole function will run on each device">,
  ];
}

def SpecializePass : Pdev_Pass<"specialize"> {
  let summary = "Give the entry function its actual argument types";
  let description = [{
    Each argument takes the type in its `pdev.input`, and a cast inside the
    function gives the old one; canonicalization carries the shapes forward.
    Scalar arguments and results become tensors of rank 0.
  }];
}

def InlinePass : Pdev_Pass<"inline"> {
  let summary = "Inline all calls into the public functions";
  let description = [{
    Unlike upstream's inliner, it moves ops of unknown dialects, passes a call's
    `pdev.device` on to the inlined ops, and reports recursion.
  }];
}

//===----------------------------------------------------------------------===//
// Replication
//===----------------------------------------------------------------------===//

def ReplicateFunctionPass : Pdev_Pass<"replicate-function"> {
  let summary = "Run the whole entry function once on each device";
  let description = [{
    The function's body moves into a `pdev.replicate`, with a body for each
    variant that `pdev-bind-inputs` made. The mesh is the module's only one, or
    else a new one with the axis `replica`.

    Arguments and results become varying parallel tensors. With `unpacked` they
    stay plain instead: each becomes one per device, packed and unpacked inside
    the function. Arguments listed in `broadcast` stay single and plain.
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "Devices of a new mesh">,
    Option<"count", "count", "int64_t", "0",
           "Number of devices; without names they are CPUs">,
    Option<"unpacked", "unpacked", "bool", "false",
           "Take and return a plain tensor per device">,
    ListOption<"broadcast", "broadcast", "unsigned",
               "Arguments that are the same on every device">,
  ];
}

def ReplicateOpsPass : Pdev_Pass<"replicate-ops"> {
  let summary = "Move the ops that run on a mesh into pdev.replicate regions";
  let description = [{
    An op of any dialect runs on a mesh if it has `pdev.device = @mesh`, or if
    it has no device and uses a value from `pdev.to_local` or from another such
    op. At the borders:

    - constants are cloned, and other plain values are broadcast;
    - a value that is provably the same on all devices is unpacked for users off
      the mesh;
    - a value that may vary is returned as a parallel tensor. Any other use off
      the mesh is an error, as is a plain variable on it.

    Neighbouring regions merge, as in `pdev-merge-replicates`.
  }];
}

def MergeReplicatesPass : Pdev_Pass<"merge-replicates"> {
  let summary = "Merge neighbouring pdev.replicate regions of one mesh";
  let description = [{
    Pure ops between two regions move out of the way. The regions are then
    canonicalized, and other ops keep their attributes.
  }];
  let statistics = [Statistic<"numMerged", "merged", "Regions merged away">];
}

def LowerLayoutChangesPass : Pdev_Pass<"lower-layout-changes"> {
  let summary = "Turn distribute, assemble and reshard into collectives";
  let description = [{
    A reshard combines what stops being partial, gathers the axes that a
    dimension loses, and slices along those that it gains. `distribute` is a
    broadcast and a reshard, and `assemble` a reshard and an unpack.
  }];
}

//===----------------------------------------------------------------------===//
// Placement
//===----------------------------------------------------------------------===//

def ResolveDevicesPass : Pdev_Pass<"resolve-devices"> {
  let summary = "Bind every device name in the program to a device";
  let description = [{
    A name stands for the first of `devices` that it matches. Without `devices`,
    its missing fields are those of the local `CPU:0`. A name that matches
    nothing is an error. The module's `pdev.devices` records the devices.
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "The available devices">,
    Option<"softPlacement", "soft-placement", "bool", "false",
           "A name that matches nothing stands for the first device">,
  ];
}

def PlacePass : Pdev_Pass<"place"> {
  let summary = "Give every op a device, and connect the devices";
  let description = [{
    Ops ask for a device by `pdev.device` or by being in a `pdev.launch`. An op
    that does not ask goes where most of its operands' bytes are, else where its
    first user is, else to the first device. Ops on a variable always run on
    the variable's device. Control flow whose ops ask for several devices spans
    them.

    A value is sent once to each other device that needs it, outside any loop
    that does not compute it. Constants and fills are recomputed instead.

    Each block is then put in an order in which every send precedes its receive
    and the parts of a keyed collective are adjacent. Devices that follow this
    order cannot deadlock, and a program that has no such order is an error.
    Runs of ops on one device end up in `pdev.launch` regions.
  }];
  let statistics = [Statistic<"numCopies", "copies", "Sends inserted">];
}

//===----------------------------------------------------------------------===//
// Per-device programs
//===----------------------------------------------------------------------===//

def OutlineProgramsPass : Pdev_Pass<"outline-programs"> {
  let summary = "Split a placed entry function into a program per device";
  let description = [{
    Each device keeps its own ops, and a copy of the control flow that it takes
    part in; conditions and bounds are sent to it. Devices whose programs come
    out equal share one. A `pdev.executable` replaces the entry function.
  }];
  let statistics = [Statistic<"numPrograms", "programs", "Distinct programs">];
}

def RefineResultsPass : Pdev_Pass<"refine-results"> {
  let summary = "Give the programs' results their most precise types";
  let description = [{
    The caller can then provide the memory of results with static shapes.
  }];
}

#endif // PARALLELDEVICE_TRANSFORMS_PASSES_TD
