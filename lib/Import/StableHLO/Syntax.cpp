//===- Syntax.cpp - The pretty syntax of ops ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// Most ops are operands, then `keyword = value` pairs, and then types.
class OpParser {
public:
  OpParser(OpAsmParser &parser, OperationState &state)
      : parser(parser), state(state), name(state.name.stripDialect()),
        start(parser.getCurrentLocation()) {}
  ParseResult run();

private:
  using Delimiter = AsmParser::Delimiter;
  char peek() { return *parser.getCurrentLocation().getPointer(); }
  ParseResult set(StringRef key, Attribute value) {
    if (value)
      state.attributes.set(key, value);
    return success(value != nullptr);
  }
  ParseResult parseItem();
  ParseResult parseItems();
  ParseResult parseKeywordItem(StringRef key);
  ParseResult parseRanges();
  ParseResult parseTypes();
  ParseResult parseConstant();
  ParseResult parseReduce();
  ParseResult parseWhile();
  ParseResult parseComputation();

  OpAsmParser &parser;
  OperationState &state;
  StringRef name;
  SMLoc start;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
};
} // namespace

static StringRef getAttributeName(StringRef op, StringRef keyword) {
  return llvm::StringSwitch<StringRef>(keyword)
      .Case("dims", op == "transpose" ? "permutation"
                    : op == "reverse" ? "dimensions"
                                      : "broadcast_dimensions")
      .Case("dim", op.ends_with("iota") ? "iota_dimension" : "dimension")
      .Case("sizes", op == "broadcast" ? "broadcast_sizes" : "slice_sizes")
      .Case("algorithm", op == "dot_general" ? "algorithm" : "rng_algorithm")
      .Case("config", "einsum_config")
      .Case("distribution", "rng_distribution")
      .Case("high", "edge_padding_high")
      .Case("interior", "interior_padding")
      .Case("length", "fft_length")
      .Case("lhs_dilate", "lhs_dilation")
      .Case("low", "edge_padding_low")
      .Case("pad", "padding")
      .Case("precision", "precision_config")
      .Case("reverse", "window_reversal")
      .Case("rhs_dilate", "rhs_dilation")
      .Case("stride", "window_strides")
      .Case("type", "fft_type")
      .Default(keyword);
}

ParseResult OpParser::parseKeywordItem(StringRef key) {
  Builder &b = parser.getBuilder();
  if (key == "dim_numbers")
    return set("dimension_numbers", parseConvolutionDims(parser));
  if (key == "window")
    return parser.parseCommaSeparatedList(Delimiter::Braces,
                                          [&] { return parseItem(); });
  if (!key.ends_with("_dims")) {
    Attribute value = parseValue(parser);
    auto list = dyn_cast_or_null<ArrayAttr>(value);
    auto text = dyn_cast_or_null<StringAttr>(value);
    if (int64_t exponent = 0, mantissa = 0; key == "format" && text) {
      auto [left, right] = text.strref().drop_front().split('m');
      if (!left.getAsInteger(10, exponent) && !right.getAsInteger(10, mantissa))
        return failure(set("exponent_bits", b.getI64IntegerAttr(exponent)) ||
                       set("mantissa_bits", b.getI64IntegerAttr(mantissa)));
    }
    if ((key == "pad" || key == "reverse") && list) {
      SmallVector<Attribute> flat;
      for (Attribute entry : list)
        if (auto pair = dyn_cast<ArrayAttr>(entry))
          llvm::append_range(flat, pair);
        else if (auto truth = dyn_cast<BoolAttr>(entry))
          flat.push_back(b.getI64IntegerAttr(truth.getValue()));
        else
          flat.push_back(entry);
      value = b.getArrayAttr(flat);
    }
    return set(getAttributeName(name, key), value);
  }
  std::string suffix = (key.drop_back(4) + "dimensions").str();
  return failure(set("lhs_" + suffix, parseValue(parser)) ||
                 parser.parseKeyword("x") ||
                 set("rhs_" + suffix, parseValue(parser)));
}

