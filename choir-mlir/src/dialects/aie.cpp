// Registers the `aie` and `aiex` dialects, and gives the parts of their syntax that ODS cannot express.
// Their checks and passes are in Rust.

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/FoldInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "packed.h"

#include "aie.dialect.h.inc"
#include "aie.enums.h.inc"
#include "aiex.dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "aie.attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "aie.types.h.inc"
#define GET_TYPEDEF_CLASSES
#include "aiex.types.h.inc"
#define GET_OP_CLASSES
#include "aie.ops.h.inc"
#define GET_OP_CLASSES
#include "aiex.ops.h.inc"

using namespace mlir;
using namespace aie;

// Both are in src/aie/hooks.rs.
extern "C" MlirIdentifier choir_aie_result_name(MlirOperation op);
extern "C" bool choir_aie_shorten_ring(MlirOperation start);

static void suggest(Operation *op, OpAsmSetValueNameFn set) {
  if (StringAttr name = unwrap(choir_aie_result_name(wrap(op))); !name.empty())
    set(op->getResult(0), name);
}

LogicalResult DmaStartOp::canonicalize(DmaStartOp op, PatternRewriter &rewriter) {
  if (!choir_aie_shorten_ring(wrap(op.getOperation())))
    return failure();
  rewriter.modifyOpInPlace(op, [] {});
  return success();
}

// MLIR refuses a use inside a function before the checks in Rust run, and would not say what to do about it.
static LogicalResult checkScope(Operation *op) {
  auto scope = [](Operation *inner) { return inner->getParentWithTrait<OpTrait::IsIsolatedFromAbove>(); };
  for (Operation *user : op->getUsers())
    if (scope(user) != scope(op))
      return op->emitOpError("is accessed outside of a tile").attachNote(user->getLoc())
             << "user; move this into an `aie.core`, or pass the value as an argument";
  return success();
}

LogicalResult BufferOp::verify() { return checkScope(*this); }
LogicalResult LockOp::verify() { return checkScope(*this); }

LogicalResult aiex::BlockFloatType::verify(function_ref<InFlightDiagnostic()> error, StringRef format) {
  if (format == "v8bfp16ebs8" || format == "v16bfp16ebs16")
    return success();
  return error() << "Invalid block type: " << format << ". Known types are: v8bfp16ebs8, v16bfp16ebs16.";
}

using Operand = OpAsmParser::UnresolvedOperand;

// `@name(%a: T, ...) attributes {...} { ... }`

static constexpr StringLiteral unnamed = "sequence";

static ParseResult parseRoutine(OpAsmParser &parser, StringAttr &name, Region &body, NamedAttrList &attributes) {
  if (parser.parseOptionalSymbolName(name))
    name = parser.getBuilder().getStringAttr(unnamed);
  SmallVector<OpAsmParser::Argument> arguments;
  if (parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren, true) ||
      parser.parseOptionalAttrDictWithKeyword(attributes) || parser.parseRegion(body, arguments) ||
      parser.parseOptionalAttrDict(attributes))
    return failure();
  if (body.empty())
    body.emplaceBlock();
  return success();
}

static void printRoutine(OpAsmPrinter &out, Operation *op, StringAttr name, Region &body, DictionaryAttr) {
  if (name != unnamed) {
    out << ' ';
    out.printSymbolName(name);
  }
  out << '(';
  llvm::interleaveComma(body.getArguments(), out, [&](BlockArgument argument) { out.printRegionArgument(argument); });
  out << ')';
  out.printOptionalAttrDictWithKeyword(op->getAttrs(), {"sym_name"});
  out << ' ';
  out.printRegion(body, false);
}

// A number, or `?` to leave it to the placer

static ParseResult parseCoordinate(OpAsmParser &parser, IntegerAttr &number) {
  if (succeeded(parser.parseOptionalQuestion()))
    return success();
  return parser.parseAttribute(number, parser.getBuilder().getI32Type());
}

static void printCoordinate(OpAsmPrinter &out, Operation *, IntegerAttr number) {
  if (number)
    out << number.getInt();
  else
    out << '?';
}

// A value or a number

static ParseResult parseScalar(OpAsmParser &parser, std::optional<Operand> &value, IntegerAttr &number) {
  Operand operand;
  OptionalParseResult parsed = parser.parseOptionalOperand(operand);
  if (!parsed.has_value())
    return parser.parseAttribute(number, parser.getBuilder().getI32Type());
  value = operand;
  return *parsed;
}

static void printScalar(OpAsmPrinter &out, Operation *, Value value, IntegerAttr number) {
  if (value)
    out << value;
  else if (number)
    out << number.getInt();
}

// `%id repeat %count`, which as operands are the other way round

