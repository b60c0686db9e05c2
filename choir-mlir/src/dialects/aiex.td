// The syntax of mlir-aie's `aiex` dialect: runtime sequences, and the older front ends.

include "aie_base.td"
include "mlir/IR/BuiltinTypeInterfaces.td"

def Aiex_Dialect : Dialect {
  let name = "aiex";
  let cppNamespace = "::aiex";
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::aie::AieDialect"];
}

def BlockFloat : TypeDef<Aiex_Dialect, "BlockFloat", [MemRefElementTypeInterface]> {
  let mnemonic = "bfp";
  let parameters = (ins StringRefParameter<>:$format);
  let assemblyFormat = "`<` $format `>`";
  let genVerifyDecl = 1;
}

class Aiex<string mnemonic, dag fields, string format = "attr-dict", list<Trait> traits = []>
    : Syntax<Aiex_Dialect, mnemonic, fields, format, traits>;

class Each<Attr kind, list<string> names> { dag fields = !dag(ins, !listsplat(kind, !size(names)), names); }

// Flows with many ends

class FromPort<string mnemonic>
    : Aiex<mnemonic, TilePort, "`(` $tile `,` $bundle `:` $channel `)` $body attr-dict", [Listing]>, Holds;
class ToPort<string mnemonic> : Aiex<mnemonic, TilePort, InAngles>;

def Aiex_MulticastOp : FromPort<"multicast">;
def Aiex_MultiDestOp : ToPort<"multi_dest">;
def Aiex_BroadcastPacketOp : FromPort<"broadcast_packet">;
def Aiex_BpIdOp : Aiex<"bp_id", (ins I8Attr:$ID), "`(` $ID `)` $body attr-dict", [Listing]>, Holds;
def Aiex_BpDestOp : ToPort<"bp_dest">;

// Tokens and herds

defvar TwoPorts = (ins Index:$from, Index:$to, Bundle:$sourceBundle, AtLeast<0>:$sourceChannel, Bundle:$destBundle,
    AtLeast<0>:$destChannel);

def Aiex_TokenOp : Aiex<"token", (ins I32Attr:$value, StrAttr:$sym_name), "`(` $value `)` attr-dict">;
def Aiex_UseTokenOp : Aiex<"useToken", (ins FlatSymbolRefAttr:$tokenName, Action:$action, I32Attr:$value),
    "$tokenName `(` $action `,` $value `)` attr-dict">;
def Aiex_MemcpyOp : Aiex<"memcpy",
    !con((ins FlatSymbolRefAttr:$tokenName, Index:$from, AnyMemRef:$read, Index:$to, AnyMemRef:$written),
         Each<I32Attr, ["acqValue", "relValue", "srcOffset", "srcLen", "dstOffset", "dstLen"]>.fields),
    [{$tokenName `(` $acqValue `,` $relValue `)` `(` $from `:` `<` $read `,` $srcOffset `,` $srcLen `>` `,`
      $to `:` `<` $written `,` $dstOffset `,` $dstLen `>` `)` attr-dict `:` `(` type($read) `,` type($written) `)`}]>;
def Aiex_GetTileOp : Aiex<"getTile", (ins Index:$col, Index:$row), "`(` $col `,` $row `)` attr-dict">, Gives<Index>;
def Aiex_ConnectionOp : Aiex<"connection", TwoPorts,
    "`(` $from `,` $sourceBundle `:` $sourceChannel `,` $to `,` $destBundle `:` $destChannel `)` attr-dict">;
def Aiex_HerdOp : Aiex<"herd", (ins AtLeast<1>:$width, AtLeast<1>:$height),
    "`[` $width `]` `[` $height `]` attr-dict">, Gives<Index>;
def Aiex_PlaceOp : Aiex<"place", (ins Index:$from, Index:$to, I32Attr:$distX, I32Attr:$distY),
    "`(` $from `,` $to `,` $distX `,` $distY `)` attr-dict">;
def Aiex_IterOp : Aiex<"iter", (ins I32Attr:$start, I32Attr:$end, AtLeast<1>:$stride),
    "`(` $start `,` $end `,` $stride `)` attr-dict">, Gives<Index>;
def Aiex_SelectOp : Aiex<"select", (ins Index:$herd, Index:$x, Index:$y), "`(` $herd `,` $x `,` $y `)` attr-dict">,
    Gives<Index>;
def Aiex_RouteOp : Aiex<"route", TwoPorts,
    [{`(` `<` $from `,` $sourceBundle `:` $sourceChannel `>` `,` `<` $to `,` $destBundle `:` $destChannel `>` `)`
      attr-dict}]>;

// Sequences that call sequences

class Call<string callee, string rest> {
  string format = callee # " `(` $args `)` `:` custom<Types>(type($args)) " # rest # " attr-dict";
}

defvar Expansion = (ins OptionalAttr<Between<I32Attr, 2>>:$expand_mode);

def Aiex_ConfigureOp : Aiex<"configure", !con((ins FlatSymbolRefAttr:$symbol), Expansion), "$symbol $body attr-dict",
    [NoTerminator]>, Holds<MaxSizedRegion<1>>, Packed<"symbol">;
