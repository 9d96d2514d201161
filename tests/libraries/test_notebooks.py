"""Module classes that have run can be reloaded by IPython, and pickled by value."""

import os
import subprocess
import sys

import cloudpickle
import dill
import pytest

import rushlight
from rushlight import nn

SESSION = '''
import os, sys
from IPython.core.interactiveshell import InteractiveShell
SOURCE = """from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Identity()
    def forward(self, x): return self.layer(x) * %d
"""
shell = InteractiveShell.instance()
shell.run_cell("%load_ext autoreload\\n%autoreload 2")
for factor in 1, 22, 333:
    with open("mine.py", "w") as file: file.write(SOURCE % factor)
    os.utime("mine.py", (2e9 + factor,) * 2)
    if factor == 1: shell.run_cell("import mine; model = mine.Model()")
    shell.run_cell("print(model(1), mine.Model()(1))")
'''


def test_autoreload(tmp_path):
    command, variables = [sys.executable, "-m", "rushlight", "-c", SESSION], os.environ | {"IPYTHONDIR": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1 1\n22 22\n333 333\n", "")


@pytest.mark.parametrize("pickler", [cloudpickle, dill])
def test_a_local_class_travels_with_its_instance(pickler):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(2, 2)

        def forward(self, x):
            return self.layer(x)

    model, x = Model(), rushlight.ones(2)
    expected = model(x).tolist()
    assert pickler.loads(pickler.dumps(model))(x).tolist() == expected
