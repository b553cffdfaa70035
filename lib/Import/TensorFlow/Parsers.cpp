//===- Parsers.cpp - The ops with a custom syntax -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Parsers.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::pdev;
using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;

StringRef tf::getV1ControlFlowMessage() {
  return "TensorFlow 1 control flow (Switch, Merge, Enter, Exit) is not "
         "supported; call "
         "tf.compat.v1.enable_control_flow_v2() before building the graph, or "
         "export a "
         "tf.function with convert_function";
}

static Type getControlType(Builder &builder) {
  return OpaqueType::get(builder.getStringAttr("tf_executor"), "control");
}

/// `%a, %b : types`, or nothing.
static ParseResult parseTerminator(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  SmallVector<Type> types;
  SMLoc loc = parser.getCurrentLocation();
  return failure(parser.parseOperandList(operands) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 (!operands.empty() && parser.parseColonTypeList(types)) ||
                 parser.resolveOperands(operands, types, loc, state.operands) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

/// Returns the terminator, which may be left out when it has no operands.
static Operation *finishBody(OperationState &state, StringRef terminator) {
  Region &body = *state.regions.front();
  Block &block = body.empty() ? body.emplaceBlock() : body.back();
  if (block.empty() || block.back().getName().getStringRef() != terminator)
    block.push_back(
        Operation::create(OperationState(state.location, terminator)));
  return &block.back();
}

static ParseResult parseGraph(OpAsmParser &parser, OperationState &state) {
  if (parser.parseRegion(*state.addRegion()))
    return failure();
  for (Type type : finishBody(state, "tf_executor.fetch")->getOperandTypes())
    if (type != getControlType(parser.getBuilder()))
      state.addTypes(type);
  return parser.parseOptionalAttrDict(state.attributes);
}

/// `(%controls)? wraps op`, or the same with a region.
static ParseResult parseIsland(OpAsmParser &parser, OperationState &state) {
  Type control = getControlType(parser.getBuilder());
  Operands controls;
  if (parser.parseOperandList(controls, AsmParser::Delimiter::OptionalParen) ||
      parser.resolveOperands(controls, control, state.operands))
    return failure();
  Region &body = *state.addRegion();
  Operation *wrapped = nullptr;
  if (succeeded(parser.parseOptionalKeyword("wraps"))) {
    Block &block = body.emplaceBlock();
    wrapped = parser.parseGenericOperation(&block, block.begin());
    if (!wrapped)
      return failure();
  } else if (parser.parseRegion(body)) {
    return failure();
  }
  Operation *yield = finishBody(state, "tf_executor.yield");
  if (wrapped)
    yield->setOperands(wrapped->getResults());
  state.addTypes(yield->getOperandTypes());
  state.addTypes(control);
  return parser.parseOptionalAttrDict(state.attributes);
}

/// `([%a, %b] as %x: type, %packed as %y: type) {n = 2} region`
static ParseResult parseReplicate(OpAsmParser &parser, OperationState &state) {
  SmallVector<Value, 4> packed;
  SmallVector<OpAsmParser::Argument> arguments, packedArguments;
  auto parseInput = [&]() -> ParseResult {
    Operands inputs;
    if (parser.parseOperandList(inputs, AsmParser::Delimiter::OptionalSquare))
      return failure();
    bool isPacked = inputs.empty();
    OpAsmParser::Argument &argument =
        (isPacked ? packedArguments : arguments).emplace_back();
    return failure((isPacked && parser.parseOperand(inputs.emplace_back())) ||
                   parser.parseKeyword("as") ||
                   parser.parseArgument(argument, /*allowType=*/true) ||
                   parser.resolveOperands(inputs, argument.type,
                                          isPacked ? packed : state.operands));
  };
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen,
                                     parseInput) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();
  state.addOperands(packed);
  arguments.append(packedArguments);
  if (parser.parseRegion(*state.addRegion(), arguments))
    return failure();
  constexpr int64_t maxReplicas = 4096;
  auto count = dyn_cast_or_null<IntegerAttr>(state.attributes.get("n"));
  if (!count || count.getValue().isZero() || count.getValue().ugt(maxReplicas))
    return parser.emitError(loc, "expected the number of replicas, 'n'");
  for (Type type : finishBody(state, "tf_device.return")->getOperandTypes())
    state.types.append(count.getValue().getZExtValue(), type);
  return success();
}

ParseResult tf::parseCustomOp(OpAsmParser &parser, OperationState &state) {
  using Parser = ParseResult (*)(OpAsmParser &, OperationState &);
  Parser parse = llvm::StringSwitch<Parser>(state.name.getStringRef())
                     .Case("tf_executor.graph", parseGraph)
                     .Case("tf_executor.island", parseIsland)
                     .Case("tf_executor.fetch", parseTerminator)
                     .Case("tf_executor.yield", parseTerminator)
                     .Case("tf_device.return", parseTerminator)
                     .Case("tf_device.replicate", parseReplicate)
                     .Default(nullptr);
  if (parse)
    return parse(parser, state);
  return parser.emitError(parser.getNameLoc(),
                          state.name.getDialectNamespace() == "tf_executor"
                              ? getV1ControlFlowMessage()
                              : "has no custom syntax that is supported");
}
