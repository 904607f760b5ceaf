import json

AT_LEAST_ONCE = {"exactly_once": False}
EXACTLY_ONCE = {"exactly_once": {"batch_size": 200, "interval": "100ms"}}


def table_topology(url, fields, *, reader=None, **sql):
    """JSON records go straight to the table `t`, from in.jsonl unless `reader` says otherwise."""
    spout = {
        **(reader or {"file": {"path": "in.jsonl"}}),
        "format": "json",
        "outputs": [{field: f"value[{json.dumps(field)}]"} for field in fields],
        "dead_letters": {"file": {"path": "dead.jsonl"}},
    }
    sink = {"inputs": ["in"], "sql": {"url": url, "table": "t", **sql}}
    return {"name": "rows", "spouts": {"in": spout}, "sinks": {"out": sink}}


STDIN = {"file": {"path": "-"}}


def type_in(host, records):
    host.process.stdin.write("".join(json.dumps(record) + "\n" for record in records).encode())
    host.process.stdin.flush()
