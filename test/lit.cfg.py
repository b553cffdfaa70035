import ctypes
import os
import platform
import shlex
import shutil

import lit.formats

config.name = "ParallelDevice"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py", ".test"]
config.excludes = ["Inputs", "differential", "lit.cfg.py", "pjrt", "python", "stablehlo"]
config.excludes += [
    "clustertest.py",
    "draws.py",
    "gputest.py",
    "pdtest.py",
    "pipelinetest.py",
    "randomtest.py",
    "shardtest.py",
    "tftest.py",
]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.pdev_build, "test")
config.available_features.add(platform.machine())

folders = [os.path.join(config.pdev_build, "bin"), config.llvm_utilities, os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(folders)
config.environment["PDEV_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")
config.environment["PDEV_VERIFY_EACH"] = "1"
config.environment["PYTHONPATH"] = config.test_source_root
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
passed = ["CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES", "PDEV_CASES", "PDEV_SEED"]
config.environment.update({k: os.environ[k] for k in passed if k in os.environ})


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


toolkit = os.environ.get("CUDA_HOME", os.environ.get("CUDA_PATH", "/usr/local/cuda"))
config.available_features.add("gpu" if has_gpu() else "no-gpu")
if os.path.exists(os.path.join(toolkit, "bin/ptxas")):
    config.available_features.add("cuda-toolkit")

if shutil.which("mpirun") and os.path.exists(os.path.join(config.pdev_build, "lib/libpdev_mpi.so")):
    config.available_features.add("mpi")

plugin = os.path.join(config.pdev_build, "lib/libpdev_mlir_plugin.so")
if os.path.exists(plugin) and shutil.which("mlir-opt", path=config.environment["PATH"]):
    config.available_features.add("mlir-plugin")
config.substitutions.append(("%plugin", shlex.quote(plugin)))

pytest = f"{shlex.quote(config.pdev_python)} -m pytest -q --tb=short -p no:cacheprovider"
config.substitutions.append(("%pytest", pytest))
config.substitutions.append(("%bin", folders[0]))
