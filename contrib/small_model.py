"""Download a SmolLM2 chat model and write it as a GGUF file for llama.cpp, with 8-bit weights.

pip install gguf huggingface_hub
python contrib/small_model.py HuggingFaceTB/SmolLM2-135M-Instruct model.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download

EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0
HEADS = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


def settings(repository, name):
    return json.loads(Path(hf_hub_download(repository, f"{name}.json")).read_bytes())


def read_weights(path):
    """Each tensor of a safetensors file. numpy has no bfloat16, which is the upper half of a float32."""
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, tensor in header.items():
            if tensor["dtype"] != "BF16":
                sys.exit(f"{name} is stored as {tensor['dtype']}, and only BF16 can be read")
            start, end = tensor["data_offsets"]
            file.seek(data_start + start)
            halves = numpy.frombuffer(file.read(end - start), "<u2").reshape(tensor["shape"])
            yield name, (halves.astype(numpy.uint32) << 16).view(numpy.float32)


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config, tokenizer, template):
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens, controls = sorted(ids, key=ids.get), {each["content"] for each in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in controls else "NORMAL"] for token in tokens])
    writer.add_token_merges([" ".join(merge) if isinstance(merge, list) else merge for merge in merges])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(template)


def add_weights(writer, config, path):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, weights in read_weights(path):
        name = names.get_name(source, try_suffixes=[".weight"])
        if heads := config.get(HEADS.get(source.split(".")[-2])):
            # The rotary embedding pairs row i of a head with row i + half here, and with its neighbour in llama.cpp.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)


def main(repository, target):
    config, unfinished = settings(repository, "config"), Path(f"{target}.part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_name(repository)
    add_shape(writer, config)
    template = settings(repository, "tokenizer_config")["chat_template"]
    add_tokenizer(writer, config, settings(repository, "tokenizer"), template)
    add_weights(writer, config, hf_hub_download(repository, "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
