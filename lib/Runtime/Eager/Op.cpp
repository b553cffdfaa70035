//===- Op.cpp - The program that runs one op ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Eager/Op.h"

#include "ParallelDevice/Support/SingleOp.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <bit>

using namespace pd;
using namespace pd::runtime;

static Status checkName(std::string_view noun, std::string_view name) {
  auto isLetter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  if (!name.empty() && isLetter(name[0]) &&
      std::ranges::all_of(name, [&](char c) {
        return isLetter(c) || (c >= '0' && c <= '9') || c == '_';
      }))
    return {};
  return invalidArgument(strCat("malformed ", noun, " name ", quote(name)));
}

Result<Op> Op::create(std::string_view name) {
  consumePrefix(name, "tf.");
  if (Status status = checkName("op", name); !status)
    return status.error();
  Op op;
  op.name = name;
  return op;
}

Status Op::setAttribute(std::string_view name, std::string text) {
  Status status = checkName("attribute", name);
  if (status)
    attributes[std::string(name)] = std::move(text);
  return status;
}

static std::string toHex(std::string_view bytes, std::string_view prefix = "") {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string text;
  for (unsigned char byte : bytes)
    text += strCat(prefix, digits[byte >> 4], digits[byte & 15]);
  return text;
}

std::string Op::printInt(int64_t value) { return strCat(value, " : i64"); }

std::string Op::printFloat(float value) {
  uint32_t bits = __builtin_bswap32(std::bit_cast<uint32_t>(value));
  return strCat("0x", toHex({reinterpret_cast<char *>(&bits), sizeof(bits)}),
                " : f32");
}

std::string Op::printString(std::string_view value) {
  return strCat('"', toHex(value, "\\"), '"');
}

std::string Op::printShape(std::span<const int64_t> sizes) {
  return strCat(
      "#tf_type.shape<",
      strJoin(sizes, "x",
              [](int64_t size) { return size < 0 ? "?" : strCat(size); }),
      '>');
}

std::string Op::printTensor(const HostView &value) {
  return strCat("dense<",
                value.bytes.empty() ? ""
                                    : strCat("\"0x", toHex(value.bytes), '"'),
                "> : tensor<", value.type.str(), '>');
}

std::string
Op::getProgram(std::span<const Handle> inputs,
               const std::map<size_t, std::string> &constants) const {
  std::vector<std::string> arguments, operands, types;
  std::string body;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::string type =
        strCat("tensor<*x", getName(inputs[i].getElementType()), '>');
    if (inputs[i].isVariable())
      type = strCat("tensor<!tf_type.resource<", type, ">>");
    arguments.push_back(strCat("%input", i, ": ", type, " loc(unknown)"));
    auto constant = constants.find(i);
    operands.push_back(
        strCat(constant == constants.end() ? "%input" : "%constant", i));
    if (constant != constants.end())
      body += strCat(operands.back(),
                     " = \"tf.Const\"() {value = ", constant->second,
                     "} : () -> ", type, " loc(unknown)\n");
    types.push_back(std::move(type));
  }
  body += strCat("\"tf.", name, "\"(", strJoin(operands, ", "), ") {",
                 inferResultsAttrName);
  for (const auto &[key, text] : attributes)
    body += strCat(", ", key, " = ", text);
  return strCat("func.func @", name, '(', strJoin(arguments, ", "), ") {\n",
                body, "} : (", strJoin(types, ", "),
                ") -> () loc(unknown)\nreturn loc(unknown)\n} loc(unknown)\n");
}
