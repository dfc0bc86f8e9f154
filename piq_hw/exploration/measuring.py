"""Real KL and real area for the designs that matter, in rounds until the best ones have both."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, field, replace
from statistics import geometric_mean

from piq_hw.errors import explain
from piq_hw.exploration.jobs import Job, QualityJob, Scoring, SynthesisJob
from piq_hw.exploration.store import Store
from piq_hw.exploration.subject import takes_calibration
from piq_hw.exploration.sweep import Candidate
from piq_hw.targets.schema import FpgaTarget

_AREA = ("luts", "flip_flops", "dsps", "block_rams")


@dataclass(frozen=True, eq=False)
class _Task:
    job: Job
    designs: list[Candidate] = field(default_factory=list)


class Measurer:
    def __init__(
        self,
        designs: Sequence[Candidate],
        scoring: Scoring | None,
        choose: Callable[[], object],
        announce: Callable[[str], None],
        progress: Callable[[str, int, int], None],
    ) -> None:
        """`choose` marks the points again. Without `scoring`, only area is measured."""
        self.failures: list[str] = []
        self._designs, self._choose = designs, choose
        self._announce, self._progress = announce, progress
        self._estimated = {design: design.point.loss for design in designs}
        self._store, self._tried = Store(), set[_Task]()
        progress("Reading the model, to find its results in the cache", 0, 0)
        self._tasks = [*_quality_tasks(designs, scoring), *_synthesis_tasks(designs)]

    def run(self, executor: Executor, threads: int | None, front_jobs: int) -> None:
        """Only its own rounds count, and not all that is cached, so a rerun chooses alike."""
        best = self._for_best()
        front = sorted(
            (task for task in self._tasks if _use(task) > (0, 0) and task not in best),
            key=_use,
            reverse=True,
        )
        tasks = best + _in_turn(front)[:front_jobs]
        left = len(front) - len(tasks) + len(best)
        self._announce(
            f"Measuring takes {self._count(tasks)}: {len(best)} for the best choices and "
            f"{len(tasks) - len(best)} for the front."
            + f" A higher --front-jobs adds the front's other {left}."
            * bool(left)
        )
        while tasks:
            self._run(executor, threads, tasks)
            self._rescale()
            self._choose()
            if tasks := self._for_best():
                self._announce(f"The best choices changed, which takes {self._count(tasks)} more.")

    def _for_best(self) -> list[_Task]:
        untried = (task for task in self._tasks if task not in self._tried)
        return [task for task in untried if any(design.point.best for design in task.designs)]

    def _count(self, tasks: Sequence[_Task]) -> str:
        scorings = sum(isinstance(task.job, QualityJob) for task in tasks)
        cached = sum(map(self._is_cached, tasks))
        kinds = f"{scorings} to score, {len(tasks) - scorings} to synthesize, {cached} cached"
        return f"{len(tasks)} job{'s' * (len(tasks) != 1)} ({kinds})"

    def _is_cached(self, task: _Task) -> bool:
        return all(map(self._store.get, task.job.result_keys()))

    def _run(self, executor: Executor, threads: int | None, tasks: Sequence[_Task]) -> None:
        self._tried.update(tasks)
        missing = [task.job for task in tasks if not self._is_cached(task)]
        futures = {executor.submit(job.run, threads): job for job in missing}
        try:
            self._progress("Measuring", 0, len(futures))
            for done, future in enumerate(as_completed(futures), 1):
                if error := future.exception():
                    self.failures.append(f"{futures[future].describe()} failed: {explain(error)}")
                else:
                    for key, figures in future.result().items():
                        self._store.put(key, figures)
                self._progress("Measuring", done, len(futures))
        finally:
            for future in futures:
                future.cancel()
        for task in tasks:
            self._apply(task)

    def _apply(self, task: _Task) -> None:
        for design in task.designs:
            job, point = task.job, design.point
            if isinstance(job, QualityJob):
                if figures := self._store.get(job.key(design.options.cache)):
                    point.kl, point.kl_basis = figures["kl"], "measured"
            elif figures := self._store.get(job.key()):
                vars(point).update({name: figures[name] for name in _AREA})
                point.area_basis = "synthesized"
                if point.fits and not figures["fits"]:
                    point.fits, point.problem = False, figures["problem"]

    def _rescale(self) -> None:
        """By the measured designs that are most alike: in format and cache, else in one, or all."""
        ratios = defaultdict[object, set[float]](set)
        for design in self._designs:
            if design.point.kl_basis == "measured" and design.point.loss > 0:
                for likeness in _likenesses(design):
                    ratios[likeness].add(design.point.loss / self._estimated[design])
        means = {likeness: geometric_mean(own) for likeness, own in ratios.items()}
        for design in self._designs:
            if means and design.point.kl_basis != "measured":
                ratio = next(means[key] for key in _likenesses(design) if key in means)
                design.point.kl, design.point.kl_basis = ratio * self._estimated[design], "rescaled"


def _likenesses(design: Candidate) -> list[object]:
    point = design.point
    return [(point.format, point.cache), (point.format, None), (None, point.cache), None]


def _use(task: _Task) -> tuple[int, int]:
    """The designs on the front that it serves; those that meet the constraints count first."""
    front = [design.point for design in task.designs if design.point.on_front]
    return sum(point.meets_constraints for point in front), len(front)


def _in_turn(tasks: Iterable[_Task]) -> list[_Task]:
    """Scoring serves every board, and would otherwise always come before any synthesis."""
    seen, turns = Counter[type](), {}
    for task in tasks:
        seen[type(task.job)] += 1
        turns[task] = seen[type(task.job)]
    return sorted(turns, key=turns.__getitem__)


def _quality_tasks(designs: Sequence[Candidate], scoring: Scoring | None) -> Iterator[_Task]:
    if scoring is None:
        return
    fingerprint, by_formats = scoring.fingerprint(), defaultdict(list)
    for design in designs:
        by_formats[design.estimator].append(design)
    for estimator, own in by_formats.items():
        assert estimator.head_format
        caches = tuple(dict.fromkeys(design.options.cache for design in own))
        formats = (estimator.format.name, estimator.head_format.name)
        job = QualityJob(scoring, fingerprint, *formats, takes_calibration(estimator), caches)
        yield _Task(job, own)


def _synthesis_tasks(designs: Sequence[Candidate]) -> Iterable[_Task]:
    tasks: dict[object, _Task] = {}
    for design in designs:
        if isinstance(target := design.board.target, FpgaTarget):
            placement = design.estimator.placement(target, design.options)
            engine = placement.image.accelerator.engine
            sizes = replace(design.options.sizes, max_columns=engine.max_columns)
            job = SynthesisJob(target, engine.format.name, placement.on_chip, sizes)
            key = (design.board, placement.on_chip, engine)
            tasks.setdefault(key, _Task(job)).designs.append(design)
    return tasks.values()
