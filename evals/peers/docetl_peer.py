"""DocETL: one `map` with an output schema, as its tutorial has it."""

import os
from importlib.util import find_spec
from pathlib import Path

from job import COLUMNS, CONTEXT_WINDOW, QUESTION, REPLY_CAP, Job, Rows, values_of

MODEL = "openai/local"


def read(job: Job) -> Rows:
    # LiteLLM would otherwise download its prices and its tokenizer as it is imported.
    package = find_spec("litellm")
    assert package and package.origin
    tokenizers = Path(package.origin).with_name("litellm_core_utils") / "tokenizers"
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        TIKTOKEN_CACHE_DIR=str(tokenizers),
        OPENAI_API_BASE=job.base_url,
        OPENAI_API_KEY="unused",
    )
    import docetl
    import litellm

    # DocETL cuts a document down to this.
    window = {"max_input_tokens": CONTEXT_WINDOW - 2 * REPLY_CAP}
    litellm.register_model(
        {MODEL: {"litellm_provider": "openai", "mode": "chat", **window}}
    )
    docetl.default_model, docetl.bypass_cache = MODEL, True
    schema = {"parties": "list[str]", "effective_date": "str", "jurisdiction": "str"}
    documents = [{"file": name, "text": text} for name, text in job.texts().items()]
    rows = docetl.from_list(documents).map(
        prompt="{{ input.text }}\n\n" + QUESTION,
        # The model's chat template has no forced tool call, which is the default.
        output={"schema": schema, "mode": "structured_output"},
        timeout=3600,
        skip_on_error=True,
        litellm_completion_kwargs={
            "temperature": 0,
            "max_tokens": REPLY_CAP,
            "timeout": 3600,
        },
    )
    return {
        row["file"]: {name: values_of(row.get(name)) for name in COLUMNS}
        for row in rows.collect(max_threads=1)
    }


if __name__ == "__main__":
    job = Job.from_arguments()
    job.save(read(job))
