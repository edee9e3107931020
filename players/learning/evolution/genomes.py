"""neat-python's genomes, species and reproduction, as plain arrays in a save."""

import itertools
import math
import random
from collections import UserList
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import neat
import numpy as np
from neat.genes import DefaultConnectionGene, DefaultNodeGene
from neat.genome import DefaultGenomeConfig
from neat.reporting import ReporterSet
from neat.species import Species

from ....models.graph import OUTPUTS, Graph
from ....utils.seeds import seeded_globals
from ....utils.storage.saved_parts import Tree, check_keys

MOST_THRESHOLD = 2.0  # of the genetic distance beyond which a genome founds a new species
_AS_IT_IS = SimpleNamespace(feed_forward=False)


class Link(DefaultConnectionGene):
    """A connection gene of which only the weight varies. That breeds several times as fast."""

    weight: float
    enabled: bool

    def crossover(self, gene2: Any) -> "Link":
        """This is the fitter parent's. A link that it has split in two stays off, and no other."""
        child = Link(self.key, self.innovation)
        child.weight, child.enabled = (
            (self if random.random() < 0.5 else gene2).weight,
            self.enabled,
        )
        return child

    def mutate(self, config: Any) -> None:
        self.weight += random.gauss(0, config.weight_mutate_power)


class Genome(neat.DefaultGenome):
    fitness: Any

    def configure_crossover(self, genome1: Any, genome2: Any, config: Any) -> None:
        """A child has the shape of one parent, so the slow search for cycles is left out."""
        super().configure_crossover(genome1, genome2, _AS_IT_IS)


def blend(genomes: Sequence[Genome], key: int) -> Genome:
    """Return the first genome's shape, with each gene's mean over those that have it."""
    mean = Genome(key)
    for part, name in (("nodes", "bias"), ("connections", "weight")):
        for place, gene in getattr(genomes[0], part).items():
            genes = [getattr(one, part)[place] for one in genomes if place in getattr(one, part)]
            getattr(mean, part)[place] = copy = gene.copy()
            setattr(copy, name, fmean(getattr(one, name) for one in genes))
    return mean


def graph_of(genome: Genome, inputs: int) -> Graph:
    biases = {key: node.bias for key, node in genome.nodes.items()}
    edges = {key: gene.weight for key, gene in genome.connections.items() if gene.enabled}
    return Graph.of(inputs, biases, edges)


class Genomes(UserList[Genome]):
    """Genomes that can be saved. Their genes keep their order, which breeding depends on."""

    def to_tree(self) -> Tree:
        nodes = [(key, node.bias) for one in self for key, node in one.nodes.items()]
        links = [
            (*key, gene.innovation, gene.enabled, gene.weight)
            for one in self
            for key, gene in one.connections.items()
        ]
        sizes = [(one.key, len(one.nodes), len(one.connections)) for one in self]
        return {
            "genomes": np.array(sizes, np.int64).reshape(-1, 3),
            "nodes": np.array(nodes, float).reshape(-1, 2),
            "links": np.array(links, float).reshape(-1, 5),
        }

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, ["genomes", "nodes", "links"])
        nodes, links = iter(tree["nodes"].tolist()), iter(tree["links"].tolist())
        self.clear()
        for key, node_count, link_count in tree["genomes"].tolist():
            self.append(genome := Genome(key))
            for number, bias in itertools.islice(nodes, node_count):
                genome.nodes[int(number)] = node = DefaultNodeGene(int(number))
                vars(node).update(_FIXED_GENES, bias=bias)
                _keep_outputs_plain(node)
            for source, target, innovation, enabled, weight in itertools.islice(links, link_count):
                gene = Link((int(source), int(target)), int(innovation))
                vars(gene).update(enabled=bool(enabled), weight=weight)
                genome.connections[gene.key] = gene


_FIXED_GENES = {
    "response": 1.0,
    "time_constant": 1.0,
    "aggregation": "sum",
    "activation": "relu",
}


def _keep_outputs_plain(node: Any) -> None:
    node.activation = "identity" if node.key < OUTPUTS else node.activation


def genome_config(inputs: int, given: Mapping[str, Any]) -> Any:
    """Return neat-python's settings. Only weights, biases and the network's shape evolve."""
    numbers = {"init_mean": 0, "init_stdev": 0.4, "max_value": 30, "min_value": -30}
    numbers |= {"mutate_power": given["sigma"], "mutate_rate": 1}
    numbers |= {"replace_rate": 0}
    values = {f"{gene}_{key}": one for gene in ("weight", "bias") for key, one in numbers.items()}
    values["bias_init_stdev"] = 0
    unchanging = numbers | {"init_mean": 1, "init_stdev": 0, "mutate_rate": 0}
    values |= {f"response_{key}": one for key, one in unchanging.items()}
    for gene in ("activation", "aggregation"):
        values |= {f"{gene}_{key}": _FIXED_GENES[gene] for key in ("default", "options")}
        values[f"{gene}_mutate_rate"] = 0
    values |= {
        "num_inputs": inputs,
        "num_outputs": OUTPUTS,
        "num_hidden": given["start_nodes"],
        "feed_forward": True,
        "initial_connection": "full_nodirect",
        "single_structural_mutation": False,
        "enabled_default": True,
        "enabled_mutate_rate": 0,
        "compatibility_disjoint_coefficient": 1,
        "compatibility_weight_coefficient": 0.5,
        "conn_add_prob": given["add_link"],
        "conn_delete_prob": given["drop_link"],
        "node_add_prob": given["add_node"],
        "node_delete_prob": given["drop_node"],
    }
    genes = {"node_gene_type": DefaultNodeGene, "connection_gene_type": Link}
    return DefaultGenomeConfig({key: str(one) for key, one in values.items()} | genes)


