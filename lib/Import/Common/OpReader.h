//===- OpReader.h - An op of a framework, and its attributes --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_OPREADER_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_OPREADER_H

#include "Common/TensorBuilder.h"
#include "llvm/ADT/StringSet.h"

/// Declares `name` as the value of a FailureOr, or returns its failure.
#define PDEV_TRY(name, expression)                                             \
  auto name##OrFailure = (expression);                                         \
  if (::mlir::failed(name##OrFailure))                                         \
    return ::mlir::failure();                                                  \
  auto &name = *name##OrFailure // NOLINT(bugprone-macro-parentheses)

namespace mlir::pdev::frontend {

/// The results of an op, or a failure that has been reported.
struct Lowered : FailureOr<SmallVector<Tensor>> {
  Lowered(LogicalResult failed) : FailureOr(failed) {}
  Lowered(SmallVector<Tensor> results) : FailureOr(std::move(results)) {}
  Lowered(const InFlightDiagnostic &) {}
  Lowered(FailureOr<SmallVector<Tensor>> results)
      : FailureOr(std::move(results)) {}
  Lowered(Tensor result) : FailureOr(SmallVector<Tensor>{std::move(result)}) {}
  Lowered(FailureOr<Tensor> result) {
    if (succeeded(result))
      *this = Lowered(*result);
  }
};

/// With its properties, if it is not registered.
NamedAttrList getAllAttributes(Operation *op);

/// One side of a signature with a letter for each of `count` values, or nothing
/// if the count cannot fit.
std::optional<std::string> expandSignature(StringRef letters, size_t count);

/// Builds in place of an op, and knows which of its attributes nobody has read.
class OpReader : public TensorBuilder {
public:
  OpReader(Operation *op, const OpBuilder &builder)
      : TensorBuilder(op, builder), op(op), attributes(getAllAttributes(op)) {}

  InFlightDiagnostic error() { return op->emitOpError(); }
  /// For the ops whose regions or operand types matter.
  Operation *getSource() const { return op; }

  /// An attribute that has the wrong kind, or is missing and has no default, is
  /// reported. The lowering goes on with a placeholder, and the import fails.
  template <typename AttrTy>
  AttrTy getAttribute(StringRef name, bool isRequired = true) {
    Attribute attribute = attributes.get(name);
    read.insert(name);
    auto typed = dyn_cast_or_null<AttrTy>(attribute);
    if (!typed && (attribute || isRequired))
      rejectAttribute(name);
    return typed;
  }
  bool getBool(StringRef name, bool otherwise = false);
  int64_t getInt(StringRef name,
                 std::optional<int64_t> otherwise = std::nullopt);
  /// A list in any of its forms. A missing one is empty.
  SmallVector<int64_t> getInts(StringRef name);
  StringRef getString(StringRef name);
  /// The place of a string attribute among `choices`. The first is the default,
  /// unless the attribute is required.
  size_t getChoice(StringRef name, ArrayRef<StringRef> choices,
                   bool isRequired = false);
  /// For the dynamic form of an op, which has the value as an operand.
  void setInts(StringRef name, ArrayRef<int64_t> values) {
    attributes.set(name, getDenseI64ArrayAttr(values));
  }
  /// For attributes that do not affect the results.
  void ignore(ArrayRef<StringRef> names);

  /// Reports that the attribute is missing, or has an unsupported value.
  void rejectAttribute(StringRef name);

protected:
  SmallVector<NamedAttribute> getUnreadAttributes() const;

  Operation *op;
  bool hasBadAttribute = false;

private:
  NamedAttrList attributes;
  llvm::StringSet<> read;
};

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_OPREADER_H
