"""The `grids` command: arguments and exit codes. Each subcommand imports only what it needs."""

import argparse
import os
import sys
from pathlib import Path

from grids_core.errors import GridsError
from grids_core.places import WORKFLOW


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="grids",
        description="How noise and adversarial attacks deform the hidden layers of speech models.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a commented config and the SLURM profile")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR")
    commands.add_parser("run", help="run the workflow here; takes Snakemake's arguments")
    status = commands.add_parser(
        "status", help="show what is done, the disk used and the work left"
    )
    status.add_argument(
        "--configfile",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="the study's config; without one, the last run's in the results folder",
    )
    status.add_argument("--results", type=Path, metavar="DIR", help="default: results")

    if sys.argv[1:2] == ["run"]:
        _run(sys.argv[2:])
    options = parser.parse_args()
    try:
        if options.command == "init":
            from grids_core.study.starter import write_starter

            print(*write_starter(options.folder), sep="\n")
        else:
            from grids_core.study.launch import find_study
            from grids_core.study.status import describe

            print(describe(find_study(options.configfile, options.results), os.cpu_count() or 1))
    except (GridsError, OSError) as error:
        sys.exit(f"error: {error}")


def _run(arguments: list[str]) -> None:
    """Become Snakemake, so that signals and the exit code are its own."""
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])
