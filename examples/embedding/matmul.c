//===- matmul.c - One op on a parallel device, from C ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <ParallelDevice/pdev.h>

#include <stdio.h>
#include <stdlib.h>

static void check(pdev_status_t *status) {
  if (!status)
    return;
  fprintf(stderr, "error: %s\n", pdev_status_get_message(status));
  pdev_status_release(status);
  exit(EXIT_FAILURE);
}

int main(void) {
  pdev_context_options_t options = {.size = sizeof(options),
                                    .cpu_device_count = 2};
  pdev_context_t *context;
  check(pdev_context_create(&options, &context));

  const pdev_device_t *cpus[2], *parallel;
  check(pdev_context_find_device(context, "CPU:0", &cpus[0]));
  check(pdev_context_find_device(context, "CPU:1", &cpus[1]));
  check(pdev_context_add_parallel_device(
      context, "/job:localhost/replica:0/task:0/device:CUSTOM:0", cpus, 2,
      &parallel));

  const int64_t dims[] = {2, 2};
  const float values[2][4] = {{1, 2, 3, 4}, {0, 1, -1, 0}};
  pdev_tensor_t *components[2], *packed;
  for (int i = 0; i < 2; ++i)
    check(pdev_tensor_create(cpus[i], PDEV_F32, dims, 2, values[i],
                             sizeof(values[i]), &components[i]));
  check(pdev_pack(parallel, components, 2, &packed));

  pdev_op_t *op;
  pdev_tensor_t *inputs[] = {packed, packed}, **results;
  size_t count;
  check(pdev_op_create(context, "MatMul", &op));
  check(pdev_op_set_bool(op, "transpose_a", true));
  check(pdev_op_execute(op, parallel, inputs, 2, NULL, &results, &count));

  char *text;
  check(pdev_tensor_describe(results[0], &text));
  puts(text);

  pdev_string_release(text);
  pdev_tensor_list_release(results, count);
  pdev_op_release(op);
  pdev_tensor_release(packed);
  for (int i = 0; i < 2; ++i)
    pdev_tensor_release(components[i]);
  pdev_context_release(context);
  return EXIT_SUCCESS;
}
