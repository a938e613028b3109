"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

PARAMS = Path("params.yaml")

Params = Annotated[Path | None, typer.Option(help="The settings file.", show_default=str(PARAMS))]
Project = Annotated[Path, typer.Argument(help="A folder made by `dataworth init`.")]
Database = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="DATAWORTH_DATABASE",
        help="The queries' database, as postgresql://USER:PASSWORD@HOST/NAME. Kept out of git.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting; the value is read as YAML."),
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Id = Annotated[str | None, typer.Option(metavar="COL", help="The column of row ids.")]
Provider = Annotated[str | None, typer.Option(metavar="COL", help="Who gave each row.")]
Time = Annotated[str | None, typer.Option(metavar="COL", help="Hold out the latest rows by this.")]
SplitBy = Annotated[
    str | None, typer.Option(metavar="COL", help="Keep the rows of each of these in one split.")
]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="Each training row's weight.")]
Budget = Annotated[str | None, typer.Option(metavar="AMOUNT", help="Pay this to providers.")]
Protected = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Audit the use of this column.")
]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Run the code that the folder names, such as a model of your own."
    ),
]
