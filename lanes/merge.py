"""Joining the reports of a lane's shards into the report of one run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from lanes.errors import Exit, UsageError
from lanes.report.assemble import slowest
from lanes.report.files import COVERAGE_DATA
from lanes.report.model import Report, Shard
from lanes.verdict import why_nothing_was_proved

MAX_REPORT_BYTES = 1 << 30
_WORST_FIRST = (Exit.FAILED, Exit.PRECONDITION, Exit.USAGE, Exit.INTERRUPTED, Exit.NO_TESTS)


def read_shard(folder: Path) -> Report:
    path = folder / "report.json"
    remedy = "Give the report folder of a `lanes run --shard I/N`."
    try:
        if path.stat().st_size > MAX_REPORT_BYTES:
            raise UsageError(f"{path}: larger than 1 GiB. {remedy}")
        report = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Report)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f"{path}: not a Lanes report: {error}. {remedy}") from None
    if report.version != 1:
        raise UsageError(f"{path}: its version is {report.version}. Upgrade Lanes to read it.")
    if report.exit_code not in (Exit.PASSED, *_WORST_FIRST):
        raise UsageError(f"{path}: exit_code {report.exit_code} is not one of ours. {remedy}")
    if not 0 <= report.started < 1e11:
        raise UsageError(f"{path}: started {report.started} is not a time. {remedy}")
    if not report.shard or not 1 <= report.shard.index <= report.shard.count <= 10_000:
        raise UsageError(f"{path}: this run was not a shard. {remedy}")
    return report


def _shard(report: Report) -> Shard:
    assert report.shard
    return report.shard


def merge(shards: list[tuple[Path, Report]]) -> Report:
    reports = sorted((report for _, report in shards), key=lambda report: _shard(report).index)
    first = reports[0]
    merged = Report(
        lane=first.lane,
        network=", ".join(dict.fromkeys(report.network for report in reports)),
        started=min(report.started for report in reports),
        duration=max(report.duration for report in reports),
        commit=first.commit,
        slow_threshold=first.slow_threshold,
        problems=list(_faults(shards)),
    )
    codes = {report.exit_code for report in reports} | ({Exit.FAILED} if merged.problems else set())
    for report in reports:
        label = f"{_shard(report).index}/{_shard(report).count}"
        for test in report.tests:
            test.worker = f"{label} {test.worker}"
        for service in report.services:
            service.name = f"{label} {service.name}"
        merged.problems += [f"Shard {label}: {problem}" for problem in report.problems]
        if report.exit_code:
            merged.notes.append(
                f"Shard {label} ended with exit code {report.exit_code};"
                f" its PYTHONHASHSEED was {report.hash_seed}."
            )
        for name in ("tests", "refused", "services", "slow"):
            getattr(merged, name).extend(getattr(report, name))
        for name in ("collection_errors", "evidence", "notes"):  # each shard has the same ones
            entries = getattr(merged, name)
            entries.extend([entry for entry in getattr(report, name) if entry not in entries])
    merged.tests = list({test.nodeid: test for test in merged.tests}.values())
    merged.slow = slowest(merged.slow)
    if merged.refused or merged.collection_errors or any(test.has_failed for test in merged.tests):
        codes.add(Exit.FAILED)
    if codes == {Exit.PASSED} and (cause := why_nothing_was_proved(merged.tests, True)):
        codes.add(Exit.NO_TESTS)
        merged.problems.append(cause)
    merged.exit_code = int(next((code for code in _WORST_FIRST if code in codes), Exit.PASSED))
    return merged


def _faults(shards: list[tuple[Path, Report]]) -> Iterator[str]:
    """Whatever keeps these shards from being one whole run."""
    first_folder, first = shards[0]
    count = _shard(first).count
    expected = _identity(first)
    is_one_plan = True
    for folder, report in shards:
        for name, value in _identity(report).items():
            if value != expected[name]:
                is_one_plan = False
                yield (
                    f"{folder} is from another plan than {first_folder}: its {name} is {value!r},"
                    f" not {expected[name]!r}. Give every shard the same source, arguments and"
                    " --timings file."
                )
                break
    seen = Counter(_shard(report).index for _, report in shards)
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if not seen[index]]:
        yield f"Missing shard {', '.join(missing[:20])}. Run it, or add its report folder."
    for index in sorted(index for index, times in seen.items() if times > 1):
        folders = ", ".join(str(f) for f, report in shards if _shard(report).index == index)
        yield f"Shard {index}/{count} is repeated, in {folders}. Give it once."
    if is_one_plan and seen == Counter(range(1, count + 1)):
        results = len({test.nodeid for _, report in shards for test in report.tests})
        if results != _shard(first).size:
            yield f"The shards ran {results} tests, but the lane has {_shard(first).size}."


def _identity(report: Report) -> Mapping[str, object]:
    shard = _shard(report)
    return {
        "lane": report.lane,
        "shard count": shard.count,
        "commit": report.commit,
        "division of the tests": shard.plan,
    }


def merge_coverage(shards: list[tuple[Path, Report]], project: Path, target: Path) -> bool:
    """Join the shards' coverage data, with each machine's checkout mapped to `project`."""
    sources = [(folder / COVERAGE_DATA, _shard(report).project) for folder, report in shards]
    if not any(path.exists() for path, _ in sources):
        return False
    from coverage import CoverageData
    from coverage.exceptions import CoverageException

    joined = CoverageData(no_disk=True)
    for path, checkout in sources:
        if not path.exists():
            raise UsageError(f"{path} is missing, but other shards measured coverage. Add --cov.")

        def moved(file: str, checkout: str = checkout) -> str:
            return f"{project}{file[len(checkout) :]}" if file.startswith(f"{checkout}/") else file

        try:
            data = CoverageData(str(path))
            data.read()
            joined.update(data, map_path=moved)
        except CoverageException as error:
            raise UsageError(f"{path}: {error}. Run that shard again.") from None
    target.parent.mkdir(parents=True, exist_ok=True)
    output = CoverageData(str(target))
    output.erase()
    output.update(joined)
    return True
