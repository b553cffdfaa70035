//===- CommunicationOps.td - Copies and collectives -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_COMMUNICATIONOPS_TD
#define PARALLELDEVICE_DIALECT_COMMUNICATIONOPS_TD

include "ParallelDevice/Dialect/Interfaces.td"
include "ParallelDevice/Dialect/MeshOps.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Pdev_Peers : Resource<"::mlir::pdev::PeerResource">;
def Pdev_Communicates
    : MemoryEffects<[MemRead<Pdev_Peers>, MemWrite<Pdev_Peers>]>;

//===----------------------------------------------------------------------===//
// Between two devices
//===----------------------------------------------------------------------===//

def Pdev_CopyOp : Pdev_Op<"copy", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Gives the same tensor on another device";
  let description = [{
    `pdev-place` turns it into a send and a receive. A copy to the device that
    holds the operand folds away, and a chain of copies becomes one.

    ```mlir
    %y = pdev.copy %x to "CPU:1" : tensor<4xf32>
    ```

    Constraints:
    - C1: the device name is well formed.
    - C2: it is not inside a `pdev.replicate`.
  }];
  let arguments = (ins AnyRankedTensor:$input, Pdev_DeviceNameAttr:$device);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input `to` $device attr-dict `:` type($input)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Pdev_PeerAttr : AnyAttrOf<[Pdev_DeviceNameAttr, FlatSymbolRefAttr, I64Attr,
                               DenseI64ArrayAttr]>;

