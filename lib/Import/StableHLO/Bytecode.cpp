//===- Bytecode.cpp - The types and attributes of bytecode ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each starts with a number for its kind. The fields of a braced list are read
// in their order, as C++ guarantees.
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"

#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include <numeric>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// After a failure each method gives a placeholder, and `finish` gives null.
class Decoder : public Builder {
public:
  explicit Decoder(DialectBytecodeReader &reader)
      : Builder(reader.getContext()), reader(reader) {}

  template <typename T>
  T finish(T result) {
    return hasFailed ? nullptr : result;
  }
  Type readVersionedType();
  Attribute readVersionedAttribute();
  Attribute readShardyAttribute();

private:
  template <typename T, typename Read>
  T take(T placeholder, Read read) {
    T value = placeholder;
    hasFailed = hasFailed || failed(read(value));
    return hasFailed ? placeholder : value;
  }
  uint64_t number() {
    return take<uint64_t>(0, [&](auto &x) { return reader.readVarInt(x); });
  }
  int64_t integer() {
    return take<int64_t>(0,
                         [&](auto &x) { return reader.readSignedVarInt(x); });
  }
  Attribute integerAttr() { return getI64IntegerAttr(integer()); }
  Attribute string() {
    return getStringAttr(
        take<StringRef>("", [&](auto &x) { return reader.readString(x); }));
  }
  Type type() {
    return take<Type>(getI1Type(), [&](auto &x) { return reader.readType(x); });
  }
  Attribute attribute() {
    return take<Attribute>(getUnitAttr(),
                           [&](auto &x) { return reader.readAttribute(x); });
  }
  Attribute floatAttr(FloatType type);
  template <typename T>
  SmallVector<T> list(T (Decoder::*item)()) {
    // Nothing is reserved, since a damaged count may be of any size.
    SmallVector<T> items;
    for (uint64_t count = number(); count > 0 && !hasFailed; --count)
      items.push_back((this->*item)());
    return items;
  }
  Attribute attributes() { return getArrayAttr(list(&Decoder::attribute)); }
  Attribute integers() { return getI64ArrayAttr(list(&Decoder::integer)); }
  Attribute axis(Attribute name);
  Attribute enumerator(ArrayRef<StringRef> names);
  Attribute dictionary();
  Attribute elements();
  Type tensor();
  std::nullptr_t reject(const Twine &problem) {
    if (!std::exchange(hasFailed, true))
      reader.emitError(problem);
    return nullptr;
  }

  DialectBytecodeReader &reader;
  bool hasFailed = false;
};
} // namespace

Type Decoder::tensor() {
  SmallVector<int64_t> shape = list(&Decoder::integer);
  Type element = type();
  if (hasFailed ||
      !isa<IntegerType, IndexType, FloatType, ComplexType>(element) ||
      llvm::any_of(shape, [](int64_t size) {
        return size < 0 && ShapedType::isStatic(size);
      }))
    return reject("a tensor's type is malformed");
  return RankedTensorType::get(shape, element);
}

Type Decoder::readVersionedType() {
  switch (uint64_t code = number()) {
  case 0:
    return getI1Type();
  case 1: {
    Type part = type();
    return part.isFloat() ? ComplexType::get(part)
                          : Type(reject("a complex type is malformed"));
  }
  case 2:
    return getBF16Type();
  case 3:
    return getF16Type();
  case 4:
    return getF32Type();
  case 5:
    return getF64Type();
  case 6:
    return getType<Float8E4M3FNType>();
  case 7:
    return getType<Float8E5M2Type>();
  case 8: {
    SmallVector<Type> inputs = list(&Decoder::type);
    return getFunctionType(inputs, list(&Decoder::type));
  }
  case 9:
    return getIndexType();
  case 10:
  case 11:
  case 12:
  case 13:
  case 14:
    return getIntegerType(4 << (code - 10));
  case 15:
  case 16:
  case 17:
  case 18:
  case 19:
    return getIntegerType(4 << (code - 15), /*isSigned=*/false);
  case 21:
    attribute(); // The bounds of its dynamic sizes.
    [[fallthrough]];
  case 20:
    return tensor();
  case 22:
    return OpaqueType::get(getStringAttr("stablehlo"), "token");
  case 23:
    return getTupleType(list(&Decoder::type));
  case 24:
  case 30:
    return reject("quantized tensors are out of scope");
  case 27:
    return getType<Float8E4M3FNUZType>();
  case 28:
    return getType<Float8E5M2FNUZType>();
  case 29:
    return getType<Float8E4M3B11FNUZType>();
  case 31:
    return getI2Type();
  case 32:
    return getIntegerType(2, /*isSigned=*/false);
  case 33:
    return getNoneType();
  case 34:
    return getTF32Type();
  case 35:
    return getType<Float8E4M3Type>();
  case 36:
    return getType<Float8E3M4Type>();
  case 37:
    return getType<Float4E2M1FNType>();
  case 38:
    return getType<Float6E2M3FNType>();
  case 39:
    return getType<Float6E3M2FNType>();
  case 40:
    return getType<Float8E8M0FNUType>();
  default:
    return reject("type " + Twine(code) + " of vhlo is not supported");
  }
}

