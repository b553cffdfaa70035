//===- Attributes.cpp - The text of attributes ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

using Delimiter = AsmParser::Delimiter;

static Attribute parseList(AsmParser &parser, Delimiter delimiter,
                           function_ref<Attribute(AsmParser &)> parseItem) {
  SmallVector<Attribute> items;
  if (parser.parseCommaSeparatedList(delimiter, [&] {
        return success(items.emplace_back(parseItem(parser)) != nullptr);
      }))
    return {};
  return parser.getBuilder().getArrayAttr(items);
}

/// `<name = value, ...>`
static Attribute parseStructure(AsmParser &parser) {
  NamedAttrList fields;
  auto parseField = [&]() -> ParseResult {
    StringRef name;
    if (parser.parseKeyword(&name) || parser.parseEqual())
      return failure();
    Attribute value = parseValue(parser);
    if (value && fields.set(name, value))
      return parser.emitError(parser.getCurrentLocation(), "'")
             << name << "' is given twice";
    return success(value != nullptr);
  };
  if (parser.parseCommaSeparatedList(Delimiter::LessGreater, parseField))
    return {};
  return fields.getDictionary(parser.getContext());
}

/// `(2)4`
static Attribute parseSubAxis(AsmParser &parser) {
  Builder &b = parser.getBuilder();
  int64_t before = 0, size = 0;
  if (parser.parseLParen() || parser.parseInteger(before) ||
      parser.parseRParen() || parser.parseInteger(size))
    return {};
  return b.getDictionaryAttr({{"pre_size", b.getI64IntegerAttr(before)},
                              {"size", b.getI64IntegerAttr(size)}});
}

/// The builtin parser would take a colon after a literal for the start of its
/// type.
Attribute hlo::parseValue(AsmParser &parser) {
  Builder &b = parser.getBuilder();
  switch (char first = *parser.getCurrentLocation().getPointer()) {
  case '[':
    return parseList(parser, Delimiter::Square, parseValue);
  case '<':
    return parseStructure(parser);
  case '(':
    return parseSubAxis(parser);
  case '"': {
    std::string text;
    return parser.parseString(&text) ? nullptr : b.getStringAttr(text);
  }
  default:
    for (bool truth : {false, true})
      if (succeeded(parser.parseOptionalKeyword(truth ? "true" : "false")))
        return b.getBoolAttr(truth);
    if (succeeded(parser.parseOptionalQuestion()))
      return b.getUnitAttr();
    int64_t number = 0;
    if (OptionalParseResult result = parser.parseOptionalInteger(number);
        result.has_value())
      return *result ? nullptr : b.getI64IntegerAttr(number);
    // Enumerators are in capitals, and a float's format is as in `e5m10`.
    if (StringRef word; (llvm::isUpper(first) || first == 'e') &&
                        succeeded(parser.parseOptionalKeyword(&word)))
      return b.getStringAttr(word);
    Attribute attribute;
    return parser.parseAttribute(attribute) ? nullptr : attribute;
  }
}

Attribute hlo::parseConvolutionDims(AsmParser &parser) {
  Builder &b = parser.getBuilder();
  NamedAttrList fields;
  auto parseRole =
      [&](StringRef role,
          ArrayRef<std::pair<StringRef, StringRef>> letters) -> ParseResult {
    SMLoc start = parser.getCurrentLocation();
    std::map<int64_t, int64_t> spatial;
    int64_t dim = 0;
    auto parseDim = [&]() -> ParseResult {
      for (auto [letter, meaning] : letters)
        if (succeeded(parser.parseOptionalKeyword(letter))) {
          fields.set((role + "_" + meaning + "_dimension").str(),
                     b.getI64IntegerAttr(dim++));
          return success();
        }
      int64_t digit = 0;
      ParseResult result = parser.parseInteger(digit);
      spatial[digit] = dim++;
      return result;
    };
    if (parser.parseCommaSeparatedList(Delimiter::Square, parseDim))
      return failure();
    if (!llvm::equal(llvm::make_first_range(spatial),
                     llvm::seq(std::max<int64_t>(dim - 2, 0))))
      return parser.emitError(
          start, "expected two letters, and each number from 0 on once");
    fields.set(
        (role + "_spatial_dimensions").str(),
        b.getI64ArrayAttr(llvm::to_vector(llvm::make_second_range(spatial))));
    return success();
  };
  const std::pair<StringRef, StringRef> data[] = {{"b", "batch"},
                                                  {"f", "feature"}},
                                        kernel[] = {{"i", "input_feature"},
                                                    {"o", "output_feature"}};
  if (parseRole("input", data) || parser.parseKeyword("x") ||
      parseRole("kernel", kernel) || parser.parseArrow() ||
      parseRole("output", data))
    return {};
  return fields.getDictionary(b.getContext());
}

