"""A spec never runs Python."""

import subprocess
import sys

WATCH = """
import sys
import modelspec

seen = []
def watch(event, arguments):
    if event in ("compile", "exec") and "quagga" in repr([arguments, getattr(arguments[0], "co_names", "")]):
        seen.append(event)

data = {"y": range(30), "quagga": [k * k % 17 for k in range(30)], "quagga()": ["quagga", "print('quagga')"] * 15}
sys.addaudithook(watch)
for spec in [
    "y ~ poly(quagga, 2) * `quagga()` + I(quagga^3), where=quagga >= 0",
    "let quagga2 = ifelse(quagga > 3, 'quagga', 'x')\\ny ~ bs(quagga):quagga2",
    "y ~ quagga(1)",
    "y ~ {quagga}",
]:
    try:
        print(len(str(modelspec.run(spec, data))) > 0)
    except modelspec.Error:
        print("refused")
print(seen)
compile("quagga", "", "eval")
print(seen)
"""


def test_no_text_of_a_user_is_compiled_or_executed():
    done = subprocess.run([sys.executable, "-c", WATCH], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["True", "True", "refused", "refused", "[]", "['compile']"]
