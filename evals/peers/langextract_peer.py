"""LangExtract: a description and a worked example, with its default chunks. It gives mentions, of
which this keeps those that it found in the text, and for a single value the first."""

import langextract as lx
from job import COLUMNS, REPLY_CAP, Job
from langextract.providers.openai import OpenAILanguageModel

DESCRIPTION = (
    "Extract these facts of a contract, in order of appearance. Use the exact text, and do not paraphrase.\n"
    + "\n".join(
        f"- {name}: {meaning.removesuffix(', as YYYY-MM-DD')}"
        for name, meaning in COLUMNS.items()
    )
)
MENTIONS = [
    ("effective_date", "March 4, 2011"),
    ("parties", "Alder Robotics Inc."),
    ("parties", "Ann Lee"),
    ("jurisdiction", "Ohio"),
]
EXAMPLES = [
    lx.data.ExampleData(
        text='This Agreement is made on March 4, 2011 between Alder Robotics Inc. (the "Company") '
        'and Ann Lee ("Recipient"). It is governed by the laws of the State of Ohio.',
        extractions=[lx.data.Extraction(*mention) for mention in MENTIONS],
    ),
]


def read(job: Job, text: str) -> dict[str, list[str]]:
    options = {
        "base_url": job.base_url,
        "api_key": "unused",
        "temperature": 0,
        "max_output_tokens": REPLY_CAP,
    }
    config = lx.factory.ModelConfig("local", OpenAILanguageModel.__name__, options)
    document = lx.extract(
        text, DESCRIPTION, EXAMPLES, config=config, max_workers=4, show_progress=False
    )
    row: dict[str, list[str]] = {name: [] for name in COLUMNS}
    for mention in document.extractions or []:
        values = row.get(mention.extraction_class)
        is_wanted = mention.extraction_class == "parties" or not values
        if values is not None and mention.char_interval and is_wanted:
            values.append(mention.extraction_text)
    return row


if __name__ == "__main__":
    job = Job.from_arguments()
    job.save({name: read(job, text) for name, text in job.texts().items()})