/// `"x"` or `"x":(1)2`
static Attribute parseAxis(AsmParser &parser) {
  std::string name;
  if (parser.parseString(&name))
    return {};
  NamedAttrList fields;
  fields.set("name", parser.getBuilder().getStringAttr(name));
  if (succeeded(parser.parseOptionalColon())) {
    Attribute part = parseSubAxis(parser);
    if (!part)
      return {};
    fields.set("sub_axis_info", part);
  }
  return fields.getDictionary(parser.getContext());
}

/// `{"x", ?}p1`. The priority only orders Shardy's own propagation.
static Attribute parseDimSharding(AsmParser &parser) {
  Builder &b = parser.getBuilder();
  SmallVector<Attribute> axes;
  bool isOpen = false;
  if (parser.parseCommaSeparatedList(Delimiter::Braces, [&] {
        isOpen = succeeded(parser.parseOptionalQuestion());
        return success(isOpen || axes.emplace_back(parseAxis(parser)));
      }))
    return {};
  if (StringRef priority; *parser.getCurrentLocation().getPointer() == 'p' &&
                          parser.parseKeyword(&priority))
    return {};
  return b.getDictionaryAttr(
      {{"axes", b.getArrayAttr(axes)}, {"open", b.getBoolAttr(isOpen)}});
}

Attribute hlo::parseMesh(AsmParser &parser) {
  Builder &b = parser.getBuilder();
  auto parseMeshAxis = [&](AsmParser &) -> Attribute {
    std::string name;
    int64_t size = 0;
    if (parser.parseString(&name) || parser.parseEqual() ||
        parser.parseInteger(size))
      return {};
    return b.getDictionaryAttr(
        {{"name", b.getStringAttr(name)}, {"size", b.getI64IntegerAttr(size)}});
  };
  Attribute axes = parser.parseLess()
                       ? nullptr
                       : parseList(parser, Delimiter::Square, parseMeshAxis),
            ids = b.getArrayAttr({});
  if (axes && succeeded(parser.parseOptionalComma()))
    ids = parser.parseKeyword("device_ids") || parser.parseEqual()
              ? nullptr
              : parseValue(parser);
  if (!axes || !ids || parser.parseGreater())
    return {};
  return b.getDictionaryAttr({{"axes", axes}, {"device_ids", ids}});
}

Attribute hlo::parseSharding(AsmParser &parser) {
  if (parser.parseLess())
    return {};
  Attribute mesh = succeeded(parser.parseOptionalKeyword("mesh"))
                       ? parseMesh(parser)
                       : parseValue(parser);
  Attribute dims = !mesh || parser.parseComma()
                       ? nullptr
                       : parseList(parser, Delimiter::Square, parseDimSharding);
  if (!dims)
    return {};
  NamedAttrList fields({{"mesh", mesh}, {"dims", dims}});
  while (succeeded(parser.parseOptionalComma())) {
    StringRef kind;
    Attribute axes = parser.parseKeyword(&kind) || parser.parseEqual()
                         ? nullptr
                         : parseList(parser, Delimiter::Braces, parseAxis);
    if (!axes)
      return {};
    fields.set(kind, axes);
  }
  return parser.parseGreater() ? nullptr
                               : fields.getDictionary(parser.getContext());
}

Attribute hlo::parseShardings(AsmParser &parser) {
  return parseList(parser, Delimiter::Square, parseSharding);
}

Attribute hlo::parseManualAxes(AsmParser &parser) {
  return parseList(parser, Delimiter::Braces, parseValue);
}

Attribute hlo::parseDialectAttribute(DialectAsmParser &parser) {
  auto inBrackets =
      [&](function_ref<Attribute(AsmParser &)> parse) -> Attribute {
    Attribute inner = parser.parseLess() ? nullptr : parse(parser);
    return !inner || parser.parseGreater() ? nullptr : inner;
  };
  StringRef kind;
  if (parser.parseKeyword(&kind))
    return {};
  if (kind == "sharding")
    return parseSharding(parser);
  if (kind == "sharding_per_value")
    return inBrackets(parseShardings);
  if (kind == "manual_axes")
    return parseManualAxes(parser);
  if (kind == "mesh" && parser.getFullSymbolSpec().starts_with("mesh<["))
    return parseMesh(parser);
  if (kind == "conv")
    return inBrackets(
        [](AsmParser &inner) { return parseConvolutionDims(inner); });
  if (kind == "bounds")
    return parseList(parser, Delimiter::LessGreater, parseValue);
  if (kind == "result_accuracy_mode")
    return inBrackets(parseValue);
  // It tells Shardy how to split a custom call.
  if (kind == "op_sharding_rule")
    return parser.getBuilder().getStringAttr(parser.getFullSymbolSpec());
  return parseValue(parser);
}
