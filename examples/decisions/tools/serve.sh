#!/bin/sh
# Usage: serve.sh GGUF FOLDER PORT
# Offers the scorer and every candidate, and loads each only when a request names it. The
# candidates share the scorer's weights, which is enough to show whether one gets loaded.
set -eu
for name in scorer coder generalist cook; do
    ln -s "$1" "$2/$name.gguf"
done
exec "$LLAMA_SERVER" --models-dir "$2" --embeddings --pooling mean --threads 1 \
    --host 127.0.0.1 --port "$3"
