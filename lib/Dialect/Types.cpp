//===- Types.cpp - Parallel tensors and variables -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Dialect.h"
#include "Syntax.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;

#include "ParallelDevice/Dialect/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "ParallelDevice/Dialect/Attributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "ParallelDevice/Dialect/Types.cpp.inc"

void PdevDialect::registerTypesAndAttributes() {
  addAttributes<LayoutAttr, SplitAttr>();
  addTypes<ParallelTensorType, VariableType>();
}

Type pdev::getValueType(Type type) {
  auto variable = dyn_cast<VariableType>(type);
  return variable ? variable.getValueType() : type;
}

Type pdev::withValueType(Type like, Type valueType) {
  if (isa<VariableType>(like))
    return VariableType::get(like.getContext(), valueType);
  return valueType;
}

ParallelTensorType pdev::getParallelType(Type type) {
  return dyn_cast<ParallelTensorType>(getValueType(type));
}

bool pdev::areCompatible(Type lhs, Type rhs) {
  auto left = dyn_cast<TensorType>(getValueType(lhs));
  auto right = dyn_cast<TensorType>(getValueType(rhs));
  return left && right && isa<VariableType>(lhs) == isa<VariableType>(rhs) &&
         left.getElementType() == right.getElementType() &&
         succeeded(verifyCompatibleShape(left, right));
}

TensorType pdev::joinShapes(ArrayRef<TensorType> types) {
  TensorType first = types.front();
  if (llvm::any_of(types, [&](TensorType type) {
        return !type.hasRank() || type.getRank() != first.getRank();
      }))
    return UnrankedTensorType::get(first.getElementType());
  SmallVector<int64_t> shape(first.getShape());
  for (TensorType type : types)
    for (auto [joined, size] : llvm::zip_equal(shape, type.getShape()))
      if (joined != size)
        joined = ShapedType::kDynamic;
  return first.clone(shape);
}

//===----------------------------------------------------------------------===//
// SplitAttr
//===----------------------------------------------------------------------===//

static ParseResult parseSplit(AsmParser &parser, SplitAttr &split) {
  SmallVector<StringAttr> axes;
  int64_t block = 1;
  if (parseAxes(parser, axes) ||
      (succeeded(parser.parseOptionalKeyword("block")) &&
       parser.parseInteger(block)))
    return failure();
  split = SplitAttr::get(parser.getContext(), axes, axes.empty() ? 1 : block);
  return success();
}

static void printSplit(AsmPrinter &printer, SplitAttr split) {
  printAxes(printer, split.getAxes());
  if (split.getBlock() != 1)
    printer << " block " << split.getBlock();
}

Attribute SplitAttr::parse(AsmParser &parser, Type) {
  SplitAttr split;
  if (parser.parseLess() || parseSplit(parser, split) || parser.parseGreater())
    return {};
  return split;
}

void SplitAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printSplit(printer, *this);
  printer << '>';
}

//===----------------------------------------------------------------------===//
// LayoutAttr
//===----------------------------------------------------------------------===//

/// Sorted, so that equal layouts are equal types.
static ParseResult parseAxisSet(AsmParser &parser,
                                SmallVectorImpl<StringAttr> &axes) {
  if (parseAxes(parser, axes))
    return failure();
  llvm::sort(axes, [](StringAttr a, StringAttr b) { return a.compare(b) < 0; });
  return success();
}

static ParseResult parseSplits(AsmParser &parser,
                               SmallVectorImpl<SplitAttr> &splits) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parseSplit(parser, splits.emplace_back());
  });
}

static void printSplits(AsmPrinter &printer, ArrayRef<SplitAttr> splits) {
  printer << '[';
  llvm::interleaveComma(splits, printer,
                        [&](SplitAttr split) { printSplit(printer, split); });
  printer << ']';
}

static ParseResult parsePartial(AsmParser &parser, Reduction &reduction,
                                SmallVectorImpl<StringAttr> &axes) {
  FailureOr<Reduction> parsed = FieldParser<Reduction>::parse(parser);
  if (failed(parsed))
    return failure();
  reduction = *parsed;
  return parseAxisSet(parser, axes);
}

static void printPartial(AsmPrinter &printer, Reduction reduction,
                         ArrayRef<StringAttr> axes) {
  if (axes.empty())
    return;
  printer << ", partial " << stringifyReduction(reduction) << ' ';
  printAxes(printer, axes);
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<SplitAttr> splits;
  Reduction reduction = Reduction::Sum;
  SmallVector<StringAttr> partial;
  if (parser.parseLess() || parseSplits(parser, splits) ||
      (succeeded(parser.parseOptionalComma()) &&
       (parser.parseKeyword("partial") ||
        parsePartial(parser, reduction, partial))) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), splits, reduction, partial);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printSplits(printer, getSplits());
  printPartial(printer, getPartialReduction(), getPartialAxes());
  printer << '>';
}

//===----------------------------------------------------------------------===//
// ParallelTensorType
//===----------------------------------------------------------------------===//

ParallelTensorType ParallelTensorType::getReplicated(TensorType type,
                                                     FlatSymbolRefAttr mesh) {
  return get(type.getContext(), type, mesh, {}, Reduction::Sum, {}, {}, {});
}

ParallelTensorType ParallelTensorType::withGlobalType(TensorType type) const {
  return get(getContext(), type, getMesh(), getSplits(), getPartialReduction(),
             getPartialAxes(), getVaryingAxes(), {});
}