def Aiex_RunOp : Aiex<"run", (ins FlatSymbolRefAttr:$runtime_sequence_symbol, Variadic<AnyType>:$args),
    Call<"$runtime_sequence_symbol", "">.format>;
def Aiex_ArgSliceOp : Aiex<"arg_slice", (ins AnyStaticShapeMemRef:$whole, I64Attr:$offset, I64Attr:$length),
    "$whole `` custom<Range>($offset, $length) attr-dict `:` type($whole) `->` type($result)", [Pure]>,
    Gives<AnyStaticShapeMemRef>;

// Tasks

defvar Task = (ins Flag:$issue_token, ZeroUnlessSet<I32Attr>:$repeat_count);
defvar OnChannel = (ins Index:$tile, Direction:$direction, AtLeast<0>:$channel);
defvar OfChain = (ins FlatSymbolRefAttr:$symbol, Variadic<AnyType>:$args);
class OfTask<string mnemonic> : Aiex<mnemonic, (ins Index:$task), "`(` $task `)` attr-dict">;
class Configured<string mnemonic, dag fields, string start>
    : Aiex<mnemonic, !con(fields, Task, (ins Optional<I32>:$repeats)),
           start # " (`repeat` $repeats^ `:` type($repeats))? $body attr-dict">, Gives<Index>, Holds;

def Aiex_TaskOp : Configured<"dma_configure_task", !con(OnChannel, (ins OptionalAttr<Packet>:$packet)),
    "`(` $tile `,` $direction `,` $channel (`,` $packet^)? `)`">;
def Aiex_TaskForOp : Configured<"dma_configure_task_for", (ins SymbolRefAttr:$alloc), "$alloc">;
def Aiex_ChainOp : Aiex<"dma_start_bd_chain", !con(OfChain, OnChannel, Task),
    Call<"$symbol", "`on` ` ` `(` $tile `,` $direction `,` $channel `)`">.format>, Gives<Index>;
def Aiex_ChainForOp : Aiex<"dma_start_bd_chain_for", !con(OfChain, (ins FlatSymbolRefAttr:$alloc), Task),
    Call<"$symbol", "`for` $alloc">.format>, Gives<Index>;
def Aiex_StartTaskOp : OfTask<"dma_start_task">;
def Aiex_AwaitTaskOp : OfTask<"dma_await_task">;
def Aiex_FreeTaskOp : OfTask<"dma_free_task">;

// Resets

def Aiex_CoreResetOp : Aiex<"core_reset", (ins Index:$tile), "`(` $tile `)` attr-dict">;
def Aiex_ChannelResetOp : Aiex<"dma_channel_reset", OnChannel, "`(` $tile `,` $direction `,` $channel `)` attr-dict">;
def Aiex_FifoResetOp : Aiex<"dma_channel_reset_for", (ins FlatSymbolRefAttr:$objfifo), "`(` $objfifo `)` attr-dict">;

// The scratchpad

def Aiex_ParameterOp : Aiex<"scratchpad_parameter",
    (ins SymbolNameAttr:$sym_name, TypeAttr:$type, OptionalAttr<UI8Attr>:$state_table_idx,
         OptionalAttr<Between<I32Attr, 1>>:$kind), "$sym_name `:` $type attr-dict">;
def Aiex_ReadParameterOp : Aiex<"read_scratchpad_parameter", (ins FlatSymbolRefAttr:$parameter),
    "$parameter `:` type($result) attr-dict">, Gives<AnyType>;
def Aiex_SyncParametersOp : Aiex<"sync_scratchpad_parameters_from_host", (ins)>;

// Instructions

defvar Four = ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<4>]>;
defvar Zeros = ["d0_zero_before", "d1_zero_before", "d2_zero_before", "d0_zero_after", "d1_zero_after", "d2_zero_after"];
defvar Base = (ins OptionalAttr<FlatSymbolRefAttr>:$buffer, Number:$column, Number:$row);
defvar Address = !con((ins UI32Attr:$address), Base);
defvar Word = OptionalAttr<UI32Attr>;

// Its numbers are all values, or all attributes.
class TwoWays<string mnemonic, dag fields, string start = "(`(` $values^ `)`)?">
    : Aiex<mnemonic, !con((ins Variadic<I32>:$values), fields), start # " attr-dict (`:` type($values)^)?">;
class Assertion<string mnemonic, dag fields>
    : Aiex<mnemonic, !con((ins I32:$value), fields), "`(` $value `)` attr-dict `:` type($value)">;

