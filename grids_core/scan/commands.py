"""The other commands on recordings: calibrate, compare and enrol. Each returns what to print."""

from pathlib import Path

from grids_core.monitor.monitor import Monitor
from grids_core.monitor.windows import first_window
from grids_core.scan.inputs import progress_bar, recordings
from grids_core.signatures.stored import Signatures


def calibrate(paths: list[Path], monitor: Monitor, false_alarms: float, output: Path | None) -> str:
    listed, before = recordings(paths), monitor.threshold
    with progress_bar(listed) as bar:
        monitor.calibrate(listed, false_alarms, bar.update)
    monitor.save(output)
    return (
        f"The threshold is now {monitor.threshold:.2f}, for {100 * false_alarms:g} % false alarms "
        f"on audio like these {len(listed)} recordings. The study's was {before:.2f}. "
        f"Saved in {output or monitor.folder}"
    )


def compare(first: Path, second: Path, signatures: Signatures) -> str:
    return f"{signatures.compare(first_window(first), first_window(second)):.3f}"


def enrol(name: str, paths: list[Path], signatures: Signatures) -> str:
    waves = [first_window(each) for each in recordings(paths)]
    signatures.enrol(name, waves)
    return f"Enrolled {name} from {len(waves)} recordings, in {signatures.folder}"
