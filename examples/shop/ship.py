"""Ships one order: its fields come on stdin, and new ones go to stdout."""
import json
import sys

order = json.load(sys.stdin)
parcels = -(-order["quantity"] // 10)
print(f"shipping {order['ref']} in {parcels} parcels", file=sys.stderr)  # see `space logs`

# An attempt may be repeated. A carrier would use this key to ship only once.
json.dump({"parcels": parcels, "tracking": "T-" + order["_meta"]["idempotency_key"]}, sys.stdout)
