"""Scripts that no master config leads to."""

import json

import pytest


def test_a_plain_script_needs_no_master_config(tree, cli):
    server = (
        'TP=${TP:-8}\npython -m sglang.launch_server --model-path "$MODEL" --tp $TP --dp 3 --enable-dp-attention &\n'
    )
    tree.write("bench.sh", server + "python -m sglang.benchmark.server_traffic --random-input-len 2048 --model x\n")
    assert tree.rules("bench.sh") == tree.rules() == ["parallel-vs-gpus"]
    assert ("range-ratio", "note") in [(one["rule"], one["severity"]) for one in tree.findings()]
    tree.write("sweepscope.toml", "[check]\nrange-ratio = 1")
    assert tree.rules() == ["parallel-vs-gpus", "range-ratio"]


PLAIN = """\
vllm serve acme/tiny --port 8000 &
for c in 8 64; do
    vllm bench serve --model acme/tiny --random-input-len 4096 --max-concurrency $c --num-prompts 640 \\
        --save-result --result-filename c$c.json
    sleep 1
done
"""


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({}, None),
        ({"8000": "8001"}, "the client calls 8000 by default"),
        ({"8000": "8001", "--save-result": "--save-result $MORE"}, None),
        ({"8000": "8001", "--save-result": "--save-result --host proxy"}, None),
        ({"640": "32"}, "never reaches concurrency 64"),
        ({"c$c.json": "out.json"}, "writes `out.json` again"),
        ({"c$c.json": "out.json --append-result"}, None),
        ({"c$c.json": "out.json --result-dir $c"}, None),
        ({"c$c.json": "out.json", "sleep 1": "mv out.json $c.json"}, None),
    ],
)
def test_slips_in_a_plain_scripts_client(tree, edits, said):
    text = PLAIN
    for old, new in edits.items():
        text = text.replace(old, new)
    tree.write("bench.sh", text)
    messages = [one["message"] for one in tree.findings() if one["severity"] != "note"]
    assert [said in message for message in messages] == ([True] if said else [])


def test_show_gives_the_commands_of_a_plain_script(tree, cli):
    tree.write("bench.sh", PLAIN)
    [shown] = json.loads(cli("show", "bench.sh", "--format", "json").stdout)
    assert (shown["engine"], shown["gpus"], shown["concurrencies"]) == ("vllm", 1, [8, 64])
    assert "--result-filename c64.json" in cli("show", "bench.sh").stdout
    tree.write("other.sh", "echo hello\n")
    assert "starts no known server" in cli("show", "other.sh", code=2).stderr


def test_a_plain_scripts_image_proves_the_release_and_is_fixed(tree, cli):
    text = "docker run -d lmsysorg/sglang:v0.5.20 python3 -m sglang.launch_server --model x \\\n  {}=64\n"
    tree.write("serve.sh", text.format("--cuda-graph-max-bs"))
    cli("check", "serve.sh", "--fix")
    assert (tree.root / "serve.sh").read_text() == text.format("--cuda-graph-max-bs-decode")
