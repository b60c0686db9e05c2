// Registers the `pto` dialect, and reads and writes its syntax. Its passes are in Rust.

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"
#include "packed.h"

#include "pto.dialect.h.inc"
#include "pto.enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "pto.attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "pto.types.h.inc"
#define GET_OP_CLASSES
#include "pto.ops.h.inc"

using namespace mlir;

namespace choir::pto {
namespace {

bool hasOpenShape(Type type) {
  auto tile = dyn_cast<TileType>(type);
  return tile && ShapedType::isDynamic(tile.getValidRows()) && ShapedType::isDynamic(tile.getValidColumns());
}

Type pointerInto(Type type) {
  auto view = dyn_cast<ViewType>(type);
  return view ? PointerType::get(type.getContext(), view.getElement()) : type;
}

// A type whose `!pto.` prefix may be left out, and is always printed. The verifier checks its kind.
#define PREFIXED(Name)                                                                                                 \
  ParseResult parse##Name(AsmParser &parser, Type &type) {                                                             \
    if (OptionalParseResult whole = parser.parseOptionalType(type); whole.has_value())                                 \
      return *whole;                                                                                                   \
    return success(bool(type = Name##Type::parse(parser)));                                                            \
  }                                                                                                                    \
  void print##Name(AsmPrinter &printer, Operation *, Type type) { printer.printType(type); }

PREFIXED(Pointer)
PREFIXED(View)
PREFIXED(Window)
PREFIXED(Tile)

ParseResult parseSpace(AsmParser &parser, SpaceAttr &space) { return parser.parseCustomAttributeWithFallback(space); }
void printSpace(AsmPrinter &printer, Operation *, SpaceAttr space) { printer.printAttribute(space); }

ParseResult parseShape(AsmParser &parser, SmallVectorImpl<int64_t> &shape, Type &element) {
  return failure(parser.parseDimensionList(shape) || parser.parseType(element));
}

void printExtent(AsmPrinter &printer, int64_t extent) {
  ShapedType::isDynamic(extent) ? printer << "?" : printer << extent;
}

void printShape(AsmPrinter &printer, ArrayRef<int64_t> shape, Type element) {
  for (int64_t extent : shape) {
    printExtent(printer, extent);
    printer << "x";
  }
  printer << element;
}

// The keys of pipe operations, in the order in which they are printed, and the bits of each one's integer.
constexpr std::pair<StringLiteral, unsigned> keys[] = {
    {"id", 32},        {"dir_mask", 8}, {"slot_size", 32}, {"slot_num", 32}, {"local_slot_num", 32},
    {"flag_base", 32}, {"nosplit", 1},  {"split", 8}};

constexpr StringLiteral segmentSizes = "operandSegmentSizes";

// A dictionary, if there is one. Its keys come in any order, and a known key's number needs no type.
ParseResult parseDictionary(OpAsmParser &parser, NamedAttrList &attributes) {
  SMLoc place = parser.getCurrentLocation();
  NamedAttrList given;
  if (parser.parseOptionalAttrDict(given))
    return failure();
  for (auto [key, bits] : keys) {
    if (!given.get(key))
      continue;
    auto number = dyn_cast<IntegerAttr>(given.get(key));
    if (!number || isa<BoolAttr>(number) != (bits == 1))
      return parser.emitError(place, "`") << key << (bits == 1 ? "` is `true` or `false`" : "` is an integer");
    if (!number.getValue().isSignedIntN(bits))
      return parser.emitError(place, "`") << key << "` does not fit in " << bits << " bits";
    given.set(key, IntegerAttr::get(parser.getBuilder().getIntegerType(bits), number.getValue().sextOrTrunc(bits)));
  }
  attributes.append(given);
  return success();
}

ParseResult parseKeys(OpAsmParser &parser, NamedAttrList &attributes) {
  return failure(parseDictionary(parser, attributes) || parseDictionary(parser, attributes));
}

// Prints the known keys, and gives the other attributes.
NamedAttrList printKnownKeys(OpAsmPrinter &printer, DictionaryAttr attributes) {
  NamedAttrList rest(attributes);
  rest.erase(segmentSizes);
  StringRef separator;
  printer << "{";
  for (auto [key, bits] : keys) {
    auto number = dyn_cast_or_null<IntegerAttr>(rest.get(key));
    if (!number)
      continue;
    printer << std::exchange(separator, ", ") << key << " = ";
    printer.printAttributeWithoutType(number);
    rest.erase(key);
  }
  printer << "}";
  return rest;
}

void printKeys(OpAsmPrinter &printer, Operation *, DictionaryAttr attributes) {
  printer.printOptionalAttrDict(printKnownKeys(printer, attributes).getAttrs());
}

// `%value : type`, where `parseType` knows what a type with no prefix is.
ParseResult parseTyped(OpAsmParser &parser, SmallVectorImpl<Value> &values,
                       ParseResult (*parseType)(AsmParser &, Type &)) {
  OpAsmParser::UnresolvedOperand operand;
  Type type;
  return failure(parser.parseOperand(operand) || parser.parseColon() || parseType(parser, type) ||
                 parser.resolveOperand(operand, type, values));
}

void printTyped(OpAsmPrinter &printer, Value value) { printer << value << " : " << value.getType(); }

// In the order of the operation's operands.
constexpr StringLiteral operandNames[] = {"gm_slot_buffer", "gm_slot_tensor", "c2v_consumer_buf", "v2c_consumer_buf"};

// How many operands have each of those names, unless the operation says.
SmallVector<int32_t> usualSizes(int32_t operands) { return {operands - 2, 0, 1, 1}; }

SmallVector<int32_t> groupSizes(Operation *op) {
  auto given = op->getAttrOfType<DenseI32ArrayAttr>(segmentSizes);
  return given ? llvm::to_vector(given.asArrayRef()) : usualSizes(op->getNumOperands());
}

LogicalResult verifyFrontInitialiser(Operation *op) {
  SmallVector<int32_t> sizes = groupSizes(op);
  size_t ones = llvm::count(sizes, 1);
  if (sizes.size() != std::size(operandNames) || ones + llvm::count(sizes, 0) != sizes.size() ||
      ones != op->getNumOperands())
    return op->emitOpError("needs `operandSegmentSizes` of four numbers, with a 1 for each operand that it has");
  constexpr StringLiteral kinds[] = {"a pointer or a memref", "a tensor view", "an i32", "an i32"};
  for (size_t group = 0, next = 0; group < sizes.size(); group++) {
    if (sizes[group] == 0)
      continue;
    Type type = op->getOperand(next++).getType();
    bool fits[] = {isa<PointerType, MemRefType>(type), isa<ViewType>(type), type.isSignlessInteger(32),
                   type.isSignlessInteger(32)};
    if (!fits[group])
      return op->emitOpError("needs ") << kinds[group] << " as `" << operandNames[group] << "`, and has " << type;
  }
  return success();
}

ParseResult parseFrontInitialiser(OpAsmParser &parser, OperationState &state) {
  SmallVector<Value, 1> groups[std::size(operandNames)];
  auto operand = [&]() -> ParseResult {
    SMLoc place = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name))
      return failure();
    const StringLiteral *known = llvm::find(operandNames, name);
    if (known == std::end(operandNames))
      return parser.emitError(place, "has no operand `")
             << name << "`; it has `gm_slot_buffer`, `gm_slot_tensor`, `c2v_consumer_buf` and `v2c_consumer_buf`";
    auto &group = groups[known - operandNames];
    if (!group.empty())
      return parser.emitError(place, "has `") << name << "` twice";
    return failure(parser.parseEqual() ||
                   parseTyped(parser, group, name == "gm_slot_tensor" ? parseView : parsePointer));
  };
  if (parseDictionary(parser, state.attributes) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen, operand) ||
      parseDictionary(parser, state.attributes))
    return failure();
  SmallVector<int32_t> sizes;
  for (auto &group : groups) {
    state.addOperands(group);
    sizes.push_back(group.size());
  }
  if (sizes != usualSizes(state.operands.size()))
    state.attributes.set(segmentSizes, parser.getBuilder().getDenseI32ArrayAttr(sizes));
  return success();
}

