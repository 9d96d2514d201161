"""The README's example runs and learns."""

import re
import subprocess
import sys
from pathlib import Path


def test_the_digit_classifier_learns():
    script = Path(__file__).parents[1] / "examples" / "digits.py"
    printed = subprocess.check_output([sys.executable, "-m", "rushlight", script], text=True)
    assert float(re.search(r"accuracy on new digits: ([\d.]+)%", printed)[1]) > 90
