// RUN: choir opt --aie-herd-routing --split-input-file --verify-diagnostics %s

aie.device(xcvc1902) {
  %a = aiex.herd[2][1]
  %b = aiex.herd[1][1]
  %i = aiex.iter(0, 2, 1)
  %zero = aiex.iter(0, 1, 1)
  %from = aiex.select(%a, %i, %zero)
  %to = aiex.select(%b, %zero, %zero)
  aiex.place(%a, %b, 0, 1)
  // expected-error@+1 {{another stream has its DMA : 0}}
  aiex.route(<%from, DMA : 0>, <%to, DMA : 0>)
}

// -----

aie.device(xcvc1902) {
  %a = aiex.herd[1][1]
  %b = aiex.herd[1][1]
  %i = aiex.iter(0, 1, 1)
  %from = aiex.select(%a, %i, %i)
  %to = aiex.select(%b, %i, %i)
  // expected-error@+1 {{joins herds whose distance is unknown}}
  aiex.route(<%from, DMA : 0>, <%to, DMA : 0>)
}

// -----

aie.device(xcvc1902) {
  %a = aiex.herd[2][2]
  %i = aiex.iter(0, 2000000000, 1)
  // expected-error@+1 {{picks index 2 of 2}}
  %all = aiex.select(%a, %i, %i)
  aiex.route(<%all, DMA : 0>, <%all, DMA : 1>)
}

// -----

aie.device(xcvc1902) {
  // expected-error@+1 {{span 1 by 9 cores, of 50 by 8}}
  %a = aiex.herd[1][1]
  %b = aiex.herd[1][1]
  %i = aiex.iter(0, 1, 1)
  %from = aiex.select(%a, %i, %i)
  aiex.place(%a, %b, 0, 8)
  aiex.route(<%from, DMA : 0>, <%from, DMA : 0>)
}
