// Tiles and pipes of Ascend NPUs. docs/ascend.md gives their meaning.
//
// None is declared pure: tile ops write their `outs`, and two `alloc_tile`s are two tiles.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "packed.td"

def Pto_Dialect : Dialect {
  let name = "pto";
  let cppNamespace = "::choir::pto";
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser, ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attribute, ::mlir::DialectAsmPrinter &printer) const override;
  }];
}

// Attributes

class Pto_Words<string name, list<string> words>
    : I32EnumAttr<name, "", !foreach(i, !range(words), I32EnumAttrCase<"is_" # words[i], i, words[i]>)> {
  let cppNamespace = "::choir::pto";
  let genSpecializedAttr = 0;
}

def Pto_Space : Pto_Words<"Space", ["gm", "vec", "mat", "left", "right", "acc", "bias", "scaling", "zero"]>;
def Pto_Core : Pto_Words<"Core", ["cube", "vector"]>;
def Pto_Layout : Pto_Words<"Layout", ["nd", "dn", "nz"]>;
def Pto_Order : Pto_Words<"Order", ["none_box", "row_major", "col_major"]>;

let assemblyFormat = "`<` $value `>`" in {
  def Pto_SpaceAttr : EnumAttr<Pto_Dialect, Pto_Space, "address_space">;
  def Pto_CoreAttr : EnumAttr<Pto_Dialect, Pto_Core, "kernel_kind">;
  def Pto_LayoutAttr : EnumAttr<Pto_Dialect, Pto_Layout, "layout">;
}