def Pdev_SendOp : Pdev_MeshUserOp<"send", [Pdev_Communicates]> {
  let summary = "Sends a tensor to another device, without waiting";
  let description = [{
    The values on one channel between two devices arrive in order. The peer is
    a name. Inside a `pdev.replicate` it is a mesh, and means the device at the
    same position there. In the programs of a `pdev.executable` it is an index,
    or a list with one for each device that might run the op.

    ```mlir
    pdev.send %x to "CPU:1" channel 0 : tensor<4xf32>
    ```

    Constraints:
    - C1: the device name is well formed.
    - C2: the peer is a mesh if and only if the op is inside a `pdev.replicate`.
    - C3: such a mesh is another one than that region's, of the same size.
  }];
  let arguments = (ins AnyRankedTensor:$input, Pdev_PeerAttr:$peer,
                       I32Attr:$channel);
  let assemblyFormat = [{
    $input `to` custom<Peer>($peer) `channel` $channel attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Pdev_RecvOp : Pdev_MeshUserOp<"recv", [Pdev_Communicates]> {
  let summary = "Waits for a tensor from another device";
  let description = [{
    ```mlir
    %x = pdev.recv from "CPU:0" channel 0 : tensor<4xf32>
    ```

    Constraints: those of `pdev.send`.
  }];
  let arguments = (ins Pdev_PeerAttr:$peer, I32Attr:$channel);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    `from` custom<Peer>($peer) `channel` $channel attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Collectives over axes or groups
//===----------------------------------------------------------------------===//

def Pdev_DeviceIdOp : Pdev_MeshUserOp<"device_id", [
    Pdev_GroupedOpInterface, MemoryEffects<[MemRead<Pdev_Peers>]>]> {
  let summary = "Gives the rank of the running device in its group";
  let description = [{
    Without `over` or `groups`, that is its position in the mesh.

    ```mlir
    %row = pdev.device_id over [data]
    ```

    Constraints: C1 to C3 of `pdev.all_reduce`.
  }];
  let arguments = (ins OptionalAttr<StrArrayAttr>:$axes,
                       OptionalAttr<I64ElementsAttr>:$groups);
  let results = (outs Index:$result);
  let assemblyFormat = "`` custom<Groups>($axes, $groups) attr-dict";
}

class Pdev_CollectiveOp<string mnemonic, dag attributes, string prefix,
                        string suffix, bit keepsType>
    : Pdev_MeshUserOp<mnemonic, [Pdev_GroupedOpInterface, Pdev_Communicates] #
        !if(keepsType, [AllTypesMatch<["input", "result"]>], [])> {
  let arguments = !con((ins AnyRankedTensor:$input), attributes,
                       (ins OptionalAttr<StrArrayAttr>:$axes,
                            OptionalAttr<I64ElementsAttr>:$groups,
                            DefaultValuedAttr<I32Attr, "0">:$tag));
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = prefix # " $input " # suffix # [{
    `` custom<Groups>($axes, $groups) (`tag` $tag^)? attr-dict `:` type($input)
  }] # !if(keepsType, "", "`->` type($result)");
}

def Pdev_AllReduceOp : Pdev_CollectiveOp<"all_reduce",
    (ins Pdev_Reduction:$reduction), "$reduction", "", 1> {
  let summary = "Gives each device the combined value of its group";
  let description = [{
    Like every collective, it runs in a `pdev.replicate` or `pdev.manual` region,
    or a function called from one. A group is one of:
    - `over [a, b]`: the devices that differ only along those axes, ranked with
      the first axis major;
    - a row of `groups [[0, 1], [2, 3]]`: positions in the mesh, in rank order;
    - the whole mesh, when neither is given.

    A group's collectives match in the order in which they run, and the call
    fails if their `tag`s differ. Values combine in rank order, so a run repeats
    bit for bit. `min` and `max` propagate NaN.

    ```mlir
    // Devices that hold 2 and 5 both get 7.
    %s = pdev.all_reduce sum %x over [data] : tensor<f32>
    ```

    Constraints:
    - C1: the axes are distinct, and belong to the mesh.
    - C2: the groups hold every position of the mesh once.
    - C3: it is not inside a `pdev.launch`; the keyed form serves there.
    - C4: the elements are floats or signless integers, and `umin` and `umax`
      take integers.
  }];
  let hasFolder = 1;
}

def Pdev_AllGatherOp : Pdev_CollectiveOp<"all_gather",
    (ins I64Attr:$dim), "", "`dim` $dim", 0> {
  let summary = "Gives each device the values of its group, joined";
  let description = [{
    The values may differ in size along `dim`.

    ```mlir
    // Devices that hold [1, 2] and [3, 4] both get [1, 2, 3, 4].
    %g = pdev.all_gather %x dim 0 : tensor<2xf32> -> tensor<4xf32>
    ```

    Constraints: C1 to C3 of `pdev.all_reduce`, and
    - C4: `dim` exists, and the types agree in everything else.
  }];
  let hasFolder = 1;
}

def Pdev_ReduceScatterOp : Pdev_CollectiveOp<"reduce_scatter",
    (ins Pdev_Reduction:$reduction, I64Attr:$dim), "$reduction", "`dim` $dim", 0> {
  let summary = "Gives each device its piece of the combined value";
  let description = [{
    The pieces follow the rule of `#pdev.split`.

    ```mlir
    // Devices that hold [1, 2] and [10, 20] get [11] and [22].
    %r = pdev.reduce_scatter sum %x dim 0 : tensor<2xf32> -> tensor<1xf32>
    ```

    Constraints: those of `pdev.all_reduce`, and
    - C5: `dim` exists, and the types agree in everything else.
  }];
  let hasFolder = 1;
}

def Pdev_AllToAllOp : Pdev_CollectiveOp<"all_to_all",
    (ins I64Attr:$split_dim, I64Attr:$concat_dim), "",
    "`split` $split_dim `concat` $concat_dim", 0> {
  let summary = "Gives each device its piece of every value, joined";
  let description = [{
    The pieces follow the rule of `#pdev.split`.

    ```mlir
    // Devices that hold [1, 2] and [3, 4] get [1, 3] and [2, 4].
    %t = pdev.all_to_all %x split 0 concat 0 : tensor<2xf32> -> tensor<2xf32>
    ```

    Constraints: C1 to C3 of `pdev.all_reduce`, and
    - C4: both dimensions exist, and the types agree in everything else.
  }];
  let hasFolder = 1;
}

def Pdev_PermuteOp : Pdev_CollectiveOp<"permute",
    (ins DenseI64ArrayAttr:$sources), "", "`from` $sources", 1> {
  let summary = "Gives each device the value of another in its group";
  let description = [{
    Rank r gets the value of rank `sources[r]`, or zeros for -1.

    ```mlir
    // Devices that hold 7, 8 and 9 get 0, 7 and 8.
    %p = pdev.permute %x from [-1, 0, 1] : tensor<f32>
    ```

    Constraints: C1 to C3 of `pdev.all_reduce`, and
    - C4: there is a source per rank, and each is a rank or -1.
  }];
}

def Pdev_BroadcastFromOp : Pdev_CollectiveOp<"broadcast_from",
    (ins I64Attr:$root), "", "`root` $root", 1> {
  let summary = "Gives each device the value of one device in its group";
  let description = [{
    ```mlir
    // Devices that hold 7, 8 and 9 all get 8.
    %b = pdev.broadcast_from %x root 1 : tensor<f32>
    ```

    Constraints: C1 to C3 of `pdev.all_reduce`, and
    - C4: the root is a rank of the group.
  }];
  let hasFolder = 1;
}

def Pdev_FetchOp : Pdev_MeshUserOp<"fetch", [
    Pdev_GroupedOpInterface, Pdev_Communicates, DestinationStyleOpInterface,
    SameVariadicOperandSize, AllTypesMatch<["dest", "result"]>,
    AllElementTypesMatch<["input", "dest"]>, AllRanksMatch<["input", "dest"]>]> {
  let summary = "Gives each device the slice that it asks for of a split tensor";
  let description = [{
    The inputs of a group are slices of one tensor, and `dest` stands for another
    slice of it; `at` says where each starts. The result is `dest` with every
    element that an input holds. Where inputs overlap, the last rank wins.

    This is an all-to-all in which only the overlaps move. It serves for halos,
    and for any slice, pad or change of layout that crosses pieces.

    ```mlir
    // Devices hold [1, 2] at 0 and [3, 4] at 2. With zeros at -1 and at 1, they
    // get [0, 1, 2] and [2, 3, 4].
    %r = pdev.fetch %x at [%held] into %zeros at [%wanted] over [x]
        : tensor<2xf32>, tensor<3xf32>
    ```

    Constraints: C1 to C3 of `pdev.all_reduce`, and

    - C4: both origins have an entry per dimension.
  }];
  // ODS infers the result's type wrongly from an operand after a variadic one.
  let arguments = (ins AnyRankedTensor:$input, AnyRankedTensor:$dest,
                       Variadic<Index>:$input_origin,
                       Variadic<Index>:$dest_origin,
                       OptionalAttr<StrArrayAttr>:$axes,
                       OptionalAttr<I64ElementsAttr>:$groups);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `at` ` ` `[` $input_origin `]` `into` $dest `at` ` ` `[` $dest_origin `]`
    `` custom<Groups>($axes, $groups) attr-dict `:` type($input) `,` type($dest)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getDestMutable(); }
  }];
}

