// Choosing the player of one side and, for a run, the epoch at which it plays.

/** @import { Data, Player } from "../types.js" */
import { Seat } from "../engine/seat.js";
import { part, setText, showOnly, slider } from "./elements.js";

export class Picker {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   * @param {number | null} side Its side, or null for the side on which the player trained.
   * @param {() => void} onChange Called when another player or epoch has been seated.
   */
  constructor(root, data, side, onChange) {
    this.root = root;
    this.data = data;
    this.fixedSide = side;
    this.select = part(root, "player", HTMLSelectElement);
    const seatAnother = () => {
      this.seat = this.seatEpoch();
      onChange();
    };
    this.slider = slider(root, "epoch", seatAnother);
    /** @type {Map<Player, string>} Where the slider was left for each player. */
    this.places = new Map();
    this.player = this.showPlayer();
    this.seat = this.seatEpoch();
    this.select.addEventListener("change", () => {
      this.player = this.showPlayer();
      seatAnother();
    });
  }

  get stage() {
    return this.player.stages[Number(this.slider.value)];
  }

  /** The player's label, with its epoch if that is not the last. */
  get name() {
    const isLatest = this.stage === this.player.stages.at(-1);
    return isLatest ? this.player.label : `${this.player.label}, epoch ${this.stage.epoch}`;
  }

  /** Show the player that is chosen in the list, and return it. */
  showPlayer() {
    const player = this.data.players[Number(this.select.value)];
    const last = player.stages.length - 1;
    this.slider.max = String(last);
    this.slider.value = this.places.get(player) ?? String(last);
    part(this.root, "epochs", HTMLElement).hidden = last === 0;
    for (const name of ["about", "curves"]) showOnly(this.root, name, Number(this.select.value));
    return player;
  }

  seatEpoch() {
    this.places.set(this.player, this.slider.value);
    const [epoch, last] = [this.stage.epoch, this.player.stages.at(-1)?.epoch];
    const text = `Epoch ${epoch} of ${last}`;
    setText(part(this.root, "epoch-name", HTMLElement), text);
    this.slider.setAttribute("aria-valuetext", text);
    this.root.style.setProperty("--at", String(Number(epoch) / Number(last)));
    return new Seat(this.data, this.stage.way, this.fixedSide ?? this.player.side);
  }
}
