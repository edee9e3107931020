"""NEAT (Stanley and Miikkulainen 2002): evolve a network's shape along with its weights."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field, model_validator

from ..models.graph import OUTPUTS, Graph, Graphs
from ..pong_env.turn import Turn
from ..utils.seeds import seeded_globals
from ..utils.storage.saved_parts import saved
from .core.learner import Metrics
from .core.member_statistics import Statistics
from .core.score_policy import ScoringPolicy, best_actions
from .core.settings import Games
from .inputs.encoder import Encoder
from .inputs.flip import flip_actions
from .learning import fields
from .learning.evolution.genomes import Breeder, Genomes, graph_of
from .learning.evolution.population_learner import PopulationLearner, PopulationSettings

if TYPE_CHECKING:
    from torch import nn


def _chance(default: float, event: str) -> Any:
    return Field(default, ge=0, le=1, description=f"chance that a child {event}")


class NEATSettings(PopulationSettings):
    games: Games = 8192
    population: int = Field(128, ge=2, le=4096, description="members in a generation")
    trials: fields.TrialCount = 64
    shaping: fields.Shaping = 0.9
    steepness: fields.Steepness = 1.6
    variety: fields.Variety = 0.6

    start_nodes: int = Field(8, ge=0, le=64, description="hidden nodes in the first generation")
    sigma: fields.Sigma = 0.2
    add_node: float = _chance(0.04, "has a link split by a new node")
    add_link: float = _chance(0.3, "gets a new link")
    drop_node: float = _chance(0.005, "loses a hidden node")
    drop_link: float = _chance(0.02, "loses a link")
    selection: float = Field(0.25, gt=0, le=1, description="share of a species that become parents")
    species: int = Field(3, ge=1, le=256, description="the number of species that it aims for")
    stagnation: int = Field(30, ge=1, description="generations without gain that end a species")

    fixed = (*PopulationSettings.fixed, "start_nodes")
    search_space: ClassVar = {
        "sigma": "0.02..0.5",
        "add_node": "0.01..0.5",
        "species": "1,3,6,12",
        "trials": "16,32,64,128",
    }
    presets: ClassVar = PopulationSettings.presets | {
        "race": {"trials": 0, "generation_frames": 256},
        "self-play": {"opponents": "members", "steepness": 0.0},
    }

    @model_validator(mode="after")
    def _sees_the_state(self) -> "NEATSettings":
        if self.obs == "pixels":
            raise ValueError(
                "neat starts with a link from every input, and an image has too many. Use "
                "obs=state, or ga for evolution from pixels."
            )
        return self


class GraphPolicy(ScoringPolicy):
    """Plays by the first of some networks, and by the others for members 0, 1 and so on."""

    def __init__(self, learner: "NEAT", genomes: Sequence[Any]) -> None:
        super().__init__(learner.settings.frameskip, learner.view, "greedy")
        self.encoder, self.inputs = learner.encoder, learner.inputs
        graphs = [graph_of(genome, self.inputs) for genome in genomes]
        self.graph: Graph = graphs[0]
        self.graphs = Graphs(graphs)

    def scores(self, obs: np.ndarray, members: Any = -1) -> tuple[np.ndarray, np.ndarray]:
        inputs, flipped = self.encoder(obs)
        rows = np.ascontiguousarray(inputs.reshape(len(obs), self.inputs), np.float32)
        return self.graphs.forward(np.zeros(len(obs), np.int32) + members + 1, rows), flipped

    def plain_module(self) -> "nn.Module":
        return self.encoder.around(self.graph.module(self.inputs))


class MembersPolicy(GraphPolicy):
    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        scores, flipped = self.scores(obs, turn.members)
        turn.record("choices", choices := best_actions(scores))
        return flip_actions(choices, flipped)


class NEAT(PopulationLearner):
    """Grows small networks link by link, in species that protect new shapes (NEAT)."""

    built_in_name = "neat"
    Settings = NEATSettings
    settings: NEATSettings
    rebuilt = ("inputs", "pooling")
    epoch_frames: ClassVar = {"state": 10_000_000}

    breeder: Breeder = saved("breeder")
    elite: Genomes = saved("elite")  # the one genome that is saved and shown as the player
    past_elites: Genomes = saved("past_elites", "optimizer")

    def build(self) -> None:
        s, self.pooling = self.settings, None
        self.encoder = Encoder.of(self.view, s.symmetry, s.scale_inputs)
        self.inputs = self.encoder.example(self.view)[0].size
        with seeded_globals(int(self.rng.integers(2**63)), with_torch=False):
            self.breeder = Breeder(self.inputs, s.model_dump())
        self.elite, self.past_elites = Genomes(self.breeder.members[:1]), Genomes()
        self.next_generation()
        if self.has_sign:
            self.add_sign_input()

    def add_sign_input(self) -> None:
        """The new inputs have no links at first. Mutation may give them some."""
        super().add_sign_input()
        self.encoder = dataclasses.replace(self.encoder, has_sign=self.has_sign)
        self.inputs = self.encoder.example(self.view)[0].size
        self.breeder.set_inputs(self.inputs)

    def _builds_with_torch(self) -> bool:
        return not self.is_built_in()

    def policy(self, sample: bool = False) -> GraphPolicy:
        return GraphPolicy(self, self.elite)

    def members_policy(self, past_elites: int) -> MembersPolicy:
        genomes = [*self.elite, *self.breeder.members, *self.past_elites[:past_elites]]
        return MembersPolicy(self, genomes)

    def count_members(self) -> int:
        return len(self.breeder.members)

    def count_past_elites(self) -> int:
        return min(len(self.past_elites), self.settings.past_elites)

    def keep_elite(self) -> None:
        self.past_elites = Genomes([*self.elite, *self.past_elites][: self.settings.past_elites])

    def select(self, fitness: np.ndarray, statistics: Statistics) -> Metrics:
        fitness = np.where(np.isfinite(fitness), fitness, np.nanmin(fitness))
        self.elite = Genomes([self.breeder.elite(fitness)])
        self.breeder.breed(fitness.tolist(), self.updates)
        graph = graph_of(self.elite[0], self.inputs)
        return {
            "species": len(self.breeder.species.species),
            "hidden_nodes": len(graph.biases) - OUTPUTS,
            "links": len(graph.weights),
        }