//===----------------------------------------------------------------------===//
// Collectives keyed at run time
//===----------------------------------------------------------------------===//

class Pdev_KeyedOp<string mnemonic, dag leading, string prefix, string types,
                   list<Trait> traits = []>
    : Pdev_Op<"keyed_" # mnemonic,
              [Pdev_KeyedOpInterface, Pdev_Communicates] # traits> {
  let arguments = !con(leading, (ins I32:$group_size, I32:$group_key,
                                     I32:$instance_key));
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = prefix # [{
    `size` $group_size `group` $group_key `instance` $instance_key attr-dict `:`
  }] # types;
}

def Pdev_KeyedAllReduceOp : Pdev_KeyedOp<"all_reduce",
    (ins AnyRankedTensor:$input, Pdev_Reduction:$reduction),
    "$reduction $input", "type($input)", [AllTypesMatch<["input", "result"]>]> {
  let summary = "`pdev.all_reduce` over a group that is found at run time";
  let description = [{
    As in TensorFlow, the `size` devices that name one group key form a group.
    Their ranks follow their names, and they must agree on the instance key.
    Keyed collectives also work inside `pdev.launch`.

    ```mlir
    %s = pdev.keyed_all_reduce sum %x size %n group %g instance %i : tensor<4xf32>
    ```

    When all keys in a `pdev.replicate` are constants and each group is the
    whole mesh, canonicalization gives the static forms.

    Constraints: C4 of `pdev.all_reduce`.
  }];
  let hasVerifier = 1;
}

def Pdev_KeyedAllGatherOp : Pdev_KeyedOp<"all_gather",
    (ins AnyRankedTensor:$input), "$input", "type($input) `->` type($result)"> {
  let summary = "`pdev.all_gather` along dimension 0, with keys";
  let description = "See `pdev.keyed_all_reduce`.";
  let hasVerifier = 1;
}

def Pdev_KeyedReduceScatterOp : Pdev_KeyedOp<"reduce_scatter",
    (ins AnyRankedTensor:$input, Pdev_Reduction:$reduction),
    "$reduction $input", "type($input) `->` type($result)"> {
  let summary = "`pdev.reduce_scatter` along dimension 0, with keys";
  let description = "See `pdev.keyed_all_reduce`.";
  let hasVerifier = 1;
}

def Pdev_KeyedAllToAllOp : Pdev_KeyedOp<"all_to_all",
    (ins AnyRankedTensor:$input), "$input", "type($input) `->` type($result)"> {
  let summary = "`pdev.all_to_all` along dimension 0, with keys";
  let description = "See `pdev.keyed_all_reduce`.";
  let hasVerifier = 1;
}

def Pdev_KeyedBroadcastSendOp : Pdev_KeyedOp<"broadcast_send",
    (ins AnyRankedTensor:$input), "$input", "type($input)",
    [AllTypesMatch<["input", "result"]>]> {
  let summary = "The sending half of a keyed broadcast";
  let description = [{
    One device of the group runs it, and gets its operand back. See
    `pdev.keyed_all_reduce`.
  }];
}

def Pdev_KeyedBroadcastRecvOp
    : Pdev_KeyedOp<"broadcast_recv", (ins), "", "type($result)"> {
  let summary = "The receiving half of a keyed broadcast";
  let description = [{
    Every device of the group but the sender runs it. See
    `pdev.keyed_all_reduce`.
  }];
}

#endif // PARALLELDEVICE_DIALECT_COMMUNICATIONOPS_TD
