//===- Syntax.cpp - Pieces of syntax that ops and types share -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"

#include "ParallelDevice/Dialect/Mesh.h"

using namespace mlir;
using namespace mlir::pdev;

static ParseResult parseAxis(AsmParser &parser, StringAttr &axis) {
  std::string name;
  if (parser.parseKeywordOrString(&name))
    return failure();
  axis = parser.getBuilder().getStringAttr(name);
  return success();
}

ParseResult pdev::parseAxes(AsmParser &parser,
                            SmallVectorImpl<StringAttr> &axes) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parseAxis(parser, axes.emplace_back());
  });
}

void pdev::printAxes(AsmPrinter &printer, ArrayRef<StringAttr> axes) {
  printer << '[';
  llvm::interleaveComma(axes, printer, [&](StringAttr axis) {
    printer.printKeywordOrString(axis);
  });
  printer << ']';
}

ParseResult pdev::parseMeshAxes(OpAsmParser &parser, ArrayAttr &names,
                                DenseI64ArrayAttr &sizes) {
  SmallVector<Attribute> nameList;
  SmallVector<int64_t> sizeList;
  auto parseOne = [&]() -> ParseResult {
    StringAttr name;
    if (parseAxis(parser, name) || parser.parseEqual())
      return failure();
    nameList.push_back(name);
    return parser.parseInteger(sizeList.emplace_back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseOne))
    return failure();
  names = parser.getBuilder().getArrayAttr(nameList);
  sizes = parser.getBuilder().getDenseI64ArrayAttr(sizeList);
  return success();
}

void pdev::printMeshAxes(OpAsmPrinter &printer, Operation *, ArrayAttr names,
                         DenseI64ArrayAttr sizes) {
  printer << '<';
  llvm::interleaveComma(llvm::seq(names.size()), printer, [&](size_t i) {
    printer.printKeywordOrString(cast<StringAttr>(names[i]));
    printer << " = " << sizes[i];
  });
  printer << '>';
}

ParseResult pdev::parseIntegers(AsmParser &parser,
                                SmallVectorImpl<int64_t> &values) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseInteger(values.emplace_back());
  });
}

ParseResult pdev::parseGroups(OpAsmParser &parser, ArrayAttr &axes,
                              DenseIntElementsAttr &groups) {
  if (succeeded(parser.parseOptionalKeyword("over"))) {
    SmallVector<StringAttr> names;
    if (parseAxes(parser, names))
      return failure();
    axes =
        parser.getBuilder().getArrayAttr(llvm::to_vector_of<Attribute>(names));
    return success();
  }
  if (failed(parser.parseOptionalKeyword("groups")))
    return success();

  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> devices, sizes;
  auto parseRow = [&] {
    size_t before = devices.size();
    ParseResult result = parseIntegers(parser, devices);
    sizes.push_back(devices.size() - before);
    return result;
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseRow))
    return failure();
  if (devices.empty() || !llvm::all_equal(sizes))
    return parser.emitError(loc, "groups must have one size, of at least 1");
  groups = getGroupsAttr(parser.getContext(), devices, sizes.front());
  return success();
}

void pdev::printGroups(OpAsmPrinter &printer, Operation *, ArrayAttr axes,
                       DenseIntElementsAttr groups) {
  if (axes) {
    printer << " over ";
    printAxes(printer, llvm::to_vector(axes.getAsRange<StringAttr>()));
  }
  if (!groups)
    return;
  auto devices = llvm::to_vector(groups.getValues<int64_t>());
  ArrayRef<int64_t> shape = groups.getType().getShape();
  printer << " groups [";
  llvm::interleaveComma(llvm::seq(shape[0]), printer, [&](int64_t row) {
    printer << '[' << ArrayRef(devices).slice(row * shape[1], shape[1]) << ']';
  });
  printer << ']';
}

ParseResult pdev::parsePeer(OpAsmParser &parser, Attribute &peer) {
  std::string name;
  if (succeeded(parser.parseOptionalString(&name))) {
    peer = parser.getBuilder().getStringAttr(name);
    return success();
  }
  int64_t index = 0;
  OptionalParseResult integer = parser.parseOptionalInteger(index);
  if (!integer.has_value())
    return parser.parseAttribute(peer);
  peer = parser.getBuilder().getI64IntegerAttr(index);
  return *integer;
}

void pdev::printPeer(OpAsmPrinter &printer, Operation *, Attribute peer) {
  printer.printAttributeWithoutType(peer);
}
