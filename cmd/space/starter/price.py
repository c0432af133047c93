"""A worker: for each order that comes in as a line of JSON, a line goes out with the fields to set."""

import json
import sys

for line in sys.stdin:
    order = json.loads(line)
    print(json.dumps({"total": round(order["quantity"] * order["price"], 2)}), flush=True)
