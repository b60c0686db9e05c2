// RUN: choir opt --split-input-file --aie-place-tiles --verify-diagnostics %s | FileCheck %s

// A pinned core keeps its place, the shims go under their cores, and two that fit share one tile.
// CHECK-LABEL: @near
// CHECK: @in(%shim_noc_tile_3_0, {%tile_3_2}
// CHECK: @out(%tile_3_2, {%shim_noc_tile_3_0}
// CHECK: @other(%shim_noc_tile_0_0, {%tile_0_3}
aie.device(npu2) @near {
  %free = aie.logical_tile<CoreTile>(?, ?)
  %taken = aie.tile(0, 2)
  %core = aie.logical_tile<CoreTile>(3, ?)
  %a = aie.logical_tile<ShimNOCTile>(?, ?)
  %b = aie.logical_tile<ShimNOCTile>(?, ?)
  %c = aie.logical_tile<ShimNOCTile>(?, ?)
  aie.objectfifo @in(%a, {%core}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @out(%core, {%b}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @other(%c, {%free}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
}

// -----

// A cascade runs south here, so its first core must move up from the first place.
// CHECK-LABEL: @cascade
// CHECK: aie.cascade_flow(%tile_0_4, %tile_0_3)
// CHECK: aie.cascade_flow(%tile_0_3, %tile_0_2)
aie.device(npu2_1col) @cascade {
  %a = aie.logical_tile<CoreTile>(?, ?)
  %b = aie.logical_tile<CoreTile>(?, ?)
  %c = aie.logical_tile<CoreTile>(?, ?)
  aie.cascade_flow(%a, %b)
  aie.cascade_flow(%b, %c)
}

// -----

// Two shims that name the same channel stay apart.
// CHECK-LABEL: @channels
// CHECK: aie.flow(%shim_noc_tile_0_0, DMA : 0, %tile_0_2, DMA : 0)
// CHECK: aie.flow(%shim_noc_tile_1_0, DMA : 0, %tile_0_2, DMA : 1)
aie.device(npu1) @channels {
  %core = aie.logical_tile<CoreTile>(?, ?)
  %a = aie.logical_tile<ShimNOCTile>(?, ?)
  %b = aie.logical_tile<ShimNOCTile>(?, ?)
  aie.flow(%a, DMA : 0, %core, DMA : 0)
  aie.flow(%b, DMA : 0, %core, DMA : 1)
}

// -----

// The host takes both of the sink's channels, so both other cores must be beside it.
// CHECK-LABEL: @beside
// CHECK: @left(%tile_0_2, {%tile_0_3}
// CHECK: @right(%tile_0_4, {%tile_0_3}
aie.device(npu2_1col) @beside {
  %sink = aie.logical_tile<CoreTile>(?, ?)
  %a = aie.logical_tile<CoreTile>(?, ?)
  %b = aie.logical_tile<CoreTile>(?, ?)
  %shim = aie.logical_tile<ShimNOCTile>(?, ?)
  aie.objectfifo @x(%shim, {%sink}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @y(%shim, {%sink}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @left(%a, {%sink}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @right(%b, {%sink}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
}

// -----

aie.device(npu2_1col) {
  %a = aie.logical_tile<CoreTile>(?, 2)
  // expected-error@+1 {{finds no place on npu2_1col}}
  %b = aie.logical_tile<CoreTile>(?, 2)
}
