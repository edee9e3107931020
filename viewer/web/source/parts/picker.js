// Choosing the player of one side and, for a run, the epoch at which it plays.

/** @import { Data, Player } from "../types.js" */
import { Seat } from "../engine/seat.js";
import { Chart } from "./chart.js";
import { part, setText, slider } from "./elements.js";

export class Picker {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   * @param {number} chosen The player to begin with, as a place in `data.players`.
   * @param {number | null} side Its side, or null for the side on which the player trained.
   * @param {() => void} onChange Called when another player or epoch has been seated.
   */
  constructor(root, data, chosen, side, onChange) {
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
    this.select.value = String(chosen);
    this.player = data.players[chosen];
    this.chart = new Chart(root);
    this.showPlayer();
    this.seat = this.seatEpoch();
    this.select.addEventListener("change", () => {
      this.player = data.players[Number(this.select.value)];
      this.showPlayer();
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

  showPlayer() {
    const { root, player } = this;
    const last = player.stages.length - 1;
    this.slider.max = String(last);
    this.slider.value = this.places.get(player) ?? String(last);
    setText(part(root, "about", HTMLElement), player.about);
    part(root, "epochs", HTMLElement).hidden = last === 0;
    part(root, "curve", HTMLElement).hidden = player.curves.length === 0;
    this.chart.setAxis(player.stages[last].epoch ?? 0);
    this.chart.draw("solid", player.curves[0]?.points ?? []);
    this.chart.draw("dashed", player.curves[1]?.points ?? []);
    const legend = player.curves.map(
      ({ title }, i) => `${i ? "Dashed" : "Solid"}: points ${title}.`,
    );
    setText(part(root, "legend", HTMLElement), legend.join(" "));
  }

  seatEpoch() {
    this.places.set(this.player, this.slider.value);
    const text = `Epoch ${this.stage.epoch} of ${this.player.stages.at(-1)?.epoch}`;
    setText(part(this.root, "epoch-name", HTMLElement), text);
    this.slider.setAttribute("aria-valuetext", text);
    this.chart.pointAt(this.stage.epoch ?? 0);
    return new Seat(this.data, this.stage.way, this.fixedSide ?? this.player.side);
  }
}
