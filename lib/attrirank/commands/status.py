"""Describes a run directory from its manifest and its latest status record."""

from attrirank.config.run_layout import LOGS
from attrirank.errors import InputError
from attrirank.runs.directory import RunFolder
from attrirank.runs.status import StageRecord, format_failures, format_stages, get_log_file_name, read_last_status


def describe_run(path: str) -> list[str]:
    """The lines that `status RUN` prints: the state, each stage, the failures and the driver's log."""
    folder = RunFolder(path)
    if not folder.exists:
        raise InputError(f"{folder.path} is not a run: it has no manifest")
    stages = {name: StageRecord.model_validate(record) for name, record in folder.manifest["stages"].items()}
    status = read_last_status(folder.path)
    if not status:
        return [f"{folder.path}: no log", *format_stages(stages, None)]
    state: str = status.state
    if state == "running" and not status.is_driver_alive():
        state = "interrupted"
    lines = [f"{folder.path}: {state}", *format_stages(stages, status), *format_failures(status, str(folder.path))]
    if status.error:
        lines.append(f"error: {status.error}")
    return [*lines, f"log: {folder.path / LOGS / get_log_file_name(status.attempt, 'driver.log')}"]
