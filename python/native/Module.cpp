//===- Module.cpp - The C API as the module pdev._native ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The package `pdev` wraps these classes, and _native.pyi gives their types.
//
//===----------------------------------------------------------------------===//

#include "Activity.h"
#include "Blocking.h"
#include "Capsules.h"
#include "Mirror.h"
#include "TimedLock.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace pd::api;
using namespace pd::python;

using Tensors = std::vector<Tensor>;
using WithoutGil = nb::call_guard<ReleasedGil>;

static nb::object getShape(const Tensor &tensor) {
  pdev_shape_t shape = tensor.getShape();
  if (shape.rank < 0)
    return nb::none();
  nb::list dims;
  for (int32_t dim = 0; dim < shape.rank; ++dim)
    dims.append(shape.dims[dim] < 0 ? nb::none() : nb::cast(shape.dims[dim]));
  return nb::tuple(dims);
}

static pdev_element_type_t toElementType(int number) {
  if (number < 0 || number > PDEV_BYTE)
    throw nb::value_error("no such element type");
  return static_cast<pdev_element_type_t>(number);
}

static Tensor createTensor(Device device, int type,
                           const std::vector<int64_t> &dims,
                           const nb::bytes &data) {
  pdev_tensor_t *tensor = nullptr;
  check(pdev_tensor_create(device.get(), toElementType(type), dims.data(),
                           dims.size(), data.data(), data.size(), &tensor));
  return Tensor(tensor);
}

