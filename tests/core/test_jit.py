import os
import subprocess
import sys

RULE = """
import numpy as np
from fcombine.core.jit import compiled
from helper import scaled

@compiled
def job(x):
    return scaled(x)

print(job(1.0), sum(job.stats.cache_hits.values()))
"""
HELPER = "from fcombine.core.jit import kernel\n@kernel\ndef scaled(x):\n    return {} * x\n"


def python(*arguments, cwd=None, **env):
    run = subprocess.run(
        [sys.executable, "-B", *arguments], cwd=cwd, env=os.environ | env, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_the_cache_notices_a_change_in_another_file(tmp_path):
    (tmp_path / "main.py").write_text(RULE)
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    assert python("main.py", cwd=tmp_path) == ["2.0", "0"]
    assert python("main.py", cwd=tmp_path) == ["2.0", "1"]
    (tmp_path / "helper.py").write_text(HELPER.format(3))
    assert python("main.py", cwd=tmp_path) == ["3.0", "0"]


def test_code_runs_with_no_writable_cache_folder(tmp_path):
    (tmp_path / "main.py").write_text(RULE)
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    blocked = tmp_path / "__pycache__"
    blocked.write_text("a file, so no folder can be made here, even by root")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert python("main.py", cwd=tmp_path, **places) == ["2.0", "0"]


def test_a_second_process_compiles_nothing():
    script = """
import fcombine as fc, pandas as pd
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    fc.combine(pd.DataFrame({"y": [1.0, 2], "a": [1.0, 3], "b": [2.0, 2]}), "ml-poly")
    fc.replay([1, 2], [[1, 2], [3, 2]], "ml-poly", "pinball:0.3")
    fc.Combiner("ml-poly").predict({"a": 1})
print(len(compiles.buffer))
"""
    python("-c", script)
    assert python("-c", script) == ["0"]
