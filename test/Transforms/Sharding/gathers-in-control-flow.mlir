// RUN: pd-opt %s --pdev-insert-reshards --verify-diagnostics | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]

// CHECK: pdev.constrain %arg0 {{.*}}is gathered
func.func @carried_whole(%a: tensor<6xf32> {pdev.layout = #pdev.layout<[[x]]>}, %b: tensor<6xf32>,
    %condition: i1) -> tensor<6xf32> attributes {pdev.mesh = @m} {
  %chosen = scf.if %condition -> tensor<6xf32> {
    // expected-warning @below {{control flow carries a value as [_], so one that is split as [x]}}
    scf.yield %a : tensor<6xf32>
  } else {
    scf.yield %b : tensor<6xf32>
  }
  return %chosen : tensor<6xf32>
}
