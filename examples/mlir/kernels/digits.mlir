#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0, d1) -> (d0)>
#map3 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @main(%arg0: tensor<?x7xf32>) -> (tensor<?xi64>, tensor<?x10xf32>) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 5.000000e-01 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_2 = arith.constant 0xFF800000 : f32
    %cst_3 = arith.constant dense_resource<torch_tensor_10_torch.float32> : tensor<10xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_10_16_torch.float32> : tensor<10x16xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_16_7_torch.float32> : tensor<16x7xf32>
    %cst_7 = arith.constant 1.41421354 : f32
    %0 = tensor.empty() : tensor<7x16xf32>
    %transposed = linalg.transpose ins(%cst_6 : tensor<16x7xf32>) outs(%0 : tensor<7x16xf32>) permutation = [1, 0] 
    %dim = tensor.dim %arg0, %c0 : tensor<?x7xf32>
    %1 = tensor.empty(%dim) : tensor<?x16xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %3 = linalg.matmul ins(%arg0, %transposed : tensor<?x7xf32>, tensor<7x16xf32>) outs(%2 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %cst_5 : tensor<?x16xf32>, tensor<16xf32>) outs(%1 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %22 = arith.addf %in, %in_9 : f32
      linalg.yield %22 : f32
    } -> tensor<?x16xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<?x16xf32>) outs(%1 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = arith.divf %in, %cst_7 : f32
      %23 = math.erf %22 : f32
      %24 = arith.addf %23, %cst_0 : f32
      %25 = arith.mulf %24, %cst_1 : f32
      %26 = arith.mulf %in, %25 : f32
      linalg.yield %26 : f32
    } -> tensor<?x16xf32>
    %6 = tensor.empty() : tensor<16x10xf32>
    %transposed_8 = linalg.transpose ins(%cst_4 : tensor<10x16xf32>) outs(%6 : tensor<16x10xf32>) permutation = [1, 0] 
    %7 = tensor.empty(%dim) : tensor<?x10xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<?x10xf32>) -> tensor<?x10xf32>
    %9 = linalg.matmul ins(%5, %transposed_8 : tensor<?x16xf32>, tensor<16x10xf32>) outs(%8 : tensor<?x10xf32>) -> tensor<?x10xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%9, %cst_3 : tensor<?x10xf32>, tensor<10xf32>) outs(%7 : tensor<?x10xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %22 = arith.addf %in, %in_9 : f32
      linalg.yield %22 : f32
    } -> tensor<?x10xf32>
    %11 = tensor.empty(%dim) : tensor<?xi64>
    %12 = linalg.fill ins(%c0_i64 : i64) outs(%11 : tensor<?xi64>) -> tensor<?xi64>
    %13 = tensor.empty(%dim) : tensor<?xf32>
    %14 = linalg.fill ins(%cst_2 : f32) outs(%13 : tensor<?xf32>) -> tensor<?xf32>
    %15:2 = linalg.generic {indexing_maps = [#map, #map2, #map2], iterator_types = ["parallel", "reduction"]} ins(%10 : tensor<?x10xf32>) outs(%14, %12 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_9: i64):
      %22 = linalg.index 1 : index
      %23 = arith.index_cast %22 : index to i64
      %24 = arith.maximumf %in, %out : f32
      %25 = arith.cmpf ogt, %in, %out : f32
      %26 = arith.select %25, %23, %out_9 : i64
      linalg.yield %24, %26 : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    %expanded = tensor.expand_shape %15#0 [[0, 1]] output_shape [%dim, 1] : tensor<?xf32> into tensor<?x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%10, %expanded : tensor<?x10xf32>, tensor<?x1xf32>) outs(%7 : tensor<?x10xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %22 = arith.subf %in, %in_9 : f32
      linalg.yield %22 : f32
    } -> tensor<?x10xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%16 : tensor<?x10xf32>) outs(%7 : tensor<?x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = math.exp %in : f32
      linalg.yield %22 : f32
    } -> tensor<?x10xf32>
    %18 = tensor.empty(%dim) : tensor<?x1xf32>
    %19 = linalg.fill ins(%cst : f32) outs(%18 : tensor<?x1xf32>) -> tensor<?x1xf32>
    %20 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["parallel", "reduction"]} ins(%17 : tensor<?x10xf32>) outs(%19 : tensor<?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = arith.addf %in, %out : f32
      linalg.yield %22 : f32
    } -> tensor<?x1xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%17, %20 : tensor<?x10xf32>, tensor<?x1xf32>) outs(%7 : tensor<?x10xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %22 = arith.divf %in, %in_9 : f32
      linalg.yield %22 : f32
    } -> tensor<?x10xf32>
    return %15#1, %21 : tensor<?xi64>, tensor<?x10xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_10_torch.float32: "0x040000004CC7C5BE18154B3FE1268A3EC9DCFCBDBD3B1D3F6A1E293EB3C584BE5FCE773D501930BFA9B624BF",
      torch_tensor_10_16_torch.float32: "0x04000000E94D1A3E0D069EBF27C1A1BF1E298B3FB863C6BF033D96BED7EC523FEC4EE3BB75B9B53ECA7CBDBF73308EBE3246C33FB758AD3E26D6A2BFA9A2953F846EACBF961D3BBF57CA613FD7B29C3F5DBF02C0E8E5A7BFA5A3A13F299DE2BFA7FFBEBF4FD187BF2B1C30BF29C729BF2E59AA3F949299BFF21919BFBD539C3F67D2ABBF0985C03F6554ADBF7AA086BFC4CB10C0C0878BBFB6A8E4BF8E3A12BED48019BF70EC63BFA20A02BE533053BE77DB21BF1B3BD43FDDA3F0BF973ECDBF4C8AA73F7475F43EF928F63E703D8D3FBCC4BDBFB4B3563FF17E64BF71451EBFBF38B6BE00C27A3F63B90EBF6FAA86BFEB07B0BFC464343FDAA2B9BB474D413F85988B3FEE8C7EBF2AF1B0BF136D403EA364C4BFF937A7BECC98B63FD219C3BF0EFF9CBE79A13DBF1274A33F29D6E8BF2C5E933F06DDD2BF8971CD3FF17EB2BFA54FA6BF6A61F3BFCA71AABF3F1234BEA5CCE73E3712A83F5028393CFE944D3FD5BD9A3E923789BF32F7453ED68FA73FD92719C0F0C50CC0F1AE9F3E2055CB3D3941453E435CD0BF11C87ABF5EE0CBBF77B00D3FA18B60BF87E8423FEF1CA23F6F1D033F840C153D38AD8D3FBAE19B3F8F34A4BFD5640DBE7913D0BF6EF416BF682B5C3F4B5DD43E83A2BC3F5E532E3EC37DF13F780C83BF287AD3BFF616D0BD8473FBBF81C802BFB258A0BF909AB9BF69F9F3BE9C32BC3D03FD963E52CDB7BE503D06C0036C763E5073D3BF958996BF3D4A82BE771C9ABF71E5283FAC51E238BE76FC3E219BD73F8882003F5483B03D9959023F04D4763F94CC863E328094BF39326B3EB39536BEA913EEBF5BD20F3E5824A83DE2D4743FE7FD6EBF1654A4BF4708543F4798803F0D179DBEAE329EBEF245963D79470DBEA14AB23F00A3B2BE9F8E83BE",
      torch_tensor_16_torch.float32: "0x04000000449BBCBE71F7BC3F5FBA953F3EF20A3E1EB4753E78CC333FCB300C3F2EE38BBF9AC6643FED86C93DD89B063E73B8213F85F443BFDA9814BF6D7B953FB7058FBC",
      torch_tensor_16_7_torch.float32: "0x04000000C8A6893F4FD51E40BD6A37BF9BDCD63E122F623FAEFC95BF36F2903CCB97953FF651123FA9DDAA3F55496DBF16E147BF4EE641C0D8A682BFF67295BE86FE473F59B8773FEC2CEE3E911B01C0780EA3BF73E9563D9CE0FC3FB8F84CBFC7648F3F297526BE0942B93EE43DB63FFB1CF7BF82DF5E3F790F39BF65411A3E9907A43FCF6A36C068C0DC3EB9DD743FF11CDDBF63548EBEF85A943FE2A30FBF03C48B3F4BC73A3F2F84E53E44A39F3F022909C012BC103E4A7FC93E12DCB43F87F7C43E6AE469BFBC75113F9560AE3CBCB3303DC4E2513FF14A0B3E198FC83F5BC8DC3E597246BE829B9DBFD1BC8ABF79203EBF93B49CBED54BE0BD381CE6BE20D227BFFAA47CBFC63EFF3EE6C916BF5675833FB51A343FEA51F23F5B31473F20140EC0EA31BEBDFE99843F66A0233FB1AD903FB073073FCB8D6FBFAEFE1C40A865C53EB6DADCBDE673AF3F4A2BB73F9284E0BF38A1873FB67A09405289BFBE9E3F703F17CCF13FA9458EBFE767B43E1B57F33E88AAE13FF264473F661834BFB42509C0E41CBF3F07AB923F118634BFA5F524BDA490623F43BCA33F878D04BFE9DBE4BEB576FDBFE3DD4E3F30644ABF9971A2BE8FA3A43F22F76C3F2C679CBFA860FD3F"
    }
  }
#-}