Attribute Decoder::enumerator(ArrayRef<StringRef> names) {
  uint64_t code = number();
  return code < names.size()
             ? getStringAttr(names[code])
             : Attribute(reject("there is no enumerator " + Twine(code)));
}

Attribute Decoder::floatAttr(FloatType type) {
  FailureOr<APFloat> value =
      hasFailed
          ? FailureOr<APFloat>()
          : reader.readAPFloatWithKnownSemantics(type.getFloatSemantics());
  hasFailed = failed(value);
  return hasFailed ? Attribute(getUnitAttr()) : getFloatAttr(type, *value);
}

Attribute Decoder::dictionary() {
  NamedAttrList entries;
  for (uint64_t count = number(); count > 0; --count) {
    auto key = dyn_cast<StringAttr>(attribute());
    if (!key || key.empty())
      return reject("a dictionary's key is no name");
    entries.set(key, attribute());
  }
  return entries.getDictionary(context);
}

Attribute Decoder::elements() {
  auto tensor = dyn_cast<RankedTensorType>(type());
  auto bytes =
      take<ArrayRef<char>>({}, [&](auto &x) { return reader.readBlob(x); });
  if (hasFailed || !tensor || !tensor.hasStaticShape() ||
      std::accumulate(tensor.getShape().begin(), tensor.getShape().end(),
                      uint64_t{1}, [](uint64_t count, uint64_t size) {
                        return llvm::SaturatingMultiply(
                            count, std::max<uint64_t>(size, 1));
                      }) > pd::maxTensorBytes)
    return reject("a constant's type is malformed");
  if (bool isSplat = false;
      DenseElementsAttr::isValidRawBuffer(tensor, bytes, isSplat))
    return DenseElementsAttr::getFromRawBuffer(tensor, bytes);
  // Newer writers give each boolean a byte.
  if (tensor.getElementType().isInteger(1) &&
      (bytes.size() == 1 || std::ssize(bytes) == tensor.getNumElements()))
    return DenseElementsAttr::get(tensor,
                                  ArrayRef(llvm::to_vector_of<bool>(bytes)));
  return reject("a constant has the wrong number of bytes");
}

Attribute Decoder::axis(Attribute name) {
  NamedAttrList fields({{"name", name}});
  if (auto part = take<Attribute>(
          {}, [&](auto &x) { return reader.readOptionalAttribute(x); }))
    fields.set("sub_axis_info", part);
  return fields.getDictionary(context);
}

