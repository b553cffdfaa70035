// RUN: pd-opt %s --bufferization-lower-deallocations --pdev-stack-ownership-lists | FileCheck %s

// The five lists leave the loop, where the stack would grow.
// CHECK-LABEL: @lists
// CHECK-COUNT-5: memref.alloca() : memref<{{[12]}}x{{index|i1}}>
// CHECK-NEXT: scf.for
// CHECK-NOT: memref.alloc
// CHECK: call @dealloc_helper
// CHECK: memref.dealloc %arg0
// CHECK: memref.dealloc %arg1
// CHECK-NOT: memref.dealloc
// CHECK: return
!m = memref<?xf32>
func.func @lists(%a: !m, %b: !m, %kept: !m, %owned: i1, %n: index) {
  scf.for %i = %n to %n step %n {
    %0 = bufferization.dealloc (%a, %b : !m, !m) if (%owned, %owned) retain (%kept : !m)
  }
  return
}

// CHECK-LABEL: @other_buffers_stay
// CHECK-NEXT: %[[BUFFER:.*]] = memref.alloc()
// CHECK: memref.dealloc %[[BUFFER]]
func.func @other_buffers_stay() {
  %buffer = memref.alloc() : memref<2xindex>
  %any = memref.cast %buffer : memref<2xindex> to memref<?xindex>
  call @other(%any) : (memref<?xindex>) -> ()
  memref.dealloc %buffer : memref<2xindex>
  return
}
func.func private @other(memref<?xindex>)
