"""`--jaxlat` and `--jaxlat-report`, in the process that hears of every test."""

import time
from pathlib import Path
from typing import Any

import pytest

from jaxlat.analysis.reports.suite import Suite
from jaxlat.errors import JaxlatError
from jaxlat.files.writing import ReportFile
from jaxlat.render import formats, terminal
from jaxlat.render.views import suite
from jaxlat.schema.redacting import redacted
from jaxlat.schema.watch import WatchReport


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._suite = Suite()
        self._began = time.monotonic()
        self._file: ReportFile | None = None
        self._said: list[str] = []
        self._full_ids: dict[str, str] = {}
        """Each test's id with its parameters, which only the terminal shows, by its name in the report."""
        if given := config.getoption("jaxlat_report"):
            try:
                self._file = ReportFile(config.invocation_params.dir / given, formats.by_extension(Path(given)))
                self._file.try_out()
            except JaxlatError as error:
                raise pytest.UsageError(f"--jaxlat-report: {error}") from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "jaxlat", None):
            watched = WatchReport.model_validate_json(text)
            self._suite.add(watched.script, watched, in_fixtures=report.when != "call")
            self._full_ids[watched.script] = report.nodeid

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        report = redacted(self._suite.report(time.monotonic() - self._began, int(exitstatus)))
        if self._config.getoption("jaxlat"):
            tests = [one.model_copy(update={"name": self._full_ids.get(one.name, one.name)}) for one in report.tests]
            self._said.append(terminal.render(suite.summary(report.model_copy(update={"tests": tests}))))
        if self._file is not None:
            try:
                report.save(self._file.given)
                self._said.append(f"The report is in {self._config.getoption('jaxlat_report')}.\n")
            except JaxlatError as error:
                self._said.append(f"error: {error}\n")
                session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("jaxlat")
        terminalreporter.write("\n".join(self._said))
