// The syntax of mlir-aie's `aie` dialect: what is on the array. docs/aie.md lists the operations.

include "aie_base.td"

class Aie_Type<string name, string word> : TypeDef<Aie_Dialect, name> {
  let mnemonic = word;
  let parameters = (ins "::mlir::MemRefType":$element);
  let assemblyFormat = "`<` $element `>`";
}

def Fifo : Aie_Type<"Fifo", "objectfifo">;
def Window : Aie_Type<"Window", "objectfifosubview">;

class Aie<string mnemonic, dag fields, string format, list<Trait> traits = []>
    : Syntax<Aie_Dialect, mnemonic, fields, format, traits>;

// Its result prints as `%core_0_2`, or under its `sym_name`.
class Named<string mnemonic, dag fields, string format, list<Trait> traits = []>
    : Aie<mnemonic, fields, format, traits # [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition =
      packing # "void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn set) { suggest(*this, set); }";
}

class OnTile<string mnemonic, list<Trait> traits = [], dag more = (ins)>
    : Named<mnemonic, !con((ins Index:$tile), more), "`(` $tile `)` $body attr-dict", traits>, Gives<Index>, Holds;

// The array

def Aie_EndOp : Aie<"end", (ins), "attr-dict", [Terminator]>;
def Aie_DeviceOp : Aie<"device", (ins Part:$device, DefaultValuedStrAttr<SymbolNameAttr, "main">:$sym_name),
    "`(` $device `)` ($sym_name^)? $body attr-dict", [IsolatedFromAbove, Symbol, SymbolTable, Listing]>, Holds;
def Aie_TileOp : Named<"tile", (ins AtLeast<0>:$col, AtLeast<0>:$row, Text:$allocation_scheme),
    "`(` $col `,` $row `)` attr-dict", [Pure]>, Gives<Index>;
def Aie_LogicalTileOp : Named<"logical_tile",
    (ins TileKind:$tile_type, OptionalAttr<AtLeast<0>>:$col, OptionalAttr<AtLeast<0>>:$row, Text:$allocation_scheme),
    "`<` $tile_type `>` `` `(` custom<Coordinate>($col) `,` custom<Coordinate>($row) `)` attr-dict">, Gives<Index>;
def Aie_BufferOp : Named<"buffer",
    (ins Index:$tile, Text:$sym_name, Number:$address, Number:$mem_bank, OptionalAttr<ElementsAttr>:$initial_value,
         Choice:$aligned),
    "`(` $tile `)` attr-dict `:` type($result) `` custom<Contents>(ref(type($result)), $initial_value)">,
    Gives<AnyStaticShapeMemRef>, Packed<"address? initial_value? mem_bank? sym_name?"> {
  let hasVerifier = 1;
}
def Aie_ExternalBufferOp : Named<"external_buffer", (ins Text:$sym_name, OptionalAttr<I64Attr>:$address),
    "attr-dict `:` type($result)">, Gives<AnyMemRef>;
def Aie_LockOp : Named<"lock", (ins Index:$tile, OptionalAttr<AtLeast<0>>:$lockID, Number:$init, Text:$sym_name),
    "`(` $tile (`,` $lockID^)? `)` attr-dict">, Gives<Index> {
  let hasVerifier = 1;
}
def Aie_UseLockOp : Aie<"use_lock",
    (ins Index:$lock, Action:$action, Optional<I32>:$count, Number:$value, OptionalAttr<Waiting>:$blocking,
         DefaultValuedOptionalAttr<BoolAttr, "true">:$acq_en),
    "`(` $lock `,` $action (`,` custom<Scalar>($count, $value)^)? (`,` $blocking^)? `)` attr-dict">;

// Cores

defvar StreamWord = AnyTypeOf<[I32, F32, I<128>]>;

def Aie_CoreOp : OnTile<"core", [AutomaticAllocationScope],
    (ins DefaultValuedOptionalAttr<I32Attr, "1024">:$stack_size, Text:$link_with, OptionalAttr<StrArrayAttr>:$link_files,
         OptionalAttr<StrArrayAttr>:$link_merge_files, Text:$elf_file, Choice:$dynamic_objfifo_lowering,
         Choice:$emit_parameter_sync_preamble)>,
    Packed<"dynamic_objfifo_lowering? elf_file? link_with? stack_size?">;
