"""What one would write by hand: a request for each document, held to a schema."""

import json

from job import COLUMNS, CONTEXT_WINDOW, QUESTION, REPLY_CAP, Job, values_of
from openai import OpenAI

# A token of a contract has over four characters.
LONGEST_TEXT = (CONTEXT_WINDOW - 2 * REPLY_CAP) * 4
TEXT = {"type": ["string", "null"]}
SCHEMA: dict[str, object] = {
    "type": "object",
    "properties": {
        "parties": {"type": "array", "items": {"type": "string"}},
        "effective_date": TEXT,
        "jurisdiction": TEXT,
    },
    "required": list(COLUMNS),
    "additionalProperties": False,
}


def read(client: OpenAI, text: str) -> dict[str, list[str]]:
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT // 2]}\n…\n{text[-LONGEST_TEXT // 2 :]}"
    reply = client.chat.completions.create(
        model="local",
        messages=[{"role": "user", "content": f"{text}\n\n{QUESTION}\nReply in JSON."}],
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "facts", "schema": SCHEMA},
        },
        temperature=0,
        max_tokens=REPLY_CAP,
    ).choices[0]
    if reply.finish_reason != "stop" or not reply.message.content:
        return {}
    return {
        name: values_of(it) for name, it in json.loads(reply.message.content).items()
    }


if __name__ == "__main__":
    job = Job.from_arguments()
    client = OpenAI(base_url=job.base_url, api_key="unused", timeout=3600)
    job.save({name: read(client, text) for name, text in job.texts().items()})