ParseResult OpParser::parseItem() {
  if (peek() == '%')
    return parser.parseOperand(operands.emplace_back());
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  if (name == "compare")
    return set(operands.empty() ? "comparison_direction" : "compare_type",
               parser.getBuilder().getStringAttr(word));
  return failure(parser.parseEqual() || parseKeywordItem(word));
}

ParseResult OpParser::parseItems() {
  if (peek() == '(')
    return parser.parseCommaSeparatedList(Delimiter::Paren,
                                          [&] { return parseItem(); });
  // An op may have nothing at all, and then the next line follows.
  bool startsWithWord = llvm::is_contained({"compare", "iota"}, name);
  if (peek() != '%' && !startsWithWord)
    return success();
  return parser.parseCommaSeparatedList([&] { return parseItem(); });
}

/// `[0:4:2, 1:3]`
ParseResult OpParser::parseRanges() {
  Builder &b = parser.getBuilder();
  SmallVector<int64_t> starts, limits, strides;
  auto parseRange = [&] {
    strides.push_back(1);
    return failure(parser.parseInteger(starts.emplace_back()) ||
                   parser.parseColon() ||
                   parser.parseInteger(limits.emplace_back()) ||
                   (succeeded(parser.parseOptionalColon()) &&
                    parser.parseInteger(strides.back())));
  };
  return failure(
      parser.parseCommaSeparatedList(Delimiter::Square, parseRange) ||
      set("start_indices", b.getI64ArrayAttr(starts)) ||
      set("limit_indices", b.getI64ArrayAttr(limits)) ||
      set("strides", b.getI64ArrayAttr(strides)));
}

/// A function's type, or a short form from which the other types follow.
ParseResult OpParser::parseTypes() {
  bool isPairwise =
      llvm::is_contained({"return", "optimization_barrier", "while"}, name);
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  if (isPairwise && operands.empty())
    return success();
  SmallVector<Type> types;
  if (parser.parseColonTypeList(types) ||
      parser.parseOptionalArrowTypeList(state.types))
    return failure();
  auto function = dyn_cast<FunctionType>(types.front());
  if (function && types.size() == 1) {
    state.addTypes(function.getResults());
    types = llvm::to_vector(function.getInputs());
  } else if (isPairwise) {
    if (name != "return")
      state.addTypes(types);
  } else if (state.types.empty() && name != "sharding_group") {
    Type result = state.types.emplace_back(types.back());
    auto tensor = dyn_cast<TensorType>(result);
    if (auto tuple = dyn_cast<TupleType>(result); tuple && name == "tuple")
      types = llvm::to_vector(tuple.getTypes());
    else if (name == "complex" && tensor &&
             isa<ComplexType>(tensor.getElementType()))
      types.assign(
          2, tensor.clone(
                 cast<ComplexType>(tensor.getElementType()).getElementType()));
    else
      types.resize(operands.size(), result);
  }
  return parser.resolveOperands(operands, types, start, state.operands);
}

ParseResult OpParser::parseConstant() {
  if (peek() == '(')
    return failure(parser.parseLParen() || parser.parseRParen() ||
                   parseTypes());
  ElementsAttr value;
  if (parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseAttribute(value))
    return failure();
  state.addTypes(value.getType());
  return set("value", value);
}

