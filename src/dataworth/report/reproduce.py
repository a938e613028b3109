"""The model's score, and the settings that give the run again."""

import io
from collections.abc import Iterator

from ruamel.yaml import YAML

from dataworth.base.words import metric_name, number
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Fields, Outputs


def findings(outputs: Outputs) -> Iterator[Finding]:
    model = outputs.metrics.get("model")
    if model and model["valid_score"] is not None:
        score = f"{metric_name(model['metric'])} is {number(model['valid_score'])}"
        tested = model["test_score"] is not None
        yield Finding(
            f"The model's {score} on the validation rows.",
            f"On the test rows it is {number(model['test_score'])}." if tested else "",
            Rank.BACKGROUND,
        )


def context(outputs: Outputs) -> Fields:
    text = io.StringIO()
    YAML().dump(outputs.run["settings"], text)
    return {"params": text.getvalue()}
