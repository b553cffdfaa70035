module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2129 : i32}} {
  func.func @__inference_step_111(%arg0: tensor<8x4xf32> {tf._user_specified_name = "x"}, %arg1: tensor<8xi32> {tf._user_specified_name = "labels"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}, %arg3: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}, %arg5: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> tensor<f32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "sequential/dense/Cast/ReadVariableOp,sequential/dense/BiasAdd/ReadVariableOp,sequential/dense_1/Cast/ReadVariableOp,sequential/dense_1/BiasAdd/ReadVariableOp,CollectiveReduceV2,AssignSubVariableOp,CollectiveReduceV2_1,AssignSubVariableOp_1,CollectiveReduceV2_2,AssignSubVariableOp_2,CollectiveReduceV2_3,AssignSubVariableOp_3,CollectiveReduceV2_4", inputs = "x,labels,sequential_dense_cast_readvariableop_resource,sequential_dense_biasadd_readvariableop_resource,sequential_dense_1_cast_readvariableop_resource,sequential_dense_1_biasadd_readvariableop_resource", outputs = "identity_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<2> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_1 = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_2 = "tf.Const"() <{value = dense<4> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_3 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_4 = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
    %cst_5 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_6 = "tf.Const"() <{value = dense<1.250000e-01> : tensor<8x1xf32>}> : () -> tensor<8x1xf32>
    %0 = "tf.ReadVariableOp"(%arg5) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %1 = "tf.ReadVariableOp"(%arg4) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %2 = "tf.ReadVariableOp"(%arg3) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %3 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %4 = "tf.MatMul"(%arg0, %3) <{grad_a = false, grad_b = false, transpose_a = false, transpose_b = false}> {device = ""} : (tensor<8x4xf32>, tensor<*xf32>) -> tensor<8x?xf32>
    %5 = "tf.BiasAdd"(%4, %2) <{data_format = "NHWC"}> {device = ""} : (tensor<8x?xf32>, tensor<*xf32>) -> tensor<8x?xf32>
    %6 = "tf.Tanh"(%5) {device = ""} : (tensor<8x?xf32>) -> tensor<8x?xf32>
    %7 = "tf.MatMul"(%6, %1) <{grad_a = false, grad_b = false, transpose_a = false, transpose_b = false}> {device = ""} : (tensor<8x?xf32>, tensor<*xf32>) -> tensor<8x?xf32>
    %8 = "tf.BiasAdd"(%7, %0) <{data_format = "NHWC"}> {device = ""} : (tensor<8x?xf32>, tensor<*xf32>) -> tensor<8x?xf32>
    %loss, %backprop = "tf.SparseSoftmaxCrossEntropyWithLogits"(%8, %arg1) {device = ""} : (tensor<8x?xf32>, tensor<8xi32>) -> (tensor<8xf32>, tensor<8x?xf32>)
    %9 = "tf.Mean"(%loss, %cst_4) <{keep_dims = false}> {device = ""} : (tensor<8xf32>, tensor<1xi32>) -> tensor<f32>
    %10 = "tf.Mul"(%backprop, %cst_6) {device = ""} : (tensor<8x?xf32>, tensor<8x1xf32>) -> tensor<8x?xf32>
    %11 = "tf.BiasAddGrad"(%10) <{data_format = "NHWC"}> {device = ""} : (tensor<8x?xf32>) -> tensor<?xf32>
    %12 = "tf.MatMul"(%10, %1) <{grad_a = true, grad_b = false, transpose_a = false, transpose_b = true}> {_has_manual_control_dependencies = true, device = ""} : (tensor<8x?xf32>, tensor<*xf32>) -> tensor<8x?xf32>
    %13 = "tf.TanhGrad"(%6, %12) {device = ""} : (tensor<8x?xf32>, tensor<8x?xf32>) -> tensor<8x?xf32>
    %14 = "tf.BiasAddGrad"(%13) <{data_format = "NHWC"}> {device = ""} : (tensor<8x?xf32>) -> tensor<?xf32>
    %15 = "tf.MatMul"(%arg0, %13) <{grad_a = false, grad_b = true, transpose_a = true, transpose_b = false}> {device = ""} : (tensor<8x4xf32>, tensor<8x?xf32>) -> tensor<4x?xf32>
    %16 = "tf.CollectiveReduceV2"(%15, %cst_0, %cst, %cst) <{communication_hint = "auto", final_op = "Div", is_stateless = false, max_subdivs_per_device = -1 : i64, merge_op = "Add", timeout_seconds = 0.000000e+00 : f32}> {device = ""} : (tensor<4x?xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<4x?xf32>
    %17 = "tf.CollectiveReduceV2"(%14, %cst_0, %cst, %cst_0) <{communication_hint = "auto", final_op = "Div", is_stateless = false, max_subdivs_per_device = -1 : i64, merge_op = "Add", timeout_seconds = 0.000000e+00 : f32}> {device = ""} : (tensor<?xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<?xf32>
    %18 = "tf.Mul"(%17, %cst_5) {device = ""} : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
    "tf.AssignSubVariableOp"(%arg3, %18) {device = ""} : (tensor<*x!tf_type.resource>, tensor<?xf32>) -> ()
    %19 = "tf.Mul"(%16, %cst_5) {device = ""} : (tensor<4x?xf32>, tensor<f32>) -> tensor<4x?xf32>
    "tf.AssignSubVariableOp"(%arg2, %19) {device = ""} : (tensor<*x!tf_type.resource>, tensor<4x?xf32>) -> ()
    %20 = "tf.MatMul"(%6, %10) <{grad_a = false, grad_b = true, transpose_a = true, transpose_b = false}> {device = ""} : (tensor<8x?xf32>, tensor<8x?xf32>) -> tensor<?x?xf32>
    %21 = "tf.CollectiveReduceV2"(%20, %cst_0, %cst, %cst_1) <{communication_hint = "auto", final_op = "Div", is_stateless = false, max_subdivs_per_device = -1 : i64, merge_op = "Add", timeout_seconds = 0.000000e+00 : f32}> {device = ""} : (tensor<?x?xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<?x?xf32>
    %22 = "tf.CollectiveReduceV2"(%11, %cst_0, %cst, %cst_2) <{communication_hint = "auto", final_op = "Div", is_stateless = false, max_subdivs_per_device = -1 : i64, merge_op = "Add", timeout_seconds = 0.000000e+00 : f32}> {device = ""} : (tensor<?xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<?xf32>
    %23 = "tf.CollectiveReduceV2"(%9, %cst_0, %cst, %cst_3) <{communication_hint = "auto", final_op = "Div", is_stateless = false, max_subdivs_per_device = -1 : i64, merge_op = "Add", timeout_seconds = 0.000000e+00 : f32}> {device = ""} : (tensor<f32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<f32>
    %24 = "tf.Mul"(%22, %cst_5) {device = ""} : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
    "tf.AssignSubVariableOp"(%arg5, %24) {device = ""} : (tensor<*x!tf_type.resource>, tensor<?xf32>) -> ()
    %25 = "tf.Mul"(%21, %cst_5) {device = ""} : (tensor<?x?xf32>, tensor<f32>) -> tensor<?x?xf32>
    "tf.AssignSubVariableOp"(%arg4, %25) {device = ""} : (tensor<*x!tf_type.resource>, tensor<?x?xf32>) -> ()
    %26 = "tf.Identity"(%23) {device = ""} : (tensor<f32>) -> tensor<f32>
    return %26 : tensor<f32>
  }
}
