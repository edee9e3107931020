// Choosing the player of one side and, for a run, the epoch at which it plays.

/** @import { Data } from "../types.js" */
import { Seat } from "../engine/seat.js";
import { learningChart } from "./charts.js";
import { addElement, part, setText } from "./elements.js";

export class Picker {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   * @param {number} chosen The player to begin with, as a place in `data.players`.
   * @param {number | null} side Its side, or null for the side on which the player trained.
   * @param {() => void} onNewPlayer
   */
  constructor(root, data, chosen, side, onNewPlayer) {
    this.root = root;
    this.data = data;
    this.fixedSide = side;
    this.select = part(root, "player", HTMLSelectElement);
    this.slider = part(root, "epoch", HTMLInputElement);
    this.listPlayers();
    this.select.value = String(chosen);
    this.player = data.players[chosen];
    /** @type {ReturnType<typeof learningChart> | null} */
    this.chart = null;
    this.seat = this.seatPlayer();
    this.select.addEventListener("change", () => {
      this.player = data.players[Number(this.select.value)];
      this.seat = this.seatPlayer();
      onNewPlayer();
    });
    this.slider.addEventListener("input", () => {
      this.seat.playBy(this.stage.way);
      this.showEpoch();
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

  listPlayers() {
    const [shared, scripted] = ["Shared", "Scripted"].map((label) =>
      Object.assign(addElement(this.select, "optgroup"), { label }),
    );
    this.data.players.forEach(({ label, reason, is_scripted }, number) => {
      const option = new Option(reason ? `${label} (recorded only)` : label, String(number));
      option.disabled = Boolean(reason);
      (is_scripted ? scripted : shared).append(option);
    });
  }

  seatPlayer() {
    const { root, player } = this;
    const last = player.stages.length - 1;
    this.slider.max = String(last);
    this.slider.value = String(last);
    part(root, "epochs", HTMLElement).hidden = last === 0;
    part(root, "curve", HTMLElement).hidden = player.curves.length === 0;
    const svg = part(root, "chart", SVGSVGElement);
    this.chart = learningChart(svg, player.curves, this.stage.epoch ?? 0);
    const legend = player.curves.map(
      ({ title }, i) => `${i ? "Dashed" : "Solid"}: points ${title}.`,
    );
    setText(part(root, "legend", HTMLElement), legend.join(" "));
    this.showEpoch();
    return new Seat(this.data, this.stage.way, this.fixedSide ?? player.side);
  }

  showEpoch() {
    const text = `Epoch ${this.stage.epoch} of ${this.player.stages.at(-1)?.epoch}`;
    setText(part(this.root, "epoch-name", HTMLElement), text);
    this.slider.setAttribute("aria-valuetext", text);
    this.chart?.pointAt(this.stage.epoch ?? 0);
  }
}
