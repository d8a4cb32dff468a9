"""Parses the flags, runs one command, and turns errors into a line and an exit status."""

import argparse
import difflib
import gc
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from mpo_jax import __version__
from mpo_jax.cli import (
    evaluate,
    explain,
    export,
    info,
    predict,
    prepare,
    project,
    report,
    ros,
    simulate,
    tables,
    teach,
    train,
)
from mpo_jax.cli.console import printable
from mpo_jax.cli.startup import INTERRUPTED, set_up_process
from mpo_jax.errors import InputError
from mpo_jax.plugins import run_plugin

# Each has a docstring, `add_flags` and `run`, and imports nothing heavy until it runs.
COMMANDS = {
    "train": train,
    "prepare": prepare,
    "simulate": simulate,
    "project": project,
    "info": info,
    "predict": predict,
    "teach": teach,
    "evaluate": evaluate,
    "explain": explain,
    "report": report,
    "tables": tables,
    "export": export,
    "ros": ros,
}

_EXAMPLES = """examples:
  mpo-jax predict scan.pcd                                   classify with the built-in model
  mpo-jax predict drive.bag --output=drive.html              a page on which to name stretches
  mpo-jax teach drive.manifest.csv --workdir=RUN             a model of your own categories
  mpo-jax --config=demo --fold=0                             train and test on simulated scans
  mpo-jax --config=sparse --fold=all --config.data.path=DIR  cross-validate on Sparse MPO
  mpo-jax predict --model=RUN drive.bag --output=places.csv
  mpo-jax evaluate --model=RUN LABELLED --output=scores.json

The command `train` may be left out. `mpo-jax COMMAND --help` lists a command's flags.
--flagfile=FILE reads more flags from a file, one a line."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            raise InputError(f"{message}; give a value that starts with a minus as --flag=VALUE")
        raise InputError(f"{message}; see {self.prog} --help")


def main() -> NoReturn:
    """The `mpo-jax` command."""
    set_up_process()
    status = run(sys.argv[1:])
    # The last collection, on the way out, is a quarter of a short command. Velodyne's decoder
    # needs it, or reports its own objects as leaked.
    if "velodyne_decoder" not in sys.modules:
        gc.freeze()
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    """Returns the exit status: 0, 2 for bad flags or input, and 1 for anything else."""
    try:
        argv, ros_args = ros.split_ros_args(argv)
        flags = _parse([_with_home(word) for word in _with_flagfiles(argv)])
        flags.ros_args = ros_args
        _quieten_libraries()
        for plugin in vars(flags).get("plugin", ()):
            run_plugin(plugin)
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
        return _fail(INTERRUPTED, 1)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="mpo-jax",
        description="Tells from a LiDAR scan what kind of place it shows.",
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
    known = ["--help", *re.findall(r"--\w+", command.format_usage())]
    words = argv[1 : argv.index("--")] if "--" in argv else argv[1:]
    for name in dict.fromkeys(word.partition("=")[0] for word in words if word.startswith("--")):
        if name.startswith("--config.") and "--config" in known:
            command.add_argument(name, dest=name, help=argparse.SUPPRESS)
        elif name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"see {command.prog} --help"
            raise InputError(f"there is no flag {name}; {hint}")
    flags = command.parse_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    flags.changes = {
        name.removeprefix("--config."): value
        for name, value in vars(flags).items()
        if name.startswith("--config.")
    }
    return flags


def _with_flagfiles(argv: Sequence[str]) -> list[str]:
    """Puts the lines of each --flagfile in its place."""
    if not any("flagfile" in word for word in argv):
        return list(argv)
    from absl import flags

    try:
        words = flags.FlagValues().read_flags_from_files(argv)
    except (flags.Error, UnicodeError) as error:
        raise InputError(f"--flagfile: {error}") from error
    # Some editors begin a file with a byte order mark.
    return [word.removeprefix("\ufeff") for word in words if not word.startswith("\ufeff#")]


def _with_home(word: str) -> str:
    """A shell leaves the tilde in `--flag=~/path` alone. In a ROS topic, it is no folder."""
    flag, tilde, rest = word.partition("=~")
    is_path = tilde and flag.startswith("--") and not flag.endswith(("topic", "pattern"))
    return f"{flag}={os.path.expanduser(f'~{rest}')}" if is_path else word  # noqa: PTH111


def _quieten_libraries() -> None:
    """TFDS and Orbax log each step through absl, and XLA and TensorFlow through their own."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from absl import logging

    logging.set_verbosity(logging.FATAL)


def _fail(message: str, status: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return status