static LogicalResult verifySplits(function_ref<InFlightDiagnostic()> emitError,
                                  TensorType type, ArrayRef<SplitAttr> splits) {
  if (!type.hasRank() || type.getRank() != std::ssize(splits))
    return emitError() << "'split' needs an entry for each dimension of "
                       << type << ", but has " << splits.size();
  for (auto [dim, split] : llvm::enumerate(splits)) {
    if (split.getAxes().empty())
      continue;
    if (type.isDynamicDim(dim))
      return emitError() << "cannot split dynamic dimension " << dim;
    if (split.getBlock() < 1 || type.getDimSize(dim) % split.getBlock() != 0)
      return emitError() << "dimension " << dim << " of size "
                         << type.getDimSize(dim) << " is not whole blocks of "
                         << split.getBlock();
  }
  return success();
}

LogicalResult ParallelTensorType::verify(
    function_ref<InFlightDiagnostic()> emitError, TensorType globalType,
    FlatSymbolRefAttr, ArrayRef<SplitAttr> splits, Reduction,
    ArrayRef<StringAttr> partialAxes, ArrayRef<StringAttr> varyingAxes,
    ArrayRef<RankedTensorType> components) {
  // C1
  SmallVector<StringAttr> axes(partialAxes);
  llvm::append_range(axes, varyingAxes);
  for (SplitAttr split : splits)
    llvm::append_range(axes, split.getAxes());
  llvm::SmallDenseSet<StringAttr> seen;
  for (StringAttr axis : axes)
    if (!seen.insert(axis).second)
      return emitError() << "axis " << axis << " is named twice";
  // C2
  if (!splits.empty() && failed(verifySplits(emitError, globalType, splits)))
    return failure();
  // C3
  if (!components.empty() && (varyingAxes.empty() || !splits.empty()))
    return emitError() << "only a type that is varying and not split may list "
                          "its components";
  for (RankedTensorType component : components)
    if (!areCompatible(component, globalType))
      return emitError() << "component " << component << " does not fit "
                         << globalType;
  return success();
}

static ParseResult parseShapeAndElement(AsmParser &parser, TensorType &type) {
  bool unranked = succeeded(parser.parseOptionalStar());
  SmallVector<int64_t> shape;
  if (unranked ? parser.parseXInDimensionList()
               : parser.parseDimensionList(shape))
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  Type element;
  if (parser.parseType(element))
    return failure();
  if (!element.isIntOrIndexOrFloat())
    return parser.emitError(loc, "invalid element type ") << element;
  if (unranked)
    type = UnrankedTensorType::get(element);
  else
    type = RankedTensorType::get(shape, element);
  return success();
}

Type ParallelTensorType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  TensorType type;
  FlatSymbolRefAttr mesh;
  if (parser.parseLess() || parseShapeAndElement(parser, type) ||
      parser.parseComma() || parser.parseAttribute(mesh))
    return {};

  SmallVector<SplitAttr> splits;
  Reduction reduction = Reduction::Sum;
  SmallVector<StringAttr> partial, varying;
  SmallVector<RankedTensorType> components;
  auto parseComponent = [&]() -> ParseResult {
    SmallVector<int64_t> shape;
    if (failed(parser.parseOptionalKeyword("scalar")) &&
        parser.parseDimensionList(shape, /*allowDynamic=*/true,
                                  /*withTrailingX=*/false))
      return failure();
    components.push_back(type.clone(shape));
    return success();
  };
  auto parseClause = [&](StringRef keyword) -> ParseResult {
    if (keyword == "split")
      return parseSplits(parser, splits);
    if (keyword == "varying")
      return parseAxisSet(parser, varying);
    if (keyword == "components")
      return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                            parseComponent);
    return parsePartial(parser, reduction, partial);
  };
  SmallVector<StringRef> allowed = {"split", "partial", "varying",
                                    "components"};
  while (!allowed.empty() && succeeded(parser.parseOptionalComma())) {
    StringRef keyword;
    if (failed(parser.parseOptionalKeyword(&keyword, allowed))) {
      parser.emitError(parser.getCurrentLocation(), "expected one of: ")
          << allowed;
      return {};
    }
    llvm::erase(allowed, keyword);
    if (parseClause(keyword))
      return {};
  }
  auto emitError = [&] { return parser.emitError(loc); };
  if (parser.parseGreater() ||
      failed(verify(emitError, type, mesh, splits, reduction, partial, varying,
                    components)))
    return {};

  if (llvm::all_of(splits, [](SplitAttr s) { return s.getAxes().empty(); }))
    splits.clear();
  return get(parser.getContext(), type, mesh, splits,
             partial.empty() ? Reduction::Sum : reduction, partial, varying,
             components);
}

void ParallelTensorType::print(AsmPrinter &printer) const {
  TensorType type = getGlobalType();
  printer << '<';
  if (!type.hasRank()) {
    printer << "*x";
  } else if (type.getRank() > 0) {
    printer.printDimensionList(type.getShape());
    printer << 'x';
  }
  printer << type.getElementType() << ", " << getMesh();
  if (!getSplits().empty()) {
    printer << ", split ";
    printSplits(printer, getSplits());
  }
  printPartial(printer, getPartialReduction(), getPartialAxes());
  if (!getVaryingAxes().empty()) {
    printer << ", varying ";
    printAxes(printer, getVaryingAxes());
  }
  if (!getComponents().empty()) {
    printer << ", components [";
    llvm::interleaveComma(getComponents(), printer, [&](RankedTensorType part) {
      if (part.getRank() == 0)
        printer << "scalar";
      printer.printDimensionList(part.getShape());
    });
    printer << ']';
  }
  printer << '>';
}
