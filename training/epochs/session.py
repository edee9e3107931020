"""One invocation of training: the run folder, limits, saves, evaluation and interrupts."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...engine.matches import LADDER_COLUMNS, climb_ladder
from ...players.core.player import policy_of
from ...players.store.checkpoint import identity, pack
from ...pong_env.drawing import Painter
from ...pong_env.scores import WINS, Score
from ...utils.errors import Diverged, RunFailed
from ...utils.files.atomic import write_text
from ...utils.files.toml_file import write_toml
from ...utils.machine.jit import compile_clock, on_first_compile
from ...utils.notes import note
from ...utils.shell import command_line
from ...utils.storage import tensorboard
from ...utils.storage.metrics_log import MetricsLog, Row
from ...utils.storage.run_folder import RunFolder
from ...utils.user_code.files import blaming_user_files, file_in_spec, imported_sources
from ...viewer.clips import Clip, film, write_clips
from ...viewer.live import LiveWindow
from ..config import players_in
from ..run import Run
from ..run_files.output_folder import config_to_write
from ..run_files.provenance import keep_record
from ..run_files.saving import drop_replay, save_epoch
from .display import Display
from .epoch_row import with_given_names
from .trainer import Trainer

OnEpoch = Callable[[Row], object]
RIVALS_FILMED = 4
COMPILING = "Compiling kernels, which takes some seconds. They are kept for later runs."


def _is_false(answer: Any) -> bool:
    """Return whether an answer is False, in Python's, numpy's or torch's form.

    0 and None are not.
    """
    value = answer.tolist() if hasattr(answer, "tolist") else answer
    return (value[0] if isinstance(value, list) and len(value) == 1 else value) is False


class Session:
    def __init__(
        self, trainer: Trainer, folder: RunFolder, earlier: list[Row], window: LiveWindow | None
    ) -> None:
        """`earlier` is the parent's rows of metrics."""
        self.trainer, self.folder, self.window = trainer, folder, window
        self.scheme, self.counters = trainer.scheme, trainer.counters
        self.spec, self.config = self.scheme.spec, self.scheme.spec.config
        self.start_epoch, self.start_frames = self.counters.epoch, self.counters.frames
        self._with_replay = folder.epochs()
        self.history = [row for row in earlier if row["epoch"] <= self.start_epoch]
        times = (row.get("seconds") for row in self.history)
        self.earlier_seconds = max((t for t in times if isinstance(t, int | float)), default=0.0)
        self.written_config = config_to_write(self.spec, folder)
        self.seconds = 0.0
        self.display = Display(self.scheme, self.config.quiet)
        self.stopped_by: int | None = None  # the signal that asked it to stop

    def run(self, on_epoch: OnEpoch | None = None, also_saves: OnEpoch | None = None) -> Run:
        """Train until a limit is reached.

        `also_saves` sees each row, and may ask for a save that has no GIF or evaluation.
        """
        is_over = self._done() >= 1
        if is_over and self.start_epoch in self.folder.epochs():
            self.display.say("The run has reached its limit already. Give a higher one to go on.")
        else:
            with self._explaining_failures(), self._started(is_over) as write_row:
                while not is_over:
                    with self._timed() as row:
                        row |= self.trainer.play_epoch()
                    is_over = self._close_epoch(row, on_epoch, also_saves, write_row)
        if self.trainer.workers.retries:
            note(f"lost workers were replaced {self.trainer.workers.retries} times.")
        self.display.finish(
            run := self._result(), self.counters.frames, self.earlier_seconds + self.seconds
        )
        return run

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            compiling = on_first_compile(lambda: self.display.say(COMPILING))
            with self._catching_interrupts(), self.display, compiling, blaming_user_files():
                yield
        except Diverged as error:
            write_text(self.folder.diverged, f"{error} in epoch {self.counters.epoch + 1}.\n")
            raise Diverged(
                f"{error} in epoch {self.counters.epoch + 1}. The last good epoch that was saved "
                f"is {self.folder.epochs()[-1]}. "
                f"Try --fork {command_line(self.folder.path)} with a lower lr."
            ) from None
        except OSError as error:
            advice = " Nothing was saved, so make room and start again."
            if saved := self.folder.epochs():
                resume = self._result().command("train", "--resume", self.folder.path)
                advice = f" Epoch {saved[-1]} is whole: {resume}"
            raise RunFailed(f"Could not write to '{self.folder.path}': {error}.{advice}") from error

    @contextlib.contextmanager
    def _started(self, is_over: bool) -> Iterator[Callable[[Row], object]]:
        """Write what a run begins with. Yield the function that writes a row of metrics."""
        folder, parent = self.folder, self.spec.parent
        write_toml(folder.config, self.written_config)
        folder.diverged.unlink(missing_ok=True)
        keep_record(self.spec, folder, self.start_epoch)
        # If the last epoch was evaluated only because the run stopped there, clear its ladder
        # cells, so that the rows are those of an unbroken run.
        cleared = {}
        if not is_over and not self._is_routine(self.start_epoch):
            cleared = with_given_names(self._empty_ladder(), self.scheme)
        earlier = parent and RunFolder(parent.path.parent).metrics
        with contextlib.ExitStack() as stack:
            logs: list[Any] = [MetricsLog(folder.metrics, earlier, self.start_epoch, cleared)]
            stack.callback(logs[0].close)
            if self.config.tensorboard:
                logs.append(stack.enter_context(contextlib.closing(self._board())))
            if self.start_epoch not in folder.epochs():
                self._save(self._evaluate())
            yield lambda row: [log.append(row) for log in logs]

    @contextlib.contextmanager
    def _timed(self) -> Iterator[Row]:
        """Yield an epoch's row, and then add its time, without that spent compiling."""
        row, frames, workers = {}, self.counters.frames, self.trainer.workers
        if self.config.processor_time:
            with compile_clock(time.process_time) as compiling:
                started = time.process_time()
                yield row
                seconds = time.process_time() - started - compiling.seconds
        else:
            started = time.perf_counter() - workers.compile_seconds
            yield row
            seconds = time.perf_counter() - workers.compile_seconds - started
        self.seconds += (seconds := max(seconds, 1e-6))
        row["seconds"] = self.earlier_seconds + self.seconds
        row["frames_per_s"] = (self.counters.frames - frames) / seconds

    def _close_epoch(
        self,
        row: Row,
        on_epoch: OnEpoch | None,
        also_saves: OnEpoch | None,
        write_row: Callable[[Row], object],
    ) -> bool:
        """Evaluate, log, save and show an epoch, as is due. Return whether it is the last."""
        is_over = self._done() >= 1 or bool(self.stopped_by)
        if is_evaluated := is_over or self._is_routine(row["epoch"]):
            row |= self._evaluate()
        elif self._has_ladder:
            row |= self._empty_ladder()
        if self.window:
            self.window.refresh(f"epoch {row['epoch']}")
        try:
            is_over |= on_epoch is not None and _is_false(
                on_epoch(with_given_names(row, self.scheme))
            )
        except KeyboardInterrupt:
            if self.stopped_by:
                raise
            self.stopped_by = signal.SIGINT
        if (is_over := is_over or bool(self.stopped_by)) and not is_evaluated:
            row |= self._evaluate()
        write_row(row := with_given_names(row, self.scheme))
        is_asked_for = also_saves and also_saves(row)
        if (is_due := is_over or self.config.saves_at(row["epoch"])) or is_asked_for:
            self._save(row, with_gif=is_due)
        elif row["epoch"] == self.start_epoch + 1:  # so that it does not fail much later
            for learner in self.scheme.learners.values():
                pack(learner)
        self.display.show_epoch(row, min(self._done(), 1), self._score)
        return is_over

    def _done(self) -> float:
        """Return the share of this invocation's work that is done, by the limit that is nearest."""
        limits = [
            (self.counters.epoch, self.start_epoch, self.config.epochs),
            (self.counters.frames, self.start_frames, self.config.frames),
            (self.seconds, 0, self.config.seconds),
        ]
        return max(
            1.0 if now >= limit else (now - start) / (limit - start)
            for now, start, limit in limits
            if limit is not None
        )

    def _is_routine(self, epoch: int) -> bool:
        """Return whether an unbroken run is evaluated after this epoch."""
        every = self.config.eval_every
        return bool(every and epoch % every == 0) or self.config.saves_at(epoch)

    @property
    def _score(self) -> Score:
        return self.scheme.default_score(self.counters.variant_paid)

    @property
    def _has_ladder(self) -> bool:
        return bool(self.config.eval_every) and self._score is WINS

    def _empty_ladder(self) -> Row:
        return {
            f"{owner}_{name}": None for owner in self.scheme.learners for name in LADDER_COLUMNS
        }

    def _evaluate(self) -> Row:
        config, rules, row = self.config, self.spec.rules, {}
        for owner, learner in self.scheme.learners.items() if self._has_ladder else ():
            side = self.scheme.side_of(owner)
            rates = climb_ladder(policy_of(learner), side, config.eval_points, config.seed, rules)
            row |= {f"{owner}_{name}": rate for name, rate in rates.items()}
        self.display.note_ladder(row, self.counters.epoch)
        return row

    def _save(self, row: Row, with_gif: bool = True) -> None:
        epoch = self.counters.epoch
        origins = {name: one["player"] for name, one in players_in(self.written_config).items()}
        state = self.trainer.to_tree() | {"origins": origins}
        save_epoch(self.folder, self.scheme, state, row)
        self._with_replay.append(epoch)
        while len(self._with_replay) > self.config.keep_replay:
            drop_replay(self.folder.epoch(self._with_replay.pop(0)))
        if self.config.gifs and with_gif:
            write_clips(self.folder.gif(epoch), self._clips(f"epoch {epoch}"))

    def _clips(self, caption: str) -> list[Clip]:
        """Film the two sides or, with rivals, the left learner against the first few of them."""
        scheme, seed, rules = self.scheme, self.config.seed, self.spec.rules
        left, right = scheme.sides
        clips = []
        for other in [scheme.entrants[name] for name in scheme.rivals[:RIVALS_FILMED]] or [right]:
            painter = Painter((left.label, other.label), caption)
            clips.append(film(left.policy(), other.policy(), painter, seed, rules))
        return clips

    def _board(self) -> tensorboard.Board:
        events, settings = self.folder.events, self.folder.config.read_text("utf-8")
        is_new = not events.exists()
        board = tensorboard.Board(events, 0 if is_new else self.start_epoch + 1, settings)
        for row in self.history if is_new else ():
            board.append(row)
        return board

    @contextlib.contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM stops at the epoch's end. The second has its usual effect."""

        def interrupt(number: int, frame: object) -> None:
            self.stopped_by = number
            usual_handlers.close()
            self.display.interrupt()

        with contextlib.ExitStack() as usual_handlers:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    usual_handlers.callback(signal.signal, number, signal.signal(number, interrupt))
            yield

    def _result(self) -> Run:
        # A setting such as `teacher` is a spec, which may name its file from the working folder.
        tables = [
            one.as_table() | {"class": identity(one.player)} for one in self.spec.all_players()
        ]
        values = [value for table in (*tables, *self.spec.guests) for value in table.values()]
        words = map(file_in_spec, [self.spec.rules.variant, *values])
        named = {file for word in filter(None, words) for file in (word, str(Path(word).resolve()))}
        code = sorted(named & {source.path for source in imported_sources()})
        frames = self.counters.frames - self.start_frames
        run = Run(self.folder.path, None, code, frames, self.seconds, bool(self.stopped_by))
        run.epochs, run.learner_names = self.counters.epoch, list(self.scheme.learners)
        run.players = {name: entrant.player for name, entrant in self.scheme.entrants.items()}
        return run
