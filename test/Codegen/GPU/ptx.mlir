// REQUIRES: cuda-toolkit
// RUN: pd-compile %s --devices GPU:0 --emit ptx -o - | FileCheck %s -DARCH=sm_80
// RUN: pd-compile %s --devices GPU:0 --gpu-arch sm_90 --emit ptx -o - | FileCheck %s -DARCH=sm_90
// RUN: pd-compile %s --devices GPU:0 --gpu-arch sm_88 --emit ptx -o - | FileCheck %s -DARCH=sm_88
// RUN: not env CUDA_HOME=%t.absent PATH=%bin PYTHONPATH= pd-compile %s --devices GPU:0 -o %t.pdx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT
// RUN: not pd-compile %s --devices GPU:0 --gpu-arch sm_3 -o %t.pdx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OLD

// ABSENT: error: the GPU's kernels call __nv_expf, and libdevice is neither under '{{.*}}.absent' nor in a Python package
// OLD: error: unknown GPU architecture 'sm_3'

// A softmax is one kernel, with shuffles and with its rows in shared memory.
// CHECK: .target [[ARCH]]
// CHECK: .entry rows
// CHECK-DAG: shfl.sync.bfly
// CHECK-DAG: st.shared
// CHECK-DAG: {{st.global.v(4.b32|2.b64)}}
// CHECK-NOT: .entry
func.func @main(%x: tensor<512x1024xf32>) -> tensor<512x1024xf32> {
  %0 = "tf.Softmax"(%x) : (tensor<512x1024xf32>) -> tensor<512x1024xf32>
  return %0 : tensor<512x1024xf32>
}
