"""A request's work in Python, as a value that runs in a thread of the server or in a worker process alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from nmt.server.corrections.memory import CorrectionMemory
from nmt.translating.context import Context, ModelProfile
from nmt.translating.model_calls import CallRunner
from nmt.translating.pivoting import pivot_profile, pivot_runner

Result = TypeVar("Result")
Route = tuple[int, ...]  # These are indices into the server's models: one, or two that go through a third language.


class Job(NamedTuple, Generic[Result]):
    """A function that can be pickled. If the job has a route, the function gets the pipeline's `Context` for it."""

    function: Callable[..., Result]
    route: Route = ()
    options: Any = None  # These are the `Options` of the context.
    corrections: Callable[[], CorrectionMemory] | None = None  # A worker process is sent what this gives instead.

    def run(self, profiles: Mapping[int, ModelProfile], runners: Sequence[CallRunner]) -> Result:
        """Call the function. Its calls of each model of the route go to that model's runner."""
        if not self.route:
            return self.function()
        if len(self.route) == 1:
            profile, runner = profiles[self.route[0]], runners[0]
        else:
            profile = pivot_profile(*(profiles[model] for model in self.route))
            runner = pivot_runner(profile, runners[0], runners[1], self.options)
        corrections = self.corrections
        # A job is for one served pair. The model's codes would not tell two models for regions of one language apart.
        for_codes = (lambda _: corrections()) if corrections else None
        return self.function(Context(profile, runner, self.options, for_codes))
