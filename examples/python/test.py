"""Tests the extension with NumPy, and with PyTorch if that is installed. `scripts/check-frameworks` runs this."""

import os
import sys
import unittest

import choir_example
import numpy

try:
    import torch
except ImportError:
    torch = None


def snake(x, library=numpy):
    return x + library.sin(2 * x) ** 2 / 2


class Legacy:
    """An array of a library from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class WithNumpy(unittest.TestCase):
    def test_each_part_changes_in_place_and_the_rest_does_not(self):
        parts = [lambda x: x, lambda x: x.T, lambda x: x[1:, ::2, 3], lambda x: x[2, 3, 4, ...], lambda x: x[:0]]
        for part in parts:
            for form in [lambda x: x, Legacy]:
                x = numpy.linspace(-3, 3, 105, dtype=numpy.float32).reshape(3, 5, 7)
                expected = x.copy()
                part(expected)[...] = snake(part(expected))
                choir_example.snake_(form(part(x)), 2.0)
                numpy.testing.assert_allclose(x, expected, atol=1e-5)

    def test_what_does_not_fit_is_refused_and_let_go(self):
        ones = numpy.ones(4, numpy.float32)
        overlapping = numpy.lib.stride_tricks.as_strided(ones, (2, 2), (4, 4))
        for x, words in [
            (numpy.ones(4), "float64, and not float32"),
            (ones[::-1], "backwards"),
            (numpy.frombuffer(bytes(8), numpy.float32), "read-only"),
            (ones.reshape(1, 1, 1, 1, 4), "5 axes"),
            (overlapping, "overlap"),
        ]:
            references = sys.getrefcount(x)
            self.assertRaisesRegex(ValueError, words, choir_example.snake_, x, 2.0)
            self.assertEqual(sys.getrefcount(x), references)
        self.assertRaisesRegex(TypeError, "list", choir_example.snake_, [1.0], 2.0)

    def test_numpy_takes_choirs_memory_once(self):
        for form in [lambda x: x, Legacy]:
            ramp = form(choir_example.ramp(5, "cpu"))
            self.assertEqual(numpy.from_dlpack(ramp).tolist(), [0, 1, 2, 3, 4])
            self.assertRaisesRegex(BufferError, "already", numpy.from_dlpack, ramp)
        self.assertIn("dltensor", repr(choir_example.ramp(5, "cpu").__dlpack__()))

    @unittest.skipUnless(os.environ.get("CHOIR_EMULATOR"), "this needs tests/emulator/run")
    def test_a_gpus_memory_goes_out_and_in_by_a_stream(self):
        choir_example.snake_(choir_example.ramp(5, "cuda:0"), 2.0)
        for stream in [None, -1, 1, 2]:
            self.assertIn("dltensor", repr(choir_example.ramp(5, "cuda:0").__dlpack__(stream=stream)))


@unittest.skipUnless(torch, "this needs PyTorch")
class WithTorch(unittest.TestCase):
    def check(self, device, size):
        x = torch.linspace(-3, 3, size * size, device=device).reshape(size, size)
        expected = x.clone()
        expected[:, ::2] = snake(expected[:, ::2], torch)
        choir_example.snake_(x[:, ::2].T, 2.0)
        torch.testing.assert_close(x, expected)
        ramp = torch.from_dlpack(choir_example.ramp(size * size, device))
        torch.testing.assert_close(ramp, torch.arange(size * size, dtype=torch.float32, device=device))

    def test_on_the_cpu(self):
        self.check("cpu", 30)

    @unittest.skipUnless(torch and torch.cuda.is_available(), "this needs a GPU")
    def test_on_a_gpu_in_any_stream(self):
        self.check("cuda:0", 4096)
        with torch.cuda.stream(torch.cuda.Stream()):
            self.check("cuda:0", 4096)


if __name__ == "__main__":
    unittest.main(verbosity=2)
