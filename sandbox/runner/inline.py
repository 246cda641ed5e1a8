"""One trial after another in this process, for a debugger."""

from contextlib import closing

from sandbox.agents.loaders import load_agent
from sandbox.gates.gate import EXIT_STATUS
from sandbox.runner.jobs import Job, Plan, Progress
from sandbox.runner.recorder import Recorder
from sandbox.runner.worker import fingerprint, intercepting_exit
from sandbox.store.journal import new_writer
from sandbox.store.runs import Run


class Inline:
    """The executor behind `--workers 0`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def start(self) -> dict[str, str]:
        self._agent = load_agent(self._plan.agent, self._plan.suite)
        return fingerprint(self._plan, self._agent)

    def execute(self, run: Run, jobs: list[Job], progress: Progress) -> None:
        recorder = Recorder(self._plan.suite, self._agent, run.folder, new_writer())
        # Nothing here can outlive os._exit, but it must not look like a pass.
        with closing(recorder), intercepting_exit(lambda _: EXIT_STATUS["inconclusive"]):
            for job in jobs:
                if progress.stopped:
                    break
                attempt = recorder.begin(job)
                recorder.finish(job, attempt, recorder.perform(job, attempt, self._plan.timeout))
                _report(recorder, progress)
            recorder.late_calls.wait()
            _report(recorder, progress)

    def close(self) -> None:
        pass


def _report(recorder: Recorder, progress: Progress) -> None:
    progress.add(recorder.take_done())
    if recorder.trouble:
        progress.stop_for(recorder.trouble)
