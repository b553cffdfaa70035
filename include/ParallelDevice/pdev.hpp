//===- pdev.hpp - The C API with ownership and exceptions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each method is one function of pdev.h, which says what it does. Objects are
// shared handles, and a failure is thrown as `Error`. It needs C++17.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PDEV_HPP
#define PARALLELDEVICE_PDEV_HPP

#include "ParallelDevice/pdev.h"

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace pd::api {

class Error : public std::runtime_error {
public:
  explicit Error(const pdev_status_t *status)
      : std::runtime_error(pdev_status_get_message(status)),
        code(pdev_status_get_code(status)),
        location(pdev_status_get_location(status)) {}

  pdev_code_t code;
  std::string location;
};

/// Takes over `status`, and throws unless it is success.
inline void check(pdev_status_t *status) {
  std::unique_ptr<pdev_status_t, void (*)(pdev_status_t *)> owner(
      status, pdev_status_release);
  if (status)
    throw Error(status);
}

namespace detail {
/// Calls `function` with an output after `arguments`, and returns that.
template <typename Out, typename Function, typename... Arguments>
Out get(Function function, Arguments... arguments) {
  Out out{};
  check(function(arguments..., &out));
  return out;
}

template <typename Function, typename... Arguments>
std::string getText(Function function, Arguments... arguments) {
  return std::unique_ptr<char, void (*)(char *)>(
             get<char *>(function, arguments...), pdev_string_release)
      .get();
}

template <typename T, void (*Release)(T *)>
class Owner {
public:
  /// Takes over `pointer`.
  explicit Owner(T *pointer) : pointer(pointer, Release) {}
  T *get() const { return pointer.get(); }

private:
  std::shared_ptr<T> pointer;
};

template <typename T>
auto unwrap(const std::vector<T> &objects) {
  std::vector<decltype(objects[0].get())> pointers;
  pointers.reserve(objects.size());
  for (const T &object : objects)
    pointers.push_back(object.get());
  return pointers;
}

inline std::vector<const char *> unwrap(const std::vector<std::string> &texts) {
  std::vector<const char *> pointers;
  pointers.reserve(texts.size());
  for (const std::string &text : texts)
    pointers.push_back(text.c_str());
  return pointers;
}

inline const char *orNull(const std::string &text) {
  return text.empty() ? nullptr : text.c_str();
}
} // namespace detail

class Cancellation
    : public detail::Owner<pdev_cancellation_t, pdev_cancellation_release> {
public:
  Cancellation()
      : Owner(detail::get<pdev_cancellation_t *>(pdev_cancellation_create)) {}
  void cancel() const { pdev_cancellation_cancel(get()); }
};

/// It borrows its cancellation.
struct Limits : pdev_limits_t {
  Limits() : Limits(std::chrono::nanoseconds()) {}
  template <typename Count, typename Period>
  Limits(std::chrono::duration<Count, Period> timeout,
         const Cancellation *cancellation = nullptr)
      : pdev_limits_t{
            sizeof(pdev_limits_t),
            std::chrono::ceil<std::chrono::nanoseconds>(timeout).count(),
            cancellation ? cancellation->get() : nullptr} {}
  Limits(const Cancellation &cancellation)
      : Limits(std::chrono::nanoseconds(), &cancellation) {}
};

/// Borrowed from its context. The default is none.
class Device {
public:
  Device(const pdev_device_t *device = nullptr) : device(device) {}
  const pdev_device_t *get() const { return device; }
  bool operator==(Device other) const { return device == other.device; }
  bool operator!=(Device other) const { return device != other.device; }

  std::string getName() const { return pdev_device_get_name(device); }
  std::vector<Device> getComponents() const {
    std::vector<Device> components(pdev_device_get_component_count(device));
    for (size_t i = 0; i < components.size(); ++i)
      components[i] = pdev_device_get_component(device, i);
    return components;
  }

private:
  const pdev_device_t *device;
};

class Tensor : public detail::Owner<pdev_tensor_t, pdev_tensor_release> {
public:
  using Owner::Owner;

  template <typename T>
  static Tensor create(Device device, pdev_element_type_t type,
                       const std::vector<int64_t> &dims,
                       const std::vector<T> &elements) {
    return make(pdev_tensor_create, device.get(), type, dims.data(),
                dims.size(), elements.data(), elements.size() * sizeof(T));
  }
  static Tensor fromDLPack(Device device, DLManagedTensor *managed) {
    return make(pdev_tensor_from_dlpack, device.get(), managed);
  }
  static Tensor fromDLPack(Device device, DLManagedTensorVersioned *managed) {
    return make(pdev_tensor_from_dlpack_versioned, device.get(), managed);
  }
  static Tensor pack(Device device, const std::vector<Tensor> &tensors) {
    return make(pdev_pack, device.get(), detail::unwrap(tensors).data(),
                tensors.size());
  }
  static Tensor getDeviceIds(Device device) {
    return make(pdev_device_ids, device.get());
  }

  pdev_element_type_t getElementType() const {
    return pdev_tensor_get_element_type(get());
  }
  void freeze() const { check(pdev_tensor_freeze(get())); }
  bool isVariable() const { return pdev_tensor_is_variable(get()); }
  bool isGlobal() const { return pdev_tensor_is_global(get()); }
  Device getDevice() const { return pdev_tensor_get_device(get()); }
  Device getBackingDevice() const {
    return pdev_tensor_get_backing_device(get());
  }
  pdev_shape_t getShape() const {
    return detail::get<pdev_shape_t>(pdev_tensor_get_shape, get());
  }
  std::string describeType() const {
    return detail::getText(pdev_tensor_describe_type, get());
  }
  std::string describe() const {
    return detail::getText(pdev_tensor_describe, get());
  }

  /// `T` has the size of an element.
  template <typename T>
  std::vector<T> toVector() const {
    pdev_shape_t shape = getShape();
    size_t count = 1;
    for (int32_t dim = 0; dim < shape.rank; ++dim)
      count *= shape.dims[dim] < 0 ? 0 : static_cast<size_t>(shape.dims[dim]);
    std::vector<T> elements(count);
    check(pdev_tensor_copy_to_host(get(), elements.data(), count * sizeof(T)));
    return elements;
  }
  DLManagedTensor *toDLPack() const {
    return detail::get<DLManagedTensor *>(pdev_tensor_to_dlpack, get());
  }
  DLManagedTensorVersioned *toDLPackVersioned(bool copy = false) const {
    return detail::get<DLManagedTensorVersioned *>(
        pdev_tensor_to_dlpack_versioned, get(), copy);
  }

  Tensor copyTo(Device device) const {
    return make(pdev_tensor_copy_to_device, get(), device.get());
  }
  Tensor broadcast(Device device) const {
    return make(pdev_broadcast, get(), device.get());
  }
  std::vector<Tensor> unpack() const {
    return makeList(pdev_device_get_component_count(getDevice().get()),
                    [&](pdev_tensor_t **out, size_t count) {
                      return pdev_unpack(get(), out, count);
                    });
  }

  Tensor createVariable() const { return make(pdev_variable_create, get()); }
  Tensor read(const Limits &limits = {}) const {
    return make(pdev_tensor_read, get(), &limits);
  }
  void assign(const Tensor &value, const Limits &limits = {}) const {
    check(pdev_variable_assign(get(), value.get(), &limits));
  }

  static void save(const std::string &path,
                   const std::vector<std::string> &names,
                   const std::vector<Tensor> &tensors) {
    if (names.size() != tensors.size())
      throw std::invalid_argument("each tensor needs one name");
    check(pdev_save(path.c_str(), detail::unwrap(names).data(),
                    detail::unwrap(tensors).data(), names.size()));
  }
  static std::vector<Tensor> restore(Device device, const std::string &path,
                                     const std::vector<std::string> &names) {
    return makeList(names.size(), [&](pdev_tensor_t **out, size_t count) {
      return pdev_restore(device.get(), path.c_str(),
                          detail::unwrap(names).data(), out, count);
    });
  }

private:
  friend class Executable;
  friend class Op;

  template <typename Function, typename... Arguments>
  static Tensor make(Function function, Arguments... arguments) {
    return Tensor(detail::get<pdev_tensor_t *>(function, arguments...));
  }

  /// Takes over `list`, and all that it holds if it throws.
  static std::vector<Tensor> adopt(pdev_tensor_t **list, size_t count) {
    std::vector<Tensor> tensors;
    try {
      tensors.reserve(count);
      for (size_t i = 0; i < count; ++i)
        tensors.emplace_back(std::exchange(list[i], nullptr));
    } catch (...) {
      for (size_t i = 0; i < count; ++i)
        pdev_tensor_release(std::exchange(list[i], nullptr));
      throw;
    }
    return tensors;
  }

  template <typename Fill>
  static std::vector<Tensor> makeList(size_t count, const Fill &fill) {
    std::vector<pdev_tensor_t *> list(count);
    check(fill(list.data(), count));
    return adopt(list.data(), count);
  }
};

class Context : public detail::Owner<pdev_context_t, pdev_context_release> {
public:
  /// It sets `options.size`.
  explicit Context(pdev_context_options_t options = {})
      : Owner(create(options)) {}

  /// It sets `options.size`.
  void joinCluster(pdev_cluster_options_t options = {}) const {
    options.size = sizeof(options);
    check(pdev_context_join_cluster(get(), &options));
  }
  void resynchronize() const { check(pdev_context_resynchronize(get())); }
  void leaveCluster(const std::string &reason = "") const {
    pdev_context_leave_cluster(get(), detail::orNull(reason));
  }
  int32_t getRank() const { return pdev_context_get_rank(get()); }
  /// By rank. There are none outside a cluster.
  std::vector<std::string> getTaskNames() const {
    std::vector<std::string> names;
    while (const char *name = pdev_context_get_task_name(
               get(), static_cast<int32_t>(names.size())))
      names.emplace_back(name);
    return names;
  }

  std::vector<Device> listDevices() const {
    std::vector<const pdev_device_t *> devices;
    size_t count = 0;
    do {
      devices.resize(count);
      check(pdev_context_list_devices(get(), devices.data(), devices.size(),
                                      &count));
    } while (count != devices.size());
    return {devices.begin(), devices.end()};
  }
  Device findDevice(const std::string &name) const {
    return getDevice(pdev_context_find_device, name.c_str());
  }
  bool isCustomDevice(const std::string &name) const {
    return pdev_context_is_custom_device(get(), name.c_str());
  }

  Device addDevice(const std::string &name, const pdev_device_table_t &table,
                   void *state) const {
    return getDevice(pdev_context_add_device, name.c_str(), &table, state);
  }
  /// With an empty name, these two choose one.
  Device addParallelDevice(const std::string &name,
                           const std::vector<Device> &components) const {
    return getDevice(pdev_context_add_parallel_device, detail::orNull(name),
                     detail::unwrap(components).data(), components.size());
  }
  Device addLoggingDevice(const std::string &name, Device wrapped,
                          pdev_log_function_t log = nullptr,
                          void *userData = nullptr) const {
    return getDevice(pdev_context_add_logging_device, detail::orNull(name),
                     wrapped.get(), log, userData);
  }
  void loadPlugin(const std::string &path) const {
    check(pdev_context_load_plugin(get(), path.c_str()));
  }

private:
  static pdev_context_t *create(pdev_context_options_t options) {
    options.size = sizeof(options);
    return detail::get<pdev_context_t *>(pdev_context_create, &options);
  }

  template <typename Function, typename... Arguments>
  Device getDevice(Function function, Arguments... arguments) const {
    return detail::get<const pdev_device_t *>(function, get(), arguments...);
  }
};

class Future : public detail::Owner<pdev_future_t, pdev_future_release> {
public:
  using Owner::Owner;

  void wait(const Limits &limits = {}) const {
    check(pdev_future_wait(get(), &limits));
  }
  bool isDone() const { return pdev_future_is_done(get()); }
  void cancel() const { pdev_future_cancel(get()); }
};

/// As `pdev_source_t`.
struct Source {
  /// Returns `use(const pdev_source_t *)`.
  template <typename Use>
  auto with(const Use &use) const {
    std::vector<const char *> words;
    words.reserve(flags.size());
    for (const std::string &flag : flags)
      words.push_back(flag.c_str());
    pdev_source_t source = {
        sizeof(source), detail::orNull(path), detail::orNull(text), text.size(),
        device.get(),   words.data(),         words.size()};
    return use(&source);
  }

  void verify(const Context &context, const std::vector<Tensor> &arguments,
              const Limits &limits = {}) const {
    check(with([&](const pdev_source_t *source) {
      return pdev_verify(context.get(), source,
                         detail::unwrap(arguments).data(), arguments.size(),
                         &limits);
    }));
  }

  std::string getIr(const Context &context, const std::string &phase,
                    const Limits &limits = {}) const {
    return with([&](const pdev_source_t *source) {
      return detail::getText(pdev_source_get_ir, context.get(), source,
                             phase.c_str(), &limits);
    });
  }
  void exportFile(const Context &context, const std::vector<Tensor> &values,
                  const std::string &file, const Limits &limits = {}) const {
    check(with([&](const pdev_source_t *source) {
      return pdev_source_export(context.get(), source,
                                detail::unwrap(values).data(), values.size(),
                                file.c_str(), &limits);
    }));
  }

  std::string path = {}, text = {};
  Device device = {};
  std::vector<std::string> flags = {};
};

class Executable
    : public detail::Owner<pdev_executable_t, pdev_executable_release> {
public:
  using Owner::Owner;

  static Executable loadFile(const Context &context, const std::string &path,
                             Device device = {}) {
    return Executable(detail::get<pdev_executable_t *>(
        pdev_executable_load_file, context.get(), path.c_str(), device.get()));
  }
  static Executable compile(const Context &context, const Source &source,
                            const Limits &limits = {}) {
    return Executable(source.with([&](const pdev_source_t *given) {
      return detail::get<pdev_executable_t *>(pdev_executable_compile,
                                              context.get(), given, &limits);
    }));
  }

  std::string getWarnings() const {
    return pdev_executable_get_warnings(get());
  }
  std::string getReport(const std::string &extension = ".txt") const {
    return pdev_executable_get_report(get(), extension.c_str());
  }
  size_t getInputCount() const {
    return pdev_executable_get_input_count(get());
  }
  size_t getArgumentCount() const {
    return pdev_executable_get_argument_count(get());
  }
  size_t getResultCount() const {
    return pdev_executable_get_result_count(get());
  }
  pdev_parameter_t getArgument(size_t index) const {
    return detail::get<pdev_parameter_t>(pdev_executable_get_argument, get(),
                                         index);
  }
  pdev_parameter_t getResult(size_t index) const {
    return detail::get<pdev_parameter_t>(pdev_executable_get_result, get(),
                                         index);
  }
  Tensor shareArgument(size_t index) const {
    return Tensor::make(pdev_executable_share_argument, get(), index);
  }
  Tensor placeArgument(size_t index, const Tensor &value) const {
    return Tensor::make(pdev_executable_place_argument, get(), index,
                        value.get());
  }
  Tensor placeTensor(size_t index, const Tensor &value) const {
    return Tensor::make(pdev_executable_place_tensor, get(), index,
                        value.get());
  }
  std::string describeLayout(size_t index) const {
    return detail::getText(pdev_executable_describe_layout, get(), index);
  }

  std::vector<Tensor> execute(const std::vector<Tensor> &arguments,
                              const Limits &limits = {}) const {
    return Tensor::makeList(
        getResultCount(), [&](pdev_tensor_t **out, size_t count) {
          return pdev_execute(get(), detail::unwrap(arguments).data(),
                              arguments.size(), &limits, out, count);
        });
  }

  /// `trace` is set also if the call fails.
  std::vector<Tensor> execute(const std::vector<Tensor> &arguments,
                              const Limits &limits, std::string &trace) const {
    return Tensor::makeList(
        getResultCount(), [&](pdev_tensor_t **out, size_t count) {
          char *text = nullptr;
          pdev_status_t *status =
              pdev_execute_traced(get(), detail::unwrap(arguments).data(),
                                  arguments.size(), &limits, out, count, &text);
          trace = text ? text : "";
          pdev_string_release(text);
          return status;
        });
  }

  struct Pending {
    Future future;
    std::vector<Tensor> results;
  };
  Pending executeAsync(const std::vector<Tensor> &arguments,
                       const Limits &limits = {}) const {
    pdev_future_t *future = nullptr;
    std::vector<pdev_tensor_t *> list(getResultCount());
    check(pdev_execute_async(get(), detail::unwrap(arguments).data(),
                             arguments.size(), &limits, list.data(),
                             list.size(), &future));
    return {Future(future), Tensor::adopt(list.data(), list.size())};
  }
};

/// Copies share the attributes.
class Op : public detail::Owner<pdev_op_t, pdev_op_release> {
public:
  Op(const Context &context, const std::string &name)
      : Owner(detail::get<pdev_op_t *>(pdev_op_create, context.get(),
                                       name.c_str())) {}

  Op &setBool(const char *name, bool value) {
    return set(pdev_op_set_bool, name, value);
  }
  Op &setInt(const char *name, int64_t value) {
    return set(pdev_op_set_int, name, value);
  }
  Op &setFloat(const char *name, float value) {
    return set(pdev_op_set_float, name, value);
  }
  Op &setString(const char *name, const std::string &value) {
    return set(pdev_op_set_string, name, value.c_str());
  }
  Op &setType(const char *name, pdev_element_type_t value) {
    return set(pdev_op_set_type, name, value);
  }
  Op &setShape(const char *name, const std::vector<int64_t> &dims) {
    return set(pdev_op_set_shape, name, dims.data(), dims.size());
  }
  Op &setInts(const char *name, const std::vector<int64_t> &values) {
    return set(pdev_op_set_ints, name, values.data(), values.size());
  }
  Op &setFloats(const char *name, const std::vector<float> &values) {
    return set(pdev_op_set_floats, name, values.data(), values.size());
  }

  std::vector<Tensor> execute(Device device, const std::vector<Tensor> &inputs,
                              const Limits &limits = {}) const {
    pdev_tensor_t **list = nullptr;
    size_t count = 0;
    check(pdev_op_execute(get(), device.get(), detail::unwrap(inputs).data(),
                          inputs.size(), &limits, &list, &count));
    auto release = [](pdev_tensor_t **list) {
      pdev_tensor_list_release(list, 0);
    };
    std::unique_ptr<pdev_tensor_t *, decltype(release)> owner(list, release);
    return Tensor::adopt(list, count);
  }

private:
  template <typename Function, typename... Arguments>
  Op &set(Function function, Arguments... arguments) {
    check(function(get(), arguments...));
    return *this;
  }
};

} // namespace pd::api

#endif // PARALLELDEVICE_PDEV_HPP