ParseResult OpParser::parseReduce() {
  SmallVector<OpAsmParser::UnresolvedOperand> initial;
  auto parsePair = [&] {
    return failure(
        parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
        parser.parseKeyword("init") || parser.parseColon() ||
        parser.parseOperand(initial.emplace_back()) || parser.parseRParen());
  };
  StringRef applied;
  if (parser.parseCommaSeparatedList(parsePair) ||
      (succeeded(parser.parseOptionalKeyword("applies")) &&
       parser.parseKeyword(&applied)) ||
      parser.parseKeyword("across") || parseItem())
    return failure();
  llvm::append_range(operands, initial);
  if (parseTypes())
    return failure();
  Region &region = *state.addRegion();
  if (!applied.empty()) {
    if (!applied.starts_with("stablehlo."))
      return parser.emitError(start, "can only apply an op of StableHLO");
    OpBuilder b(parser.getContext());
    Location loc = b.getUnknownLoc();
    Type type = state.operands.back().getType();
    Block *body = b.createBlock(&region, {}, {type, type}, {loc, loc});
    Operation *op =
        b.create(loc, b.getStringAttr(applied), body->getArguments(), type);
    b.create(loc, b.getStringAttr("stablehlo.return"), op->getResults());
    return success();
  }
  // The text pairs the two arguments of each operand.
  SmallVector<OpAsmParser::Argument> left, right;
  if (parser.parseKeyword("reducer"))
    return failure();
  while (succeeded(parser.parseOptionalLParen()))
    if (parser.parseArgument(left.emplace_back(), /*allowType=*/true) ||
        parser.parseComma() ||
        parser.parseArgument(right.emplace_back(), /*allowType=*/true) ||
        parser.parseRParen())
      return failure();
  llvm::append_range(left, right);
  return parser.parseRegion(region, left);
}

ParseResult OpParser::parseWhile() {
  SmallVector<OpAsmParser::Argument> arguments;
  if (parser.parseAssignmentList(arguments, operands) ||
      (!operands.empty() && parseTypes()) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();
  for (auto [argument, operand] : llvm::zip_equal(arguments, state.operands))
    argument.type = operand.getType();
  return failure(parser.parseKeyword("cond") ||
                 parser.parseRegion(*state.addRegion(), arguments) ||
                 parser.parseKeyword("do") ||
                 parser.parseRegion(*state.addRegion(), arguments));
}

ParseResult OpParser::parseComputation() {
  if (name == "named_computation" &&
      (parser.parseLess() || set("name", parseValue(parser)) ||
       parser.parseGreater()))
    return failure();
  auto parseKey = [&](StringRef key,
                      function_ref<Attribute(AsmParser &)> parse) {
    return succeeded(parser.parseOptionalKeyword(key)) &&
           (parser.parseEqual() || set(key, parse(parser)));
  };
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parseItems() || parseKey("in_shardings", parseShardings) ||
                 parseKey("out_shardings", parseShardings) ||
                 parseKey("manual_axes", parseManualAxes) ||
                 parser.parseArgumentList(arguments, Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseRegion(*state.addRegion(), arguments,
                                    /*enableNameShadowing=*/true) ||
                 parseTypes());
}

ParseResult OpParser::run() {
  if (name == "constant")
    return parseConstant();
  if (name == "reduce")
    return parseReduce();
  if (name == "while")
    return parseWhile();
  if (name == "manual_computation" || name == "named_computation")
    return parseComputation();
  if (StringAttr symbol; name == "mesh")
    return failure(
        parser.parseSymbolName(symbol) || set("sym_name", symbol) ||
        parser.parseEqual() ||
        set("mesh", peek() == '#' ? parseValue(parser) : parseMesh(parser)) ||
        parser.parseOptionalAttrDict(state.attributes));

  if (StringAttr target;
      name == "custom_call" &&
      (parser.parseSymbolName(target) || set("call_target_name", target)))
    return failure();
  if ((name == "composite" && set("name", parseValue(parser))) || parseItems())
    return failure();
  if ((name == "convolution" || name == "sharding_group" ||
       name == "propagation_barrier") &&
      parser.parseCommaSeparatedList([&] { return parseItem(); }))
    return failure();
  if (name == "slice" && parseRanges())
    return failure();
  if (name == "get_tuple_element" &&
      (parser.parseLSquare() || set("index", parseValue(parser)) ||
       parser.parseRSquare()))
    return failure();
  if ((name == "sharding_constraint" || name == "reshard") &&
      set("sharding", parseSharding(parser)))
    return failure();
  if (name == "composite" && succeeded(parser.parseOptionalLParen()))
    return parser.emitError(start, "a composite with regions is not supported");
  return parseTypes();
}

ParseResult hlo::parseOp(OpAsmParser &parser, OperationState &state) {
  return OpParser(parser, state).run();
}
