"""A Tuplegrid worker in Python's standard library: it turns Orders into Invoices.

Usage: worker.py NODE [--drain], with a token in SPACE_TOKEN.
"""

import argparse
import contextlib
import http.client
import json
import os
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid

LEASE_SECONDS = 10
PATIENCE_SECONDS = 60


class Refused(Exception):
    """The space said no. The code is the class of the error, such as "claim lost"."""

    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.code = problem["code"]


class Space:
    def __init__(self, node, token):
        self.node, self.token = node.rstrip("/"), token

    def call(self, operation, body):
        """Applies an operation once, however often an outage has it sent."""
        request = urllib.request.Request(
            f"{self.node}/v1/{operation}",
            json.dumps(body).encode(),
            {
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/json",
                "Idempotency-Key": str(uuid.uuid4()),
            },
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                with urllib.request.urlopen(request, timeout=PATIENCE_SECONDS) as response:
                    return json.load(response)
            except urllib.error.HTTPError as error:
                if error.code != 503 or time.monotonic() > deadline:
                    raise Refused(json.load(error)) from None
            except (OSError, http.client.HTTPException):
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.5)

    @contextlib.contextmanager
    def holding(self, claim):
        """Renews a claim for as long as the work takes."""
        done = threading.Event()

        def renew():
            with contextlib.suppress(Refused):  # settling the claim will say so too
                while not done.wait(LEASE_SECONDS / 3):
                    self.call("renew", {"claim": claim})

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def invoice(order):
    return {"ref": order["ref"], "total": order["quantity"] * order["price"]}


def work(space, entry):
    claim = entry["claim"]
    try:
        with space.holding(claim):
            fields = invoice(entry["fields"])
    except Exception as error:
        space.call("fail", {"claim": claim, "error": repr(error), "backoff": "100ms"})
        return
    # One command: there is an invoice exactly if the order is gone.
    space.call("command", {"ops": [{"complete": {"claim": claim}}, {"write": {"type": "Invoice", "fields": fields}}]})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("node", help="such as http://127.0.0.1:7400")
    parser.add_argument("--drain", action="store_true", help="stop when no order is left")
    args = parser.parse_args()
    space = Space(args.node, os.environ["SPACE_TOKEN"])
    search = {"type": "Order", "worker": "python", "attempts": 3, "lease": f"{LEASE_SECONDS}s"}
    while not args.drain or space.call("count", {"type": "Order", "status": "live"})["count"]:
        for entry in space.call("claim?wait=20s", search)["entries"]:
            try:
                work(space, entry)
            except Refused as refusal:
                if refusal.code != "claim lost":  # then the order is another worker's
                    raise


if __name__ == "__main__":
    try:
        main()
    except Refused as refusal:
        sys.exit(f"worker: {refusal}")
    except KeyboardInterrupt:
        pass
