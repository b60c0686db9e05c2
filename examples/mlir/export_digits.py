"""Trains a network to read seven-segment displays, and prints kernels/digits.mlir. It needs torch and torch-mlir."""

import torch
from torch import nn
from torch_mlir import fx

# The segments of each digit: clockwise from the top, and then the middle one.
LIT = ["1111110", "0110000", "1101101", "1111001", "0110011", "1011011", "1011111", "1110000", "1111111", "1111011"]


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(7, 16), nn.GELU(), nn.Linear(16, 10))

    def forward(self, segments: torch.Tensor) -> torch.Tensor:
        scores = self.layers(segments)
        return scores.argmax(1), scores.softmax(1)


torch.manual_seed(0)
displays = torch.tensor([[float(segment) for segment in digit] for digit in LIT])
reader = Reader()
optimiser = torch.optim.Adam(reader.parameters(), lr=0.03)
for _ in range(500):
    digits = torch.randint(10, (100,))
    optimiser.zero_grad()
    nn.functional.cross_entropy(reader.layers(displays[digits] + 0.2 * torch.randn(100, 7)), digits).backward()
    optimiser.step()

any_batch = [{0: torch.export.Dim("batch")}]
print(fx.export_and_import(reader.eval(), displays, dynamic_shapes=any_batch, output_type="linalg-on-tensors"), end="")