def Aiex_MemcpyNdOp : Aiex<"npu.dma_memcpy_nd",
    !con((ins AnyRankedOrUnrankedMemRef:$memref, Variadic<I64>:$offsets, Variadic<I64>:$sizes, Variadic<I64>:$strides,
              Four:$static_offsets, Four:$static_sizes, Four:$static_strides, SymbolRefAttr:$metadata, I64Attr:$id,
              OptionalAttr<Packet>:$packet, Flag:$issue_token),
         Each<ZeroUnlessSet<I64Attr>, Zeros # ["burst_length"]>.fields, Moved),
    [{`(` $memref `` custom<DynamicIndexList>($offsets, $static_offsets)
      `` custom<DynamicIndexList>($sizes, $static_sizes) `` custom<DynamicIndexList>($strides, $static_strides)
      (`,` `packet` `=` $packet^)? `)` attr-dict `:` type($memref)}], [AttrSizedOperandSegments]>,
    Packed<"burst_length? d0_zero_after? d0_zero_before? d1_zero_after? d1_zero_before? d2_zero_after? " #
           "d2_zero_before? id issue_token? metadata packet? static_offsets static_sizes static_strides " #
           "operandSegmentSizes/4">;
def Aiex_WaitOp : Aiex<"npu.dma_wait", (ins FlatSymbolRefAttr:$symbol)>;
def Aiex_SetLockOp : Aiex<"set_lock", (ins Index:$lock, I32Attr:$value), "`(` $lock `,` $value `)` attr-dict">;
def Aiex_RtpWriteOp : Aiex<"npu.rtp_write",
    (ins FlatSymbolRefAttr:$buffer, UI32Attr:$index, Optional<I32>:$word, Number:$value),
    "`(` $buffer `,` $index `,` custom<Scalar>($word, $value) `)` attr-dict (`:` type($word)^)?">,
    Packed<"buffer index value">;
def Aiex_PushQueueOp : TwoWays<"npu.push_queue",
    !con((ins Direction:$direction, BoolAttr:$issue_token, Number:$repeat_count, Number:$bd_id),
         Each<I32Attr, ["column", "row", "channel"]>.fields),
    "`(` $column `,` $row `,` $direction `:` $channel `)` (`bd_id` custom<Push>($values)^)?">,
    Packed<"bd_id channel column direction issue_token repeat_count row">;
def Aiex_WriteBdOp : Aiex<"npu.writebd", !con((ins ZeroUnlessSet<I32Attr>:$burst_length), Each<I32Attr, Zeros # [
    "column", "row", "bd_id", "buffer_length", "buffer_offset", "enable_packet", "packet_id", "packet_type",
    "out_of_order_id", "d0_size", "d0_stride", "d1_size", "d1_stride", "d2_size", "d2_stride", "iteration_current",
    "iteration_size", "iteration_stride", "next_bd", "use_next_bd", "valid_bd", "lock_acq_enable", "lock_acq_id",
    "lock_acq_val", "lock_rel_id", "lock_rel_val"]>.fields)>;
def Aiex_WriteOp : TwoWays<"npu.write32", !con(Base, Each<Word, ["address", "value"]>.fields)>,
    Packed<"address buffer? column? row? value">;
def Aiex_MaskWriteOp : TwoWays<"npu.maskwrite32", !con(Base, Each<Word, ["address", "value", "mask"]>.fields)>,
    Packed<"address buffer? column? mask row? value">;
def Aiex_BlockWriteOp : Aiex<"npu.blockwrite", !con(Address, (ins AnyMemRef:$data)),
    "`(` $data `)` attr-dict `:` type($data)">;
def Aiex_SyncOp : TwoWays<"npu.sync",
    Each<Number, ["column", "row", "direction", "channel", "column_num", "row_num"]>.fields>,
    Packed<"channel column column_num direction row row_num">;
def Aiex_PatchOp : Aiex<"npu.address_patch",
    (ins UI32Attr:$addr, AtLeast<0>:$arg_idx, Optional<I32>:$bytes, Number:$arg_plus),
    "(`(` $bytes^ `:` type($bytes) `)`)? attr-dict">, Packed<"addr arg_idx arg_plus">;
def Aiex_AssertFieldOp : Assertion<"npu.assert_bd_field", (ins AtLeast<0>:$max)>;
def Aiex_AssertDivisibleOp : Assertion<"npu.assert_bd_divisible", (ins AtLeast<1>:$divisor, UnitAttr:$allow_unit)>;
def Aiex_ScratchpadOp : Aiex<"npu.create_scratchpad", (ins UI32Attr:$size, ZeroUnlessSet<UI8Attr>:$usage_type)>;
def Aiex_UpdateOp : Aiex<"npu.update_from_scratchpad",
    !con(Address, (ins UI8Attr:$state_table_idx, OptionalAttr<Update>:$func, ZeroUnlessSet<UI32Attr>:$func_arg)),
    "(`<` $func^ `>`)? attr-dict">;
def Aiex_PreemptOp : Aiex<"npu.preempt", (ins UI8Attr:$level)>;
def Aiex_LoadPdiOp : Aiex<"npu.load_pdi", !con(Expansion, (ins OptionalAttr<FlatSymbolRefAttr>:$device_ref,
    ZeroUnlessSet<I32Attr>:$id, ZeroUnlessSet<I32Attr>:$size, ZeroUnlessSet<UI64Attr>:$address))>,
    Packed<"address? device_ref? id? size?">;
def Aiex_ControlPacketOp : Aiex<"control_packet",
    (ins UI32Attr:$address, I32Attr:$opcode, I32Attr:$stream_id, Number:$length, OptionalAttr<DenseI32ArrayAttr>:$data)>;