def Aie_DebugOp : Aie<"debug", (ins AnyType:$arg), "`(` $arg `:` type($arg) `)` attr-dict">;
def Aie_EventOp : Aie<"event", (ins Between<I32Attr, 1>:$val), "`(` $val `)` attr-dict">;
def Aie_GetStreamOp : Aie<"get_stream", (ins AnyInteger:$channel),
    "`(` $channel `:` type($channel) `)` attr-dict `:` type($result)">, Gives<StreamWord>;
def Aie_PutStreamOp : Aie<"put_stream", (ins AnyInteger:$channel, StreamWord:$word),
    "`(` $channel `:` type($channel) `,` $word `:` type($word) `)` attr-dict">;
def Aie_GetCascadeOp : Aie<"get_cascade", (ins), "`(` `)` attr-dict `:` type($result)">, Gives<AnyType>;
def Aie_PutCascadeOp : Aie<"put_cascade", (ins AnyType:$word), "`(` $word `:` type($word) `)` attr-dict">;
def Aie_CascadeFlowOp : Aie<"cascade_flow", (ins Index:$from, Index:$to), "`(` $from `,` $to `)` attr-dict">;
def Aie_ConfigureCascadeOp : Aie<"configure_cascade", (ins Index:$tile, Side:$inputDir, Side:$outputDir),
    "`(` $tile `,` $inputDir `,` $outputDir `)` attr-dict">;

// DMA programs

defvar Channel = (ins Direction:$channel_dir, AtLeast<0>:$channel_index, ZeroUnlessSet<I32Attr>:$repeat_count,
    ZeroUnlessSet<I32Attr>:$pad_value);

def Aie_MemOp : OnTile<"mem">;
def Aie_MemtileDmaOp : OnTile<"memtile_dma">;
def Aie_ShimDmaOp : OnTile<"shim_dma">;
def Aie_DmaStartOp : Aie<"dma_start", Channel,
    "`(` $channel_dir `,` $channel_index `,` $first `,` $others (`,` `repeat_count` `=` $repeat_count^)? `)` attr-dict",
    [Terminator]>, Gives<I1>,
    Packed<"channel_dir channel_index repeat_count?"> {
  let successors = (successor AnySuccessor:$first, AnySuccessor:$others);
  let hasCanonicalizeMethod = 1;
}
def Aie_NextBdOp : Aie<"next_bd", (ins), "$next attr-dict", [Terminator]> {
  let successors = (successor AnySuccessor:$next);
}
def Aie_DmaOp : Named<"dma", !con(Channel, (ins DefaultValuedOptionalAttr<BoolAttr, "true">:$loop, Text:$sym_name)),
    "`(` $channel_dir `,` $channel_index `)` attr-dict ` ` `[` $body `]`", [NoTerminator]>,
    Gives<I1>, Holds<VariadicRegion<SizedRegion<1>>>, Packed<"channel_dir channel_index loop? repeat_count? sym_name?">;
def Aie_DmaBdOp : Aie<"dma_bd",
    !con((ins AnyRankedOrUnrankedMemRef:$buffer, Variadic<AnyTypeOf<[I32, I64]>>:$values, Number:$offset, Number:$len,
              OptionalAttr<Layout>:$dimensions, OptionalAttr<Paddings>:$pad_dimensions, Number:$pad_value,
              Number:$static_offset, Number:$static_len, OptionalAttr<DenseI64ArrayAttr>:$static_sizes,
              OptionalAttr<DenseI64ArrayAttr>:$static_strides,
              // A plain attribute, because the generic form of the older spelling has none.
              OptionalAttr<DenseI32ArrayAttr>:$operandSegmentSizes, Number:$bd_id, Number:$next_bd_id,
              OptionalAttr<Packet>:$packet, ZeroUnlessSet<I32Attr>:$burst_length, OptionalAttr<Iteration>:$iteration),
         Moved),
    [{`(` $buffer `:` type($buffer) ``
      custom<Transfer>($values, type($values), $offset, $len, $dimensions, $pad_dimensions, $pad_value, $static_offset,
                       $static_len, $static_sizes, $static_strides, $operandSegmentSizes) `)` attr-dict}]>,
    Packed<"bd_id? burst_length? dimensions? len? next_bd_id? offset? packet? pad_dimensions? pad_value?">;
