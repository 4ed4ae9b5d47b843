"""A small model improves a function, one edit at a time, with and without tests in the way.

    python examples/gated_edits.py

This runs code that the model writes, in a child process with limits. That is not a sandbox.
"""

import ringtrue

MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
START = "```python\ndef slug(text):\n    return text.strip()"
EDITS = {
    "converts the text to lower case": 'assert slug(" Hi ") == "hi"',
    "replaces each space with a hyphen": 'assert slug(" A b ") == "a-b"',
    "removes every comma": 'assert slug("A, b") == "a-b"',
}
# Only to score the finished functions. No gate sees these.
HELD_OUT = 'assert slug("  Red, Green, Blue ") == "red-green-blue" and slug("x1") == "x1"'


def chain(gated):
    steps, tests = [], []
    for edit, test in EDITS.items():
        tests.append(test)
        step = {
            "prompt": f"{{previous}}\n```\nEdit this function so that it also {edit}. "
            "Keep what it already does. Reply with the code only.",
            "max_tokens": 80,
            "temperature": 0.7,
            "stop": "\n```\n",
        }
        steps.append(step | ({"verify": {"tests": "\n".join(tests)}} if gated else {}))
    return {"steps": steps, "attempts": 6}


def finished(spec, rows, **options):
    try:
        return ringtrue.run_chain(spec, rows, **options)
    except ringtrue.GateExhausted as error:
        return error.result


def main(count=8, model=MODEL):
    scoring = {"steps": [{"python": lambda code: code, "verify": {"tests": HELD_OUT}}]}
    found = {}
    for name in ("ungated", "gated"):
        result = finished(chain(name == "gated"), [START] * count, model=model)
        functions = [code for code in result.predicted if code]
        scored = finished(scoring | {"attempts": 1}, functions).predicted if functions else []
        right, failed = len(scored) - scored.count(None), count - len(functions)
        found[name] = {"right": right, "wrong": len(functions) - right, "no answer": failed}
        print(name, found[name], f"in {result.calls} calls")
    print(f"\n{result}", *functions[:1], sep="\n\n")
    return found


if __name__ == "__main__":
    main()
