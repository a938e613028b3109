"""The audit stage: what drives the model's decisions, and whether the policy allows it."""

from pathlib import Path

from dataworth.audit import checks
from dataworth.base import published
from dataworth.base.files import write_json
from dataworth.compute.engine import local_engine
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.tables.export import write_csv


def check(run: Run) -> None:
    checks.check(run.settings, run.dataset)


def audit(run: Run, folder: Path) -> Outcome:
    from dataworth.audit.run import run_audit
    from dataworth.audit.summary import gate, metrics, summary

    settings = run.settings
    refits = settings.audit.gap or settings.audit.repair
    found = run_audit(
        run.audited_model,
        run.dataset,
        settings.audit,
        # A model from elsewhere may hold code that cannot be hashed, or sent to a worker.
        local_engine() if settings.model.uri else run.engine("audit"),
        seed=settings.valuation.seed,
        unfitted=run.new_model() if refits and run.dataset.target else None,
        outside=bool(settings.model.uri),
    )
    model = settings.model.uri or ("stand-in" if settings.audit.decision else "trained")
    record = found.record.model_copy(update={"model": model})
    write_json(folder / published.AUDIT, record.model_dump())
    for name, table in (("gap_values.csv", found.gap_values), ("reasons.csv", found.reasons)):
        if table is not None:
            write_csv(table, folder / name)
    return Outcome(
        summary=summary(record),
        notes=record.notes,
        gate=gate(record),
        metrics=metrics(record),
        models={} if found.repaired is None else {"repaired_model": found.repaired},
    )
