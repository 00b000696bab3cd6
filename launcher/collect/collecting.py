"""From an attempt's ended jobs to an attempt in the archive, whatever the state they ended in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from glob import escape
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from launcher.backends import backends
from launcher.backends.base import Output
from launcher.collect import logs
from launcher.collect.job_results import read_job_results
from launcher.collect.redaction import Privacy
from launcher.plan.model import JobPlan, Plan
from launcher.script.environment import for_runner
from launcher.state.folder import COMPLAINT, RECIPE, SCRIPT
from launcher.state.journal import SKIPPED, Archived, Journal, SubmittedJob
from launcher.state.progress import state_words
from sweepscope.ingest.importing import Submission, archive_all
from sweepscope.ingest.readers.side_files import is_log
from sweepscope.ingest.reading import ParsedResults
from sweepscope.ingest.sources import Source, sources_at
from sweepscope.records.provenance import Job, LeftOut, Planned, SourceFile
from sweepscope.records.runs import Run
from sweepscope.review.audit import audit
from sweepscope.review.audit.outcome import Expectations
from sweepscope.review.evals import PassMarks
from sweepscope.support.errors import InputError
from sweepscope.support.secrets import scrub_json
from sweepscope.support.terminal import plural

# The fingerprints say which versions of the engine and its libraries each worker ran.
_SRTCTL_RECORDS = ("sbatch_script.sh", "recipe.lock.yaml", "logs/fingerprint_*_w0.json")


@dataclass
class _Collected:
    job: Job
    planned: Planned
    parsed: ParsedResults
    is_good: bool


def archive_attempt(journal: Journal, plan: Plan) -> None:
    """Doing this twice, after a crash between archive and journal, archives it once."""
    launch, archive = journal.launch, journal.archive
    marks = PassMarks(archive.settings().pass_marks)
    submissions = [*launch.submissions.values(), *_standing_rivals(journal, plan)]
    collected = {submitted: _Collector(submitted, plan, marks).collect() for submitted in submissions}
    whole = ParsedResults()
    for one in collected.values():
        whole.points += one.parsed.points
        whole.evals += one.parsed.evals
        whole.left_out += one.parsed.left_out
        whole.notes += one.parsed.notes
        whole.originals |= one.parsed.originals
    failed = [submitted.number for submitted, one in collected.items() if not one.is_good]
    outcome = f"{len(submissions) - len(failed):,} of {plural(len(submissions), 'job')} succeeded"
    provenance = replace(
        launch.begun.provenance,
        outcome=f"cancelled; {outcome}" if launch.is_cancelled else outcome,
        jobs=tuple(one.job for one in collected.values()),
        plan=tuple(one.planned for one in collected.values()),
        tools={**(launch.begun.provenance.tools or {}), **_tools_of(submissions)},
    )
    submission = Submission(whole, journal.run_id, provenance, launch.begun.at.date(), new_attempt=True)
    (receipt,) = archive_all(archive, [submission])
    journal.append(Archived(attempt=receipt.attempt.attempt, failed=failed))


def _standing_rivals(journal: Journal, plan: Plan) -> list[SubmittedJob]:
    """A newer attempt replaces all repeats of a point, so it must carry those of jobs that were not run again."""
    newest = {submitted.name: submitted for launch in journal.launches for submitted in launch.submissions.values()}
    retried = {
        submitted.name: set(plan.jobs[number].planned.concurrencies)
        for number, submitted in journal.launch.submissions.items()
    }
    standing = []
    for group in _rivals(plan.jobs):
        again = [retried[job.name] for job in group if job.name in retried]
        loads = set[int]().union(*again)
        standing += [
            newest[job.name]
            for job in group
            if again and job.name not in retried and (job.planned.evals or loads & set(job.planned.concurrencies))
        ]
    return standing


def _rivals(jobs: Sequence[JobPlan]) -> list[list[JobPlan]]:
    """Groups the jobs that may measure the same points. Only the archive knows which are repeats and which variants."""
    groups = defaultdict(list)
    for job in (job for job in jobs if job.backend):
        facts = job.planned.facts
        groups[frozenset((key, facts[key]) for key in facts.keys() - {"image", "allocated_gpus"})].append(job)
    return [group for group in groups.values() if len(group) > 1]


def _tools_of(submissions: list[SubmittedJob]) -> dict[str, str]:
    versions: dict[str, dict[str, None]] = {}
    for line in (line for submitted in submissions for line in submitted.folder.read("tools").splitlines()):
        tool, _, version = line.partition("\t")
        versions.setdefault(tool, {})[version] = None
    return {tool: ", ".join(found) for tool, found in versions.items()}


class _Collector:
    def __init__(self, submitted: SubmittedJob, plan: Plan, marks: PassMarks) -> None:
        self._submitted = submitted
        self._plan = plan
        self._job: JobPlan = plan.jobs[submitted.number]
        self._marks = marks
        self._privacy = Privacy(plan, self._job, submitted)
        self._prefix = submitted.folder.path.name

    def collect(self) -> _Collected:
        status, clean = self._submitted.status, self._privacy
        planned = replace(self._job.planned, facts=clean.values(self._job.planned.facts))
        record = Job(self._submitted.name, status.state, status.id, self._submitted.backend, status.exit_code)
        if status.state == SKIPPED:
            message = clean.text(f"SKIPPED: {self._job.skip_reason} ({self._job.origin})")
            return _Collected(replace(record, message=message), planned, ParsedResults(), is_good=False)
        output = backends()[str(self._submitted.backend)].output(self._submitted)
        found = self._read(output, planned)
        if record.succeeded and not (found.points or found.evals or any(item.lost for item in found.left_out)):
            found.left_out.append(LeftOut(self._prefix, "the job left no result of a known format", lost=True))
        fault = self._first_fault(found, planned) if record.succeeded else None
        is_good = record.succeeded and fault is None
        recipe = clean.text(self._job.recipe)
        files = [self._keep(found, RECIPE, recipe, "resolved recipe"), *self._keep_files(found, output, is_good)]
        record = replace(
            record,
            message=status.reason if is_good else self._explanation(output, fault),
            nodes=status.nodes,
            recipe=clean.text(self._job.origin),
            recipe_sha256=sha256(recipe.encode(errors="replace")).hexdigest(),
            image=planned.facts.get("image"),
            files=tuple(files),
        )
        return _Collected(record, planned, found, is_good)

    def _read(self, output: Output, planned: Planned) -> ParsedResults:
        own: dict[str, Source] = {}
        unlisted = []
        for path in output.results:
            try:
                found = (source for source in sources_at([path]) if not is_log(source.path))
                own |= {self._named(str(source.path.relative_to(output.root))): source for source in found}
            except (OSError, InputError) as error:
                unlisted.append(LeftOut(self._named(path.name), self._privacy.text(str(error)), lost=path.exists()))
        in_workspace = {self._named(f"workspace/{source.path.name}"): source for source in self._left_in_workspace()}
        sources = [self._privacy.source(source, name) for name, source in sorted((own | in_workspace).items())]
        arguments = self._privacy.values(scrub_json(self._job.engine_args))
        settings = self._privacy.values(scrub_json(self._job.settings))
        results = read_job_results(sources, planned, arguments, settings, final=in_workspace.keys())
        results.left_out += unlisted
        return results

    def _left_in_workspace(self) -> list[Source]:
        """Where InferenceX's own clients put their results. RESULT_FILENAME is this job's alone."""
        stem = for_runner(self._job.environment, self._submitted.key, self._submitted.tag)["RESULT_FILENAME"]
        folders = dict.fromkeys(map(Path, (self._plan.directory, self._job.workspace)))
        paths = [path for folder in folders for end in (".json", "_*.json") for path in folder.glob(escape(stem) + end)]
        return sources_at(paths) if paths else []

    def _named(self, name: str) -> str:
        return f"{self._prefix}/{name}".encode(errors="replace").decode()

    def _first_fault(self, found: ParsedResults, planned: Planned) -> str | None:
        """A client's exit 0 proves nothing, so each job's results are audited on their own."""
        report = audit(Run("", found.points, found.evals), Expectations([planned], marks=self._marks))
        errors = (finding.message for finding in report.findings if finding.severity == "error")
        return next((item.message for item in found.left_out if item.lost), None) or next(errors, None)

    def _keep_files(self, found: ParsedResults, output: Output, is_good: bool) -> list[str]:
        """The logs and scripts. Of a failed job also the client's own logs, and results that could not be read."""
        folder = self._submitted.folder.path
        records = (path for pattern in _SRTCTL_RECORDS for path in sorted(output.root.glob(pattern)))
        paths = {folder / SCRIPT: "script"} | dict.fromkeys(records, "srtctl's record")
        paths |= dict.fromkeys(output.logs, "log")
        if not is_good:
            further = [folder / COMPLAINT, *sorted(output.root.glob("*/**/*.log"))]
            paths |= dict.fromkeys(further, "log")
            lost = {item.source for item in found.left_out if item.lost} - found.originals.keys()
            paths |= {output.root / name.partition("/")[2]: "unreadable result" for name in sorted(lost)}
        kept = []
        for path, kind in paths.items():
            name = path.relative_to(output.root).as_posix() if path.is_relative_to(output.root) else path.name
            if path.is_file() and (text := logs.kept_text(path)):
                kept.append(self._keep(found, name, self._privacy.text(text), kind))
        return kept

    def _keep(self, found: ParsedResults, name: str, text: str, kind: str) -> str:
        name, content = self._named(name), text.encode(errors="replace")
        found.originals.setdefault(name, (SourceFile(name, sha256(content).hexdigest(), len(content), kind), text))
        found.left_out = [item for item in found.left_out if item.lost or item.rows or item.source != name]
        return name

    def _explanation(self, output: Output, fault: str | None) -> str:
        status, folder = self._submitted.status, self._submitted.folder
        failure = folder.failure if status.state == "FAILED" else None
        stage = failure or folder.stage
        if fault:
            headline = f"{status.state}, but its results fail the audit: {fault}"
        else:
            own_words = stage and (stage.text if failure else f"it was {stage.text}")
            why = "; ".join(filter(None, (status.reason, own_words)))
            headline = state_words(status) + (f": {why}" if why else "")
        lines = [self._privacy.text(headline)]
        if log := logs.most_telling([folder.path / stage.log] if stage else []) or logs.most_telling(output.logs):
            ending = logs.last_lines(self._privacy.text(logs.end_of(log)))
            # Behind a bar, no line of a log can pass for a command to GitHub's runner.
            lines += [f"The end of {log.name}:", *(f"  | {line}" for line in ending)]
        elif status.id and status.nodes:
            lines.append("It left no log. Can its node write to the work folder?")
        return "\n".join(lines)
