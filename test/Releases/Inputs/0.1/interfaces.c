//===- interfaces.c - The C interfaces of release 0.1 ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/DeviceABI.h"
#include "ParallelDevice/Runtime/PluginABI.h"
#include "ParallelDevice/Support/GpuABI.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "ParallelDevice/pdev.h"

#include <stddef.h>

#define AT(type, field, offset)                                                \
  _Static_assert(offsetof(type, field) == (offset), #field)
#define IS(name, value) _Static_assert((name) == (value), #name)

int32_t pdev_get_api_version(void);
const char *pdev_get_version(void);
pdev_code_t pdev_status_get_code(const pdev_status_t *);
const char *pdev_status_get_message(const pdev_status_t *);
const char *pdev_status_get_location(const pdev_status_t *);
void pdev_status_release(pdev_status_t *);
void pdev_string_release(char *);
pdev_status_t *pdev_cancellation_create(pdev_cancellation_t **);
void pdev_cancellation_cancel(pdev_cancellation_t *);
void pdev_cancellation_release(pdev_cancellation_t *);
pdev_status_t *pdev_context_create(const pdev_context_options_t *,
                                   pdev_context_t **);
void pdev_context_release(pdev_context_t *);
pdev_status_t *pdev_context_list_devices(pdev_context_t *,
                                         const pdev_device_t **, size_t,
                                         size_t *);
pdev_status_t *pdev_context_find_device(pdev_context_t *, const char *,
                                        const pdev_device_t **);
bool pdev_context_is_custom_device(pdev_context_t *, const char *);
pdev_status_t *pdev_context_add_device(pdev_context_t *, const char *,
                                       const pdev_device_table_t *, void *,
                                       const pdev_device_t **);
pdev_status_t *pdev_context_add_parallel_device(pdev_context_t *, const char *,
                                                const pdev_device_t *const *,
                                                size_t, const pdev_device_t **);
pdev_status_t *pdev_context_add_logging_device(pdev_context_t *, const char *,
                                               const pdev_device_t *,
                                               pdev_log_function_t, void *,
                                               const pdev_device_t **);
pdev_status_t *pdev_context_load_plugin(pdev_context_t *, const char *);
const char *pdev_device_get_name(const pdev_device_t *);
size_t pdev_device_get_component_count(const pdev_device_t *);
const pdev_device_t *pdev_device_get_component(const pdev_device_t *, size_t);
pdev_status_t *pdev_context_join_cluster(pdev_context_t *,
                                         const pdev_cluster_options_t *);
int32_t pdev_context_get_rank(pdev_context_t *);
int32_t pdev_context_get_task_count(pdev_context_t *);
const char *pdev_context_get_task_name(pdev_context_t *, int32_t);
void pdev_context_leave_cluster(pdev_context_t *, const char *);
pdev_status_t *pdev_tensor_create(const pdev_device_t *, pdev_element_type_t,
                                  const int64_t *, size_t, const void *, size_t,
                                  pdev_tensor_t **);
pdev_status_t *pdev_tensor_share(const pdev_tensor_t *, pdev_tensor_t **);
void pdev_tensor_release(pdev_tensor_t *);
pdev_element_type_t pdev_tensor_get_element_type(const pdev_tensor_t *);
bool pdev_tensor_is_variable(const pdev_tensor_t *);
bool pdev_tensor_is_global(const pdev_tensor_t *);
const pdev_device_t *pdev_tensor_get_device(const pdev_tensor_t *);
const pdev_device_t *pdev_tensor_get_backing_device(const pdev_tensor_t *);
pdev_status_t *pdev_tensor_get_shape(const pdev_tensor_t *, pdev_shape_t *);
pdev_status_t *pdev_tensor_describe_type(const pdev_tensor_t *, char **);
pdev_status_t *pdev_tensor_describe(const pdev_tensor_t *, char **);
pdev_status_t *pdev_tensor_copy_to_host(const pdev_tensor_t *, void *, size_t);
pdev_status_t *pdev_tensor_copy_to_device(const pdev_tensor_t *,
                                          const pdev_device_t *,
                                          pdev_tensor_t **);
pdev_status_t *pdev_broadcast(const pdev_tensor_t *, const pdev_device_t *,
                              pdev_tensor_t **);
pdev_status_t *pdev_pack(const pdev_device_t *, pdev_tensor_t *const *, size_t,
                         pdev_tensor_t **);
pdev_status_t *pdev_unpack(const pdev_tensor_t *, pdev_tensor_t **, size_t);
pdev_status_t *pdev_device_ids(const pdev_device_t *, pdev_tensor_t **);
pdev_status_t *pdev_tensor_read(const pdev_tensor_t *, const pdev_limits_t *,
                                pdev_tensor_t **);
pdev_status_t *pdev_variable_create(const pdev_tensor_t *, pdev_tensor_t **);
pdev_status_t *pdev_variable_assign(pdev_tensor_t *, const pdev_tensor_t *,
                                    const pdev_limits_t *);
pdev_status_t *pdev_save(const char *, const char *const *,
                         pdev_tensor_t *const *, size_t);
pdev_status_t *pdev_restore(const pdev_device_t *, const char *,
                            const char *const *, pdev_tensor_t **, size_t);
pdev_status_t *pdev_tensor_from_dlpack(const pdev_device_t *,
                                       struct DLManagedTensor *,
                                       pdev_tensor_t **);
pdev_status_t *pdev_tensor_from_dlpack_versioned(
    const pdev_device_t *, struct DLManagedTensorVersioned *, pdev_tensor_t **);
pdev_status_t *pdev_tensor_to_dlpack(const pdev_tensor_t *,
                                     struct DLManagedTensor **);
pdev_status_t *
pdev_tensor_to_dlpack_versioned(const pdev_tensor_t *, bool,
                                struct DLManagedTensorVersioned **);
pdev_status_t *pdev_executable_load_file(pdev_context_t *, const char *,
                                         const pdev_device_t *,
                                         pdev_executable_t **);
pdev_status_t *pdev_executable_load(pdev_context_t *, const void *, size_t,
                                    const pdev_device_t *,
                                    pdev_executable_t **);
pdev_status_t *pdev_executable_compile(pdev_context_t *, const pdev_source_t *,
                                       const pdev_limits_t *,
                                       pdev_executable_t **);
pdev_status_t *pdev_verify(pdev_context_t *, const pdev_source_t *,
                           pdev_tensor_t *const *, size_t,
                           const pdev_limits_t *);
void pdev_executable_release(pdev_executable_t *);
const char *pdev_executable_get_warnings(const pdev_executable_t *);
size_t pdev_executable_get_input_count(const pdev_executable_t *);
size_t pdev_executable_get_argument_count(const pdev_executable_t *);
size_t pdev_executable_get_result_count(const pdev_executable_t *);
pdev_status_t *pdev_executable_get_argument(const pdev_executable_t *, size_t,
                                            pdev_parameter_t *);
pdev_status_t *pdev_executable_get_result(const pdev_executable_t *, size_t,
                                          pdev_parameter_t *);
pdev_status_t *pdev_executable_share_argument(const pdev_executable_t *, size_t,
                                              pdev_tensor_t **);
pdev_status_t *pdev_executable_place_argument(const pdev_executable_t *, size_t,
                                              const pdev_tensor_t *,
                                              pdev_tensor_t **);
pdev_status_t *pdev_execute(const pdev_executable_t *, pdev_tensor_t *const *,
                            size_t, const pdev_limits_t *, pdev_tensor_t **,
                            size_t);
pdev_status_t *pdev_execute_async(const pdev_executable_t *,
                                  pdev_tensor_t *const *, size_t,
                                  const pdev_limits_t *, pdev_tensor_t **,
                                  size_t, pdev_future_t **);
pdev_status_t *pdev_future_wait(pdev_future_t *, const pdev_limits_t *);
bool pdev_future_is_done(pdev_future_t *);
void pdev_future_cancel(pdev_future_t *);
void pdev_future_release(pdev_future_t *);
pdev_status_t *pdev_op_create(pdev_context_t *, const char *, pdev_op_t **);
void pdev_op_release(pdev_op_t *);
pdev_status_t *pdev_op_set_bool(pdev_op_t *, const char *, bool);
pdev_status_t *pdev_op_set_int(pdev_op_t *, const char *, int64_t);
pdev_status_t *pdev_op_set_float(pdev_op_t *, const char *, float);
pdev_status_t *pdev_op_set_string(pdev_op_t *, const char *, const char *);
pdev_status_t *pdev_op_set_type(pdev_op_t *, const char *, pdev_element_type_t);
pdev_status_t *pdev_op_set_shape(pdev_op_t *, const char *, const int64_t *,
                                 size_t);
pdev_status_t *pdev_op_set_ints(pdev_op_t *, const char *, const int64_t *,
                                size_t);
pdev_status_t *pdev_op_set_floats(pdev_op_t *, const char *, const float *,
                                  size_t);
pdev_status_t *pdev_op_execute(const pdev_op_t *, const pdev_device_t *,
                               pdev_tensor_t *const *, size_t,
                               const pdev_limits_t *, pdev_tensor_t ***,
                               size_t *);
void pdev_tensor_list_release(pdev_tensor_t **, size_t);

AT(pdev_buffer_t, data, 0);
AT(pdev_buffer_t, dims, 8);
AT(pdev_buffer_t, rank, 16);
AT(pdev_buffer_t, element_type, 20);
AT(pdev_exchange_t, kind, 0);
AT(pdev_exchange_t, reduction, 4);
AT(pdev_exchange_t, split_dim, 8);
AT(pdev_exchange_t, concat_dim, 12);
AT(pdev_exchange_t, peer, 16);
AT(pdev_exchange_t, group_count, 20);
AT(pdev_exchange_t, group_size, 24);
AT(pdev_exchange_t, tag, 28);
AT(pdev_exchange_t, groups, 32);
AT(pdev_exchange_t, sources, 40);
AT(pdev_exchange_t, location, 48);
AT(pdev_keys_t, group_size, 0);
AT(pdev_keys_t, group_key, 4);
AT(pdev_keys_t, instance_key, 8);
AT(pdev_kernel_t, run, 0);
AT(pdev_kernel_t, name, 8);
AT(pdev_kernel_t, location, 16);
AT(pdev_kernel_t, scratch_bytes, 24);
AT(pdev_kernel_t, launches, 32);
AT(pdev_services_t, allocate, 0);
AT(pdev_services_t, deallocate, 8);
AT(pdev_services_t, fail, 16);
AT(pdev_services_t, exchange, 24);
AT(pdev_services_t, launch, 32);
AT(pdev_call_t, services, 0);
AT(pdev_call_t, arena, 8);
AT(pdev_call_t, cancelled, 16);
AT(pdev_call_t, device_index, 24);
AT(pdev_call_t, device_program, 32);
AT(pdev_module_t, ptx, 0);
AT(pdev_module_t, simulator_library, 8);
AT(pdev_module_t, simulator_library_bytes, 16);
AT(pdev_module_t, constants, 24);
AT(pdev_module_t, constant_bytes, 32);
AT(pdev_collective_t, exchange, 0);
AT(pdev_collective_t, rank, 8);
AT(pdev_collective_t, size, 12);
AT(pdev_collective_t, source, 16);
AT(pdev_collective_t, inputs, 24);
AT(pdev_collective_t, output, 32);
AT(pdev_collective_t, outputs, 40);
AT(pdev_collective_t, devices, 48);
AT(pdev_collective_t, devices_repeat, 56);
AT(pdev_collective_t, spanning_group, 64);
AT(pdev_meeting_t, generation, 0);
AT(pdev_meeting_t, share, 8);
AT(pdev_meeting_t, state, 16);
AT(pdev_device_table_t, size, 0);
AT(pdev_device_table_t, code_kind, 8);
AT(pdev_device_table_t, destroy, 16);
AT(pdev_device_table_t, allocate, 24);
AT(pdev_device_table_t, deallocate, 32);
AT(pdev_device_table_t, copy_in, 40);
AT(pdev_device_table_t, copy_out, 48);
AT(pdev_device_table_t, execute, 56);
AT(pdev_device_table_t, record_event, 64);
AT(pdev_device_table_t, wait_event, 72);
AT(pdev_device_table_t, cancel, 80);
AT(pdev_device_table_t, collective, 88);
AT(pdev_device_table_t, pack, 96);
AT(pdev_device_table_t, uses_host_memory, 104);
AT(pdev_device_table_t, load, 112);
AT(pdev_device_table_t, unload, 120);
AT(pdev_device_table_t, dlpack_device_type, 128);
AT(pdev_device_table_t, dlpack_device_id, 132);
AT(pdev_device_table_t, connect, 136);
AT(pdev_plugin_host_t, size, 0);
AT(pdev_plugin_host_t, add_device, 8);
AT(pdev_plugin_t, abi_version, 0);
AT(pdev_plugin_t, initialize, 8);
AT(pdev_gpu_status_t, failed, 0);
AT(pdev_gpu_status_t, value_count, 4);
AT(pdev_gpu_status_t, site, 8);
AT(pdev_gpu_status_t, values, 16);
AT(pdev_gpu_status_t, cancelled, 80);
AT(pdev_gpu_product_t, a, 0);
AT(pdev_gpu_product_t, b, 8);
AT(pdev_gpu_product_t, c, 16);
AT(pdev_gpu_product_t, batch, 24);
AT(pdev_gpu_product_t, m, 32);
AT(pdev_gpu_product_t, n, 40);
AT(pdev_gpu_product_t, k, 48);
AT(pdev_gpu_product_t, a_strides, 56);
AT(pdev_gpu_product_t, b_strides, 80);
AT(pdev_gpu_product_t, c_strides, 104);
AT(pdev_gpu_product_t, accumulate, 128);
AT(pdev_gpu_kernel_t, symbol, 0);
AT(pdev_gpu_kernel_t, location, 8);
AT(pdev_gpu_kernel_t, threads, 16);
AT(pdev_gpu_kernel_t, shared_bytes, 20);
AT(pdev_gpu_kernel_t, operand_count, 24);
AT(pdev_gpu_kernel_t, is_product, 28);
AT(pdev_gpu_kernel_t, input_type, 32);
AT(pdev_gpu_kernel_t, output_type, 36);
AT(pdev_gpu_kernel_t, allows_tf32, 40);
AT(pdev_gpu_t, launch, 0);
AT(pdev_gpu_t, read, 8);
AT(pdev_gpu_t, constants, 16);
AT(pdev_sim_thread_t, thread, 0);
AT(pdev_sim_thread_t, block, 4);
AT(pdev_sim_thread_t, shared, 8);
AT(pdev_sim_thread_t, translate, 16);
AT(pdev_sim_thread_t, barrier, 24);
AT(pdev_sim_thread_t, shuffle, 32);
AT(pdev_sim_kernel_t, run, 0);
AT(pdev_sim_kernel_t, parameter_count, 8);
AT(pdev_sim_kernel_t, synchronizes, 12);
AT(pdev_limits_t, size, 0);
AT(pdev_limits_t, timeout_ns, 8);
AT(pdev_limits_t, cancellation, 16);
AT(pdev_context_options_t, size, 0);
AT(pdev_context_options_t, cpu_device_count, 8);
AT(pdev_context_options_t, thread_count, 16);
AT(pdev_context_options_t, gpu_memory_limit, 24);
AT(pdev_context_options_t, in_flight_limit, 32);
AT(pdev_context_options_t, compiler_path, 40);
AT(pdev_cluster_options_t, size, 0);
AT(pdev_cluster_options_t, description, 8);
AT(pdev_cluster_options_t, communicator, 16);
AT(pdev_cluster_options_t, adopts_communicator, 24);
AT(pdev_cluster_options_t, patience_ns, 32);
AT(pdev_shape_t, rank, 0);
AT(pdev_shape_t, dims, 8);
AT(pdev_source_t, size, 0);
AT(pdev_source_t, path, 8);
AT(pdev_source_t, text, 16);
AT(pdev_source_t, text_size, 24);
AT(pdev_source_t, device, 32);
AT(pdev_source_t, flags, 40);
AT(pdev_source_t, flag_count, 48);
AT(pdev_parameter_t, element_type, 0);
AT(pdev_parameter_t, is_variable, 4);
AT(pdev_parameter_t, is_global, 5);
AT(pdev_parameter_t, piece_count, 8);
AT(pdev_parameter_t, shape, 16);

IS(PDEV_EXCHANGE_ALL_REDUCE, 0);
IS(PDEV_EXCHANGE_ALL_GATHER, 1);
IS(PDEV_EXCHANGE_REDUCE_SCATTER, 2);
IS(PDEV_EXCHANGE_ALL_TO_ALL, 3);
IS(PDEV_EXCHANGE_PERMUTE, 4);
IS(PDEV_EXCHANGE_BROADCAST, 5);
IS(PDEV_EXCHANGE_SEND, 6);
IS(PDEV_EXCHANGE_RECV, 7);
IS(PDEV_EXCHANGE_FETCH, 8);
IS(PDEV_REDUCTION_SUM, 0);
IS(PDEV_REDUCTION_PROD, 1);
IS(PDEV_REDUCTION_MIN, 2);
IS(PDEV_REDUCTION_MAX, 3);
IS(PDEV_REDUCTION_UMIN, 4);
IS(PDEV_REDUCTION_UMAX, 5);
IS(PDEV_CODE_HOST, 0);
IS(PDEV_CODE_CUDA, 1);
IS(PDEV_OK, 0);
IS(PDEV_INVALID_ARGUMENT, 1);
IS(PDEV_NOT_FOUND, 2);
IS(PDEV_UNSUPPORTED, 3);
IS(PDEV_OUT_OF_MEMORY, 4);
IS(PDEV_FAILED_CHECK, 5);
IS(PDEV_DEADLINE_EXCEEDED, 6);
IS(PDEV_CANCELLED, 7);
IS(PDEV_SYSTEM, 8);
IS(PDEV_BOOL, 0);
IS(PDEV_I8, 1);
IS(PDEV_I16, 2);
IS(PDEV_I32, 3);
IS(PDEV_I64, 4);
IS(PDEV_U8, 5);
IS(PDEV_U16, 6);
IS(PDEV_U32, 7);
IS(PDEV_U64, 8);
IS(PDEV_F16, 9);
IS(PDEV_BF16, 10);
IS(PDEV_F32, 11);
IS(PDEV_F64, 12);
