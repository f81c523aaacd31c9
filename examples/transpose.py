"""Takes a transpose from slow to fast, on two chips."""

from pathlib import Path

import numpy as np

import glassgpu as gg

N = 512
matrix = np.random.default_rng(0).random((N, N), np.float32)

for chip in ("gtx480", "rtx3070"):
    module = gg.GPU(chip).compile(Path(__file__).with_suffix(".cu"))
    for name in ("naive", "tiled", "padded"):
        result = np.zeros_like(matrix)
        report = module[name][(N // 32, N // 32), (32, 8)](N, matrix, result)
        assert (result == matrix.T).all()
        print(f"{chip:8}{name:7}{report.seconds * 1e6:6.1f} us  {report.to_dict()['bound']['summary']}")
