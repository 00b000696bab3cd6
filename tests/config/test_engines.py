import pytest

from sweepscope.support.places import Unknowable
from tests.config.builders import recipe_data, recipe_of

MTP3 = '{"method": "mtp", "num_speculative_tokens": 3}'


def engine(name, args):
    return recipe_of(recipe_data(name, args)).workers["agg"].engine


@pytest.mark.parametrize(
    ("name", "args", "gpus", "ranks"),
    [
        ("sglang", {"tp": 4, "dp": 2}, 8, 2),
        ("sglang", {"tp_size": 8, "dp_size": 4, "enable_dp_attention": True}, 8, 4),
        ("sglang", {"tp-size": 4, "dp-size": 2, "enable-dp-attention": False}, 8, 2),
        ("sglang", {"tensor-parallel": "8", "attn-dp-size": 8, "ep-size": 8}, 8, 8),
        ("sglang", {"tp-size": 2, "tensor-parallel-size": 8, "pp-size": 2}, 4, 1),
        ("vllm", {"tensor-parallel-size": 2, "data_parallel_size": 4, "data-parallel-size-local": 2}, 8, 4),
        ("vllm", {"prefill-context-parallel-size": 2, "pipeline-parallel-size": 2, "tp-size": 8}, 4, 1),
        ("trtllm", {"tensor_parallel_size": 4, "context_parallel_size": 2, "enable_attention_dp": True}, 8, 4),
        ("atom", {"enable-dp-attention": True}, 8, 8),
        ("atom", {"data_parallel_size": 2}, 16, 2),
    ],
)
def test_gpus_and_ranks(name, args, gpus, ranks):
    assert (engine(name, args).gpus_used(), engine(name, args).ranks()) == (gpus, ranks)


@pytest.mark.parametrize(
    ("name", "args", "largest"),
    [
        ("sglang", {"tp": 2}, 256),
        ("sglang", {"tp": 8}, 512),
        ("sglang", {"cuda-graph-bs": [1, 8], "cuda-graph-max-bs": 64}, 8),
        ("sglang", {"cuda-graph-config": '{"decode": {"max_bs": 24}}'}, 24),
        ("sglang", {"cuda-graph-backend-decode": "disabled"}, None),
        ("vllm", {"max-cudagraph-capture-size": 100}, 96),
        ("vllm", {"max-cudagraph-capture-size": 100, "max-num-batched-tokens": 100}, 100),
        ("vllm", {"max-num-seqs": 16, "speculative-config": MTP3}, 128),
        ("vllm", {"compilation-config": '{"cudagraph_capture_sizes": [1, 20]}'}, 20),
        ("vllm", {"compilation-config": '{"cudagraph_mode": "NONE"}'}, None),
        ("trtllm", {"max_batch_size": 512}, 128),
        ("trtllm", {"cuda_graph_config": {"batch_sizes": [1, 48]}}, 48),
        ("trtllm", {"cuda_graph_config": None}, None),
        ("atom", {"cudagraph-capture-sizes": "[1, 2,40]"}, 40),
        ("atom", {"enforce-eager": True}, None),
    ],
)
def test_largest_graph(name, args, largest):
    graph = engine(name, args).largest_graph()
    assert (graph and graph.value) == largest


@pytest.mark.parametrize(
    ("name", "args", "limit"),
    [
        ("sglang", {"tp": 8, "dp": 8, "enable-dp-attention": True, "max-running-requests": 100}, 12),
        ("sglang", {"dp": 8, "max-running-requests": 100}, 100),
        ("sglang", {"speculative-algo": "EAGLE"}, 48),
        ("vllm", {"data-parallel-size": 8, "max-num-seqs": 100}, 100),
    ],
)
def test_request_limit_of_one_rank(name, args, limit):
    assert engine(name, args).request_limit().value == limit


@pytest.mark.parametrize(
    ("name", "args", "tokens"),
    [
        ("sglang", {"context-length": "1M"}, 10**6),
        ("vllm", {"max-model-len": "1M"}, 2**20),
        ("vllm", {"max-model-len": "9.5k"}, 9500),
        ("vllm", {"max-model-len": -1}, None),
    ],
)
def test_context_suffixes_differ_by_engine(name, args, tokens):
    limit = engine(name, args).context_limit()
    assert (limit and limit.value) == tokens


def test_trtllm_sizes_may_come_from_extra_args():
    data = recipe_data("trtllm")
    data["roles"]["agg"]["extra_args"] = ["--tp_size", "4", "--pp_size=2"]
    assert recipe_of(data).workers["agg"].engine.gpus_used() == 8


@pytest.mark.parametrize("args", [{"tp": "${TP}"}, {"config": "/configs/server.yaml"}])
def test_what_cannot_be_known_is_not_guessed(args):
    with pytest.raises(Unknowable):
        engine("sglang", args).gpus_used()
