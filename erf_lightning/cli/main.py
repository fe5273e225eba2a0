"""The entry points. A command's module is imported only when it runs, so that help is instant."""

import argparse
import errno
import os
import pkgutil
import sys
from typing import NoReturn

from .. import __version__
from ..errors import NO_GPU_MEMORY, ErfError, out_of_gpu_memory, out_of_memory

ERF = {
    "check": ("check:check", "show what is in a folder of scans and what is wrong, before any training"),
    "cv": ("experiments:cv", "cross-validate, write a report, and train a model on all patients"),
    "predict": ("predict:predict", "screen scans with a model, or rank them without one, and write a worklist"),
    "test": ("experiments:test", "test a model on its held-out patients, or on another hospital's scans"),
    "fit": ("experiments:fit", "train one model, holding out a fold of patients"),
    "pick": ("pick:pick", "choose each scan's key slices; needs no model"),
    "embed": ("embed:embed", "write one vector for each scan, for scikit-learn; needs no labels"),
    "compare": ("compare:compare", "set two finished runs side by side, or samplers, backbones, fusions and scores"),
}
ERF_CACHE = {
    "build": ("cache:build", "read a cohort's scans into its store"),
    "info": ("cache:info", "show what each store holds, and its size"),
    "verify": ("cache:verify", "read every array, and remove the damaged ones"),
    "prune": ("cache:prune", "remove what each store's latest build did not use"),
}
UNSCORED = 3  # the exit status of a run that ended well, but could not do some scans
REMEDIES = {
    errno.ENOSPC: "Free some space and run again: finished work is kept.",
    errno.ENOMEM: "Lower --workers or --model.batch_size, or close other programs, and run again.",
    errno.EACCES: "Check its permissions, or choose another --out or --cache.",
    errno.EROFS: "Choose another --out or --cache.",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def erf(argv: list[str] | None = None) -> int:
    return _run("erf", "Screen chest CT for lung disease from a few key slices.", ERF, argv)


def erf_cache(argv: list[str] | None = None) -> int:
    return _run("erf-cache", "Build and look after the stores that training reads.", ERF_CACHE, argv)


def _run(program: str, purpose: str, commands: dict[str, tuple[str, str]], argv: list[str] | None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = Parser(program, description=purpose, epilog=f"`{program} COMMAND --help` lists a command's options.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in commands.items():
        choices.add_parser(name, help=summary)
    name = parser.parse_args(argv[:1] or ["--help"]).command
    target, summary = commands[name]
    if hasattr(sys.stdout, "reconfigure"):  # a file's name may hold what the terminal's encoding cannot
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = pkgutil.resolve_name(f"{__package__}.{target}")
        return command(argv[1:], prog=f"{program} {name}", description=f"{summary[0].upper()}{summary[1:]}.") or 0
    except ErfError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:  # as in `erf check | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "Check the path.")
        print(f"error: {error.filename or 'a file'}: {error.strerror or error}. {remedy}", file=sys.stderr)
    except Exception as error:
        if not out_of_memory(error):
            raise
        cause = (
            NO_GPU_MEMORY if out_of_gpu_memory(error) else f"the machine ran out of memory. {REMEDIES[errno.ENOMEM]}"
        )
        print(f"error: {cause}", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 1