static ParseResult parsePush(OpAsmParser &parser, SmallVectorImpl<Operand> &values) {
  values.resize(2);
  return failure(parser.parseOperand(values[1]) || parser.parseKeyword("repeat") || parser.parseOperand(values[0]));
}

static void printPush(OpAsmPrinter &out, Operation *, OperandRange values) {
  out << values.back() << " repeat " << values.front();
}

// `<"EVENT">` or `<Family::EVENT>`

static ParseResult parseEvent(OpAsmParser &parser, StringAttr &event) {
  std::string name;
  if (parser.parseLess() || parser.parseKeywordOrString(&name))
    return failure();
  if (StringRef member; succeeded(parser.parseOptionalColon())) {
    if (parser.parseColon() || parser.parseKeyword(&member))
      return failure();
    name += "::" + member.str();
  }
  event = parser.getBuilder().getStringAttr(name);
  return parser.parseGreater();
}

static void printEvent(OpAsmPrinter &out, Operation *, StringAttr event) {
  auto isWord = [](StringRef word) {
    return !word.empty() && llvm::isAlpha(word[0]) &&
           llvm::all_of(word, [](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
  };
  auto [family, member] = event.getValue().split("::");
  if (isWord(family) && isWord(member))
    out << '<' << event.getValue() << '>';
  else
    out << '<' << event << '>';
}

// ` = dense<...>`, after a buffer's type

static ParseResult parseContents(OpAsmParser &parser, Type type, ElementsAttr &contents) {
  if (parser.parseOptionalEqual())
    return success();
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || !memref.hasStaticShape())
    return parser.emitError(parser.getNameLoc(), "needs a memref of fixed size to hold initial values");
  return parser.parseAttribute(contents, RankedTensorType::get(memref.getShape(), memref.getElementType()));
}

static void printContents(OpAsmPrinter &out, Operation *, Type, ElementsAttr contents) {
  if (contents) {
    out << " = ";
    out.printAttributeWithoutType(contents);
  }
}

// `, offset, length, [dimensions], [padding], pad_value = v`, each of which may be the last

static ParseResult parseInOrder(OpAsmParser &parser, IntegerAttr &offset, IntegerAttr &length, LayoutAttr &layout,
                                PaddingsAttr &padding, IntegerAttr &fill) {
  Type i32 = parser.getBuilder().getI32Type();
  while (!fill && succeeded(parser.parseOptionalComma())) {
    int32_t number;
    OptionalParseResult counted = length || layout ? OptionalParseResult() : parser.parseOptionalInteger(number);
    ParseResult parsed = success();
    if (counted.has_value()) {
      if (succeeded(parsed = *counted))
        (offset ? length : offset) = IntegerAttr::get(i32, number);
    } else if (padding || succeeded(parser.parseOptionalKeyword("pad_value"))) {
      parsed = failure((padding && parser.parseKeyword("pad_value")) || parser.parseEqual() ||
                       parser.parseAttribute(fill, i32));
    } else {
      parsed = layout ? parser.parseCustomAttributeWithFallback(padding) : parser.parseCustomAttributeWithFallback(layout);
    }
    if (parsed)
      return failure();
  }
  return success();
}

static void printInOrder(OpAsmPrinter &out, Operation *op, IntegerAttr offset, IntegerAttr length, LayoutAttr layout,
                         PaddingsAttr padding, IntegerAttr fill) {
  if (int64_t start = offset ? offset.getInt() : 0; start || length)
    out << ", " << start;
  if (length)
    out << ", " << length.getInt();
  if (layout || padding) {
    out << ", ";
    out.printStrippedAttrOrType(layout ? layout : LayoutAttr::get(op->getContext(), {}));
  }
  if (padding) {
    out << ", ";
    out.printStrippedAttrOrType(padding);
  }
  if (fill && fill.getInt())
    out << ", pad_value = " << fill.getInt();
}

// The same, or `offset = o len = n sizes = [...] strides = [...] pad [...]`, in which any number may be a value

static ParseResult parseTransfer(OpAsmParser &parser, SmallVectorImpl<Operand> &values, SmallVectorImpl<Type> &types,
                                 IntegerAttr &offset, IntegerAttr &length, LayoutAttr &layout, PaddingsAttr &padding,
                                 IntegerAttr &fill, IntegerAttr &fixedOffset, IntegerAttr &fixedLength,
                                 DenseI64ArrayAttr &sizes, DenseI64ArrayAttr &strides, DenseI32ArrayAttr &segments) {
  Builder &builder = parser.getBuilder();
  SmallVector<int32_t> counts = {1};
  bool isNamed = false;
  auto field = [&](StringRef name, unsigned bits, function_ref<ParseResult()> parse) -> ParseResult {
    if (succeeded(parser.parseOptionalKeyword(name))) {
      isNamed = true;
      if (parser.parseEqual() || parse())
        return failure();
    }
    counts.push_back(values.size() - types.size());
    types.resize(values.size(), builder.getIntegerType(bits));
    return success();
  };
  auto scalar = [&](IntegerAttr &number) {
    std::optional<Operand> value;
    ParseResult parsed = parseScalar(parser, value, number);
    if (value)
      values.push_back(*value);
    return parsed;
  };
  if (field("offset", 32, [&] { return scalar(fixedOffset); }) ||
      field("len", 32, [&] { return scalar(fixedLength); }) ||
      field("sizes", 64, [&] { return parseDynamicIndexList(parser, values, sizes); }) ||
      field("strides", 64, [&] { return parseDynamicIndexList(parser, values, strides); }))
    return failure();
  if (!values.empty())
    segments = builder.getDenseI32ArrayAttr(counts);
  if (succeeded(parser.parseOptionalKeyword("pad")))
    return parser.parseCustomAttributeWithFallback(padding);
  return isNamed ? ParseResult(success()) : parseInOrder(parser, offset, length, layout, padding, fill);
}

static void printTransfer(OpAsmPrinter &out, Operation *op, OperandRange values, TypeRange, IntegerAttr offset,
                          IntegerAttr length, LayoutAttr layout, PaddingsAttr padding, IntegerAttr fill,
                          IntegerAttr fixedOffset, IntegerAttr fixedLength, DenseI64ArrayAttr sizes,
                          DenseI64ArrayAttr strides, DenseI32ArrayAttr segments) {
  if (offset || length || layout || fill)
    return printInOrder(out, op, offset, length, layout, padding, fill);
  size_t used = 0;
  auto next = [&] { return used < values.size() ? values[used++] : Value(); };
  auto scalar = [&](StringRef name, int segment, IntegerAttr number) {
    Value value = segments && segment < segments.size() && segments[segment] ? next() : Value();
    if (value || number) {
      out << ' ' << name << " = ";
      printScalar(out, op, value, number);
    }
  };
  auto list = [&](StringRef name, DenseI64ArrayAttr numbers) {
    if (!numbers)
      return;
    out << ' ' << name << " = [";
    llvm::interleaveComma(numbers.asArrayRef(), out, [&](int64_t number) {
      if (ShapedType::isDynamic(number))
        out << next();
      else
        out << number;
    });
    out << ']';
  };
  scalar("offset", 1, fixedOffset);
  scalar("len", 2, fixedLength);
  list("sizes", sizes);
  list("strides", strides);
  if (padding) {
    out << " pad ";
    out.printStrippedAttrOrType(padding);
  }
}

// The ends of an object FIFO, each a tile with an optional layout

static ParseResult parseLayout(OpAsmParser &parser, StringRef keyword, LayoutAttr &layout) {
  layout = LayoutAttr::get(parser.getContext(), {});
  return parser.parseOptionalKeyword(keyword) ? ParseResult(success()) : parser.parseCustomAttributeWithFallback(layout);
}

static void printLayout(OpAsmPrinter &out, StringRef keyword, LayoutAttr layout) {
  if (!layout.empty()) {
    out << ' ' << keyword << ' ';
    out.printStrippedAttrOrType(layout);
  }
}

static ParseResult parseProducer(OpAsmParser &parser, LayoutAttr &layout) {
  return parseLayout(parser, "dimensionsToStream", layout);
}

static void printProducer(OpAsmPrinter &out, Operation *, LayoutAttr layout) {
  printLayout(out, "dimensionsToStream", layout);
}

static ParseResult parseConsumers(OpAsmParser &parser, SmallVectorImpl<OpAsmParser::UnresolvedOperand> &tiles,
                                  LayoutsAttr &layouts) {
  SmallVector<LayoutAttr> each;
  if (parser.parseCommaSeparatedList([&] {
        return failure(parser.parseOperand(tiles.emplace_back()) ||
                       parseLayout(parser, "dimensionsFromStream", each.emplace_back()));
      }))
    return failure();
  layouts = LayoutsAttr::get(parser.getContext(), each);
  return success();
}

static void printConsumers(OpAsmPrinter &out, Operation *, OperandRange tiles, LayoutsAttr layouts) {
  for (size_t index = 0; index < tiles.size(); ++index) {
    out << (index ? ", " : "") << tiles[index];
    if (index < layouts.size())
      printLayout(out, "dimensionsFromStream", layouts[index]);
  }
}

// ` = [dense<...> : T, ...]`, one for each of the producer's objects

static ParseResult parseObjects(OpAsmParser &parser, Attribute depths, ArrayAttr &objects) {
  if (parser.parseOptionalEqual())
    return success();
  if (parser.parseAttribute(objects))
    return failure();
  auto list = dyn_cast<ArrayAttr>(depths);
  auto depth = dyn_cast<IntegerAttr>(list && !list.empty() ? list[0] : depths);
  if (depth && depth.getValue() != objects.size())
    return parser.emitError(parser.getNameLoc(), "initial values should initialize all objects");
  if (!llvm::all_of(objects, llvm::IsaPred<ElementsAttr>))
    return parser.emitError(parser.getNameLoc(), "initial value should be an elements attribute");
  return success();
}

static void printObjects(OpAsmPrinter &out, Operation *, Attribute, ArrayAttr objects) {
  if (objects)
    out << " = " << objects;
}

// `(type, ...)`, which may be empty

static ParseResult parseTypes(OpAsmParser &parser, SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                        [&] { return parser.parseType(types.emplace_back()); });
}

