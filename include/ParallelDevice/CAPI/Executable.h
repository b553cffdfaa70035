//===- Executable.h - Loading, compiling and calling ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_EXECUTABLE_H
#define PARALLELDEVICE_CAPI_EXECUTABLE_H

#include "ParallelDevice/CAPI/Tensor.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

PDEV_BEGIN_C

typedef struct pdev_executable_t pdev_executable_t;

/// Loads a `.pdx` file. With a `device`, its components replace the file's
/// devices by position, nested ones from left to right.
PDEV_CHECKED_API pdev_status_t *
pdev_executable_load_file(pdev_context_t *context, const char *path,
                          const pdev_device_t *device,
                          pdev_executable_t **out_executable);
PDEV_CHECKED_API pdev_status_t *
pdev_executable_load(pdev_context_t *context, const void *bytes, size_t size,
                     const pdev_device_t *device,
                     pdev_executable_t **out_executable);

typedef struct pdev_source_t {
  size_t size;
  /// The program: a file, or else `text_size` bytes of `text`.
  const char *path;
  const char *text;
  size_t text_size;
  /// Stands for `--devices`. It may be NULL.
  const pdev_device_t *device;
  /// The words of pd-compile's command line that give the plan, the reports and
  /// each `--input-type`.
  const char *const *flags;
  size_t flag_count;
} pdev_source_t;

/// Runs pd-compile, unless the compile cache has the answer.
PDEV_CHECKED_API pdev_status_t *
pdev_executable_compile(pdev_context_t *context, const pdev_source_t *source,
                        const pdev_limits_t *limits,
                        pdev_executable_t **out_executable);

/// Runs `source` on copies of `arguments`, also on one device, and fails at the
/// first op whose results differ, as `pd-run --verify` does.
PDEV_CHECKED_API pdev_status_t *pdev_verify(pdev_context_t *context,
                                            const pdev_source_t *source,
                                            pdev_tensor_t *const *arguments,
                                            size_t count,
                                            const pdev_limits_t *limits);

/// The IR that a phase leaves, as `pd-compile --stop-after` writes it, with its
/// locations. Since version 2.
PDEV_CHECKED_API pdev_status_t *pdev_source_get_ir(pdev_context_t *context,
                                                   const pdev_source_t *source,
                                                   const char *phase,
                                                   const pdev_limits_t *limits,
                                                   char **out_text);

/// Compiles `source` to a `.pdx` file that holds `values`, which are on the
/// host, as the initial values of its last inputs. Since version 2.
PDEV_CHECKED_API pdev_status_t *
pdev_source_export(pdev_context_t *context, const pdev_source_t *source,
                   pdev_tensor_t *const *values, size_t count, const char *path,
                   const pdev_limits_t *limits);

PDEV_API void pdev_executable_release(pdev_executable_t *executable);

/// The compiler's warnings, or empty.
PDEV_API const char *
pdev_executable_get_warnings(const pdev_executable_t *executable);

/// What `--report` would write to a file whose name ends in `extension`:
/// `.txt`, `.json` or `.html`. Empty for an executable from a `.pdx` file.
PDEV_API const char *
pdev_executable_get_report(const pdev_executable_t *executable,
                           const char *extension);

/// The arguments that follow the inputs have values in the file, as the weights
/// of a SavedModel do. A call takes the inputs alone, or all arguments.
PDEV_API size_t
pdev_executable_get_input_count(const pdev_executable_t *executable);
PDEV_API size_t
pdev_executable_get_argument_count(const pdev_executable_t *executable);
PDEV_API size_t
pdev_executable_get_result_count(const pdev_executable_t *executable);

typedef struct pdev_parameter_t {
  pdev_element_type_t element_type;
  /// The program declares it a variable.
  bool is_variable;
  bool is_global;
  /// The call updates it in place. Otherwise any tensor serves, also for a
  /// variable. Since version 2.
  bool is_written;
  /// The number of devices that hold it.
  size_t piece_count;
  pdev_shape_t shape;
} pdev_parameter_t;

PDEV_CHECKED_API pdev_status_t *
pdev_executable_get_argument(const pdev_executable_t *executable, size_t index,
                             pdev_parameter_t *argument);
PDEV_CHECKED_API pdev_status_t *
pdev_executable_get_result(const pdev_executable_t *executable, size_t index,
                           pdev_parameter_t *result);

/// The executable's own tensor or variable for an argument that follows the
/// inputs.
PDEV_CHECKED_API pdev_status_t *
pdev_executable_share_argument(const pdev_executable_t *executable,
                               size_t index, pdev_tensor_t **out_tensor);

/// Moves, broadcasts or cuts `value` as a call would, so that calls need not.
/// For a variable argument it gives a new variable, unless `value` is one that
/// fits.
PDEV_CHECKED_API pdev_status_t *
pdev_executable_place_argument(const pdev_executable_t *executable,
                               size_t index, const pdev_tensor_t *value,
                               pdev_tensor_t **out_tensor);

/// The same, but it gives no variable, and shares the storage of `value` where
/// it can. It is for an argument that calls do not write. Since version 2.
PDEV_CHECKED_API pdev_status_t *
pdev_executable_place_tensor(const pdev_executable_t *executable, size_t index,
                             const pdev_tensor_t *value,
                             pdev_tensor_t **out_tensor);

/// The type, the device and the offsets of each piece of an argument. Where the
/// texts are equal, also for two executables of a context, one placed tensor
/// serves both. Since version 2.
PDEV_CHECKED_API pdev_status_t *
pdev_executable_describe_layout(const pdev_executable_t *executable,
                                size_t index, char **out_text);

/// Returns when all devices have. An argument that is written needs a variable
/// that is already in place; other arguments move as needed.
///
/// A call that fails, is cancelled or runs out of time changes no variable, and
/// everything keeps working.
PDEV_CHECKED_API pdev_status_t *
pdev_execute(const pdev_executable_t *executable,
             pdev_tensor_t *const *arguments, size_t argument_count,
             const pdev_limits_t *limits, pdev_tensor_t **out_results,
             size_t result_count);

/// The same, and gives the JSON that `pd-run --trace` writes, also if the call
/// fails. The caller frees it, unless it is NULL. Since version 2.
PDEV_CHECKED_API pdev_status_t *
pdev_execute_traced(const pdev_executable_t *executable,
                    pdev_tensor_t *const *arguments, size_t argument_count,
                    const pdev_limits_t *limits, pdev_tensor_t **out_results,
                    size_t result_count, char **out_trace);

typedef struct pdev_future_t pdev_future_t;

/// Returns once the call is in the context's queue, which may have to wait for
/// the in-flight limit. The results can go to further calls at once; if this
/// call fails, so do those. `out_future` may be NULL.
PDEV_CHECKED_API pdev_status_t *
pdev_execute_async(const pdev_executable_t *executable,
                   pdev_tensor_t *const *arguments, size_t argument_count,
                   const pdev_limits_t *limits, pdev_tensor_t **out_results,
                   size_t result_count, pdev_future_t **out_future);

/// Gives the call's status. `limits` end the wait, and not the call.
PDEV_CHECKED_API pdev_status_t *pdev_future_wait(pdev_future_t *future,
                                                 const pdev_limits_t *limits);
/// Whether `pdev_future_wait` would return at once.
PDEV_API bool pdev_future_is_done(pdev_future_t *future);
PDEV_API void pdev_future_cancel(pdev_future_t *future);
/// The call goes on.
PDEV_API void pdev_future_release(pdev_future_t *future);

PDEV_END_C

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_EXECUTABLE_H
