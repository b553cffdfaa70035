# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains a model over the ranks of a job, and resumes from its last save.

mpirun -np 2 python resume.py saved.npz
"""

import sys
from pathlib import Path

import numpy as np
import pdev

STEPS, SAVE_EVERY = 200, 20

cluster = pdev.join_cluster()
mesh = pdev.Mesh(data=len(cluster.tasks), devices=cluster.devices())
step = mesh.shard(Path(__file__).parents[1] / "sharding/step.mlir", layouts={0: ("data", None)})

file, done = Path(sys.argv[1]), 0
state = {"weights": np.eye(16, dtype=np.float32), "velocity": np.zeros((16, 16), np.float32)}
variables = {name: pdev.Variable(value) for name, value in state.items()}
if file.exists():
    saved = pdev.restore(file)
    done = int(saved.pop("step"))
    variables = {name: pdev.Variable(value) for name, value in saved.items()}

for number in range(done + 1, STEPS + 1):
    # Every task names the whole batch, and takes its own rows.
    batch = np.random.default_rng(number).normal(0, 0.02, (8, 16)).astype(np.float32)
    step(batch, variables["weights"], variables["velocity"])
    if number % SAVE_EVERY == 0:
        pdev.save(file, {"step": number, **variables})

weights = np.asarray(variables["weights"].gather())
if cluster.rank == 0:
    print(f"after {STEPS} steps, the weights' norm is {np.linalg.norm(weights):.4f}")