static void printTypes(OpAsmPrinter &out, Operation *, TypeRange types) { out << '(' << types << ')'; }

// `[start:end]`

static ParseResult parseRange(OpAsmParser &parser, IntegerAttr &offset, IntegerAttr &length) {
  int64_t start, end;
  if (parser.parseLSquare() || parser.parseInteger(start) || parser.parseColon() || parser.parseInteger(end) ||
      parser.parseRSquare())
    return failure();
  if (start < 0 || end <= start)
    return parser.emitError(parser.getNameLoc(), "needs a range with 0 <= start < end");
  offset = parser.getBuilder().getI64IntegerAttr(start);
  length = parser.getBuilder().getI64IntegerAttr(end - start);
  return success();
}

static void printRange(OpAsmPrinter &out, Operation *, IntegerAttr offset, IntegerAttr length) {
  out << '[' << offset.getInt() << ':' << offset.getInt() + length.getInt() << ']';
}

#include "aie.dialect.cpp.inc"
#include "aie.enums.cpp.inc"
#include "aiex.dialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "aie.attrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "aie.types.cpp.inc"
#define GET_OP_CLASSES
#include "aie.ops.cpp.inc"

namespace {
// A core is a program of its own, so its constants stay inside it.
struct KeepConstants : DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;
  bool shouldMaterializeInto(Region *region) const final { return isa<CoreOp>(region->getParentOp()); }
};
} // namespace

