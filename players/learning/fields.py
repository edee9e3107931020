"""The ranges and help texts of the settings that algorithms share.

An algorithm lists its own settings and defaults in its own file, as in `lr: Lr = 4e-3`.
"""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from ...pong_env.rules import Rules
from ...utils.notes import note
from ...utils.settings import RESERVED, Older, Settings, Sizes, plain_name
from ...utils.user_code.files import names_code
from ..core.settings import LearningSettings, SeeingSettings, is_true
from ..inputs.pooling import BANDS_WITH_SHAPES

ENCODING = ("symmetry", "scale_inputs")  # the settings of the built-in input encoding


def _known_model(model: str) -> str:
    if names_code(model):
        return model
    if plain_name(model) not in ("mlp", "cnn", "gru", "lstm"):
        raise ValueError("it should be mlp, cnn, gru, lstm or FILE.py:CLASS")
    return plain_name(model)


# Inputs and networks.
Symmetry = Annotated[
    bool, Field(description="turn half of all observations upside down, so each is learnt once")
]
ScaleInputs = Annotated[
    bool,
    Field(description="rescale a state and add the ball's distance from each paddle; pool images"),
]
Bands = Annotated[
    int,
    Field(
        ge=0, le=64, description="vertical bands that images are pooled into; 0 keeps each pixel"
    ),
]
Model = Annotated[
    str,
    AfterValidator(_known_model),
    Field(description="mlp, cnn, gru, lstm, or a torch module as FILE.py:CLASS"),
]
Hidden = Annotated[
    Sizes, Field(description="sizes of the hidden layers; a gru or lstm is the last")
]
Channels = Annotated[Sizes, Field(description="channels of a cnn's convolutions")]
Activation = Annotated[Literal["relu", "tanh"], Field(description="of the hidden layers")]
Bias = Annotated[bool, Field(description="whether layers have biases")]

# Returns.
Gamma = Annotated[float, Field(ge=0, le=1, description="discount per decision")]
GammaPerFrame = Annotated[
    float | None,
    Field(ge=0, le=1, description="replaces gamma, keeping the horizon at any frameskip"),
]
ScaleRewards = Annotated[
    bool,
    Field(description="divide rewards by the largest, so that their unit does not matter"),
    Older(False),
    RESERVED,
]

# Policy gradients.
BackpropShare = Annotated[
    float,
    Field(ge=0.01, le=1, description="share of decisions backpropagated, drawn by their gradients"),
    Older(1.0),
]
MagnetEvery = Annotated[int, Field(ge=1, description="updates between those copies")]

# The optimizer.
Lr = Annotated[float, Field(ge=0, description="learning rate at the start")]
LrDecayEvery = Annotated[int, Field(ge=1, description="updates between steps down")]
LrMin = Annotated[float, Field(ge=0, description="the decay stops here")]
MaxGradNorm = Annotated[float, Field(ge=0, description="gradients are clipped to this; 0 is off")]
WeightDecay = Annotated[float, Field(ge=0, le=1, description="decoupled, as in AdamW")]

# ε-greedy exploration.
Epsilon = Annotated[float, Field(ge=0, le=1, description="chance of a random action at the start")]
EpsilonEnd = Annotated[float, Field(ge=0, le=1, description="what epsilon decays toward")]
EpsilonDecay = Annotated[
    float, Field(gt=0, description="time constant of that decay, in decisions")
]

# Evolution.
Population = Annotated[int, Field(ge=2, le=65_536, description="members in a generation")]
TrialCount = Annotated[
    int,
    Field(ge=0, le=16_384, description="points that each member plays; 0 goes by frames instead"),
]
GenerationFrames = Annotated[
    int,
    Field(ge=32, le=10**6, description="with trials=0, the frames of each game in a generation"),
]
Shaping = Annotated[
    float,
    Field(ge=0, lt=1, description="how much less a near miss costs than a wide one"),
    RESERVED,
]
Steepness = Annotated[
    float,
    Field(ge=0, le=10, description="fitness for each unit of its returns' mean slope"),
    RESERVED,
]
Variety = Annotated[
    float, Field(ge=0, le=10, description="fitness for keeping all three actions in use"), RESERVED
]
Sigma = Annotated[float, Field(ge=0, description="standard deviation of the noise on weights")]

# Episodic control.
TableSize = Annotated[int, Field(ge=2, le=10**8, description="most entries for each action")]