void printFrontInitialiser(OpAsmPrinter &printer, Operation *op) {
  printer << " ";
  NamedAttrList rest = printKnownKeys(printer, op->getAttrDictionary());
  SmallVector<int32_t> sizes = groupSizes(op);
  unsigned next = 0;
  printer << " (";
  for (size_t group = 0; group < sizes.size(); group++) {
    if (sizes[group] == 0)
      continue;
    printer << (next ? ", " : "") << operandNames[group] << " = ";
    printTyped(printer, op->getOperand(next++));
  }
  printer << ")";
  printer.printOptionalAttrDict(rest.getAttrs());
}

ParseResult parseLoweredInitialiser(OpAsmParser &parser, OperationState &state) {
  auto operand = [&] { return parseTyped(parser, state.operands, parsePointer); };
  return failure(parseDictionary(parser, state.attributes) ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, operand) ||
                 parseDictionary(parser, state.attributes) || parser.parseArrow() ||
                 parser.parseType(state.types.emplace_back()));
}

void printLoweredInitialiser(OpAsmPrinter &printer, Operation *op) {
  printer << " ";
  NamedAttrList rest = printKnownKeys(printer, op->getAttrDictionary());
  printer << " (";
  llvm::interleaveComma(op->getOperands(), printer, [&](Value value) { printTyped(printer, value); });
  printer << ")";
  printer.printOptionalAttrDict(rest.getAttrs());
  printer << " -> " << op->getResult(0).getType();
}

