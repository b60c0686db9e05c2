"""Times PyTorch's flash attention: flash_attention.py FOLDER LENGTH HEAD_SIZE:CAUSAL...

FOLDER has the files q, k and v, of raw bf16. For each case, this writes the result to a file there of the case's name,
and prints the median time in milliseconds. It exits with status 3 if PyTorch or its GPU is absent.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

ABSENT = 3
ROUNDS = 9
ROUND_MILLISECONDS = 15.0

try:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention
except ImportError as error:
    print(f"PyTorch cannot be imported: {error}", file=sys.stderr)
    sys.exit(ABSENT)


def milliseconds(run: Callable[[], object], count: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    run()
    start.record()
    for _ in range(count):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / count


def main() -> None:
    if not torch.cuda.is_available():
        print("PyTorch sees no GPU", file=sys.stderr)
        sys.exit(ABSENT)
    folder, length = Path(sys.argv[1]), int(sys.argv[2])
    contents = [bytearray((folder / name).read_bytes()) for name in "qkv"]
    inputs = [torch.frombuffer(raw, dtype=torch.bfloat16).cuda() for raw in contents]
    for case in sys.argv[3:]:
        head_size, causal = case.split(":")
        q, k, v = (flat.view(1, -1, length, int(head_size)) for flat in inputs)
        run = partial(scaled_dot_product_attention, q, k, v, is_causal=causal == "true")
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            result = run().contiguous().view(torch.int16).cpu()
            count = max(1, int(ROUND_MILLISECONDS / milliseconds(run, 1)))
            print(statistics.median(milliseconds(run, count) for _ in range(ROUNDS)))
        (folder / case).write_bytes(result.numpy().tobytes())


if __name__ == "__main__":
    main()
