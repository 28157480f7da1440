"""Progress reports for an input that is translated a chunk at a time."""

from nmt.system import Progress


def with_total(progress: Progress | None, total: int | None) -> Progress:
    """A callback that passes reports on to `progress` with this total, which the pipeline cannot know from a chunk."""

    def report(stage: str, done: int, _total: int | None) -> None:
        if progress:
            progress(stage, done, total)

    return report
