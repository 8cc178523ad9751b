"""Convert a BERT sentence encoder to GGUF. The same files always give the same bytes."""

import argparse
import json
from pathlib import Path

import gguf
import numpy
from safetensors.numpy import load_file

UNUSED_TENSORS = ("pooler.", "embeddings.position_ids")


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)


def add_vocabulary(writer, pieces):
    # WordPiece marks the pieces that continue a word; llama.cpp marks those that begin one.
    tokens, types = [], []
    for piece in pieces:
        is_control = piece.startswith("[") and piece.endswith("]")
        types.append(gguf.TokenType.CONTROL if is_control else gguf.TokenType.NORMAL)
        if piece.startswith("##"):
            tokens.append(piece[2:])
        else:
            tokens.append(piece if is_control else f"\N{LOWER ONE EIGHTH BLOCK}{piece}")
    writer.add_tokenizer_model("bert")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(pieces.index("[CLS]"))
    writer.add_sep_token_id(pieces.index("[SEP]"))
    writer.add_unk_token_id(pieces.index("[UNK]"))
    writer.add_pad_token_id(pieces.index("[PAD]"))
    writer.add_mask_token_id(pieces.index("[MASK]"))


def add_tensors(writer, tensors, layers):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, layers)
    for name, values in sorted(tensors.items()):
        if not name.startswith(UNUSED_TENSORS):
            new_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
            # llama.cpp adds the norm, bias, position and type tensors as they are.
            is_matrix = values.ndim == 2 and new_name.startswith(("blk.", "token_embd."))
            writer.add_tensor(
                new_name, values.astype(numpy.float16 if is_matrix else numpy.float32)
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "vocabulary", "weights", "output"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    config = json.loads(paths.config.read_bytes())
    writer = gguf.GGUFWriter(paths.output, "bert")
    add_shape(writer, config)
    add_vocabulary(writer, paths.vocabulary.read_text("utf-8").rstrip("\n").split("\n"))
    add_tensors(writer, load_file(paths.weights), config["num_hidden_layers"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
