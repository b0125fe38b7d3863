"""The `asbuilt` command."""

import atexit
import gc
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from asbuilt.core.errors import AsbuiltError, InputError, RefusedError
from asbuilt.kube import package
from asbuilt.report.escape import visible

# Each command's module in this package, in the order of the help. Only the one that runs is loaded.
COMMANDS = {
    "validate": "render",
    "render": "render",
    "diff": "diff",
    "comment": "comment",
    "apply": "apply",
    "destroy": "apply",
    "status": "status",
    "history": "history",
    "why": "why",
    "outputs": "status",
    "instances": "instances",
    "restart": "instances",
    "ui": "ui",
    "track": "track",
    "approve": "steer",
    "suspend": "freeze",
    "resume": "freeze",
    "sync": "steer",
    "rollback": "steer",
    "run": "run",
    "sandbox": "sandbox",
    "tools": "sandbox",
}
_RENDERING = ("validate", "render", "diff", "comment", "apply")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"asbuilt {version('asbuilt')}")
        raise typer.Exit


def _commands(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def _application(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        help="Say which running instances restart, and why; then apply what was reviewed.",
        no_args_is_help=True,
        add_completion=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_commands)
    for name in names:
        app.command()(getattr(import_module(f"asbuilt.cli.{COMMANDS[name]}"), name))
    return app


def _whole_application() -> typer.Typer:
    from asbuilt.cli import render, track

    schema = typer.Typer(help="Print a schema.", no_args_is_help=True)
    schema.command("blueprint")(render.blueprint_schema)
    schema.command("crd")(track.crd_schema)
    schema.command("crds")(track.crds_schema)
    app = _application(COMMANDS)
    app.add_typer(schema, name="schema")
    return app


def main() -> None:
    """Exit with 0 when done, 1 when `diff` found changes, 2 on an error, 3 when refused."""
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    if command in _RENDERING:
        # Manifests are many small containers with no cycles, which the default scans over and over.
        gc.set_threshold(500_000)
    atexit.register(gc.freeze)  # or the exit spends a sixth of a large diff on tidying memory
    try:
        package.import_on_demand()
        app = _application([command]) if command in COMMANDS else _whole_application()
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
