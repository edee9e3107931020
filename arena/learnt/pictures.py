"""All the pictures of what a player has learnt."""

from ...players.store.loading import Entrant
from ...pong_env.rules import Rules
from ...utils.errors import UserError, unknown
from ...utils.machine.resources import one_thread
from ...utils.user_code.files import blaming_user_files
from .attention import attention_pictures
from .maps import map_pictures
from .picture import Picture
from .robustness import robustness_pictures
from .structure import structure_pictures

MAKERS = {
    "robustness": robustness_pictures,
    "attention": attention_pictures,
    "policy": map_pictures,
    "value": map_pictures,
    "table": structure_pictures,
    "network": structure_pictures,
}


@one_thread()
def pictures_of(player: Entrant, rules: Rules) -> list[Picture]:
    """Return every picture that the player has. One that cannot be made gives the reason."""
    pictures = []
    for make, name in {make: name for name, make in MAKERS.items()}.items():
        try:
            with blaming_user_files():
                pictures += make(player, rules)
        except UserError as error:
            pictures.append(Picture(name, f"No picture of its {name}", str(error)))
    return pictures


@one_thread()
def picture_of(player: Entrant, rules: Rules, name: str) -> Picture:
    if name not in MAKERS:
        raise unknown("picture", name, MAKERS)
    for picture in MAKERS[name](player, rules):
        if picture.name == name and not picture.panels:
            raise UserError(f"There is nothing to draw. {picture.about}")
        if picture.name == name:
            return picture
    raise UserError(f"{player.label} has no {name} to draw.")
