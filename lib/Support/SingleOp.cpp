//===- SingleOp.cpp - How the runtime asks for one op ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/SingleOp.h"

#include <nlohmann/json.hpp>

#include <algorithm>

using namespace pd;

namespace pd {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SingleOp::Float, bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SingleOp::Shape, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorSpec, elementType, shape)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostTensor, type, bytes)
} // namespace pd

std::string SingleOp::encode() const {
  nlohmann::json all = {{"name", name}};
  for (const auto &[key, attribute] : attributes)
    all["attributes"][key] = {
        {"kind", attribute.index()},
        {"value", std::visit([](auto &value) { return nlohmann::json(value); },
                             attribute)}};
  for (const Input &input : inputs) {
    nlohmann::json &fields = all["inputs"].emplace_back();
    fields = {{"type", input.elementType}, {"variable", input.isVariable}};
    if (input.value)
      fields["value"] = *input.value;
  }
  std::string bytes;
  nlohmann::json::to_cbor(all, bytes);
  return bytes;
}

template <size_t Kind = 0>
static SingleOp::Attribute readOpAttribute(const nlohmann::json &fields) {
  if constexpr (Kind + 1 < std::variant_size_v<SingleOp::Attribute>)
    if (fields.at("kind") != Kind)
      return readOpAttribute<Kind + 1>(fields);
  return fields.at("value")
      .get<std::variant_alternative_t<Kind, SingleOp::Attribute>>();
}

static bool isKnown(ElementType type) {
  return static_cast<int>(type) < elementTypeCount;
}

static bool isWellFormed(const SingleOp::Input &input) {
  if (!isKnown(input.elementType) || !input.value)
    return isKnown(input.elementType);
  if (input.value->type.elementType != input.elementType)
    return false;
  Result<size_t> size = input.value->type.getByteSize();
  return size && *size == input.value->bytes.size();
}

Result<SingleOp> SingleOp::decode(std::string_view bytes) {
  Error malformed = invalidArgument("malformed description of an op");
  SingleOp op;
  try {
    nlohmann::json all = nlohmann::json::from_cbor(bytes);
    all.at("name").get_to(op.name);
    for (const auto &entry : all["attributes"].items()) {
      Attribute &value = op.attributes[entry.key()];
      value = readOpAttribute(entry.value());
      if (auto *type = std::get_if<ElementType>(&value);
          type && !isKnown(*type))
        return malformed;
    }
    for (const nlohmann::json &fields : all["inputs"]) {
      Input &input = op.inputs.emplace_back();
      fields.at("type").get_to(input.elementType);
      fields.at("variable").get_to(input.isVariable);
      if (fields.contains("value"))
        input.value = fields["value"].get<HostTensor>();
    }
  } catch (const nlohmann::json::exception &) {
    return malformed;
  }
  if (!std::ranges::all_of(op.inputs, isWellFormed))
    return malformed;
  return op;
}
