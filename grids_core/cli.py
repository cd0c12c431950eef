"""The `grids` command: arguments and exit codes. Each subcommand imports only what it needs."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from grids_core.errors import GridsError
from grids_core.places import WORKFLOW

if TYPE_CHECKING:
    from grids_core.monitor.monitor import Monitor

INTERRUPTED = 130


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        _run(sys.argv[2:])
    options = _parser().parse_args()
    try:
        options.command(options)
    except (GridsError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="grids",
        description="How noise and adversarial attacks deform the hidden layers of speech models.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[Namespace], None]) -> ArgumentParser:
        own = commands.add_parser(run.__name__[1:], help=run.__doc__, description=run.__doc__)
        own.set_defaults(command=run)
        return own

    init = command(_init)
    init.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR")
    init.add_argument("--corpus", type=Path, metavar="PATH", help="your recordings")
    commands.add_parser("run", help="run the workflow here; takes Snakemake's arguments")
    status = command(_status)
    status.add_argument(
        "--configfile",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="default: the last run's",
    )
    status.add_argument("--results", type=Path, metavar="DIR", help="default: results")

    scan, calibrate, compare, enrol = map(command, (_scan, _calibrate, _compare, _enrol))
    for each in (scan, calibrate):
        each.add_argument(
            "--monitor",
            required=True,
            type=Path,
            metavar="DIR",
            help="such as results/monitor/wav2vec2",
        )
        each.add_argument(
            "--checkpoint", metavar="DIR", help="where the recogniser is, if it has moved"
        )
    scan.add_argument("--output", type=Path, metavar="CSV", help="default: standard output")
    scan.add_argument("--html", type=Path, metavar="FILE", help="also draw each flagged recording")
    scan.add_argument(
        "--signatures", type=Path, metavar="DIR", help="also name the attacks: results/signatures"
    )
    calibrate.add_argument(
        "--false-alarms", type=float, default=0.01, metavar="SHARE", help="default: 0.01"
    )
    calibrate.add_argument(
        "--output",
        type=Path,
        metavar="DIR",
        help="write a calibrated copy, and leave the monitor as it is",
    )
    compare.add_argument("recordings", nargs=2, type=Path, metavar="FILE")
    enrol.add_argument("name", metavar="NAME")
    for each in (compare, enrol):
        each.add_argument(
            "--signatures",
            type=Path,
            default=Path("results/signatures"),
            metavar="DIR",
            help="default: %(default)s",
        )
    for each in (scan, calibrate, enrol):
        each.add_argument(
            "recordings", nargs="+", type=Path, metavar="FILE_OR_FOLDER", help="or a manifest"
        )
    for each in (scan, calibrate, compare, enrol):
        each.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    return parser


def _run(arguments: list[str]) -> None:
    """Become Snakemake, so that signals and the exit code are its own."""
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])


def _init(options: Namespace) -> None:
    """write a commented config and the SLURM profile"""
    from grids_core.study.starter import write_starter

    print(*write_starter(options.folder, options.corpus), sep="\n")


def _status(options: Namespace) -> None:
    """show what is done, the disk used and the work left"""
    from grids_core.study.launch import find_study
    from grids_core.study.status import describe

    print(describe(find_study(options.configfile, options.results), os.cpu_count() or 1))


def _scan(options: Namespace) -> None:
    """find attacks and estimate WER in recordings; exits with 1 if any cannot be scored"""
    from grids_core.scan.scan import check_outputs, scan

    check_outputs(options.output, options.html)
    monitor = _monitor(options, calibrated=True)
    if not scan(options.recordings, monitor, options.output, options.html, options.signatures):
        sys.exit(1)


def _calibrate(options: Namespace) -> None:
    """set a monitor's thresholds by your own benign recordings"""
    from grids_core.scan.commands import calibrate

    monitor = _monitor(options, calibrated=False)
    print(calibrate(options.recordings, monitor, options.false_alarms, options.output))


def _monitor(options: Namespace, *, calibrated: bool) -> "Monitor":
    from grids_core.monitor.monitor import Monitor

    return Monitor(
        options.monitor, checkpoint=options.checkpoint, device=options.device, calibrated=calibrated
    )


def _compare(options: Namespace) -> None:
    """print the log-likelihood ratio that two recordings carry the same attack"""
    from grids_core.scan.commands import compare
    from grids_core.signatures.stored import Signatures

    first, second = options.recordings
    print(compare(first, second, Signatures(options.signatures, device=options.device)))


def _enrol(options: Namespace) -> None:
    """add a class of attack to a signature model, from about 20 examples"""
    from grids_core.scan.commands import enrol
    from grids_core.signatures.stored import Signatures

    print(
        enrol(
            options.name, options.recordings, Signatures(options.signatures, device=options.device)
        )
    )
