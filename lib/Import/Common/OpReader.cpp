//===- OpReader.cpp - An op of a framework, and its attributes ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/OpReader.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

NamedAttrList frontend::getAllAttributes(Operation *op) {
  NamedAttrList attributes(op->getAttrDictionary());
  if (auto properties =
          dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute()))
    for (NamedAttribute property : properties)
      attributes.set(property.getName(), property.getValue());
  return attributes;
}

std::optional<std::string> frontend::expandSignature(StringRef letters,
                                                     size_t count) {
  size_t star = letters.find('*');
  if (star == StringRef::npos)
    return letters.size() == count ? std::optional(letters.str())
                                   : std::nullopt;
  size_t fixed = letters.size() - 2;
  if (count < fixed)
    return std::nullopt;
  return letters.take_front(star - 1).str() +
         std::string(count - fixed, letters[star - 1]) +
         letters.drop_front(star + 1).str();
}

void OpReader::rejectAttribute(StringRef name) {
  if (std::exchange(hasBadAttribute, true))
    return;
  if (Attribute value = attributes.get(name))
    error() << "has the unsupported value " << value << " for '" << name << "'";
  else
    error() << "needs the attribute '" << name << "'";
}

bool OpReader::getBool(StringRef name, bool otherwise) {
  auto attribute = getAttribute<BoolAttr>(name, /*isRequired=*/false);
  return attribute ? attribute.getValue() : otherwise;
}

static std::optional<int64_t> getNumber(Attribute attribute) {
  auto integer = dyn_cast<IntegerAttr>(attribute);
  if (!integer || isa<BoolAttr>(integer))
    return std::nullopt;
  const APInt &bits = integer.getValue();
  return integer.getType().isUnsignedInteger()
             ? bits.zext(bits.getBitWidth() + 1).trySExtValue()
             : bits.trySExtValue();
}

int64_t OpReader::getInt(StringRef name, std::optional<int64_t> otherwise) {
  auto attribute = getAttribute<IntegerAttr>(name, /*isRequired=*/!otherwise);
  if (!attribute)
    return otherwise.value_or(0);
  std::optional<int64_t> value = getNumber(attribute);
  if (!value)
    rejectAttribute(name);
  return value.value_or(0);
}

SmallVector<int64_t> OpReader::getInts(StringRef name) {
  auto given = getAttribute<Attribute>(name, /*isRequired=*/false);
  SmallVector<int64_t> values;
  if (!given)
    return values;
  if (auto array = dyn_cast<DenseI64ArrayAttr>(given))
    return llvm::to_vector(array.asArrayRef());
  if (auto flags = dyn_cast<DenseBoolArrayAttr>(given))
    return llvm::to_vector_of<int64_t>(flags.asArrayRef());
  // A splat may be of any length, however short its text.
  constexpr int64_t maxLength = 1 << 16;
  if (auto table = dyn_cast<DenseIntElementsAttr>(given);
      table && table.size() <= maxLength &&
      (table.getElementType().isInteger(64) ||
       table.getElementType().isInteger(1))) {
    for (const APInt &bits : table)
      values.push_back(static_cast<int64_t>(bits.getZExtValue()));
    return values;
  }
  auto list = dyn_cast<ArrayAttr>(given);
  for (Attribute entry : list ? list.getValue() : ArrayRef(given)) {
    if (std::optional<int64_t> value = getNumber(entry); list && value)
      values.push_back(*value);
    else
      rejectAttribute(name);
  }
  return values;
}

StringRef OpReader::getString(StringRef name) {
  auto attribute = getAttribute<StringAttr>(name);
  return attribute ? attribute.strref() : "";
}

size_t OpReader::getChoice(StringRef name, ArrayRef<StringRef> choices,
                           bool isRequired) {
  auto attribute = getAttribute<StringAttr>(name, isRequired);
  if (!attribute)
    return 0;
  const auto *found = llvm::find(choices, attribute.strref());
  if (found != choices.end())
    return found - choices.begin();
  rejectAttribute(name);
  return 0;
}

void OpReader::ignore(ArrayRef<StringRef> names) {
  for (StringRef name : names)
    read.insert(name);
}

SmallVector<NamedAttribute> OpReader::getUnreadAttributes() const {
  return llvm::filter_to_vector(attributes, [&](NamedAttribute attribute) {
    return !read.contains(attribute.getName());
  });
}