class AlgorithmSettings(LearningSettings):
    """The base of each built-in learner's settings."""

    symmetry: Symmetry = True
    scale_inputs: ScaleInputs = True

    fixed = (
        *SeeingSettings.fixed,
        *("symmetry", "scale_inputs", "bands", "key_bands", "key_size"),
        *("model", "hidden", "channels", "activation", "bias", "value_head"),
    )
    encoding_needs = ("transform", "model")

    @model_validator(mode="before")
    @classmethod
    def _no_encoding_of_the_unknown(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Switch the encoding off, and refuse a wish for it.

        Nothing is known of a user's transform, and a user's model gets plain observations.
        """
        own = [name for name in cls.encoding_needs if names_code(values.get(name))]
        for name in ENCODING if own else ():
            if is_true(values.get(name, False)):
                raise ValueError(
                    f"{name}=true is for the built-in input encoding, which your own {own[0]} "
                    f"does without. Leave it out. For a module with that encoding, see "
                    "Learner.default_model."
                )
        return values | dict.fromkeys(ENCODING if own else (), False)

    def unused(self) -> dict[str, str]:
        values, reasons = dict(self), super().unused()
        for names, applies, reason in (
            (["bands"], values.get("model") == "cnn", "with model=cnn"),
            (["bands", "key_bands"], not values["scale_inputs"], "without scale_inputs"),
            (
                ["scale_inputs"],
                self.obs == "pixels"
                and values["symmetry"]
                and not (values.get("bands") or values.get("key_bands")),
                "on pixels without bands",
            ),
            (
                ["key_size"],
                values.get("key_bands") and values["scale_inputs"],
                "without key_bands=0",
            ),
            (["key_size", "key_bands", "bands"], self.obs != "pixels", "without obs=pixels"),
            (["channels"], values.get("model") != "cnn", "without model=cnn"),
            (
                ["hidden", "activation", "bias"],
                names_code(values.get("model")),
                "on your own model",
            ),
            (["backprop_share"], values.get("model") not in ("mlp", "cnn"), "with that model"),
            (["gamma"], values.get("gamma_per_frame") is not None, "with gamma_per_frame"),
            (["magnet_every"], not values.get("magnet"), "without magnet"),
            (["generation_frames"], values.get("trials"), "unless trials=0"),
            (["trials", "generation_frames"], values["update"] == "epoch", "with update=epoch"),
        ):
            reasons |= dict.fromkeys(names if applies else [], reason)
        return reasons

    def note_unused(self) -> None:
        super().note_unused()
        for name in self.encoding_needs:
            if names_code(getattr(self, name, None)):
                note(
                    f"with your own {name}, symmetry and scale_inputs are off, "
                    "which slows learning."
                )

    def defaults_under(self, rules: Rules, given: Collection[str]) -> dict[str, Any]:
        pooled = [name for name, value in self if name in ("bands", "key_bands") and value]
        return dict.fromkeys(pooled, BANDS_WITH_SHAPES) if pooled and rules.traits.shapes else {}


# Self-play rewards aim, which needs depth, quick decisions and a long view. Narrow layers and SOAP
# get the most of that from a minute.
SELF_PLAY = {"optimizer": "soap", "hidden": (32, 32, 32, 32), "frameskip": 2}
# A critic's loss teaches the shared layers much of what they know, and it marks the few decisions
# that are worth backpropagating.
SELF_PLAY_WITH_CRITIC = SELF_PLAY | {
    "gamma": 0.998,
    "gae_lambda": 0.95,
    "value_weight": 1.0,
    "backprop_share": 0.25,
}

# A long rally is fast, and a paddle that is moved every 4 frames, or often at random, misses it.
# Without SOAP, some seeds take several times as long to find that out.
COOPERATION = SELF_PLAY | {"hidden": (32, 32, 32), "entropy": 0.002, "backprop_share": 0.25}


class NetworkSettings(AlgorithmSettings):
    """The settings from which a learner's network is built."""

    bands: Bands = 0
    model: Model = "mlp"
    hidden: Hidden = (64, 64)
    channels: Channels = (8, 16)
    activation: Activation = "relu"
    bias: Bias = True

    code_settings = ("transform", "model")

    @property
    def suits_presets(self) -> bool:
        return self.model == "mlp" and super().suits_presets


class OptimizerSettings(Settings):
    """An algorithm gives these its own defaults, as in `lr: fields.Lr = 4e-3`."""

    optimizer: Literal["adam", "rmsprop", "soap"] = Field("adam", description="the update rule")
    lr: Lr = 4e-3
    lr_decay: float = Field(0.96, gt=0, le=1, description="each step down multiplies lr by this")
    lr_decay_every: LrDecayEvery = 100
    lr_min: LrMin = 1e-4
    max_grad_norm: MaxGradNorm = 0.5
    weight_decay: WeightDecay = 0.0


class GradientSettings(OptimizerSettings, NetworkSettings):
    """The base of the settings of a learner that descends a loss's gradient."""