// The modes stand after the input, or at the end.
ParseResult parseConversion(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand input;
  Type type;
  return failure(parser.parseKeyword("ins") || parser.parseLParen() || parser.parseOperand(input) ||
                 parser.parseOptionalAttrDict(state.attributes) || parser.parseColon() || parseTile(parser, type) ||
                 parser.resolveOperand(input, type, state.operands) || parser.parseRParen() ||
                 parser.parseKeyword("outs") || parser.parseLParen() || parseTyped(parser, state.operands, parseTile) ||
                 parser.parseRParen() || parser.parseOptionalAttrDict(state.attributes));
}

void printConversion(OpAsmPrinter &printer, Operation *op) {
  printer << " ins(";
  printTyped(printer, op->getOperand(0));
  printer << ") outs(";
  printTyped(printer, op->getOperand(1));
  printer << ")";
  printer.printOptionalAttrDict(op->getAttrDictionary().getValue());
}

// What either spelling of a tile's type says.
struct TileFields {
  AsmParser &parser;
  llvm::StringSet<> seen;
  std::optional<Space> space;
  Type element;
  int64_t rows = 0, columns = 0, fractal = 512, pad = 0, compact = 0;
  std::optional<int64_t> validRows, validColumns;
  std::optional<Order> order = Order::is_row_major, boxOrder = Order::is_none_box;

  template <typename Word> ParseResult word(std::optional<Word> &value, StringRef choices) {
    SMLoc place = parser.getCurrentLocation();
    StringRef text;
    if (parser.parseOptionalKeyword(&text) || !(value = symbolizeEnum<Word>(text)))
      return parser.emitError(place, "expected ") << choices;
    return success();
  }

  ParseResult memory() { return word(space, "a memory: `vec`, `mat`, `left`, `right` or `acc`"); }

  ParseResult count(int64_t &value) {
    SMLoc place = parser.getCurrentLocation();
    if (parser.parseInteger(value))
      return failure();
    return value < 0 ? ParseResult(parser.emitError(place, "this cannot be negative")) : ParseResult(success());
  }

  ParseResult extent(std::optional<int64_t> &value) {
    value = ShapedType::kDynamic;
    return succeeded(parser.parseOptionalQuestion()) ? ParseResult(success()) : count(*value);
  }

  ParseResult pair(int64_t &first, int64_t &second, bool isValid) {
    SMLoc place = parser.getCurrentLocation();
    SmallVector<int64_t> extents;
    if (parser.parseDimensionList(extents, /*allowDynamic=*/isValid, /*withTrailingX=*/!isValid))
      return failure();
    if (extents.size() != 2)
      return parser.emitError(place, "expected rows and columns, as in `16x32`");
    first = extents[0], second = extents[1];
    return success();
  }

  ParseResult field(bool isShort) {
    SMLoc place = parser.getCurrentLocation();
    StringRef key;
    if (parser.parseKeyword(&key) || parser.parseEqual())
      return failure();
    if (!seen.insert(key).second)
      return parser.emitError(place, "the tile has `") << key << "` twice";
    StringRef orders = "`row_major`, `col_major` or `none_box`";
    if (key == "blayout" || key == "slayout")
      return word(key == "blayout" ? order : boxOrder, orders);
    if (key == "fractal" || key == "pad" || key == "compact")
      return count(key == "fractal" ? fractal : key == "pad" ? pad : compact);
    if (isShort && key == "valid")
      return pair(validRows.emplace(), validColumns.emplace(), true);
    if (!isShort && (key == "rows" || key == "cols"))
      return count(key == "rows" ? rows : columns);
    if (!isShort && (key == "v_row" || key == "v_col"))
      return extent(key == "v_row" ? validRows : validColumns);
    if (!isShort && key == "dtype")
      return parser.parseType(element);
    return parser.emitError(place, "this spelling of a tile has no `") << key << "`";
  }

  ParseResult all() {
    if (parser.parseLess())
      return failure();
    bool isShort = failed(parser.parseOptionalKeyword("loc"));
    if (isShort ? memory() || parser.parseComma() || pair(rows, columns, false) || parser.parseType(element)
                : parser.parseEqual() || memory())
      return failure();
    while (succeeded(parser.parseOptionalComma()))
      if (field(isShort))
        return failure();
    return parser.parseGreater();
  }

