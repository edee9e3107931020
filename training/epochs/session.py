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
from ...utils.errors import Diverged, RunFailed
from ...utils.files.toml_file import write_toml
from ...utils.machine.jit import compile_clock, on_first_compile
from ...utils.shell import command_line
from ...utils.storage import tensorboard
from ...utils.storage.metrics_log import MetricsLog, Row, read_metrics
from ...utils.storage.run_folder import RunFolder
from ...utils.user_code.files import blaming_user_files, file_in_spec, imported_sources, reference
from ...viewer.clips import Clip, film, write_clips
from ..planning.config_edits import players_in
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
        self,
        trainer: Trainer,
        folder: RunFolder,
        notify: Callable[[str], None],
        also_saves: Callable[[Row], bool] | None = None,
    ) -> None:
        """`also_saves` sees each row, and may ask for a save that has no GIF or evaluation."""
        self.also_saves = also_saves
        self.trainer, self.plan, self.config = trainer, trainer.plan, trainer.config
        self.folder, self.counters = folder, trainer.counters
        self.start_epoch, self.start_frames = self.counters.epoch, self.counters.frames
        self.notify, self._with_replay = notify, folder.epochs()
        self.earlier_log = self.plan.source and RunFolder(self.plan.source.path.parent).metrics
        history = read_metrics(self.earlier_log) if self.earlier_log else []
        self.history = [row for row in history if row["epoch"] <= self.start_epoch]
        times = (row.get("seconds") for row in self.history)
        self.earlier_seconds = max((t for t in times if isinstance(t, int | float)), default=0.0)
        self.written_config = config_to_write(self.plan, folder)
        self.seconds = 0.0
        self.display = Display(self.plan.scheme, self.config.quiet)
        self.interrupted = False

    def run(self, on_epoch: OnEpoch | None) -> Run:
        self.display.say(f"{' against '.join(self.plan.scheme.labels)} in {self.folder.path}")
        for notice in self.plan.notices:
            self.notify(notice)
        try:
            compiling = on_first_compile(lambda: self.display.say(COMPILING))
            with self._catching_interrupts(), self.display, compiling, blaming_user_files():
                self._train(on_epoch)
        except Diverged as error:
            raise Diverged(
                f"{error} in epoch {self.counters.epoch + 1}. The last good epoch that was saved "
                f"is {self.folder.epochs()[-1]}. "
                f"Try --fork {command_line(self.folder.path)} with a lower lr."
            ) from None
        except OSError as error:
            saved = self.folder.epochs()
            advice = " Nothing was saved, so make room and start again."
            if saved:
                advice = f" Epoch {saved[-1]} is whole: {self._result().resume_command()}"
            raise RunFailed(f"Could not write to '{self.folder.path}': {error}.{advice}") from error
        if self.trainer.crew.retries:
            self.notify(f"lost workers were replaced {self.trainer.crew.retries} times.")
        self.display.finish(run := self._result())
        return run

    def _train(self, on_epoch: OnEpoch | None) -> None:
        config, folder = self.config, self.folder
        is_new, is_over = self.start_epoch not in folder.epochs(), self._done() >= 1
        if is_over and not is_new:
            self.display.say("The run has reached its limit already. Give a higher one to go on.")
            return
        write_toml(folder.config, self.written_config)
        if changes := keep_record(self.plan, folder, self.start_epoch):
            self.notify(f"{'; '.join(changes)} since the run was last trained.")
        # If the last epoch was evaluated only because the run stopped there, clear its ladder
        # cells, so that the rows are those of an unbroken run.
        off_schedule = not is_over and not self._is_routine(self.start_epoch)
        ladder = with_given_names(
            dict.fromkeys(self._ladder_columns(always=True)), self.plan.scheme
        )
        cleared = list(ladder) if off_schedule else []
        log = MetricsLog(folder.metrics, self.earlier_log, self.start_epoch, cleared)
        with self._board() as board, contextlib.closing(log):
            if is_new:
                self._save(self._evaluate())
            while not is_over:
                row = self._timed_epoch()
                is_over = self._done() >= 1 or self.interrupted
                evaluated = is_over or self._is_routine(row["epoch"])
                row |= self._evaluate() if evaluated else dict.fromkeys(self._ladder_columns())
                try:
                    named = with_given_names(row, self.plan.scheme)
                    is_over |= on_epoch is not None and _is_false(on_epoch(named))
                except KeyboardInterrupt:
                    if self.interrupted:
                        raise
                    is_over = self.interrupted = True
                if is_over and not evaluated:
                    row |= self._evaluate()
                log.append(row := with_given_names(row, self.plan.scheme))
                if board:
                    board.add(row)
                is_asked_for = self.also_saves and self.also_saves(row)
                if (is_due := is_over or config.saves_at(row["epoch"])) or is_asked_for:
                    self._save(row, with_gif=is_due)
                elif row["epoch"] == self.start_epoch + 1:  # so that it does not fail much later
                    for learner in self.plan.scheme.learners.values():
                        pack(learner)
                self.display.show_epoch(row, min(self._done(), 1))

    def _timed_epoch(self) -> Row:
        frames = self.counters.frames
        row, seconds = self._on_the_clock(self.trainer.play_epoch)
        self.seconds += seconds
        rate = (self.counters.frames - frames) / seconds
        return row | {"seconds": self.earlier_seconds + self.seconds, "frames_per_s": rate}

    def _on_the_clock(self, work: Callable[[], Row]) -> tuple[Row, float]:
        """Return what `work` gives, and its seconds without those spent compiling."""
        if self.config.processor_time:
            with compile_clock(time.process_time) as compiling:
                started = time.process_time()
                row = work()
                seconds = time.process_time() - started - compiling.seconds
        else:
            started = time.perf_counter() - self.trainer.crew.compile_seconds
            row = work()
            seconds = time.perf_counter() - self.trainer.crew.compile_seconds - started
        return row, max(seconds, 1e-6)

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

    def _ladder_columns(self, always: bool = False) -> list[str]:
        names = LADDER_COLUMNS if always or self.config.eval_every else ()
        return [f"{owner}_{name}" for owner in self.plan.scheme.learners for name in names]

    def _evaluate(self) -> Row:
        config, rules, row = self.config, self.plan.rules, {}
        for owner, learner in self.plan.scheme.learners.items() if config.eval_every else ():
            side = self.plan.scheme.side_of(owner)
            rates = climb_ladder(policy_of(learner), side, config.eval_points, config.seed, rules)
            row |= {f"{owner}_{name}": rate for name, rate in rates.items()}
        self.display.note_ladder(row, self.counters.epoch)
        return row

    def _save(self, row: Row, with_gif: bool = True) -> None:
        plan, epoch = self.plan, self.counters.epoch
        origins = {name: one["player"] for name, one in players_in(self.written_config).items()}
        state = self.trainer.to_tree() | {"origins": origins}
        save_epoch(self.folder, plan.config, plan.rules, plan.scheme, state, row)
        self._with_replay.append(epoch)
        while len(self._with_replay) > self.config.keep_replay:
            drop_replay(self.folder.epoch(self._with_replay.pop(0)))
        if self.config.gifs and with_gif:
            write_clips(self.folder.gif(epoch), self._clips(f"epoch {epoch}"))

    def _clips(self, caption: str) -> list[Clip]:
        """Film the two sides or, with rivals, the left learner against the first few of them."""
        scheme, seed, rules = self.plan.scheme, self.config.seed, self.plan.rules
        left, right = scheme.sides
        clips = []
        for other in [scheme.entrants[name] for name in scheme.rivals[:RIVALS_FILMED]] or [right]:
            painter = Painter((left.label, other.label), caption)
            clips.append(film(left.policy(), other.policy(), painter, seed, rules))
        return clips

    @contextlib.contextmanager
    def _board(self) -> Iterator[tensorboard.Board | None]:
        if not self.config.tensorboard:
            yield None
            return
        events, settings = self.folder.events, self.folder.config.read_text("utf-8")
        is_new = not events.exists()
        board = tensorboard.Board(events, 0 if is_new else self.start_epoch + 1, settings)
        with contextlib.closing(board):
            for row in self.history if is_new else ():
                board.add(row)
            yield board

    @contextlib.contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM stops at the epoch's end. The second has its usual effect."""

        def interrupt(number: int, frame: object) -> None:
            self.interrupted = True
            usual_handlers.close()
            self.display.interrupt()

        with contextlib.ExitStack() as usual_handlers:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    usual_handlers.callback(signal.signal, number, signal.signal(number, interrupt))
            yield

    def _result(self) -> Run:
        plan = self.plan
        players = [entrant.player for entrant in plan.scheme.entrants.values()]
        names = [identity(player) for player in players]
        names += [reference(thing) for player in players for thing in player.code.values()]
        names += [plan.rules.variant, *(value for one in players for _, value in one.settings)]
        names += [value for guest in plan.scheme.tables()["pool"] for value in guest.values()]
        # A setting such as `teacher` is a spec, which may name its file from the working folder.
        named = filter(None, map(file_in_spec, names))
        files = {file for one in named for file in (one, str(Path(one).resolve()))}
        return Run(
            self.folder.path,
            plan.scheme.sides[0].player,
            plan.scheme.sides[1].player,
            self.counters.epoch,
            self.counters.frames - self.start_frames,
            self.seconds,
            self.interrupted,
            sorted(files & {source.path for source in imported_sources()}),
            plan.scheme.learners,
        )
