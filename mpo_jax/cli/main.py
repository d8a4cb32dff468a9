"""Parses the flags, runs one command, and turns errors into a line and an exit status."""

import argparse
import difflib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from mpo_jax import __version__
from mpo_jax.cli import explain, export, predict, prepare, project, report, simulate, tables, train
from mpo_jax.cli.startup import cache_compilations, collecting_rarely
from mpo_jax.cli.stopping import stop_insisting, stoppable
from mpo_jax.errors import InputError

# Each has a docstring, `add_flags` and `run`, and imports nothing heavy until it runs.
COMMANDS = {
    "train": train,
    "prepare": prepare,
    "simulate": simulate,
    "project": project,
    "predict": predict,
    "explain": explain,
    "report": report,
    "tables": tables,
    "export": export,
}

_EXAMPLES = """examples:
  mpo-jax --config=demo --fold=0                             train and test on simulated scans
  mpo-jax --config=sparse --fold=all --config.data.path=DIR  cross-validate on Sparse MPO
  mpo-jax --config=folder --fold=final --config.data.path=DIR  train on your own scans
  mpo-jax predict --model=RUN drive.bag --output=places.csv

The command `train` may be left out. `mpo-jax COMMAND --help` lists a command's flags."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            raise InputError(f"{message}; give a value that starts with a minus as --flag=VALUE")
        raise InputError(f"{message}; see {self.prog} --help")


def main() -> NoReturn:
    """The `mpo-jax` command."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    cache_compilations()
    with collecting_rarely(), stoppable():
        status = run(sys.argv[1:])
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    """Returns the exit status: 0, 2 for bad flags or input, and 1 for anything else."""
    try:
        flags = _parse([_with_home(word) for word in argv])
        _quieten_libraries()
        return COMMANDS[flags.command].run(flags) or 0
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        wrong_path = FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(cause, 2 if isinstance(error, wrong_path) else 1)
    except MemoryError as error:
        return _fail(f"out of memory: {error}", 1)
    except KeyboardInterrupt:
        return _fail("interrupted; finished work is kept", 1)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="mpo-jax",
        description="Tells from a 360-degree LiDAR scan what kind of place it shows.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mpo-jax {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, module in COMMANDS.items():
        text = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=text.splitlines()[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_flags(command)
    if not argv or argv[0] in ("-h", "--help", "--version", "help"):
        parser.parse_args(["--version" if "--version" in argv else "--help"])
    if argv[0].startswith("-"):
        argv.insert(0, "train")
    if argv[0] not in COMMANDS:
        raise InputError(f"there is no command {argv[0]!r}; choose from {', '.join(COMMANDS)}")
    command = commands.choices[argv[0]]
    known = [name for action in command._actions for name in action.option_strings]
    rest, changes = _split_changes(argv[1:]) if "--config" in known else (argv[1:], {})
    for word in rest[: rest.index("--")] if "--" in rest else rest:
        if word.startswith("--") and (name := word.partition("=")[0]) not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"see {command.prog} --help"
            raise InputError(f"there is no flag {name}; {hint}")
    return command.parse_intermixed_args(rest, argparse.Namespace(command=argv[0], changes=changes))


def _with_home(word: str) -> str:
    """A shell leaves the tilde in `--flag=~/path` alone. In a ROS topic, it is no folder."""
    flag, tilde, rest = word.partition("=~")
    is_path = tilde and flag.startswith("--") and not flag.endswith(("topic", "pattern"))
    return f"{flag}={os.path.expanduser(f'~{rest}')}" if is_path else word  # noqa: PTH111


def _split_changes(argv: list[str]) -> tuple[list[str], dict[str, str]]:
    """Takes out each `--config.KEY=VALUE` and `--config.KEY VALUE`."""
    rest, changes, words = [], {}, iter(argv)
    for word in words:
        if not word.startswith("--config."):
            rest.append(word)
            continue
        key, equals, value = word.removeprefix("--config.").partition("=")
        if not equals and (value := next(words, "--")).startswith("--"):
            raise InputError(f"{word} needs a value, as in {word}=VALUE")
        changes[key] = value
    return rest, changes


def _quieten_libraries() -> None:
    """TFDS and Orbax log each step through absl, and XLA and TensorFlow through their own."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from absl import logging

    logging.set_verbosity(logging.FATAL)


def _fail(message: str, status: int) -> int:
    stop_insisting()
    from mpo_jax.cli.console import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return status
