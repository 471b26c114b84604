"""A real, small chat model on llama.cpp's server."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

from tests.support.processes import ROOT, free_port, is_ready
from tests.support.servers import program
from tests.support.waiting import until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def llama_server(folder):
    """Gives its URL. Its prompt cache is off, since its metrics leave out what that saves."""
    server, port = program("llama-server"), free_port()
    _write_gguf(model := folder / "model.gguf")
    command = [server, "--model", model, "--host", "127.0.0.1", "--port", port, "--offline"]
    command += ["--chat-template-file", ROOT / "tests/benchmarks/smollm2.jinja", "--metrics"]
    command += ["--no-cache-prompt", "--threads", 1, "--parallel", 1, "--ctx-size", 512]
    with subprocess.Popen([*map(str, command)]) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            until(lambda: process.poll() is not None or is_ready(url, "health"))
            assert process.poll() is None
            yield url
        finally:
            process.kill()
            model.unlink()


def _write_gguf(path):
    """The hub's copy is in safetensors, which llama.cpp does not read."""
    config, tokenizer = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_text())
        for name in ("config.json", "tokenizer.json")
    )
    writer = gguf.GGUFWriter(path, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, tokenizer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in _tensors(hf_hub_download(MODEL, "model.safetensors")):
        if count := heads.get(name.split(".")[-2]):  # it rotates neighbours, and not halves
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        stored = weights.astype(np.float16) if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer, tokenizer, config):
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(ids, key=ids.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path):
    """Each as float32. They are stored as bfloat16, which NumPy lacks: the top half of one."""
    data = np.memmap(path, mode="r")
    body = 8 + int.from_bytes(data[:8], "little")
    for name, about in json.loads(data[8:body].tobytes()).items():
        if name != "__metadata__":
            start, end = (body + offset for offset in about["data_offsets"])
            halves = np.array(data[start:end]).view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(about["shape"])
