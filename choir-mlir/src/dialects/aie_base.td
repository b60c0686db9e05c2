// What the `aie` and `aiex` dialects share: their enumerations, attributes and kinds of operation.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "packed.td"

def Aie_Dialect : Dialect {
  let name = "aie";
  let cppNamespace = "::aie";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

// The numbers appear in the generic form, and the Rust side reads them.
class Words<string name, int first, list<string> words> : I32EnumAttr<name, "one of " # !interleave(words, ", "),
    !foreach(index, !range(words), I32EnumAttrCase<words[index], !add(first, index)>)> {
  let cppNamespace = "::aie";
}

def Bundle : Words<"Bundle", 0,
    ["Core", "DMA", "FIFO", "South", "West", "North", "East", "PLIO", "NOC", "Trace", "TileControl"]>;
def Side : Words<"Side", 3, ["South", "West", "North", "East"]>;
def Direction : Words<"Direction", 0, ["S2MM", "MM2S"]>;
def Action : Words<"Action", 0, ["Acquire", "Release", "AcquireGreaterEqual"]>;
def Waiting : Words<"Waiting", 0, ["NonBlocking", "Blocking"]>;
def FifoEnd : Words<"FifoEnd", 0, ["Produce", "Consume"]>;
def Update : Words<"Update", 0, ["mul", "incr", "decr"]>;
def TileKind : Words<"TileKind", 0, ["CoreTile", "MemTile", "ShimNOCTile", "ShimPLTile"]>;
def Part : Words<"Part", 1,
    ["xcvc1902", "xcve2302", "xcve2802", "npu1", "npu1_1col", "npu1_2col", "npu1_3col", "npu2", "npu2_1col",
     "npu2_2col", "npu2_3col", "npu2_4col", "npu2_5col", "npu2_6col", "npu2_7col"]>;

class Pair<string name, string word, string first, string second> : AttrDef<Aie_Dialect, name> {
  let mnemonic = word;
  let parameters = !dag(ins, ["int64_t", "int64_t"], [first, second]);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Packet : Pair<"Packet", "packet_info", "pkt_type", "pkt_id">;
def Dimension : Pair<"Dimension", "bd_dim_layout", "size", "stride">;
def Padding : Pair<"Padding", "bd_pad_layout", "const_pad_before", "const_pad_after">;
def Iteration : AttrDef<Aie_Dialect, "Iteration"> {
  let mnemonic = "bd_iteration";
  let parameters = (ins "int64_t":$size, "int64_t":$stride, "int64_t":$current);
  let assemblyFormat = "`<` struct(params) `>`";
}
def Layout : ArrayOfAttr<Aie_Dialect, "Layout", "bd_dim_layout_array", "DimensionAttr">;
def Layouts : ArrayOfAttr<Aie_Dialect, "Layouts", "bd_dim_layout_array_array", "LayoutAttr">;
def Paddings : ArrayOfAttr<Aie_Dialect, "Paddings", "bd_pad_layout_array", "PaddingAttr">;

class AtLeast<int least> : ConfinedAttr<I32Attr, [IntMinValue<least>]>;
class Between<Attr integer, int most> : ConfinedAttr<integer, [IntMinValue<0>, IntMaxValue<most>]>;
class ZeroUnlessSet<Attr integer> : DefaultValuedOptionalAttr<integer, "0">;
defvar Flag = DefaultValuedOptionalAttr<BoolAttr, "false">;
defvar Number = OptionalAttr<I32Attr>;
defvar Text = OptionalAttr<StrAttr>;
defvar Choice = OptionalAttr<BoolAttr>;
// A scratchpad parameter that moves a transfer's start, by its name or by its number.
defvar Moved = (ins OptionalAttr<FlatSymbolRefAttr>:$offset_parameter, OptionalAttr<UI8Attr>:$offset_state_table_idx);

// Only the syntax is declared here. What a device can hold is checked in Rust. So is that an operation has each of
// its numbers once, where mlir-aie has spelled them both as attributes and as values (src/aie/spelling.rs).
class Syntax<Dialect dialect, string mnemonic, dag fields, string format, list<Trait> traits>
    : Op<dialect, mnemonic, traits>, Packable {
  let arguments = fields;
  let assemblyFormat = format;
  // Operations are made in Rust, and ODS's own builders are slow to compile.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{ /* Only an implicit `aie.end` is made by this. */ }]>];
}

class Gives<Type type> { dag results = (outs type:$result); }
class Holds<Region kind = AnyRegion> { dag regions = (region kind:$body); }
defvar Listing = SingleBlockImplicitTerminator<"::aie::EndOp">;
defvar TilePort = (ins Index:$tile, Bundle:$bundle, AtLeast<0>:$channel);
defvar InAngles = "`<` $tile `,` $bundle `:` $channel `>` attr-dict";
