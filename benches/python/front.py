"""Makes one call for each line of its input, and prints its milliseconds: `front.py WORKSPACE`."""

import json
import sys
import time

import squads

workspace = squads.Workspace(sys.argv[1])
for line in sys.stdin:
    call = json.loads(line)
    method, keywords = getattr(workspace, call["method"]), call["optional"] | (call["options"] or {})
    began = time.perf_counter()
    result = method(*call["required"].values(), **keywords)
    elapsed = time.perf_counter() - began
    assert call["options"] is None or result.status == "done", result.error
    print(elapsed * 1e3, flush=True)
