// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-place

func.func @no_sender() {
  // expected-error @below {{has no matching send on "CPU:1" and channel 0}}
  %x = pdev.recv from "CPU:1" channel 0 : tensor<4xf32>
  return
}

// -----

func.func @cycle() {
  // expected-error @below {{would never finish}}
  %x = pdev.recv from "CPU:1" channel 0 : tensor<4xf32>
  pdev.send %x to "CPU:1" channel 1 : tensor<4xf32>
  // expected-note @below {{by way of this op}}
  %y = pdev.recv from "CPU:0" channel 1 : tensor<4xf32>
  pdev.send %y to "CPU:0" channel 0 : tensor<4xf32>
  return
}

// -----

func.func @no_mesh(%a: tensor<4xf32>) {
  // expected-error @below {{runs on no mesh}}
  %x = pdev.all_reduce sum %a : tensor<4xf32>
  return
}
