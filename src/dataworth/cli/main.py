"""The `dataworth` command. Each subcommand imports its libraries only when it is called."""

import errno
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dataworth.base.errors import DISK_FULL, FitError, InputError, RunError
from dataworth.cli.alert import alert
from dataworth.cli.explain import explain
from dataworth.cli.fetch import fetch
from dataworth.cli.gate import gate
from dataworth.cli.init import init
from dataworth.cli.options import PARAMS
from dataworth.cli.quote import quote
from dataworth.cli.run import run
from dataworth.cli.serve import serve
from dataworth.cli.terminal import complain, using_the_terminal
from dataworth.cli.trace import trace
from dataworth.cli.ui import ui
from dataworth.cli.verify import verify
from dataworth.services.environment import prepare_command_line

# At Python's 700, looking for garbage takes a quarter of the time that the libraries take to load.
_OBJECTS_A_COLLECTION = 50_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (run, init, fetch, serve, alert, explain, trace, quote, verify, ui, gate):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from dataworth.base.hashing import describe_version

        print(describe_version())
        if "DVC_ROOT" in os.environ and PARAMS.is_file():
            _print_project_version()
        raise typer.Exit


def _print_project_version() -> None:
    """In a project, DVC runs the flow again when what `--version` prints has changed."""
    from dataworth.base.hashing import file_hash
    from dataworth.pipeline.model_identity import model_identity
    from dataworth.services.imports import find_users_modules
    from dataworth.settings.loading import load_settings

    find_users_modules(Path())
    # The stage that runs the flow says what is wrong.
    with suppress(InputError):
        settings = load_settings(PARAMS)
        # dvc.yaml cannot list a setting that may be unset, and the file need not be in data/.
        if (review := settings.cleaning.review) and review.is_file():
            print(f"review {file_hash(review)[:12]}")
        if identity := model_identity(settings):
            print(f"model {identity[:12]}")
        if settings.data.embed:
            from dataworth.pipeline.plan import make_plan

            # It holds the pretrained models' revisions, and images that may lie outside data/.
            print(f"embedded {make_plan(settings).steps['embed'].key[:12]}")


@app.callback()
def dataworth(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """What each training row and provider is worth to a model, and what drives its decisions."""


def main() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    prepare_command_line()
    try:
        with using_the_terminal():
            app()
    except InputError as error:
        complain(str(error))
        sys.exit(2)
    except (RunError, FitError) as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        complain(DISK_FULL if full else f"{error}; correct that and run again.")
        sys.exit(1)
    finally:
        # Collecting these libraries' objects on the way out takes seconds, to no purpose.
        gc.freeze()
