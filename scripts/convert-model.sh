#!/bin/sh
# Downloads a model that has no GGUF file from Hugging Face, and leaves one at OUT.
# Needs python3 with venv.
set -eu

model=${1:?usage: convert-model.sh MODEL OUT}
out=${2:?usage: convert-model.sh MODEL OUT}
[ -f "$out" ] && exit

mkdir -p "$(dirname "$out")"
venv=$(dirname "$out")/converter
python3 -m venv "$venv" || {
    echo "Converting $model needs python3 with venv (on Debian, python3-venv)." >&2
    exit 1
}
"$venv/bin/pip" install --quiet --disable-pip-version-check \
    gguf huggingface_hub ml_dtypes numpy safetensors
"$venv/bin/python" "$(dirname "$0")/to_gguf.py" "$model" "$out.partial"
mv "$out.partial" "$out"
