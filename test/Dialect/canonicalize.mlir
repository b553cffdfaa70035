// RUN: pd-opt %s --canonicalize | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:1", "CPU:0"]
!t = tensor<4xf32>
!p = !pdev.tensor<4xf32, @m, varying [x]>
!split = !pdev.tensor<4xf32, @m, split [[x]]>
!whole = !pdev.tensor<4xf32, @m>

// CHECK-LABEL: @unpack_of_pack
// CHECK-NEXT: return %arg0, %arg1, %arg0
func.func @unpack_of_pack(%a: !t, %b: !t) -> (!t, !t, !t) {
  %p = pdev.pack %a, %b : (!t, !t) -> !p
  %r:2 = pdev.unpack %p : (!p) -> (!t, !t)
  %w = pdev.broadcast %a : !t -> !whole
  %s:2 = pdev.unpack %w : (!whole) -> (!t, !t)
  return %r#0, %r#1, %s#1 : !t, !t, !t
}

// CHECK-LABEL: @pack_of_unpack
// CHECK: %[[SWAPPED:.*]] = pdev.pack
// CHECK-NEXT: return %arg0, %[[SWAPPED]]
func.func @pack_of_unpack(%p: !p) -> (!p, !p) {
  %a, %b = pdev.unpack %p : (!p) -> (!t, !t)
  %same = pdev.pack %a, %b : (!t, !t) -> !p
  %swapped = pdev.pack %b, %a : (!t, !t) -> !p
  return %same, %swapped : !p, !p
}

// CHECK-LABEL: @copies
// CHECK-NEXT: %[[FAR:.*]] = pdev.copy %arg0 to "CPU:2"
// CHECK-NEXT: %[[UNSURE:.*]] = pdev.copy %arg0 to "/job:localhost"
// CHECK-NEXT: return %arg0, %arg0, %[[FAR]], %[[UNSURE]]
func.func @copies(%a: !t {pdev.device = "/cpu:0"}) -> (!t, !t, !t, !t) {
  %same = pdev.copy %a to "/job:localhost/replica:0/task:0/device:CPU:0" : !t
  %there = pdev.copy %a to "CPU:1" : !t
  %back = pdev.copy %there to "CPU:0" : !t
  %far = pdev.copy %there to "CPU:2" : !t
  %unsure = pdev.copy %a to "/job:localhost" : !t
  return %same, %back, %far, %unsure : !t, !t, !t, !t
}

// CHECK-LABEL: @layouts
// CHECK-NEXT: return %arg0, %arg1
func.func @layouts(%a: !t, %s: !split) -> (!t, !split) {
  %p = pdev.distribute %a : !t -> !split
  %b = pdev.assemble %p : !split -> !t
  %w = pdev.reshard %s : !split -> !whole
  %u = pdev.reshard %w : !whole -> !split
  return %b, %u : !t, !split
}

// An unused collective stays, since the other devices wait for it.
// CHECK-LABEL: @constant_keys
// CHECK-NEXT: pdev.replicate @m(%arg0) : (!pdev.tensor<{{.*}}>) -> () body(%[[X:.*]]: tensor<4xf32>)
// CHECK-NEXT: pdev.all_reduce sum %[[X]] groups {{\[}}[1, 0]] tag 1
// CHECK-NEXT: pdev.all_gather %[[X]] dim 0 groups {{\[}}[1, 0]] tag 2
// CHECK-NEXT: }
func.func @constant_keys(%p: !p, %unused: !p) {
  %r = pdev.replicate @m(%p, %unused) : (!p, !p) -> !p body(%x: !t, %y: !t) {
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    %s = pdev.keyed_all_reduce sum %x size %two group %one instance %one : !t
    %g = pdev.keyed_all_gather %x size %two group %one instance %two : !t -> tensor<8xf32>
    pdev.yield %s : !t
  }
  return
}

// CHECK-LABEL: @one_key_is_not_constant
// CHECK-COUNT-2: pdev.keyed_all_reduce
func.func @one_key_is_not_constant(%p: !p) {
  pdev.replicate @m(%p) : (!p) -> () body(%x: !t) {
    %two = arith.constant 2 : i32
    %id = pdev.device_id
    %key = arith.index_cast %id : index to i32
    %s = pdev.keyed_all_reduce sum %x size %two group %two instance %two : !t
    %u = pdev.keyed_all_reduce sum %x size %two group %key instance %two : !t
  }
  return
}

// CHECK-LABEL: @static_shapes_pass_through
// CHECK-NEXT: %[[V:.*]] = pdev.read_variable %arg0 : !pdev.variable<tensor<4xf32>>
// CHECK-NEXT: pdev.all_reduce sum %[[V]] : tensor<4xf32>
// CHECK-NEXT: return
func.func @static_shapes_pass_through(%v: !pdev.variable<!t>) {
  %true = arith.constant true
  pdev.check %true, "never fails"
  %w = pdev.cast %v : !pdev.variable<!t> -> !pdev.variable<tensor<?xf32>>
  %x = pdev.read_variable %w : !pdev.variable<tensor<?xf32>>
  %alone = pdev.all_reduce max %x groups [[0], [1]] : tensor<?xf32>
  %s = pdev.all_reduce sum %alone : tensor<?xf32>
  return
}