Attribute Decoder::readVersionedAttribute() {
  switch (uint64_t code = number()) {
  case 1:
    return attributes();
  case 2:
    return getBoolAttr(number() != 0);
  case 3:
    return enumerator({"EQ", "NE", "GE", "GT", "LE", "LT"});
  case 4:
    return enumerator({"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"});
  case 5:
    return getI64IntegerAttr(static_cast<int64_t>(number()));
  case 6:
    return dictionary();
  case 7:
    return enumerator({"FFT", "IFFT", "RFFT", "IRFFT"});
  case 8: {
    auto real = dyn_cast<FloatType>(type());
    return real ? floatAttr(real) : reject("a float has no float's type");
  }
  case 9: {
    Type whole = type();
    if (hasFailed || !whole.isIntOrIndex())
      return reject("an integer has no integer's type");
    FailureOr<APInt> value = reader.readAPIntWithKnownWidth(
        whole.isIndex() ? 64 : whole.getIntOrFloatBitWidth());
    return failed(value) ? nullptr : getIntegerAttr(whole, *value);
  }
  case 10:
    return getArrayAttr({integers(), integerAttr(), integers()});
  case 11:
    return enumerator({"DEFAULT", "HIGH", "HIGHEST"});
  case 12:
    return enumerator({"DEFAULT", "THREE_FRY", "PHILOX"});
  case 13:
    return enumerator({"", "UNIFORM", "NORMAL"});
  case 14:
    return string();
  case 15:
    return elements();
  case 16:
    return enumerator({"", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  case 17:
    return TypeAttr::get(type());
  case 18:
    return integers();
  case 19:
    return enumerator({"DEFAULT", "HIGHEST", "TOLERANCE"});
  case 20:
    return getDictionaryAttr({{"atol", floatAttr(getF64Type())},
                              {"rtol", floatAttr(getF64Type())},
                              {"ulps", integerAttr()},
                              {"mode", attribute()}});
  case 21:
    return getDictionaryAttr(
        {{"pre_size", integerAttr()}, {"size", integerAttr()}});
  case 22:
    return axis(attribute());
  case 23:
    return getDictionaryAttr({{"mesh", attribute()}, {"axes", attribute()}});
  default:
    return reject("attribute " + Twine(code) + " of vhlo is not supported");
  }
}

Attribute Decoder::readShardyAttribute() {
  auto flag = [&] {
    return take<bool>(false, [&](auto &x) { return reader.readBool(x); });
  };
  switch (uint64_t code = number()) {
  case 0:
  case 7:
  case 9:
  case 16:
    return attributes();
  case 1:
    return getDictionaryAttr({{"name", string()}, {"size", integerAttr()}});
  case 2:
    return getDictionaryAttr(
        {{"axes", attributes()}, {"device_ids", integers()}});
  case 3:
    return getDictionaryAttr(
        {{"pre_size", integerAttr()}, {"size", integerAttr()}});
  case 4:
    return axis(string());
  case 5: {
    Attribute dim = getDictionaryAttr(
        {{"axes", attributes()}, {"open", getBoolAttr(!flag())}});
    number(); // Its priority.
    return dim;
  }
  case 6:
    return getDictionaryAttr({{"mesh", attribute()},
                              {"dims", attributes()},
                              {"replicated", attributes()}});
  case 8:
    return integers();
  case 10:
    // A custom call's rule.
    return getArrayAttr({integers(), attributes(), attributes(), integers(),
                         integers(), integers(), integers(),
                         getBoolAttr(flag())});
  case 15:
    return getDictionaryAttr({{"mesh", attribute()},
                              {"dims", attributes()},
                              {"replicated", attributes()},
                              {"unreduced", attributes()}});
  default:
    return reject("attribute " + Twine(code) + " of sdy is not supported");
  }
}

Type pdev::readNewerBuiltinType(DialectBytecodeReader &reader) {
  constexpr uint64_t first = 21;
  Builder b(reader.getContext());
  uint64_t code = 0;
  if (failed(reader.readVarInt(code)) || code < first)
    return nullptr;
  Type floats[] = {b.getTF32Type(),
                   b.getType<Float8E5M2Type>(),
                   b.getType<Float8E4M3Type>(),
                   b.getType<Float8E4M3FNType>(),
                   b.getType<Float8E5M2FNUZType>(),
                   b.getType<Float8E4M3FNUZType>(),
                   b.getType<Float8E4M3B11FNUZType>(),
                   b.getType<Float8E3M4Type>(),
                   b.getType<Float4E2M1FNType>(),
                   b.getType<Float6E2M3FNType>(),
                   b.getType<Float6E3M2FNType>(),
                   b.getType<Float8E8M0FNUType>()};
  return code - first < std::size(floats) ? floats[code - first] : nullptr;
}

Type hlo::readVersionedType(DialectBytecodeReader &reader) {
  Decoder decoder(reader);
  return decoder.finish(decoder.readVersionedType());
}

Attribute hlo::readVersionedAttribute(DialectBytecodeReader &reader) {
  Decoder decoder(reader);
  return decoder.finish(decoder.readVersionedAttribute());
}

Attribute hlo::readShardyAttribute(DialectBytecodeReader &reader) {
  Decoder decoder(reader);
  return decoder.finish(decoder.readShardyAttribute());
}
