"""Schemas that the tests share, and records as other implementations write them."""

import io
import json
import subprocess
import sys
from pathlib import Path

import fastavro
from google.protobuf import descriptor_pb2, message_factory

from tests.e2e.topologies import pipeline
from tests.support import json_lines

PROTOS = Path(__file__).parent / "protos"
DEAD = {"file": {"path": "dead.jsonl"}}


def record(name, /, **fields):
    """A field is its type, or a pair of its type and its default."""

    def field(name, kind):
        if isinstance(kind, tuple):
            return {"name": name, "type": kind[0], "default": kind[1]}
        return {"name": name, "type": kind}

    return {"type": "record", "name": name, "fields": [field(*each) for each in fields.items()]}


USER = record("User", id="long", name="string")


def user(number):
    return {"id": number, "name": f"user-{number}"}


def avro(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def saved(folder, schema, name="schema.avsc"):
    (folder / name).write_text(json.dumps(schema))
    return name


def messages(root, folder, name="shop/order.proto"):
    """The classes of a file under `root` and of its imports, as protoc compiles them."""
    compiled = folder / "descriptors"
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{root}", "--include_imports"]
    subprocess.run([*command, f"-o{compiled}", name], check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    return message_factory.GetMessages(files)


def letter_errors(host, file="dead.jsonl"):
    """The error of each dead letter, by its record's offset."""
    return {letter["offset"]: letter["error"] for letter in json_lines(host.folder / file)}


def writing(kafka, tuples, sink, **beside):
    """A topology that gives a Kafka sink these tuples, from a topic of their own."""
    source = kafka.new_topic()
    kafka.produce(source, map(json.dumps, tuples))
    fields = dict.fromkeys(name for each in tuples for name in each)
    outputs = [f"value.{name}" for name in fields]
    topology = pipeline(kafka, source, format="json", outputs=outputs, dead_letters=DEAD)
    topology["sinks"]["out"] = {"inputs": ["in"], "kafka": sink, **beside}
    return topology