class Pto_Among<Attr base, list<int> values, string text> : ConfinedAttr<base, [AttrConstraint<
    Or<!foreach(value, values, CPred<"::llvm::cast<::mlir::IntegerAttr>($_self).getInt() == " # value>)>,
    "that is " # text>]>;

def Pto_Directions : Pto_Among<I8Attr, [1, 2, 3], "1 (cube to vector), 2 (vector to cube) or 3 (both)">;
def Pto_Split : Pto_Among<I8Attr, [0, 1, 2, 3, 4], "0 (whole), 1 (rows), 2 (columns), 3 (odd rows) or 4 (odd columns)">;
def Pto_Positive : ConfinedAttr<I32Attr, [IntPositive]>;
def Pto_Natural : ConfinedAttr<I32Attr, [IntNonNegative]>;

// Types

class Pto_Type<string name, string word> : TypeDef<Pto_Dialect, name> {
  let mnemonic = word;
  let summary = "!pto." # word;
}

def Pto_Pipe : Pto_Type<"Pipe", "pipe">;

def Pto_Pointer : Pto_Type<"Pointer", "ptr"> {
  let parameters = (ins "::mlir::Type":$element);
  let assemblyFormat = "`<` $element `>`";
}

class Pto_Shaped<string name, string word> : Pto_Type<name, word> {
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$element);
  let assemblyFormat = "`<` custom<Shape>($shape, $element) `>`";
}

def Pto_View : Pto_Shaped<"View", "tensor_view">;
def Pto_Window : Pto_Shaped<"Window", "partition_tensor_view">;

def Pto_Tile : Pto_Type<"Tile", "tile_buf"> {
  let parameters = (ins "::choir::pto::Space":$space, "::mlir::Type":$element, "int64_t":$rows, "int64_t":$columns,
                        "int64_t":$validRows, "int64_t":$validColumns, "::choir::pto::Order":$order,
                        "::choir::pto::Order":$boxOrder, "int64_t":$fractal, "int64_t":$pad, "int64_t":$compact);
  let hasCustomAssemblyFormat = 1;
}

def Pto_Global : AnyTypeOf<[Pto_Pointer, AnyMemRef]>;
def Pto_Number : AnyTypeOf<[AnyInteger, AnyFloat]>;

// Operations

class Pto_Op<string mnemonic, list<Trait> traits = []> : Op<Pto_Dialect, mnemonic, traits>, Packable {
  // Nothing builds these from C++, and builders would be much of the time that it takes to compile.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{ (void)$_state; }]>];
}

class Pto_Rule<string text, string condition> : PredOpTrait<text, CPred<condition>>;

// Pieces of syntax. After a `#`, TableGen takes a global's name as text, so they are fields.
class Syntax {
  string a = "custom<Tile>(type($a))";
  string b = "custom<Tile>(type($b))";
  string keys = "custom<Keys>(attr-dict)";
}

// Its syntax is `parse<Form>` and `print<Form>` in pto.cpp.
class Pto_HandWritten<string mnemonic, string form, list<Trait> traits = []> : Pto_Op<mnemonic, traits> {
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = packing #
      "ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) { return parse" # form #
      "(parser, state); } void $cppClass::print(OpAsmPrinter &printer) { print" # form # "(printer, *this); }";
}

// With both consumers' buffers and no view, the count of operands tells which is which, and it needs no sizes.
class Pto_FrontInitialise<string mnemonic> : Pto_HandWritten<mnemonic, "FrontInitialiser">,
    Packed<"dir_mask nosplit? slot_size"> {
  let hasVerifier = 1;
  let arguments = (ins OptionalAttr<Pto_Natural>:$id, Pto_Directions:$dir_mask, Pto_Positive:$slot_size,
                       OptionalAttr<Pto_Positive>:$slot_num, OptionalAttr<Pto_Positive>:$local_slot_num,
                       OptionalAttr<BoolAttr>:$nosplit, OptionalAttr<DenseI32ArrayAttr>:$operandSegmentSizes,
                       Variadic<AnyType>:$rings);
}

class Pto_FrontPush<string mnemonic> : Pto_Op<mnemonic>, Packed<"split"> {
  let arguments = (ins Pto_Tile:$tile, OptionalAttr<Pto_Natural>:$id, Pto_Split:$split);
  let assemblyFormat = "`(` $tile `:` custom<Tile>(type($tile)) `)` " # Syntax<>.keys;
}

class Pto_FrontPop<string mnemonic> : Pto_Op<mnemonic, [
    Pto_Rule<"the valid rows and columns come together", "$valid.size() == 0 || $valid.size() == 2">,
    Pto_Rule<"a tile whose valid shape is given has `v_row=?, v_col=?`",
             "$valid.empty() || hasOpenShape($tile.getType())">]>, Packed<"split"> {
  let arguments = (ins Variadic<Index>:$valid, OptionalAttr<Pto_Natural>:$id, Pto_Split:$split);
  let results = (outs Pto_Tile:$tile);
  let assemblyFormat = "(`(` $valid^ `)`)? " # Syntax<>.keys # " `->` custom<Tile>(type($tile))";
}

class Pto_FrontFree<string mnemonic> : Pto_Op<mnemonic>, Packed<"split"> {
  let arguments = (ins OptionalAttr<Pto_Natural>:$id, Pto_Split:$split);
  let assemblyFormat = Syntax<>.keys;
}

foreach side = ["aic", "aiv"] in {
  def Pto_Initialise # side # Op : Pto_FrontInitialise<side # "_initialize_pipe">;
  def Pto_PushTo # side # Op : Pto_FrontPush<"tpush_to_" # side>;
  def Pto_PopFrom # side # Op : Pto_FrontPop<"tpop_from_" # side>;
  def Pto_FreeFrom # side # Op : Pto_FrontFree<"tfree_from_" # side>;
}

// `auto` is a word of C++, and `location` is taken in MLIR's generated code.
def Pto_ReserveOp : Pto_Op<"reserve_buffer", [
    Pto_Rule<"`auto = true` has no `base`, and `auto = false` has one",
             "getAutomatic() != getBase().has_value()">]> {
  let arguments = (ins StrAttr:$name, Pto_Positive:$size, Pto_SpaceAttr:$space, BoolAttr:$automatic,
                       OptionalAttr<Pto_Natural>:$base);
  let results = (outs I32:$address);
  let assemblyFormat = [{
    ` ` `{` `name` `=` $name `,` `size` `=` $size `,` `location` `=` custom<Space>($space) `,` `auto` `=` $automatic
    (`,` `base` `=` $base^)? `}` attr-dict `->` type($address)
  }];
}

def Pto_ImportOp : Pto_Op<"import_reserved_buffer"> {
  let arguments = (ins StrAttr:$name, FlatSymbolRefAttr:$peer_func);
  let results = (outs I32:$address);
  let assemblyFormat = "` ` `{` `name` `=` $name `,` `peer_func` `=` $peer_func `}` attr-dict `->` type($address)";
}

defvar HasPeerAddress = Pto_Rule<"a two-way pipe has two local addresses, and a one-way pipe has one",
                                 "(getDirMask() == 3) == bool(getPeer())">;

def Pto_LocalPipeOp : Pto_HandWritten<"initialize_l2l_pipe", "LoweredInitialiser", [HasPeerAddress]> {
  let arguments = (ins Pto_Directions:$dir_mask, Pto_Positive:$slot_size, Pto_Positive:$slot_num,
                       OptionalAttr<Pto_Natural>:$flag_base, OptionalAttr<BoolAttr>:$nosplit,
                       AnyType:$local, Optional<AnyType>:$peer);
  let results = (outs Pto_Pipe:$pipe);
}

def Pto_GlobalPipeOp : Pto_HandWritten<"initialize_l2g2l_pipe", "LoweredInitialiser", [HasPeerAddress,
    Pto_Rule<"`local_slot_num` is at most `slot_num`", "getLocalSlotNum().value_or(0) <= getSlotNum()">]> {
  let arguments = (ins Pto_Directions:$dir_mask, Pto_Positive:$slot_size, Pto_Positive:$slot_num,
                       OptionalAttr<Pto_Positive>:$local_slot_num, OptionalAttr<Pto_Natural>:$flag_base,
                       OptionalAttr<BoolAttr>:$nosplit, Pto_Global:$ring, AnyType:$local, Optional<AnyType>:$peer);
  let results = (outs Pto_Pipe:$pipe);
}

class Pto_Transfer<string mnemonic> : Pto_Op<mnemonic> {
  let arguments = (ins Pto_Tile:$tile, Pto_Pipe:$pipe, Pto_Split:$split);
  let assemblyFormat =
      "`(` $tile `,` $pipe `:` custom<Tile>(type($tile)) `,` qualified(type($pipe)) `)` " # Syntax<>.keys;
}

def Pto_PushOp : Pto_Transfer<"tpush">;
def Pto_PopOp : Pto_Transfer<"tpop">;

def Pto_FreeOp : Pto_Op<"tfree"> {
  let arguments = (ins Pto_Pipe:$pipe, Pto_Split:$split);
  let assemblyFormat = "`(` $pipe `:` qualified(type($pipe)) `)` " # Syntax<>.keys;
}

def Pto_DeclareOp : Pto_Op<"declare_tile"> {
  let results = (outs Pto_Tile:$tile);
  let assemblyFormat = "attr-dict `->` custom<Tile>(type($tile))";
}

def Pto_SetValidOp : Pto_Op<"set_validshape", [
    Pto_Rule<"a tile whose valid shape is given has `v_row=?, v_col=?`", "hasOpenShape($tile.getType())">]> {
  let arguments = (ins Pto_Tile:$tile, Index:$rows, Index:$columns);
  let assemblyFormat = "$tile `,` $rows `,` $columns attr-dict `:` custom<Tile>(type($tile))";
}

def Pto_AllocateOp : Pto_Op<"alloc_tile", [AttrSizedOperandSegments]> {
  let arguments = (ins Optional<I64>:$addr, Optional<Index>:$valid_row, Optional<Index>:$valid_col);
  let results = (outs Pto_Tile:$tile);
  let assemblyFormat = [{
    (`addr` `=` $addr^)? (`valid_row` `=` $valid_row^)? (`valid_col` `=` $valid_col^)? attr-dict
    `:` custom<Tile>(type($tile))
  }];
}

def Pto_MakeViewOp : Pto_Op<"make_tensor_view", [AttrSizedOperandSegments,
    TypesMatchWith<"the pointer has the view's element type", "view", "pointer", "pointerInto($_self)">]> {
  let arguments = (ins Pto_Pointer:$pointer, Variadic<Index>:$shape, Variadic<Index>:$strides,
                       OptionalAttr<Pto_LayoutAttr>:$layout);
  let results = (outs Pto_View:$view);
  let assemblyFormat = [{
    $pointer `,` `shape` `=` `[` $shape `]` `,` `strides` `=` `[` $strides `]` attr-dict `:` custom<View>(type($view))
  }];
}

def Pto_PartitionOp : Pto_Op<"partition_view", [AttrSizedOperandSegments]> {
  let arguments = (ins Pto_View:$view, Variadic<Index>:$offsets, Variadic<Index>:$sizes);
  let results = (outs Pto_Window:$window);
  let assemblyFormat = [{
    $view `,` `offsets` `=` `[` $offsets `]` `,` `sizes` `=` `[` $sizes `]` attr-dict
    `:` custom<View>(type($view)) `->` custom<Window>(type($window))
  }];
}

def Pto_OffsetOp : Pto_Op<"addptr", [AllTypesMatch<["pointer", "moved"]>]> {
  let arguments = (ins Pto_Pointer:$pointer, Index:$elements);
  let results = (outs Pto_Pointer:$moved);
  let assemblyFormat = [{
    $pointer `,` $elements attr-dict `:` custom<Pointer>(type($pointer)) `->` custom<Pointer>(type($moved))
  }];
}

def Pto_ReadOp : Pto_Op<"load_scalar"> {
  let arguments = (ins Pto_Pointer:$pointer, Index:$index);
  let results = (outs Pto_Number:$number);
  let assemblyFormat = "$pointer `[` $index `]` attr-dict `:` custom<Pointer>(type($pointer)) `->` type($number)";
}

def Pto_SignalsOp : Pto_Op<"set_ffts"> {
  let arguments = (ins AnyTypeOf<[Pto_Pointer, AnyMemRef, I64]>:$address);
  let assemblyFormat = "$address attr-dict `:` custom<Pointer>(type($address))";
}

class Pto_Query<string mnemonic> : Pto_Op<mnemonic> {
  let results = (outs I64:$answer);
  let assemblyFormat = "attr-dict";
}

def Pto_BlockOp : Pto_Query<"get_block_idx">;
def Pto_BlocksOp : Pto_Query<"get_block_num">;
def Pto_SubBlockOp : Pto_Query<"get_subblock_idx">;
def Pto_SubBlocksOp : Pto_Query<"get_subblock_num">;

class Pto_TileOp<string mnemonic, dag inputs, string format> : Pto_Op<mnemonic> {
  let arguments = !con(inputs, (ins Pto_Tile:$out));
  let assemblyFormat = "`ins` `(` " # format # " `)` `outs` `(` $out `:` custom<Tile>(type($out)) `)` attr-dict";
}

def Pto_LoadOp : Pto_TileOp<"tload", (ins Pto_Window:$window), "$window `:` custom<Window>(type($window))">;

def Pto_StoreOp : Pto_Op<"tstore"> {
  let arguments = (ins Pto_Tile:$a, Pto_Window:$window);
  let assemblyFormat =
      "`ins` `(` $a `:` " # Syntax<>.a # " `)` `outs` `(` $window `:` custom<Window>(type($window)) `)` attr-dict";
}

def Pto_PrintOp : Pto_Op<"tprint"> {
  let arguments = (ins Pto_Tile:$a);
  let assemblyFormat = "`ins` `(` $a `:` " # Syntax<>.a # " `)` attr-dict";
}

def Pto_FillOp : Pto_TileOp<"texpands", (ins Pto_Number:$number), "$number `:` type($number)">;

def Pto_AccumulateOp : Pto_TileOp<"tmatmul.acc", (ins Pto_Tile:$sum, Pto_Tile:$a, Pto_Tile:$b),
    "$sum `,` $a `,` $b `:` custom<Tile>(type($sum)) `,` " # Syntax<>.a # " `,` " # Syntax<>.b>;

def Pto_ExtractOp : Pto_TileOp<"textract", (ins Pto_Tile:$a, Index:$row, Index:$column),
    "$a `,` $row `,` $column `:` " # Syntax<>.a # " `,` type($row) `,` type($column)">;

// Each mode is a word in any wrapping. src/ascend/modes.rs reads them.
def Pto_ConvertOp : Pto_HandWritten<"tcvt", "Conversion"> {
  let arguments = (ins Pto_Tile:$a, Pto_Tile:$out, OptionalAttr<AnyAttr>:$rmode, OptionalAttr<AnyAttr>:$sat_mode);
}

foreach word = ["tmov", "tcolexpand", "trowexpand", "trelu", "tneg", "tabs", "texp", "tlog", "tsqrt",
                "trsqrt", "trecip"] in
  def Pto_Unary # word # Op : Pto_TileOp<word, (ins Pto_Tile:$a), "$a `:` " # Syntax<>.a>;

foreach word = ["tmatmul", "tadd", "tsub", "tmul", "tdiv", "tmax", "tmin"] in
  def Pto_Binary # word # Op : Pto_TileOp<word, (ins Pto_Tile:$a, Pto_Tile:$b),
                                          "$a `,` $b `:` " # Syntax<>.a # " `,` " # Syntax<>.b>;

foreach word = ["tadds", "tsubs", "tmuls", "tdivs", "tmaxs", "tmins"] in
  def Pto_Scalar # word # Op : Pto_TileOp<word, (ins Pto_Tile:$a, Pto_Number:$number),
                                          "$a `,` $number `:` " # Syntax<>.a # " `,` type($number)">;

// The second input is scratch.
foreach word = ["trowsum", "trowmax", "trowmin"] in
  def Pto_Reduce # word # Op : Pto_TileOp<word, (ins Pto_Tile:$a, Optional<Pto_Tile>:$b),
                                          "$a (`,` $b^)? `:` " # Syntax<>.a # " (`,` " # Syntax<>.b # "^)?">;
