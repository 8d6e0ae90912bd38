"""The command line: turns flags into settings, and failures into exit statuses."""

import atexit
import datetime
import gc
import json
import signal
import sys
import warnings
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from daskcluster import __version__
from daskcluster.errors import GateError, InputError, RunError
from daskcluster.pipeline.settings import COMMANDS, ClusterSettings, Gates, Operation, Settings

_SHORT_FLAGS = {"output": ["-o", "--output"], "k": ["-k"]}
_STATUSES = {InputError: 2, GateError: 3, RunError: 1}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="daskcluster")
def commands() -> None:
    """Cluster a corpus, a table or images into labelled Parquet, named clusters and a report.

    \b
    daskcluster text reviews.parquet -k 20 -o out
    """


def _option(name: str, field: FieldInfo) -> click.Option:
    """Flags arrive as text, which the settings check just as they do a job file's values."""
    key = field.alias or name
    flag = key.replace("_", "-")
    if field.annotation is bool:
        switch = f"--no-{flag}" if field.default else f"--{flag}"
        return click.Option([switch, key], flag_value=not field.default, help=field.description)
    literals = [field.annotation, *get_args(field.annotation)]
    choices = next((get_args(form) for form in literals if get_origin(form) is Literal), None)
    shows_default = isinstance(field.default, str | int)
    return click.Option(
        [*_SHORT_FLAGS.get(name, [f"--{flag}"]), key],
        type=click.Choice(choices) if choices else str,
        metavar=field.title or None,
        required=field.is_required(),
        multiple=name == "column",
        help=f"{field.description} [{field.default}]" if shows_default else field.description,
    )


def _job_command(kind: type[Settings]) -> click.Command:
    def run_flags(**flags: Any) -> None:
        source_of = click.get_current_context().get_parameter_source
        unset = click.core.ParameterSource.DEFAULT
        _note_log_format(flags["log_format"])
        _run(kind.parse({key: flags[key] for key in flags if source_of(key) is not unset}))

    # A command's own options come first, and those that every command has come last.
    groups = (ClusterSettings, Settings, Gates, Operation)
    names = sorted(
        (name for name in kind.model_fields if name != "input"),
        key=lambda name: (
            -1 if name in _SHORT_FLAGS else sum(name in g.model_fields for g in groups)
        ),
    )
    inputs = click.Argument(["input"], nargs=-1, required=True, type=click.Path(readable=False))
    options = [_option(name, kind.model_fields[name]) for name in names]
    meaning = f"{kind.__doc__}\n\nINPUT is a file, folder, glob or URL."
    return click.Command(kind.command, callback=run_flags, params=[inputs, *options], help=meaning)


for _kind in COMMANDS.values():
    commands.add_command(_job_command(_kind))


@commands.command()
@click.argument("job", type=click.Path(readable=False))
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), help="The value of {date} [today].")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a setting.")
@click.option("--dry-run", is_flag=True, help="Check the job, and print its plan.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
@click.option("--skip-finished", is_flag=True, help="Succeed if OUT is this date's result.")
@click.option("--json", is_flag=True, help="Print the summary as JSON.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@click.option("--log-format", type=click.Choice(["text", "json"]), help="The form of progress.")
@click.option("--scheduler", metavar="auto|threads|local|ADDRESS", help="Where to run.")
def run(
    job: str,
    date: datetime.datetime | None,
    overrides: tuple[str, ...],
    skip_finished: bool,
    **flags: Any,
) -> None:
    """Run a TOML job file."""
    from daskcluster.io.latest import find_date
    from daskcluster.pipeline.job_file import read_job
    from daskcluster.pipeline.result import load_finished_result

    _note_log_format(flags["log_format"])
    if "://" in job:
        raise InputError(f"The job file {job} is a URL. Download it, and give its path.")
    given = [f"{key}={value}" for key, value in flags.items() if value]
    job_date = date.date() if date else datetime.date.today()
    settings = read_job(Path(job), job_date, [*overrides, *given])
    other_date = job_date - datetime.timedelta(days=400)  # Its year, month and day all differ.
    is_dated = read_job(Path(job), other_date, [*overrides, *given]).output != settings.output
    result = skip_finished and load_finished_result(settings, job_date, is_output_dated=is_dated)
    if result:
        _print(result.summary, settings.print_json)
    elif date or is_dated or not find_date(settings.output):
        _run(settings.with_date(job_date))
    else:  # The date in OUT's path, as from a variable, overrides today's.
        _run(settings)


@commands.command()
@click.argument("out", type=click.Path(readable=False))
@click.option("--cluster", type=int, metavar="N", help="Show one cluster, with its rows.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def show(out: str, cluster: int | None, as_json: bool) -> None:
    """Print the summary of a result again."""
    from daskcluster.pipeline.result import load_result
    from daskcluster.report.terminal import print_cluster

    result = load_result(out)
    if cluster is None:
        _print(result.summary, as_json)
    elif as_json:
        _print(result.cluster(cluster), as_json)
    else:
        print_cluster(result.summary, result.cluster(cluster))


def _note_log_format(log_format: str | None) -> None:
    """Errors from here on are printed in this form."""
    click.get_current_context().find_root().obj["log_format"] = log_format or "text"


def _run(settings: Settings) -> None:
    from daskcluster.pipeline.flow import run_job

    _note_log_format(settings.log_format)
    _print(run_job(settings), settings.print_json)


def _print(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        from daskcluster.report.terminal import print_summary

        print_summary(summary)


class _Stop(SystemExit):
    """Python drops what is raised in a finaliser, or in Dask's garbage-collection callback.

    An exit that is dropped comes again.
    """

    def __del__(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0.05)


def _stop(number: int, _frame: object) -> NoReturn:
    """Unwind, so that staging files are removed and remote work is cancelled."""
    signal.signal(signal.SIGALRM, lambda _alarm, frame: _stop(number, frame))
    sys.unraisablehook = lambda lost: lost.exc_type is _Stop or sys.__unraisablehook__(lost)
    raise _Stop(128 + number)


def _fail(message: str, log_format: str, status: int) -> NoReturn:
    from daskcluster.report.progress import print_error

    print_error(message, log_format)
    sys.exit(status)


def main() -> None:
    gc.set_threshold(50_000)  # At Python's 700, collections during imports take 0.2 s.
    atexit.register(gc.freeze)  # Collecting numba's objects on the way out would take 0.3 s.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    warnings.filterwarnings("ignore", module="PIL")  # Images have a limit and reasons of our own.
    warnings.filterwarnings("ignore", "Mismatched versions found")  # engine/versions.py checks.
    chosen = {"log_format": "text"}

    def print_crash(_kind: object, error: BaseException, _trace: object) -> None:
        from daskcluster.report.progress import print_traceback

        print_traceback(error, chosen["log_format"])

    sys.excepthook = print_crash
    try:
        # Click's own messages would repeat an argument whole, with any credentials in it.
        sys.exit(commands.main(obj=chosen, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = (error.ctx and error.ctx.command_path) or "daskcluster"
        _fail(f"{error.format_message()} See `{command} --help`.", chosen["log_format"], 2)
    except (InputError, GateError, RunError) as error:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        _fail(str(error), chosen["log_format"], status)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
