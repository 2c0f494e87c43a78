"""sk_meta.json as the recorder writes it, against sk_meta_schema.json."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SCHEMA = ROOT / "sk_meta_schema.json"
RELEASED = ROOT / "tests/compat/v1/sk_meta.json"


def passes(*words):
    return subprocess.run(["check-jsonschema", *words], check=False).returncode == 0


def closed(schema):
    """The schema with no room for fields that it does not describe."""
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    return result | {"additionalProperties": False} if "properties" in schema else result


def test_the_schema_is_a_schema_and_takes_the_first_release():
    assert passes("--check-metaschema", SCHEMA)
    assert passes("--schemafile", SCHEMA, RELEASED)


@pytest.mark.parametrize("buffer", ["once", "recycle", "ring"])
def test_real_output_is_valid_and_every_field_is_described(skprof, tmp_path, buffer):
    size = ["--steps", 16, "--slot-kib", 64, "--devices", 2]
    skprof("demo", "-o", tmp_path / "d", "--record-only", "--buffer", buffer, *size)
    strict = tmp_path / "strict.json"
    strict.write_text(json.dumps(closed(json.loads(SCHEMA.read_text()))))
    assert passes("--schemafile", strict, tmp_path / "d/sk_meta.json")


def test_wrong_metadata_is_refused(tmp_path):
    meta = json.loads(RELEASED.read_text())
    del meta["devices"][0]["soc"]
    (tmp_path / "m.json").write_text(json.dumps(meta))
    assert not passes("--schemafile", SCHEMA, tmp_path / "m.json")
