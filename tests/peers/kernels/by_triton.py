"""by_triton.py KERNEL SETTINGS FOLDER: compiles a kernel without a GPU, to `kernel.ptx` and `launch.json`.

SETTINGS is JSON: `capability`, `warps`, `stages`, the `types` of the parameters, and the `constants`.
"""

import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def product(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    depth: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
    A_BY_COLUMNS: tl.constexpr,
    B_BY_COLUMNS: tl.constexpr,
) -> None:
    """A block makes one tile of C, by tensor copies."""
    top = tl.program_id(0) * ROWS
    left = tl.program_id(1) * COLUMNS
    sums = tl.zeros([ROWS, COLUMNS], tl.int32 if a.dtype.is_int() else tl.float32)
    for k in range(0, depth, STEP):
        x = a.load([k, top]).T if A_BY_COLUMNS else a.load([top, k])
        y = b.load([left, k]).T if B_BY_COLUMNS else b.load([k, left])
        sums = tl.dot(x, y, sums, out_dtype=sums.dtype)
    c.store([top, left], sums.to(c.dtype))


@triton.jit
def add_product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, depth: tl.tensor, SIDE: tl.constexpr
) -> None:
    """A block makes its own tensor maps, and adds each step's product to a tile of C by a bulk reduction."""
    a_map = tl.make_tensor_descriptor(a, [m, depth], [depth, 1], [SIDE, SIDE])
    b_map = tl.make_tensor_descriptor(b, [depth, n], [n, 1], [SIDE, SIDE])
    c_map = tl.make_tensor_descriptor(c, [m, n], [n, 1], [SIDE, SIDE])
    top = tl.program_id(0) * SIDE
    left = tl.program_id(1) * SIDE
    for k in range(0, depth, SIDE):
        c_map.atomic_add([top, left], tl.dot(a_map.load([top, k]), b_map.load([k, left])))


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    HEAD: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    BY_MAPS: tl.constexpr,
) -> None:
    """FlashAttention without a mask. The arrays are [heads × length, HEAD], and `length` is a multiple of both tiles."""
    first = tl.program_id(1) * length
    top = first + tl.program_id(0) * QUERIES
    in_queries = tl.arange(0, QUERIES)[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    in_keys = tl.arange(0, KEYS)[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    queries = q.load([top, 0]) if BY_MAPS else tl.load(q + top * HEAD + in_queries)
    scale = 1.4426950408889634 / HEAD**0.5
    greatest = tl.full([QUERIES], -float("inf"), tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    sums = tl.zeros([QUERIES, HEAD], tl.float32)
    for row in range(first, first + length, KEYS):
        keys = k.load([row, 0]) if BY_MAPS else tl.load(k + row * HEAD + in_keys)
        scores = tl.dot(queries, keys.T)
        raised = tl.maximum(greatest, tl.max(scores, 1) * scale)
        weights = tl.exp2(tl.fma(scores, scale, -raised[:, None]))
        factor = tl.exp2(greatest - raised)
        total = total * factor + tl.sum(weights, 1)
        values = v.load([row, 0]) if BY_MAPS else tl.load(v + row * HEAD + in_keys)
        sums = tl.dot(weights.to(tl.bfloat16), values, sums * factor[:, None])
        greatest = raised
    result = (sums * (1 / total)[:, None]).to(tl.bfloat16)
    if BY_MAPS:
        out.store([top, 0], result)
    else:
        tl.store(out + top * HEAD + in_queries, result)


def main() -> None:
    kernel = {"product": product, "add_product": add_product, "attention": attention}[sys.argv[1]]
    settings = json.loads(sys.argv[2])
    types = settings["types"] + ["constexpr"] * len(settings["constants"])
    # As Triton's launcher says of pointers that are aligned.
    aligned = {(index,): [["tt.divisibility", 16]] for index, ty in enumerate(types) if ty.startswith("*")}
    compiled = triton.compile(
        ASTSource(kernel, dict(zip(kernel.arg_names, types)), settings["constants"], aligned),
        GPUTarget("cuda", settings["capability"], 32),
        {"num_warps": settings["warps"], "num_stages": settings["stages"]},
    )
    launch = {
        "threads": 32 * compiled.metadata.num_warps,
        "shared": compiled.metadata.shared,
        "scratch": compiled.metadata.global_scratch_size,
        "maps": compiled.metadata.tensordesc_meta,
    }
    folder = Path(sys.argv[3])
    (folder / "kernel.ptx").write_text(compiled.asm["ptx"])
    (folder / "launch.json").write_text(json.dumps(launch))


if __name__ == "__main__":
    main()
