//===- Op.cpp - One TensorFlow op at a time -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Boundary.h"

#include <bit>

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

struct pdev_op_t : Object {
  Op value;
  std::shared_ptr<OpRunner> runner;
};

pdev_status_t *pdev_op_create(pdev_context_t *context, const char *name,
                              pdev_op_t **out) {
  return give(out, [&] {
    return new pdev_op_t{
        {}, take(Op::create(&use(name, "name"))), use(context, "context").ops};
  });
}

void pdev_op_release(pdev_op_t *op) { release(op); }

template <typename GetValue>
static pdev_status_t *set(pdev_op_t *op, const char *name,
                          const GetValue &getValue) {
  return guard([&] {
    check(use(op, "op").value.setAttribute(&use(name, "name"), getValue()));
  });
}

pdev_status_t *pdev_op_set_bool(pdev_op_t *op, const char *name, bool value) {
  return set(op, name, [&] { return value; });
}

pdev_status_t *pdev_op_set_int(pdev_op_t *op, const char *name, int64_t value) {
  return set(op, name, [&] { return value; });
}

pdev_status_t *pdev_op_set_float(pdev_op_t *op, const char *name, float value) {
  return set(op, name, [&] { return std::bit_cast<SingleOp::Float>(value); });
}

pdev_status_t *pdev_op_set_string(pdev_op_t *op, const char *name,
                                  const char *value) {
  return set(op, name, [&] { return std::string(&use(value, "value")); });
}

pdev_status_t *pdev_op_set_type(pdev_op_t *op, const char *name,
                                pdev_element_type_t value) {
  return set(op, name, [&] { return useElementType(value); });
}

pdev_status_t *pdev_op_set_shape(pdev_op_t *op, const char *name,
                                 const int64_t *dims, size_t rank) {
  return set(op, name, [&] {
    std::span sizes = use(dims, rank, "dims");
    return SingleOp::Shape{{sizes.begin(), sizes.end()}};
  });
}

pdev_status_t *pdev_op_set_ints(pdev_op_t *op, const char *name,
                                const int64_t *values, size_t count) {
  return set(op, name, [&] {
    std::span list = use(values, count, "values");
    return std::vector<int64_t>(list.begin(), list.end());
  });
}

pdev_status_t *pdev_op_set_floats(pdev_op_t *op, const char *name,
                                  const float *values, size_t count) {
  return set(op, name, [&] {
    std::vector<SingleOp::Float> list;
    for (float value : use(values, count, "values"))
      list.push_back(std::bit_cast<SingleOp::Float>(value));
    return list;
  });
}

pdev_status_t *pdev_op_execute(const pdev_op_t *given,
                               const pdev_device_t *device,
                               pdev_tensor_t *const *inputs, size_t inputCount,
                               const pdev_limits_t *limits,
                               pdev_tensor_t ***out, size_t *resultCount) {
  return give(out, [&] {
    use(resultCount, "the count of results") = 0;
    const pdev_op_t &op = use(given, "op");
    std::vector<Handle> results = take(
        op.runner->execute(op.value, device ? &useDevice(device) : nullptr,
                           useTensors(inputs, inputCount), useLimits(limits)));
    size_t count = results.size();
    auto list = std::make_unique<pdev_tensor_t *[]>(count);
    giveTensors(std::move(results), {list.get(), count});
    *resultCount = count;
    return list.release();
  });
}

void pdev_tensor_list_release(pdev_tensor_t **tensors, size_t count) {
  for (pdev_tensor_t *tensor : std::span(tensors, tensors ? count : 0))
    release(tensor);
  delete[] tensors;
}