def Aie_DmaBdPacketOp : Aie<"dma_bd_packet", (ins I32Attr:$packet_type, I32Attr:$packet_id),
    "`(` $packet_type `,` $packet_id `)` attr-dict">;
def Aie_BdChainOp : Aie<"bd_chain", (ins SymbolNameAttr:$sym_name), "`` custom<Routine>($sym_name, $body, attr-dict)">,
    Holds;
def Aie_ShimDmaAllocationOp : Aie<"shim_dma_allocation",
    (ins SymbolNameAttr:$sym_name, Index:$tile, Direction:$channel_dir, I64Attr:$channel_index, Flag:$plio,
         OptionalAttr<Packet>:$packet),
    "$sym_name `(` $tile `,` $channel_dir `,` $channel_index (`,` $packet^)? `)` attr-dict">;
def Aie_RuntimeSequenceOp : Aie<"runtime_sequence", (ins SymbolNameAttr:$sym_name, Choice:$emit_parameter_sync_preamble),
    "`` custom<Routine>($sym_name, $body, attr-dict)", [NoTerminator]>, Holds<SizedRegion<1>>, Packed<"sym_name">;

// Streams

defvar Source = (ins Bundle:$source_bundle, I32Attr:$source_channel);
defvar Destination = (ins Bundle:$dest_bundle, I32Attr:$dest_channel);

def Aie_FlowOp : Aie<"flow", !con((ins Index:$from, Index:$to), Source, Destination),
    "`(` $from `,` $source_bundle `:` $source_channel `,` $to `,` $dest_bundle `:` $dest_channel `)` attr-dict">;
def Aie_PacketFlowOp : Aie<"packet_flow",
    (ins I8Attr:$ID, OptionalAttr<BoolAttr>:$keep_pkt_header, OptionalAttr<BoolAttr>:$priority_route),
    "`(` $ID `)` $body attr-dict", [Listing]>, Holds;
def Aie_PacketSourceOp : Aie<"packet_source", TilePort, InAngles>;
def Aie_PacketDestOp : Aie<"packet_dest", TilePort, InAngles>;
def Aie_SwitchboxOp : OnTile<"switchbox", [Listing]>;
def Aie_ShimMuxOp : OnTile<"shim_mux", [Listing]>;
def Aie_ShimSwitchboxOp : Aie<"shim_switchbox", (ins I32Attr:$col), "`(` $col `)` $body attr-dict", [Listing]>,
    Gives<Index>, Holds;
def Aie_PlioOp : Aie<"plio", (ins I32Attr:$col), "`(` $col `)` attr-dict">, Gives<Index>;
def Aie_WireOp : Aie<"wire", (ins Index:$from, Index:$to, Bundle:$source_bundle, Bundle:$dest_bundle),
    "`(` $from `:` $source_bundle `,` $to `:` $dest_bundle `)` attr-dict">;
def Aie_ConnectOp : Aie<"connect", !con(Source, Destination),
    "`<` $source_bundle `:` $source_channel `,` $dest_bundle `:` $dest_channel `>` attr-dict">;
def Aie_AmselOp : Aie<"amsel", (ins Between<I8Attr, 5>:$arbiterID, Between<I8Attr, 3>:$msel),
    "`<` $arbiterID `>` `(` $msel `)` attr-dict">, Gives<Index>;
def Aie_MastersetOp : Aie<"masterset",
    !con(Destination, (ins Variadic<Index>:$amsels, OptionalAttr<BoolAttr>:$keep_pkt_header)),
    "`(` $dest_bundle `:` $dest_channel `,` $amsels `)` attr-dict">, Gives<Index>;
