"""Normalises a batch of images on its way to the device, mirrors a part of it there, and checks the result.

Without a GPU, run it as `WHARF_BACKEND=host python example.py`. It uses PyTorch if that is installed.
"""

import importlib.util

import numpy as np

import wharf

bgr = np.random.default_rng(0).integers(0, 256, (8, 224, 224, 3), np.uint8)
mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
scale, offset = 1 / (255 * std), -mean / std

# The view costs nothing. One pass reorders the channels, makes planes and converts.
planes = bgr[..., ::-1].transpose(0, 3, 1, 2)
x = wharf.to_device(planes, dtype="float32", scale=scale, offset=offset)
print(x)
expected = (planes * scale + offset).astype("float32")

if importlib.util.find_spec("torch"):
    import torch

    t = torch.from_dlpack(x)
    wharf.copyto(t[:, :, :100], expected[:, :, :100, ::-1])
    expected[:, :, :100] = expected[:, :, :100, ::-1]

np.testing.assert_array_equal(wharf.to_host(x), expected)
print("The device holds what NumPy computes.")
