"""The entry point. Nothing heavy is imported until the arguments have been parsed."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ctxmix_qubo.cli.arguments import parse
from ctxmix_qubo.support.errors import CtxmixError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0; 2 for bad input; 1 for other failures; 130 after Ctrl-C."""
    arguments = parse(sys.argv[1:] if argv is None else argv)
    from ctxmix_qubo.support.progress import show_progress
    from ctxmix_qubo.support.text import printable

    try:
        with show_progress(sys.stderr.isatty()):
            getattr(import_module("ctxmix_qubo.cli.commands"), arguments.command)(arguments)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:
        # The reader has had enough. Python would report the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except CtxmixError as error:
        message, status = f"error: {error}", 2 if isinstance(error, InputError) else 1
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        message, status = f"error: {cause}", 2
    except MemoryError:
        message, status = "error: out of memory", 1
    except KeyboardInterrupt as interrupt:
        message, status = " ".join(["interrupted.", *getattr(interrupt, "__notes__", ())]), 130
    print(f"ctxmix-qubo: {printable(message)}", file=sys.stderr)
    return status


def run() -> NoReturn:
    """`main` as a whole process."""
    # Imports make many objects and little garbage. Searching them for cycles, as they load and
    # again at exit, took a fifth of a small fit.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)