def Aie_PacketRulesOp : Aie<"packet_rules", Source, "`(` $source_bundle `:` $source_channel `)` $body attr-dict",
    [Listing]>, Holds;
def Aie_RuleOp : Aie<"rule", (ins I8Attr:$mask, I8Attr:$value, Index:$amsel),
    "`(` $mask `,` $value `,` $amsel `)` attr-dict">;

// Object FIFOs

defvar OfFifo = (ins FlatSymbolRefAttr:$objFifo_name);
defvar Objects = !con(OfFifo, (ins FifoEnd:$port, AtLeast<1>:$size));

def Aie_FifoOp : Aie<"objectfifo",
    (ins SymbolNameAttr:$sym_name, Index:$producer, Variadic<Index>:$consumers,
         AnyAttrOf<[I32Attr, ArrayAttr]>:$elemNumber, TypeAttr:$elemType, Layout:$dimensionsToStream,
         Layouts:$dimensionsFromStreamPerConsumer, OptionalAttr<Paddings>:$padDimensions,
         OptionalAttr<ArrayAttr>:$initValues, OptionalAttr<AtLeast<1>>:$repeat_count, Number:$iter_count,
         Flag:$via_DMA, Flag:$plio, Flag:$disable_synchronization, OptionalAttr<TypeAttr>:$consumerElemType,
         ZeroUnlessSet<I32Attr>:$padValue, OptionalAttr<Between<I32Attr, 2>>:$aie_stream,
         OptionalAttr<Between<I32Attr, 1>>:$aie_stream_port, OptionalAttr<AtLeast<0>>:$prod_dma_channel,
         OptionalAttr<DenseI32ArrayAttr>:$cons_dma_channels),
    [{$sym_name `(` $producer `` custom<Producer>($dimensionsToStream) `,`
      `{` custom<Consumers>($consumers, $dimensionsFromStreamPerConsumer) `}` `,` $elemNumber `)` attr-dict
      `:` $elemType (`->` $consumerElemType^)? `` custom<Objects>(ref($elemNumber), $initValues)}]>,
    Packed<"dimensionsFromStreamPerConsumer dimensionsToStream disable_synchronization? elemNumber elemType " #
           "initValues? iter_count? padDimensions? plio? repeat_count? sym_name via_DMA?">;
def Aie_FifoAllocateOp : Aie<"objectfifo.allocate", !con(OfFifo, (ins Index:$tile)),
    "$objFifo_name `(` $tile `)` attr-dict">;
def Aie_FifoLinkOp : Aie<"objectfifo.link",
    (ins SymbolRefArrayAttr:$fifoIns, SymbolRefArrayAttr:$fifoOuts, I64ArrayAttr:$src_offsets,
         I64ArrayAttr:$dst_offsets),
    "$fifoIns `->` $fifoOuts `(` $src_offsets $dst_offsets `)` attr-dict">;
def Aie_FifoBuffersOp : Aie<"objectfifo.register_external_buffers",
    !con(OfFifo, (ins Index:$tile, Variadic<AnyMemRef>:$buffers)),
    "attr-dict $objFifo_name `(` $tile `,` `{` $buffers `}` `)` `:` `(` type($buffers) `)`">;
def Aie_FifoAcquireOp : Aie<"objectfifo.acquire", Objects,
    "attr-dict $objFifo_name `(` $port `,` $size `)` `:` qualified(type($result))">, Gives<Window>;
def Aie_FifoReleaseOp : Aie<"objectfifo.release", Objects, "attr-dict $objFifo_name `(` $port `,` $size `)`">;
def Aie_FifoAccessOp : Aie<"objectfifo.subview.access", (ins Window:$window, AtLeast<0>:$index),
    "$window `[` $index `]` attr-dict `:` qualified(type($window)) `->` type($result)">, Gives<AnyMemRef>;
def Aie_FifoProcessOp : Aie<"objectfifo.register_process",
    !con(OfFifo, (ins FifoEnd:$port, I32Tensor:$takes, I32Tensor:$gives, FlatSymbolRefAttr:$callee, Index:$length)),
    [{attr-dict $objFifo_name
      `(` $port `,` $takes `:` type($takes) `,` $gives `:` type($gives) `,` $callee `,` $length `)`}]>;