void AieDialect::initialize() {
  addAttributes<PacketAttr, DimensionAttr, PaddingAttr, IterationAttr, LayoutAttr, LayoutsAttr, PaddingsAttr>();
  addTypes<FifoType, WindowType>();
  addInterfaces<KeepConstants>();
  addOperations<
#define GET_OP_LIST
#include "aie.ops.cpp.inc"
      >();
}

// The generated files of the two dialects have helpers of the same names.
#define generatedTypeParser aiexTypeParser
#define generatedTypePrinter aiexTypePrinter
#define GET_TYPEDEF_CLASSES
#include "aiex.types.cpp.inc"
#define GET_OP_CLASSES
#include "aiex.ops.cpp.inc"

void aiex::AiexDialect::initialize() {
  addTypes<BlockFloatType>();
  addOperations<
#define GET_OP_LIST
#include "aiex.ops.cpp.inc"
      >();
}

extern "C" {
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Aie, aie, aie::AieDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Aiex, aiex, aiex::AiexDialect)

// The C API cannot see into a dialect's own attributes. These are for src/aie/read.rs.
MlirAttribute choir_aie_element(MlirAttribute list, size_t index) {
  auto pick = [&](auto known) { return index < known.size() ? Attribute(known.getValue()[index]) : Attribute(); };
  return wrap(llvm::TypeSwitch<Attribute, Attribute>(unwrap(list))
                  .Case<LayoutAttr, LayoutsAttr, PaddingsAttr>(pick)
                  .Default(Attribute()));
}

bool choir_aie_iteration(MlirAttribute attribute, int64_t *numbers) {
  auto iteration = dyn_cast<IterationAttr>(unwrap(attribute));
  if (iteration)
    numbers[0] = iteration.getSize(), numbers[1] = iteration.getStride(), numbers[2] = iteration.getCurrent();
  return bool(iteration);
}

bool choir_aie_pair(MlirAttribute attribute, int64_t *pair) {
  auto give = [&](int64_t first, int64_t second) { return pair[0] = first, pair[1] = second, true; };
  return llvm::TypeSwitch<Attribute, bool>(unwrap(attribute))
      .Case([&](PacketAttr packet) { return give(packet.getPktType(), packet.getPktId()); })
      .Case([&](DimensionAttr dimension) { return give(dimension.getSize(), dimension.getStride()); })
      .Case([&](PaddingAttr padding) { return give(padding.getConstPadBefore(), padding.getConstPadAfter()); })
      .Default(false);
}
}
