"""A real server with a real, very small model: conda-forge's llama.cpp and SmolLM2. Both are fetched on first use."""

import json
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from pipeline.config import load_config
from pipeline.environments import conda
from tests.pipeline.sweep.sweeper import wait_for

CACHE = Path(__file__).resolve().parents[2] / ".model_cache"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PACKAGE = "llama.cpp >=7880 cpu*"


def _prepared():
    """The server's program and the model's file."""
    settings = load_config().environments
    CACHE.mkdir(exist_ok=True)
    prefix, weights = CACHE / "llama.cpp", CACHE / "smollm2-135m.gguf"
    with FileLock(CACHE / "lock"):
        if not weights.exists():  # it comes last, and whole or not at all
            conda.install([_PACKAGE], prefix, settings.channel, settings.folder / "downloads")
            _convert(draft := weights.with_suffix(".part"))
            draft.rename(weights)
    return prefix / "bin" / "llama-server", weights


def _convert(file):
    """Writes the model in llama.cpp's format. Its own converter would need torch and transformers."""
    import gguf
    from huggingface_hub import hf_hub_download

    shape, tokenizer, chat = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(shape["max_position_embeddings"])
    writer.add_embedding_length(shape["hidden_size"])
    writer.add_feed_forward_length(shape["intermediate_size"])
    writer.add_block_count(shape["num_hidden_layers"])
    writer.add_head_count(shape["num_attention_heads"])
    writer.add_head_count_kv(shape["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(shape["rms_norm_eps"])
    writer.add_rope_freq_base(shape["rope_theta"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(shape["bos_token_id"])
    writer.add_eos_token_id(shape["eos_token_id"])
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    head = shape["hidden_size"] // shape["num_attention_heads"]
    for name, tensor in _tensors(hf_hub_download(MODEL, "model.safetensors")):
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, not the halves of a head
            tensor = tensor.reshape(-1, 2, head // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        precision = np.float16 if tensor.ndim == 2 else np.float32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.astype(precision))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(path):
    """Those of a safetensors file. NumPy has no bfloat16, which is the upper half of a float32."""
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            assert entry["dtype"] == "BF16"
            first, last = entry["data_offsets"]
            halves = np.frombuffer(data, np.uint16, (last - first) // 2, start + first)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


@contextmanager
def serving(log, key):
    """The address of a server that wants ``key``."""
    program, weights = _prepared()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--offline --host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --threads 1 --temp 0".split()
    with log.open("w") as output:
        command = [program, "--model", weights, "--api-key", key, *options]
        server = subprocess.Popen(command, stdout=output, stderr=output)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_ready():
        assert server.poll() is None, log.read_text()[-2000:]
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
            return True
        return False

    try:
        wait_for(is_ready)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()