  StringRef fault() const {
    if (!element || rows == 0 || columns == 0)
      return "a tile needs an element type, and at least one row and one column";
    if (validRows.value_or(0) > rows || validColumns.value_or(0) > columns)
      return "a tile's valid region cannot be larger than the tile";
    return order == Order::is_none_box ? "`blayout` is `row_major` or `col_major`" : "";
  }
};

} // namespace

Type TileType::parse(AsmParser &parser) {
  SMLoc place = parser.getCurrentLocation();
  TileFields tile{parser};
  if (tile.all())
    return {};
  if (!tile.fault().empty())
    return parser.emitError(place, tile.fault()), Type();
  return get(parser.getContext(), *tile.space, tile.element, tile.rows, tile.columns,
             tile.validRows.value_or(tile.rows), tile.validColumns.value_or(tile.columns), *tile.order, *tile.boxOrder,
             tile.fractal, tile.pad, tile.compact);
}

void TileType::print(AsmPrinter &printer) const {
  printer << "<loc=" << stringifyEnum(getSpace()) << ", dtype=" << getElement() << ", rows=" << getRows()
          << ", cols=" << getColumns() << ", v_row=";
  printExtent(printer, getValidRows());
  printer << ", v_col=";
  printExtent(printer, getValidColumns());
  printer << ", blayout=" << stringifyEnum(getOrder()) << ", slayout=" << stringifyEnum(getBoxOrder())
          << ", fractal=" << getFractal() << ", pad=" << getPad();
  if (getCompact())
    printer << ", compact=" << getCompact();
  printer << ">";
}

} // namespace choir::pto

using namespace choir::pto;

#include "pto.dialect.cpp.inc"
#include "pto.enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "pto.attrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "pto.types.cpp.inc"
#define GET_OP_CLASSES
#include "pto.ops.cpp.inc"

LogicalResult InitialiseaicOp::verify() { return verifyFrontInitialiser(*this); }
LogicalResult InitialiseaivOp::verify() { return verifyFrontInitialiser(*this); }

// An attribute that is not defined here is kept as text, so that what holds it can be read, or refused by its name.
Attribute PtoDialect::parseAttribute(DialectAsmParser &parser, Type type) const {
  StringRef mnemonic;
  Attribute known;
  if (generatedAttributeParser(parser, &mnemonic, type, known).has_value())
    return known;
  Builder &builder = parser.getBuilder();
  return OpaqueAttr::get(builder.getStringAttr(getNamespace()), parser.getFullSymbolSpec(), builder.getNoneType());
}

void PtoDialect::printAttribute(Attribute attribute, DialectAsmPrinter &printer) const {
  (void)generatedAttributePrinter(attribute, printer);
}

void PtoDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pto.attrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "pto.types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "pto.ops.cpp.inc"
      >();
}

extern "C" {
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Pto, pto, PtoDialect)

// The C API cannot see into a dialect's own types and attributes. These are for src/ascend/syntax.rs.
MlirStringRef choir_pto_case(MlirAttribute attribute) {
  return wrap(llvm::TypeSwitch<Attribute, StringRef>(unwrap(attribute))
                  .Case<SpaceAttr, CoreAttr, LayoutAttr>([](auto known) { return stringifyEnum(known.getValue()); })
                  .Case([](StringAttr word) { return word.getValue(); })
                  .Case([](OpaqueAttr unknown) {
                    // Of `kind<word>` or `kind word`.
                    StringRef text = unknown.getAttrData().rtrim("> ");
                    return text.substr(text.find_first_of("< ") + 1).ltrim("< ");
                  })
                  .Default(StringRef("")));
}

bool choir_pto_is_pointer(MlirType type) { return isa<PointerType>(unwrap(type)); }

const int64_t *choir_pto_extents(MlirType type, size_t *rank) {
  ArrayRef<int64_t> extents = llvm::TypeSwitch<Type, ArrayRef<int64_t>>(unwrap(type))
                                  .Case<ViewType, WindowType>([](auto known) { return known.getShape(); })
                                  .Default(ArrayRef<int64_t>());
  *rank = extents.size();
  return extents.data();
}

struct RawTile {
  MlirStringRef space;
  int64_t shape[2], valid[2], fractal, pad, compact;
  Order order, boxOrder;
};

RawTile choir_pto_tile(MlirType type) {
  auto tile = cast<TileType>(unwrap(type));
  return {wrap(stringifyEnum(tile.getSpace())), {tile.getRows(), tile.getColumns()},
          {tile.getValidRows(), tile.getValidColumns()}, tile.getFractal(), tile.getPad(), tile.getCompact(),
          tile.getOrder(), tile.getBoxOrder()};
}
}