def Aie_FifoRearmOp : Aie<"objectfifo_rearm_binding",
    (ins SymbolNameAttr:$sym_name, Variadic<Index>:$tiles, Variadic<Index>:$locks, DenseI32ArrayAttr:$channel_dirs,
         DenseI32ArrayAttr:$channel_indices, DenseI32ArrayAttr:$lock_inits,
         OptionalAttr<DenseI32ArrayAttr>:$head_bd_ids, OptionalAttr<DenseI32ArrayAttr>:$repeat_counts),
    "$sym_name `channels` `(` ($tiles^ `:` type($tiles))? `)` `locks` `(` ($locks^ `:` type($locks))? `)` attr-dict",
    [AttrSizedOperandSegments]>;

// Traces

def TraceMode : I32EnumAttr<"TraceMode", "one of Event-Time, Event-PC, Execution",
    [I32EnumAttrCase<"Time", 0, "Event-Time">, I32EnumAttrCase<"Counter", 1, "Event-PC">,
     I32EnumAttrCase<"Execution", 2>]> {
  let cppNamespace = "::aie";
}
def TraceUnit : Words<"TraceUnit", 0, ["core", "mem", "shimtile", "memtile"]>;
def Logic : Words<"Logic", 0, ["AND", "AND_NOT", "OR", "OR_NOT"]>;
def Edge : Words<"Edge", 1, ["RISING", "FALLING", "BOTH"]>;

class Trigger<string mnemonic> : Aie<mnemonic, (ins OptionalAttr<Between<I32Attr, 15>>:$broadcast, Text:$event),
    "(`broadcast` `=` $broadcast^)? (`event` `=` custom<Event>($event)^)? attr-dict">;

def Aie_TraceOp : Aie<"trace", (ins SymbolNameAttr:$sym_name, Index:$tile), "$sym_name `(` $tile `)` $body attr-dict",
    [Listing]>, Holds<SizedRegion<1>>;
def Aie_TraceModeOp : Aie<"trace.mode", (ins TraceMode:$mode), "$mode attr-dict">;
def Aie_TraceEventOp : Aie<"trace.event", (ins StrAttr:$event, Text:$label),
    "custom<Event>($event) (`label` `=` $label^)? attr-dict">;
def Aie_TracePacketOp : Aie<"trace.packet", (ins Number:$id, TraceUnit:$type),
    "(`id` `=` $id^)? `type` `=` $type attr-dict">;
def Aie_TracePortOp : Aie<"trace.port",
    (ins Between<I32Attr, 7>:$slot, Bundle:$port, AtLeast<0>:$channel, Direction:$direction),
    "`<` $slot `>` `port` `=` $port `channel` `=` $channel `direction` `=` $direction attr-dict">;
def Aie_TraceStartOp : Trigger<"trace.start">;
def Aie_TraceStopOp : Trigger<"trace.stop">;
def Aie_TraceComboOp : Aie<"trace.combo_event", (ins I32Attr:$slot, StrAttr:$eventA, Logic:$logic, StrAttr:$eventB),
    "`<` $slot `>` custom<Event>($eventA) $logic custom<Event>($eventB) attr-dict">;
def Aie_TraceEdgeOp : Aie<"trace.edge_event", (ins I32Attr:$slot, StrAttr:$event, Edge:$trigger),
    "`<` $slot `>` `event` `=` custom<Event>($event) `trigger` `=` $trigger attr-dict">;
def Aie_TraceHostOp : Aie<"trace.host_config",
    (ins I32Attr:$buffer_size, Flag:$reuse_output_buffer, OptionalAttr<Between<I32Attr, 0>>:$routing,
         ZeroUnlessSet<I32Attr>:$egress_shim_col), "attr-dict">;
def Aie_TraceBeginOp : Aie<"trace.start_config", (ins FlatSymbolRefAttr:$trace_config), "$trace_config attr-dict">;