static void bindContext(nb::module_ &module) {
  nb::class_<Device>(module, "Device")
      .def_prop_ro("name", &Device::getName)
      .def_prop_ro("components", &Device::getComponents)
      .def("get_ids", &Tensor::getDeviceIds)
      .def("pack", &Tensor::pack, WithoutGil())
      .def("restore", &Tensor::restore, WithoutGil())
      .def("create_tensor", createTensor)
      .def("from_capsule", fromCapsule);

  nb::class_<Context>(module, "Context")
      .def(
          "__init__",
          [](Context *self, size_t cpuDevices, size_t threads,
             size_t gpuMemoryLimit,
             const std::optional<std::string> &compiler) {
            new (self) Context(
                {.cpu_device_count = cpuDevices,
                 .thread_count = threads,
                 .gpu_memory_limit = gpuMemoryLimit,
                 .compiler_path = compiler ? compiler->c_str() : nullptr});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "join_cluster",
          [](const Context &self, const std::string &description,
             std::optional<int64_t> communicator, int64_t patience) {
            self.joinCluster({.description = description.c_str(),
                              .communicator = communicator.value_or(0),
                              .adopts_communicator = communicator.has_value(),
                              .patience_ns = patience});
          },
          nb::arg(), nb::arg().none(), nb::arg(), WithoutGil())
      .def("resynchronize", &Context::resynchronize, WithoutGil())
      .def("leave_cluster", &Context::leaveCluster)
      .def_prop_ro("rank", &Context::getRank)
      .def_prop_ro("task_names", &Context::getTaskNames)
      .def("list_devices", &Context::listDevices, WithoutGil())
      .def("find_device", &Context::findDevice, WithoutGil())
      .def("add_parallel_device", &Context::addParallelDevice)
      .def("add_logging_device",
           [](const Context &self, const std::string &name, Device wrapped) {
             return self.addLoggingDevice(name, wrapped);
           })
      .def("load_plugin", &Context::loadPlugin);
}

static void bindTensor(nb::module_ &module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro(
          "element_type",
          [](const Tensor &self) -> int { return self.getElementType(); })
      .def_prop_ro("is_global", &Tensor::isGlobal)
      .def("freeze", &Tensor::freeze)
      .def_prop_ro("device", &Tensor::getDevice)
      .def_prop_ro("shape", getShape)
      .def_prop_ro("type", &Tensor::describeType)
      .def("describe", &Tensor::describe, WithoutGil())
      .def("unpack", &Tensor::unpack)
      .def("copy_to", &Tensor::copyTo, WithoutGil())
      .def("broadcast", &Tensor::broadcast, WithoutGil())
      .def("to_capsule", toCapsule)
      .def("to_bytes",
           [](const Tensor &self, size_t size) {
             nb::bytearray bytes;
             bytes.resize(size);
             check(pdev_tensor_copy_to_host(self.get(), bytes.data(), size));
             return bytes;
           })
      .def("create_variable", &Tensor::createVariable, WithoutGil())
      .def("read",
           [](const Tensor &self) {
             return block(
                 [&](const Limits &limits) { return self.read(limits); });
           })
      .def("assign", [](const Tensor &self, const Tensor &value) {
        block([&](const Limits &limits) { self.assign(value, limits); });
      });
}

static void bindExecutable(nb::module_ &module) {
  nb::class_<Source>(module, "Source")
      .def(
          "__init__",
          [](Source *self, const std::string &path, const nb::bytes &text,
             std::optional<Device> device,
             const std::vector<std::string> &flags) {
            new (self) Source{path,
                              {text.c_str(), text.size()},
                              device.value_or(Device()),
                              flags};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("compile",
           [](const Source &self, const Context &context) {
             return block([&](const Limits &limits) {
               return Executable::compile(context, self, limits);
             });
           })
      .def("get_ir",
           [](const Source &self, const Context &context,
              const std::string &phase) {
             return block([&](const Limits &limits) {
               return self.getIr(context, phase, limits);
             });
           })
      .def("export",
           [](const Source &self, const Context &context, const Tensors &values,
              const std::string &path) {
             block([&](const Limits &limits) {
               self.exportFile(context, values, path, limits);
             });
           })
      .def("verify", [](const Source &self, const Context &context,
                        const Tensors &arguments) {
        block([&](const Limits &limits) {
          self.verify(context, arguments, limits);
        });
      });

  nb::class_<Trace>(module, "Trace")
      .def(nb::init())
      .def_ro("text", &Trace::text);

  nb::class_<pdev_parameter_t>(module, "Parameter")
      .def_prop_ro(
          "element_type",
          [](const pdev_parameter_t &self) -> int { return self.element_type; })
      .def_ro("is_variable", &pdev_parameter_t::is_variable)
      .def_ro("is_written", &pdev_parameter_t::is_written);

  nb::class_<Executable>(module, "Executable")
      .def_static(
          "load",
          [](const Context &context, const std::string &path,
             std::optional<Device> device) {
            return Executable::loadFile(context, path,
                                        device.value_or(Device()));
          },
          nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def_prop_ro("warnings", &Executable::getWarnings)
      .def("get_report",
           [](const Executable &self, const std::string &extension) {
             std::string text = self.getReport(extension);
             return nb::bytes(text.data(), text.size());
           })
      .def_prop_ro("input_count", &Executable::getInputCount)
      .def_prop_ro("argument_count", &Executable::getArgumentCount)
      .def_prop_ro("result_count", &Executable::getResultCount)
      .def("get_argument", &Executable::getArgument)
      .def("describe_layout", &Executable::describeLayout)
      .def("share_argument", &Executable::shareArgument)
      .def("place_argument", &Executable::placeArgument, WithoutGil())
      .def("place_tensor", &Executable::placeTensor, WithoutGil())
      .def("execute", execute, nb::arg(), nb::arg(), nb::arg().none());
}

static void bindOp(nb::module_ &module) {
  constexpr auto self = nb::rv_policy::none;
  nb::class_<Op>(module, "Op")
      .def(nb::init<const Context &, const std::string &>())
      .def("set_bool", &Op::setBool, self)
      .def("set_int", &Op::setInt, self)
      .def("set_float", &Op::setFloat, self)
      .def("set_string", &Op::setString, self)
      .def("set_shape", &Op::setShape, self)
      .def("set_ints", &Op::setInts, self)
      .def("set_floats", &Op::setFloats, self)
      .def("set_type", [](Op &op, const char *name,
                          int type) { op.setType(name, toElementType(type)); })
      .def(
          "execute",
          [](const Op &op, std::optional<Device> device,
             const Tensors &inputs) {
            return block([&](const Limits &limits) {
              return op.execute(device.value_or(Device()), inputs, limits);
            });
          },
          nb::arg().none(), nb::arg());
}

static void raiseError(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error &error) {
    // A path in a message need not be UTF-8.
    nb::object raised =
        callPython(getFromErrors("from_status"), static_cast<int>(error.code),
                   nb::bytes(error.what()), nb::bytes(error.location.c_str()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

NB_MODULE(_native, module) {
  // Daemon threads and reference cycles leave objects alive at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raiseError);
  InterruptScope::initialize();
  ReleasedGil::initialize();
  module.attr("version") = pdev_get_version();
  module.def("save", &Tensor::save, WithoutGil());
  bindContext(module);
  bindTensor(module);
  bindExecutable(module);
  bindOp(module);
  bindMirror(module);
  bindActivity(module);
  bindTimedLock(module);
}
