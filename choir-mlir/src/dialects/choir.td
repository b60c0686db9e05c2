// The device operations that upstream's dialects lack. docs/device-operations.md gives the meaning of most.
//
// None is declared pure: each is an exchange between threads, which must not be merged, moved or dropped.

include "mlir/IR/OpBase.td"

def Choir_Dialect : Dialect {
  let name = "choir";
  let cppNamespace = "::choir";
}

class Choir_Op<string mnemonic, list<Trait> traits = []> : Op<Choir_Dialect, mnemonic, traits>;

class OneOf<list<string> words> : StringBasedAttr<
    Or<!foreach(word, words, CPred<"::llvm::isa<::mlir::StringAttr>($_self) && "
        "::llvm::cast<::mlir::StringAttr>($_self).getValue() == \"" # word # "\"">)>,
    "one of " # !interleave(words, ", ")>;

def Choir_Combiner : OneOf<["add", "mul", "minsi", "minui", "maxsi", "maxui", "and", "or", "xor",
                            "minnumf", "maxnumf", "minimumf", "maximumf"]>;
def Choir_Number : AnyTypeOf<[I1, I8, I16, I32, I64, F16, BF16, F32, F64]>;
defvar KeepsType = [AllTypesMatch<["value", "result"]>];

def Choir_ResultSizesOp : Choir_Op<"result_sizes"> {
  let summary = "Tells a function's plan the sizes of its next result";
  let arguments = (ins Variadic<Index>:$sizes);
}

def Choir_RepeatOp : Choir_Op<"repeat"> {
  let summary = "Makes a function's plan repeat all up to the matching `end_repeat`, and gives the number of the trip";
  let description = [{ It names the memrefs that the trips use, so that no pass moves an access to them past it. }];
  let arguments = (ins Variadic<AnyMemRef>:$used, I64Attr:$trips);
  let results = (outs Index:$trip);
}

def Choir_EndRepeatOp : Choir_Op<"end_repeat">;

def Choir_BarrierOp : Choir_Op<"barrier"> {
  let summary = "Waits for the live threads of a scope. Lowering refuses those wider than a block";
  let arguments = (ins OneOf<["thread", "warp", "block", "device", "system"]>:$scope);
  let assemblyFormat = "$scope attr-dict";
}

def Choir_AlignedBarrierOp : Choir_Op<"aligned_barrier"> {
  let summary = "A block barrier that every thread of a warp reaches together";
  let assemblyFormat = "attr-dict";
}

def Choir_PauseOp : Choir_Op<"pause"> {
  let summary = "Ends a round of a polling loop, so that the block's other threads can go on";
  let assemblyFormat = "attr-dict";
}

def Choir_SyncWarpOp : Choir_Op<"sync_warp"> {
  let summary = "Waits for the live lanes of a mask, and orders their memory accesses";
  let arguments = (ins I64:$mask);
  let assemblyFormat = "$mask attr-dict";
}

def Choir_ActiveMaskOp : Choir_Op<"active_mask"> {
  let summary = "The lanes that happen to run this operation together";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Choir_BallotOp : Choir_Op<"ballot"> {
  let summary = "The live lanes of a mask whose predicate holds";
  let arguments = (ins I64:$mask, I1:$predicate);
  let results = (outs I64:$result);
  let assemblyFormat = "$mask `,` $predicate attr-dict";
}

def Choir_ShuffleOp : Choir_Op<"shuffle", KeepsType> {
  let summary = "Another lane's value, within segments of `width` lanes";
  let arguments = (ins OneOf<["idx", "up", "down", "xor"]>:$mode, I64:$mask,
                       AnyTypeOf<[Choir_Number, FixedVectorOfRankAndType<[1], [Choir_Number]>]>:$value,
                       I32:$offset, I32:$width);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$mode $mask `,` $value `,` $offset `,` $width attr-dict `:` type($value)";
}

def Choir_WarpReduceOp : Choir_Op<"warp_reduce", KeepsType> {
  let summary = "Combines the values of the live lanes of a mask";
  let arguments = (ins Choir_Combiner:$op, I64:$mask, Choir_Number:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$op $mask `,` $value attr-dict `:` type($value)";
}

def Choir_WarpScanOp : Choir_Op<"warp_scan", KeepsType> {
  let summary = "Combines the values of the live lanes of a mask, up to this one";
  let arguments = (ins Choir_Combiner:$op, I64:$mask, Choir_Number:$value, UnitAttr:$exclusive);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$op (`exclusive` $exclusive^)? $mask `,` $value attr-dict `:` type($value)";
}

def Choir_BlockScanOp : Choir_Op<"block_scan", KeepsType> {
  let summary = "Combines the values of the live threads of the block, up to this one";
  let arguments = (ins Choir_Combiner:$op, Choir_Number:$value, UnitAttr:$exclusive);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$op (`exclusive` $exclusive^)? $value attr-dict `:` type($value)";
}

def Choir_SpreadOp : Choir_Op<"spread", [AttrSizedOperandSegments]> {
  let summary = "A `linalg.generic` that all threads of a launch carry out together";
  let description = [{
    The body takes an element of each input and output, and then the index of each loop. The outputs that `filled`
    lists start as `fills`, whatever they hold. A reduction of two launches has its `partials` between them.
    Without a `stage`, the launch has one thread. A product that is `thin` has too few rows for tiles.
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, Variadic<AnyMemRef>:$outputs, Variadic<AnyType>:$fills,
                       Variadic<AnyMemRef>:$partials, AffineMapArrayAttr:$indexing_maps, ArrayAttr:$iterator_types,
                       DenseI64ArrayAttr:$filled, OptionalAttr<OneOf<["first", "second"]>>:$stage,
                       UnitAttr:$thin);
  let regions = (region SizedRegion<1>:$body);
}

def Choir_YieldOp : Choir_Op<"yield", [Terminator, HasParent<"SpreadOp">]> {
  let summary = "Gives the new element of each output";
  let arguments = (ins Variadic<AnyType>:$values);
}
