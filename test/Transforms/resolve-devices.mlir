// RUN: pd-opt %s --pdev-resolve-devices | FileCheck %s
// RUN: pd-opt %s --pdev-resolve-devices=devices=CPU:7,CPU:2 | FileCheck %s --check-prefix=GIVEN
// RUN: not pd-opt %s --pdev-resolve-devices=devices=CPU:0 2>&1 | FileCheck %s --check-prefix=ABSENT

// CHECK: pdev.devices = ["CPU:0", "CPU:2"]
// GIVEN: pdev.devices = ["CPU:7", "CPU:2"]
func.func @main(%x: tensor<f32>) {
  // CHECK: pdev.device = "CPU:0"
  // GIVEN: pdev.device = "CPU:7"
  %any = math.exp %x {pdev.device = "/job:localhost/device:cpu:*"} : tensor<f32>
  // CHECK: to "CPU:2"
  // GIVEN: to "CPU:2"
  // ABSENT: [[@LINE+1]]:10: error: unknown device 'CPU:2'; the devices are CPU:0
  %two = pdev.copy %x to "/physical_device:CPU:2" : tensor<f32>
  return
}
