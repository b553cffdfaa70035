// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-report-failed-checks | FileCheck %s

func.func @every_call_would_fail() {
  %false = arith.constant false
  %three = arith.constant 3 : index
  %minus_one = arith.constant -1 : i32
  // expected-error @below {{sizes 3 and -1 must be equal}}
  pdev.check %false, "sizes {} and {} must be equal"(%three, %minus_one) : index, i32
  return
}

// -----

// CHECK-LABEL: @left_to_run_time
func.func @left_to_run_time(%unknown: i1, %size: index) {
  %false = arith.constant false
  %true = arith.constant true
  // CHECK: pdev.check %true, "it holds"
  pdev.check %true, "it holds"
  // CHECK: pdev.check %arg0, "it may hold"
  pdev.check %unknown, "it may hold"
  // CHECK: pdev.check %false, "it may not be reached"
  scf.if %unknown {
    pdev.check %false, "it may not be reached"
  }
  // CHECK: pdev.check %false, "its message needs {}"
  pdev.check %false, "its message needs {}"(%size) : index
  return
}
