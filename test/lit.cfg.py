import os
import platform
import shlex

import lit.formats

config.name = "ParallelDevice"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py", ".test"]
config.excludes = ["Inputs", "differential", "lit.cfg.py", "python"]
config.excludes += ["pdtest.py", "randomtest.py", "shardtest.py", "tftest.py"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.pdev_build, "test")
config.available_features.add(platform.machine())

folders = [os.path.join(config.pdev_build, "bin"), config.llvm_utilities, os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(folders)
config.environment["PDEV_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")
config.environment["PYTHONPATH"] = config.test_source_root
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.environment.update(
    {k: os.environ[k] for k in ("PDEV_SEED", "PDEV_CASES") if k in os.environ}
)

pytest = f"{shlex.quote(config.pdev_python)} -m pytest -q --tb=short -p no:cacheprovider"
config.substitutions.append(("%pytest", pytest))
config.substitutions.append(("%bin", folders[0]))
