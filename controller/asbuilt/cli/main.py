"""The `asbuilt` command."""

import sys
import traceback
from typing import Annotated

import typer

from asbuilt.cli import (
    apply,
    comment,
    diff,
    freeze,
    history,
    instances,
    render,
    run,
    sandbox,
    status,
    steer,
    track,
    why,
)
from asbuilt.core.errors import AsbuiltError, InputError, RefusedError
from asbuilt.report.escape import visible

app = typer.Typer(
    help="Say which running instances restart, and why; then apply what was reviewed.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"asbuilt {version('asbuilt')}")
        raise typer.Exit


@app.callback()
def _commands(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


app.command()(render.validate)
app.command()(render.render)
app.command()(diff.diff)
app.command()(comment.comment)
app.command()(apply.apply)
app.command()(apply.destroy)
app.command()(status.status)
app.command()(history.history)
app.command()(why.why)
app.command()(status.outputs)
app.add_typer(render.schema, name="schema")
app.command()(instances.instances)
app.command()(instances.restart)
app.command()(track.track)
for steering in (steer.approve, freeze.suspend, freeze.resume, steer.sync, steer.rollback):
    app.command()(steering)
app.command()(run.run)
render.schema.command("crd")(track.crd_schema)
render.schema.command("crds")(track.crds_schema)
app.command()(sandbox.sandbox)
app.command()(sandbox.tools)


def main() -> None:
    """Exit with 0 when done, 1 when `diff` found changes, 2 on an error, 3 when refused."""
    try:
        app(prog_name="asbuilt")
    except RefusedError as error:
        _complain("refused: ", error)
        sys.exit(3)
    except AsbuiltError as error:
        _complain("error: ", error)
        sys.exit(2)
    except Exception as error:  # Python's own status, 1, would read as "there are changes"
        _print_lines("".join(traceback.format_exception(error)).rstrip().split("\n"))
        print("error: this is a fault in asbuilt; please report it", file=sys.stderr)
        sys.exit(2)


def _complain(word: str, error: AsbuiltError) -> None:
    # A line break inside a problem comes from the user's text, and could pose as a line of ours.
    problems = error.problems if isinstance(error, InputError) else ()
    first, *rest = [*map(str, problems)] or str(error).split("\n")
    _print_lines([word + first, *rest])


def _print_lines(lines: list[str]) -> None:
    print("\n".join(map(visible, lines)), file=sys.stderr)