class _Reproduction(neat.DefaultReproduction):
    def compute_spawn(self, *args: Any) -> list[int]:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Give out exactly the population. The library gives up on a total that is well over."""
        amounts, size = super().compute_spawn(*args), args[2]
        for _ in range(sum(amounts) - size):
            amounts[amounts.index(max(amounts))] -= 1
        return amounts


class Breeder:
    """A population in its species. Its methods draw from Python's global generator."""

    def __init__(self, inputs: int, settings: Mapping[str, Any]) -> None:
        self.settings, self.threshold = settings, MOST_THRESHOLD
        reporters = ReporterSet()
        self.config = SimpleNamespace(
            genome_type=Genome, genome_config=genome_config(inputs, settings)
        )
        staleness = {"species_fitness_func": "mean", "species_elitism": 2}
        stagnation = SimpleNamespace(max_stagnation=settings["stagnation"], **staleness)
        self.reproduction = _Reproduction(
            SimpleNamespace(
                elitism=1, min_species_size=1, survival_threshold=settings["selection"]
            ),
            reporters,
            neat.DefaultStagnation(stagnation, reporters),
        )
        self.species = neat.DefaultSpeciesSet(SimpleNamespace(), reporters)
        config, size = self.config.genome_config, settings["population"]
        config.node_indexer = itertools.count(OUTPUTS)
        # The first genomes vary one ancestor, so that a node has the same job in all of them.
        (ancestor,) = self.reproduction.create_new(Genome, config, 1).values()
        for node in ancestor.nodes.values():
            _keep_outputs_plain(node)
        first = {
            key: blend([ancestor], key)
            for key in itertools.islice(self.reproduction.genome_indexer, size)
        }
        for genome in first.values():
            genome.mutate(config)
        self._speciate(first, 0)

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy goes by the saved form, since the library's counters cannot be copied."""
        return self.config.genome_config.num_inputs, self.settings, self.to_tree()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        inputs, settings, tree = state
        with seeded_globals(0, with_torch=False):
            self.__init__(inputs, settings)
        self.from_tree(tree)

    def set_inputs(self, inputs: int) -> None:
        config = self.config.genome_config
        config.num_inputs, config.input_keys = inputs, [-1 - number for number in range(inputs)]

    def elite(self, fitness: np.ndarray) -> Genome:
        """Return the mean of the fittest species' parents. The best member is mostly lucky."""
        scores = dict(zip((one.key for one in self.members), fitness.tolist(), strict=True))
        parents = []
        for species in self.species.species.values():
            ranked = sorted(species.members, key=lambda key: -scores[key])
            parents.append(ranked[: math.ceil(self.settings["selection"] * len(ranked))])
        usual = np.median(fitness)  # a small species counts as if it had a few usual members too
        best = max(parents, key=lambda keys: fmean([usual] * 2 + [scores[key] for key in keys]))
        return blend([one for key in best for one in self.members if one.key == key], 0)

    def breed(self, fitness: Iterable[float], generation: int) -> None:
        """Replace the members by their children. The fittest of each species goes on unchanged."""
        for genome, own in zip(self.members, fitness, strict=True):
            genome.fitness = own
        size = max(self.settings["population"], len(self.species.species))
        children = self.reproduction.reproduce(self.config, self.species, size, generation)
        self.reproduction.ancestors.clear()
        self._speciate(children, generation + 1)

    def _speciate(self, population: dict[int, Genome], generation: int) -> None:
        """Sort genomes into species. While there are too few, ever smaller gaps found one."""
        is_short = len(self.species.species) < self.settings["species"]
        self.threshold *= 0.95 if is_short else 1.01
        self.threshold = min(self.threshold, MOST_THRESHOLD)
        self.species.species_set_config.compatibility_threshold = (
            self.threshold if is_short else math.inf
        )
        self.species.speciate(self.config, population, generation)
        self.members = Genomes(population.values())

    def _counters(self) -> dict[str, tuple[Any, str]]:
        return {
            "genome": (self.reproduction, "genome_indexer"),
            "species": (self.species, "indexer"),
            "node": (self.config.genome_config, "node_indexer"),
        }

    def to_tree(self) -> Tree:
        counters = {"innovation": self.reproduction.innovation_tracker.global_counter}
        for name, place in self._counters().items():
            counters[name] = next(getattr(*place))
            setattr(*place, itertools.count(counters[name]))
        species = [
            {
                "key": one.key,
                "last_improved": one.last_improved,
                "best_fitness": [*sorted(one.fitness_history)[-1:]],
                "members": np.array([*one.members], np.int64),  # the first represents it
            }
            for one in self.species.species.values()
        ]
        members = self.members.to_tree()
        return {
            "members": members,
            "species": species,
            "next": counters,
            "threshold": self.threshold,
        }

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, ["members", "species", "next", "threshold"])
        self.members.from_tree(tree["members"])
        self.threshold, by_key = float(tree["threshold"]), {one.key: one for one in self.members}
        self.reproduction.innovation_tracker.global_counter = int(tree["next"]["innovation"])
        for name, place in self._counters().items():
            setattr(*place, itertools.count(int(tree["next"][name])))
        self.species.species = {}
        for saved in tree["species"]:
            species = self.species.species[saved["key"]] = Species(
                saved["key"], saved["last_improved"]
            )
            keys = saved["members"].tolist()
            species.update(by_key[keys[0]], {key: by_key[key] for key in keys})
            species.fitness_history = list(saved["best_fitness"])
